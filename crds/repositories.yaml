---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false
    helm.sh/resource-policy: keep
  name: repositories.pgthaw.dev
spec:
  group: pgthaw.dev
  names:
    categories:
    - pgthaw
    kind: Repository
    plural: repositories
    shortNames:
    - thawrepo
    singular: repository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .status.lastBackup.finishedAt
      name: Last backup
      type: date
    - jsonPath: .status.nextBackup.at
      name: Next backup
      type: string
    - jsonPath: .status.stored
      name: Stored
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A place that holds the backups of one PostgreSQL cluster. Deleting it deletes
          no backup.
        properties:
          spec:
            description: The store, and how to reach it and the source.
            properties:
              ca:
                description: The certificate authority of a store whose certificate is not publicly trusted.
                nullable: true
                properties:
                  configMapName:
                    description: The ConfigMap that holds it.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  key:
                    description: The key of the PEM file. The default is `ca.crt`.
                    maxLength: 253
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]+$
                    type: string
                  secretName:
                    description: The Secret that holds it.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set one of secretName and configMapName
                  rule: has(self.secretName) != has(self.configMapName)
              credentials:
                description: How Jobs identify themselves to the store.
                nullable: true
                properties:
                  ambient:
                    description: Allows the cloud identity of the Job's service account or node.
                    type: boolean
                  secretName:
                    description: >-
                      A Secret whose keys are the store's variables, such as `AWS_ACCESS_KEY_ID`,
                      `AWS_SECRET_ACCESS_KEY`, `AWS_REGION` and `AWS_ENDPOINT_URL`. Other keys have no
                      effect.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "set secretName, or ambient: true"
                  rule: has(self.secretName) || (has(self.ambient) && self.ambient)
              drill:
                description: When to restore the newest backup onto a scratch volume, start it and check it.
                nullable: true
                properties:
                  cron:
                    description: Five fields, as in `30 2 * * *`, or a word such as `@daily`.
                    maxLength: 128
                    minLength: 1
                    type: string
                  database:
                    description: The query's database. The default is `postgres`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                  job:
                    description: >-
                      Settings for the Jobs. Each field replaces the same field of the Repository's
                      `job`.
                    nullable: true
                    properties:
                      affinity:
                        description: The pod's affinity.
                        nullable: true
                        properties:
                          nodeAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    preference:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - preference
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                properties:
                                  nodeSelectorTerms:
                                    items:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                required:
                                - nodeSelectorTerms
                                type: object
                            type: object
                          podAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                          podAntiAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                        type: object
                      imagePullSecrets:
                        description: Secrets of this namespace with which to pull pgthaw's image.
                        items:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        nullable: true
                        type: array
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: Labels that the pod's node must have.
                        nullable: true
                        type: object
                      podAnnotations:
                        additionalProperties:
                          type: string
                        description: Annotations for the pod, beside pgthaw's own.
                        nullable: true
                        type: object
                      podLabels:
                        additionalProperties:
                          type: string
                        description: Labels for the pod, beside pgthaw's own.
                        nullable: true
                        type: object
                      priorityClassName:
                        description: The pod's priority class.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      resources:
                        description: >-
                          The container's requests and limits. The Job sizes its threads and buffers to
                          the limits.
                        nullable: true
                        properties:
                          claims:
                            items:
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          limits:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      retries:
                        description: >-
                          How often a failure that may pass is retried, with growing pauses. The default
                          is 6, which spans about ten minutes. Refusals and damage are never retried.
                        format: int32
                        maximum: 100.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      serviceAccountName:
                        description: >-
                          The pod's service account, for cloud workload identity. Its API token is never
                          mounted.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      tolerations:
                        description: The pod's tolerations.
                        items:
                          properties:
                            effect:
                              type: string
                            key:
                              type: string
                            operator:
                              type: string
                            tolerationSeconds:
                              format: int64
                              type: integer
                            value:
                              type: string
                          type: object
                        nullable: true
                        type: array
                    type: object
                  query:
                    description: >-
                      A query whose first value must be there, and be neither false nor null. It runs
                      read-only, as a role that can read all tables.
                    maxLength: 16384
                    minLength: 1
                    nullable: true
                    type: string
                  size:
                    description: The size of the scratch volume. The default is as for a Restore's new claim.
                    maxLength: 32
                    nullable: true
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                    x-kubernetes-int-or-string: true
                  storageClassName:
                    description: Its storage class. The default is the cluster's.
                    maxLength: 253
                    nullable: true
                    type: string
                  superuser:
                    description: >-
                      The name of a superuser of the cluster. The default is `postgres`. It needs no
                      password.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                  suspend:
                    description: Starts nothing, and skips what falls due meanwhile.
                    type: boolean
                  timeZone:
                    description: A name such as `Europe/Lisbon`. The default is `UTC`.
                    maxLength: 64
                    nullable: true
                    type: string
                  user:
                    description: The user that the server runs as. The default is 999.
                    format: int64
                    maximum: 2147483647.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                required:
                - cron
                type: object
              encryption:
                description: >-
                  Encrypts all that is stored. It must be set before the first backup, and stay
                  set.
                nullable: true
                properties:
                  key:
                    description: Its key in that Secret. The default is `passphrase`.
                    maxLength: 253
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]+$
                    type: string
                  secretName:
                    description: "The Secret that holds the passphrase. Keep a copy outside the cluster: without it nothing can be restored."
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - secretName
                type: object
              job:
                description: Defaults for every Job that uses this repository.
                nullable: true
                properties:
                  affinity:
                    description: The pod's affinity.
                    nullable: true
                    properties:
                      nodeAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                  imagePullSecrets:
                    description: Secrets of this namespace with which to pull pgthaw's image.
                    items:
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    nullable: true
                    type: array
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that the pod's node must have.
                    nullable: true
                    type: object
                  podAnnotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the pod, beside pgthaw's own.
                    nullable: true
                    type: object
                  podLabels:
                    additionalProperties:
                      type: string
                    description: Labels for the pod, beside pgthaw's own.
                    nullable: true
                    type: object
                  priorityClassName:
                    description: The pod's priority class.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  resources:
                    description: >-
                      The container's requests and limits. The Job sizes its threads and buffers to
                      the limits.
                    nullable: true
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  retries:
                    description: >-
                      How often a failure that may pass is retried, with growing pauses. The default
                      is 6, which spans about ten minutes. Refusals and damage are never retried.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  serviceAccountName:
                    description: >-
                      The pod's service account, for cloud workload identity. Its API token is never
                      mounted.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  tolerations:
                    description: The pod's tolerations.
                    items:
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          format: int64
                          type: integer
                        value:
                          type: string
                      type: object
                    nullable: true
                    type: array
                type: object
              retention:
                description: >-
                  Which backups stay. It is applied after each successful Backup. Without it, all
                  stay.
                nullable: true
                properties:
                  grace:
                    description: >-
                      How long unneeded objects stay. It must be longer than any Job takes. The
                      default is `24h`.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}w)?([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,8}m)?([0-9]{1,9}s)?$
                    type: string
                  keepDaily:
                    description: The same for days, in UTC.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  keepHourly:
                    description: Keeps the last of each of the newest so many hours that have one.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  keepLast:
                    description: Keeps this many of the newest.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  keepMonthly:
                    description: The same for months.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  keepWal:
                    description: >-
                      Keeps what restores to any time this far back, such as `7d`, and no older WAL.
                      By default, all WAL after the oldest backup stays.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}w)?([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,8}m)?([0-9]{1,9}s)?$
                    type: string
                  keepWeekly:
                    description: The same for weeks, from Monday.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  keepWithin:
                    description: Keeps those that are younger than this, such as `7d`.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}w)?([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,8}m)?([0-9]{1,9}s)?$
                    type: string
                  mergeBelow:
                    description: >-
                      The newest backup is merged when its fetch efficiency falls below this
                      percentage. The default is 80, and 0 means never.
                    format: int32
                    maximum: 95.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              schedule:
                description: >-
                  When to take Backups. One never overlaps another, and missed ones are caught up
                  with one.
                nullable: true
                properties:
                  cron:
                    description: Five fields, as in `30 2 * * *`, or a word such as `@daily`.
                    maxLength: 128
                    minLength: 1
                    type: string
                  history:
                    description: >-
                      How many of its finished Backup resources stay. The default is 5. It has no
                      bearing on the backups in the store.
                    format: int32
                    maximum: 1000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  suspend:
                    description: Starts nothing, and skips what falls due meanwhile.
                    type: boolean
                  timeZone:
                    description: A name such as `Europe/Lisbon`. The default is `UTC`.
                    maxLength: 64
                    nullable: true
                    type: string
                required:
                - cron
                type: object
              source:
                description: The server to back up. Without it the repository is read-only.
                nullable: true
                properties:
                  newCluster:
                    description: >-
                      Confirms that the source is meant to be a new cluster, as after `initdb` or
                      `pg_upgrade`. The value is its system identifier, in quotes; the refused Backup's
                      message gives it.
                    maxLength: 20
                    nullable: true
                    pattern: ^[0-9]+$
                    type: string
                  secretName:
                    description: >-
                      A Secret whose key `uri` is a connection string, in either libpq form, for a
                      role that may replicate.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  tls:
                    description: >-
                      Further keys of that Secret, which hold TLS files. `sslmode` belongs in the
                      `uri`.
                    nullable: true
                    properties:
                      sslcert:
                        description: The key of the client's certificate, such as `tls.crt`.
                        maxLength: 253
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      sslkey:
                        description: The key of the client's private key, such as `tls.key`.
                        maxLength: 253
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      sslrootcert:
                        description: The key of the authority that signed the server's certificate, such as `ca.crt`.
                        maxLength: 253
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: sslcert and sslkey go together
                      rule: has(self.sslcert) == has(self.sslkey)
                required:
                - secretName
                type: object
              url:
                description: "`s3://bucket/path`, `gs://bucket/path`, `az://container/path`, or `file:///path` for a directory on `volume`."
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be s3://, gs:// or az:// and a bucket, with no credentials, or
                    file:///path with plain directory names
                  rule: >-
                    self.matches(r'^(?i)((s3|gs|az)://+[-a-z0-9._]+(/[^?#]*)?|file://(/+[a-z0-9_][-a-z0-9._]*)*/*)\s*$')
              volume:
                description: The claim that holds a `file://` repository.
                nullable: true
                properties:
                  claimName:
                    description: >-
                      An existing claim. Unless it is `ReadWriteMany`, its Jobs must fit on one node,
                      which they prefer. If its driver ignores `fsGroup`, as for NFS, make the
                      directory for `user` first.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  user:
                    description: The user and group that own the repository's files. The default is 999.
                    format: int64
                    maximum: 2147483647.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                required:
                - claimName
                type: object
              walArchive:
                description: >-
                  Streams the source's WAL into the repository, for restores to any time. `{}`
                  turns it on.
                nullable: true
                properties:
                  acceptUnboundedSlot:
                    description: >-
                      Accepts a source with no `max_slot_wal_keep_size`, whose disk fills while the
                      archiver is down.
                    type: boolean
                  enabled:
                    description: >-
                      The default is true. Turning it off drops the slot, and keeps what has been
                      archived.
                    nullable: true
                    type: boolean
                  maxDelay:
                    description: How long a commit may take to reach the repository. The default is `5s`.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}w)?([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,8}m)?([0-9]{1,9}s)?$
                    type: string
                type: object
            required:
            - url
            type: object
            x-kubernetes-validations:
            - message: a file:// url needs volume, and no other url takes it
              rule: has(self.volume) == self.url.matches('^(?i)file:')
            - message: a bucket needs credentials, and a volume takes none
              rule: has(self.volume) != has(self.credentials)
            - message: walArchive or schedule needs a source
              rule: has(self.source) || !(has(self.walArchive) || has(self.schedule))
          status:
            default:
              observedGeneration: -1
            description: Whether the store could be read. Backups and Restores do not wait for this.
            nullable: true
            properties:
              conditions:
                description: "`Ready` is true on success, `Reconciling` while the operator is working or retrying, and `Stalled` when someone has to act. All three give the same reason and message."
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              drill:
                description: The drill that is under way. Its fields are those of `lastDrill`.
                nullable: true
                properties:
                  failure:
                    description: Why it failed.
                    nullable: true
                    properties:
                      message:
                        description: What happened and what to do, for people.
                        type: string
                      reason:
                        description: A stable CamelCase word, for programs.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  finishedAt:
                    description: >-
                      When the work succeeded or failed for good. Nothing more is done once this is
                      set.
                    format: date-time
                    nullable: true
                    type: string
                  firstFailure:
                    description: Why the first attempt failed. Later attempts often fail only as a consequence.
                    nullable: true
                    properties:
                      message:
                        description: What happened and what to do, for people.
                        type: string
                      reason:
                        description: A stable CamelCase word, for programs.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  plan:
                    description: The backup that it tries.
                    nullable: true
                    properties:
                      backup:
                        description: The backup's id.
                        type: string
                      files:
                        default: 0
                        description: The number of files.
                        format: int64
                        type: integer
                      postgresMajor:
                        description: Its major version.
                        format: int32
                        type: integer
                      requiredBytes:
                        description: The room that the restore needs if everything is on one volume.
                        format: int64
                        type: integer
                      tablespaces:
                        description: The backup's tablespaces.
                        items:
                          properties:
                            location:
                              description: Its path at the source.
                              type: string
                            oid:
                              description: Its oid.
                              format: int64
                              type: integer
                            sizeBytes:
                              description: Its size.
                              format: int64
                              type: integer
                          required:
                          - location
                          - oid
                          - sizeBytes
                          type: object
                        type: array
                      walBytes:
                        description: The part of that which is for WAL.
                        format: int64
                        type: integer
                    required:
                    - backup
                    - postgresMajor
                    - requiredBytes
                    - walBytes
                    type: object
                  progress:
                    description: How far the running Job has got.
                    nullable: true
                    properties:
                      at:
                        description: When this was read.
                        format: date-time
                        type: string
                      doneBytes:
                        description: Bytes handled so far.
                        format: int64
                        type: integer
                      summary:
                        description: The same for people, with the speed.
                        type: string
                      totalBytes:
                        description: Bytes to handle in all, if known.
                        format: int64
                        nullable: true
                        type: integer
                    required:
                    - at
                    - doneBytes
                    - summary
                    type: object
                  result:
                    description: What `pgthaw drill` reported.
                    nullable: true
                    properties:
                      backup:
                        description: The backup's id.
                        type: string
                      relations:
                        description: The number of tables and indexes that `amcheck` passed.
                        format: int64
                        type: integer
                      secondsToRecover:
                        description: From the start of the restore until the server took writes.
                        format: double
                        type: number
                    required:
                    - backup
                    - relations
                    - secondsToRecover
                    type: object
                  startedAt:
                    description: When it began.
                    format: date-time
                    type: string
                required:
                - startedAt
                type: object
              lastBackup:
                description: The newest sound backup that the operator knows of.
                nullable: true
                properties:
                  finishedAt:
                    description: When it ended.
                    format: date-time
                    type: string
                  id:
                    description: Its id.
                    type: string
                required:
                - finishedAt
                - id
                type: object
              lastCheck:
                description: >-
                  The last finished check. One runs when the spec changes, and is repeated until
                  it passes.
                nullable: true
                properties:
                  at:
                    description: When the check ended.
                    format: date-time
                    type: string
                  failures:
                    description: How many checks of this generation have failed in a row; 0 once one has passed.
                    format: int32
                    type: integer
                  generation:
                    description: The generation that was checked.
                    format: int64
                    type: integer
                required:
                - at
                - failures
                - generation
                type: object
              lastDrill:
                description: >-
                  The last finished drill. The condition `Drilled` sums it up, and does not bear
                  on `Ready`.
                nullable: true
                properties:
                  failure:
                    description: Why it failed.
                    nullable: true
                    properties:
                      message:
                        description: What happened and what to do, for people.
                        type: string
                      reason:
                        description: A stable CamelCase word, for programs.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  finishedAt:
                    description: >-
                      When the work succeeded or failed for good. Nothing more is done once this is
                      set.
                    format: date-time
                    nullable: true
                    type: string
                  firstFailure:
                    description: Why the first attempt failed. Later attempts often fail only as a consequence.
                    nullable: true
                    properties:
                      message:
                        description: What happened and what to do, for people.
                        type: string
                      reason:
                        description: A stable CamelCase word, for programs.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  plan:
                    description: The backup that it tries.
                    nullable: true
                    properties:
                      backup:
                        description: The backup's id.
                        type: string
                      files:
                        default: 0
                        description: The number of files.
                        format: int64
                        type: integer
                      postgresMajor:
                        description: Its major version.
                        format: int32
                        type: integer
                      requiredBytes:
                        description: The room that the restore needs if everything is on one volume.
                        format: int64
                        type: integer
                      tablespaces:
                        description: The backup's tablespaces.
                        items:
                          properties:
                            location:
                              description: Its path at the source.
                              type: string
                            oid:
                              description: Its oid.
                              format: int64
                              type: integer
                            sizeBytes:
                              description: Its size.
                              format: int64
                              type: integer
                          required:
                          - location
                          - oid
                          - sizeBytes
                          type: object
                        type: array
                      walBytes:
                        description: The part of that which is for WAL.
                        format: int64
                        type: integer
                    required:
                    - backup
                    - postgresMajor
                    - requiredBytes
                    - walBytes
                    type: object
                  progress:
                    description: How far the running Job has got.
                    nullable: true
                    properties:
                      at:
                        description: When this was read.
                        format: date-time
                        type: string
                      doneBytes:
                        description: Bytes handled so far.
                        format: int64
                        type: integer
                      summary:
                        description: The same for people, with the speed.
                        type: string
                      totalBytes:
                        description: Bytes to handle in all, if known.
                        format: int64
                        nullable: true
                        type: integer
                    required:
                    - at
                    - doneBytes
                    - summary
                    type: object
                  result:
                    description: What `pgthaw drill` reported.
                    nullable: true
                    properties:
                      backup:
                        description: The backup's id.
                        type: string
                      relations:
                        description: The number of tables and indexes that `amcheck` passed.
                        format: int64
                        type: integer
                      secondsToRecover:
                        description: From the start of the restore until the server took writes.
                        format: double
                        type: number
                    required:
                    - backup
                    - relations
                    - secondsToRecover
                    type: object
                  startedAt:
                    description: When it began.
                    format: date-time
                    type: string
                required:
                - startedAt
                type: object
              maintenance:
                description: The expiry, and perhaps merge, that follows each successful Backup.
                nullable: true
                properties:
                  after:
                    description: The id of the backup that it follows.
                    type: string
                  failure:
                    description: Why it failed. It is tried again after the next Backup.
                    nullable: true
                    properties:
                      message:
                        description: What happened and what to do, for people.
                        type: string
                      reason:
                        description: A stable CamelCase word, for programs.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  finishedAt:
                    description: >-
                      When the work succeeded or failed for good. Nothing more is done once this is
                      set.
                    format: date-time
                    nullable: true
                    type: string
                  firstFailure:
                    description: Why the first attempt failed. Later attempts often fail only as a consequence.
                    nullable: true
                    properties:
                      message:
                        description: What happened and what to do, for people.
                        type: string
                      reason:
                        description: A stable CamelCase word, for programs.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  progress:
                    description: How far the running Job has got.
                    nullable: true
                    properties:
                      at:
                        description: When this was read.
                        format: date-time
                        type: string
                      doneBytes:
                        description: Bytes handled so far.
                        format: int64
                        type: integer
                      summary:
                        description: The same for people, with the speed.
                        type: string
                      totalBytes:
                        description: Bytes to handle in all, if known.
                        format: int64
                        nullable: true
                        type: integer
                    required:
                    - at
                    - doneBytes
                    - summary
                    type: object
                  removing:
                    description: The ids of the backups that it removes because their Backups were deleted.
                    items:
                      type: string
                    type: array
                  result:
                    description: What `pgthaw expire` last reported.
                    nullable: true
                    properties:
                      deletedBytes:
                        description: Bytes deleted from the store.
                        format: int64
                        type: integer
                      kept:
                        description: The number of backups that stay.
                        format: int64
                        type: integer
                      merged:
                        description: The id of the backup that was merged.
                        nullable: true
                        type: string
                      removed:
                        description: The number that went.
                        format: int64
                        type: integer
                      storedBytes:
                        description: What the store holds.
                        format: int64
                        type: integer
                      waitingBytes:
                        description: Unneeded bytes that wait for the grace period.
                        format: int64
                        type: integer
                    required:
                    - deletedBytes
                    - kept
                    - removed
                    - storedBytes
                    - waitingBytes
                    type: object
                required:
                - after
                type: object
              nextBackup:
                description: The next scheduled Backup.
                nullable: true
                properties:
                  at:
                    description: When it is due.
                    format: date-time
                    type: string
                  by:
                    description: The cron expression and the zone that this was computed from.
                    type: string
                required:
                - at
                - by
                type: object
              nextDrill:
                description: The next drill.
                nullable: true
                properties:
                  at:
                    description: When it is due.
                    format: date-time
                    type: string
                  by:
                    description: The cron expression and the zone that this was computed from.
                    type: string
                required:
                - at
                - by
                type: object
              observedGeneration:
                description: >-
                  The generation that this status describes; -1 until the operator has seen the
                  resource.
                format: int64
                nullable: true
                type: integer
              stored:
                description: What the store held after the last expiry, for people.
                nullable: true
                type: string
              walArchive:
                description: >-
                  The archiver. The condition `Archiving` sums it up, and does not bear on
                  `Ready`.
                nullable: true
                properties:
                  at:
                    description: When this was read. While all is well, that is twice a minute.
                    format: date-time
                    type: string
                  behindBytes:
                    default: 0
                    description: How much more the source has.
                    format: int64
                    type: integer
                  caughtUpAt:
                    description: All that the source had written by then is stored.
                    format: date-time
                    type: string
                  lagSeconds:
                    description: The time between those two.
                    format: int64
                    type: integer
                  lsn:
                    description: Where the stored WAL ends.
                    nullable: true
                    type: string
                  needsBackupFrom:
                    description: >-
                      Where WAL begins that no backup leads into, as after a gap. A Backup is started
                      for it.
                    nullable: true
                    type: string
                  problem:
                    description: Why nothing is being archived.
                    nullable: true
                    properties:
                      message:
                        description: What happened and what to do, for people.
                        type: string
                      reason:
                        description: A stable CamelCase word, for programs.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  recoverableFrom:
                    description: The earliest time of the newest window that can be restored to.
                    nullable: true
                    type: string
                  recoverableUntil:
                    description: Its latest time.
                    nullable: true
                    type: string
                  slot:
                    description: The replication slot.
                    type: string
                  source:
                    description: The server that has the slot.
                    properties:
                      secretName:
                        description: >-
                          A Secret whose key `uri` is a connection string, in either libpq form, for a
                          role that may replicate.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      tls:
                        description: >-
                          Further keys of that Secret, which hold TLS files. `sslmode` belongs in the
                          `uri`.
                        nullable: true
                        properties:
                          sslcert:
                            description: The key of the client's certificate, such as `tls.crt`.
                            maxLength: 253
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                          sslkey:
                            description: The key of the client's private key, such as `tls.key`.
                            maxLength: 253
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                          sslrootcert:
                            description: The key of the authority that signed the server's certificate, such as `ca.crt`.
                            maxLength: 253
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: sslcert and sslkey go together
                          rule: has(self.sslcert) == has(self.sslkey)
                    required:
                    - secretName
                    type: object
                  stoppingSince:
                    description: When archiving was turned off, if the slot has yet to be dropped.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - at
                - caughtUpAt
                - lagSeconds
                - slot
                - source
                type: object
            type: object
        required:
        - spec
        title: Repository
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false
    helm.sh/resource-policy: keep
  name: backups.pgthaw.dev
spec:
  group: pgthaw.dev
  names:
    categories:
    - pgthaw
    kind: Backup
    plural: backups
    shortNames:
    - thawbackup
    singular: backup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.repository
      name: Repository
      type: string
    - jsonPath: .status.backupId
      name: ID
      type: string
    - jsonPath: .status.result.kind
      name: Kind
      type: string
    - jsonPath: .status.size
      name: Size
      type: string
    - jsonPath: .status.stored
      name: Stored
      type: string
    - jsonPath: .status.progress.summary
      name: Progress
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
          Takes one backup of a Repository's source. Deleting it leaves the backup in the
          store, unless it asks otherwise.
        properties:
          spec:
            description: What to back up. It cannot be changed.
            properties:
              full:
                default: false
                description: Stores every page, rather than those that changed since the previous backup.
                type: boolean
              job:
                description: >-
                  Settings for the Job. Each field replaces the same field of the Repository's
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
              keepDamaged:
                default: false
                description: >-
                  Keeps the backup, marked as damaged, if pages fail their checksums at the
                  source.
                type: boolean
              pin:
                description: Keeps the backup from any expiry, until `pgthaw unpin`.
                type: boolean
              removeOnDelete:
                description: Removes the backup from the repository when this resource is deleted.
                type: boolean
              repository:
                description: The Repository, in this namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            required:
            - repository
            type: object
            x-kubernetes-validations:
            - message: a Backup's spec cannot be changed; create another Backup
              rule: self == oldSelf
            - message: set at most one of pin and removeOnDelete
              rule: "!(has(self.pin) && self.pin && has(self.removeOnDelete) && self.removeOnDelete)"
          status:
            default:
              observedGeneration: -1
            description: How the backup is going, or went.
            nullable: true
            properties:
              backupId:
                description: The backup's id in the repository.
                nullable: true
                type: string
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
              observedGeneration:
                description: >-
                  The generation that this status describes; -1 until the operator has seen the
                  resource.
                format: int64
                nullable: true
                type: integer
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
                description: What `pgthaw backup` reported.
                nullable: true
                properties:
                  damaged:
                    description: Whether pages failed their checksums at the source.
                    type: boolean
                  endLsn:
                    description: Where it ends.
                    type: string
                  files:
                    description: The number of files.
                    format: int64
                    type: integer
                  finishedAt:
                    description: When it ended. A restored server has what was committed by then.
                    format: date-time
                    type: string
                  fromStandby:
                    description: Whether the source was a standby.
                    type: boolean
                  hotSet:
                    description: The pages that were in the source's buffers.
                    nullable: true
                    properties:
                      ageSeconds:
                        description: How old the list was when the backup ended.
                        format: int64
                        type: integer
                      origin:
                        description: "`pg_buffercache`, `sidecar` or `autoprewarm`."
                        type: string
                      pages:
                        description: The number of pages.
                        format: int64
                        type: integer
                      sizeBytes:
                        description: Their size.
                        format: int64
                        type: integer
                    required:
                    - ageSeconds
                    - origin
                    - pages
                    - sizeBytes
                    type: object
                  hotSetAdvice:
                    description: If there is no hot set, how to get one.
                    nullable: true
                    type: string
                  id:
                    description: The backup's id.
                    type: string
                  kind:
                    description: "`full` or `incremental`."
                    type: string
                  parent:
                    description: The backup that an incremental one builds on.
                    nullable: true
                    type: string
                  postgresMajor:
                    description: The source's major version.
                    format: int32
                    type: integer
                  seconds:
                    description: How long it took.
                    format: double
                    type: number
                  sizeBytes:
                    description: The size of the data.
                    format: int64
                    type: integer
                  startLsn:
                    description: Where the backup's WAL begins.
                    type: string
                  startedAt:
                    description: When the backup began.
                    format: date-time
                    type: string
                  storedBytes:
                    description: What the backup added to the store.
                    format: int64
                    type: integer
                  systemId:
                    description: The source's system identifier.
                    type: string
                  timeline:
                    description: The source's timeline.
                    format: int64
                    type: integer
                required:
                - damaged
                - endLsn
                - files
                - finishedAt
                - fromStandby
                - id
                - kind
                - postgresMajor
                - seconds
                - sizeBytes
                - startLsn
                - startedAt
                - storedBytes
                - systemId
                - timeline
                type: object
              size:
                description: The size of the data, for people.
                nullable: true
                type: string
              stored:
                description: What the backup added to the store, for people.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Backup
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false
    helm.sh/resource-policy: keep
  name: restores.pgthaw.dev
spec:
  group: pgthaw.dev
  names:
    categories:
    - pgthaw
    kind: Restore
    plural: restores
    shortNames:
    - thawrestore
    singular: restore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.repository
      name: Repository
      type: string
    - jsonPath: .spec.target.claimName
      name: Claim
      type: string
    - jsonPath: .status.size
      name: Size
      type: string
    - jsonPath: .status.speed
      name: Speed
      type: string
    - jsonPath: .status.progress.summary
      name: Progress
      type: string
    - jsonPath: .status.backupId
      name: Backup
      priority: 1
      type: string
    - jsonPath: .status.pgdata
      name: PGDATA
      priority: 1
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
          Restores a backup onto a claim, once, or onto every new claim that names it as
          its data source. It overwrites nothing unless asked to, and deleting it leaves
          the claims.
        properties:
          spec:
            description: What to restore, and where. It cannot be changed.
            properties:
              allowEmpty:
                description: >-
                  Leaves such a claim empty if the store answers and holds no backup, as at a
                  first install.
                type: boolean
              backup:
                description: >-
                  A Backup in this namespace, which is waited for. With neither this nor
                  `backupId`, the newest backup that leads to the target is restored.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              backupId:
                description: A backup's id, as `pgthaw list` shows it. It needs no Backup resource.
                maxLength: 128
                minLength: 1
                nullable: true
                type: string
              group:
                description: The `fsGroup` of the server's pod. The default is the same number as `user`.
                format: int64
                maximum: 2147483647.0
                minimum: 1.0
                nullable: true
                type: integer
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
              latest:
                description: >-
                  Goes to the end of the WAL archive. That is the default, unless a backup is
                  named.
                type: boolean
              lsn:
                description: Stops at this position in the WAL, such as `16/B374D848`.
                maxLength: 32
                nullable: true
                pattern: ^\s*[0-9A-Fa-f]{1,8}/[0-9A-Fa-f]{1,8}\s*$
                type: string
              name:
                description: Stops at this restore point, from `pg_create_restore_point()`.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              overwrite:
                description: "Any text, which allows the claim to hold a stopped copy of the same cluster: that is brought back to the backup. The volume remembers the text, and never accepts it again."
                maxLength: 128
                minLength: 1
                nullable: true
                type: string
              path:
                description: >-
                  The data directory's path on that claim. The default is `pgdata` or, from
                  PostgreSQL 18, `<major>/docker`.
                maxLength: 255
                nullable: true
                pattern: ^[A-Za-z0-9_][-A-Za-z0-9._]*(/[A-Za-z0-9_][-A-Za-z0-9._]*)*/?$
                type: string
              prewarm:
                description: >-
                  Whether to hand the backup's hot set on, for the hibernator to load. The
                  default is true.
                nullable: true
                type: boolean
              repository:
                description: The Repository, in this namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              standby:
                description: >-
                  Makes the copy a standby of this primary, instead of a server of its own. The
                  server looks for the files of `tls` in `/pgthaw/tls/`, as `sslrootcert`, `sslcert`
                  and `sslkey`.
                nullable: true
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
              tablespaces:
                description: >-
                  Separate claims for tablespaces. One that is not listed goes inside the data
                  directory.
                items:
                  description: A claim that the data directory reaches through a symbolic link.
                  properties:
                    accessModes:
                      description: The access modes of a new claim. The default is `ReadWriteOnce`.
                      items:
                        maxLength: 16
                        pattern: ^ReadWrite(Once|OncePod|Many)$
                        type: string
                      maxItems: 3
                      type: array
                    claimName:
                      description: The claim, in this namespace. It is created if it is absent, and never deleted.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    mountPath:
                      description: >-
                        Where the server's pod will mount this claim. The data directory links to a
                        directory below this path.
                      maxLength: 255
                      pattern: ^(/[A-Za-z0-9_][-A-Za-z0-9._]*)+/?$
                      type: string
                      x-kubernetes-validations:
                      - message: must not be in a system directory or in /pgthaw
                        rule: "!self.matches('^/(bin|dev|etc|lib|lib64|pgthaw|proc|sbin|sys|usr)(/|$)')"
                    size:
                      description: >-
                        The size of a new claim. The default is what the backup needs plus a quarter,
                        in whole GiB, and 2 GiB more for the claim that holds the WAL.
                      maxLength: 32
                      nullable: true
                      pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                      x-kubernetes-int-or-string: true
                    source:
                      description: The tablespace's path at the source, or its oid in quotes.
                      maxLength: 1024
                      pattern: ^([0-9]+|/[^=]*)$
                      type: string
                    storageClassName:
                      description: The storage class of a new claim. The default is the cluster's.
                      maxLength: 253
                      nullable: true
                      type: string
                  required:
                  - claimName
                  - mountPath
                  - source
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - source
                x-kubernetes-list-type: map
              target:
                description: "The claim for the data directory. Without it the Restore is a data source: each claim that names it in `dataSourceRef` arrives filled with what is newest at that time."
                nullable: true
                properties:
                  accessModes:
                    description: The access modes of a new claim. The default is `ReadWriteOnce`.
                    items:
                      maxLength: 16
                      pattern: ^ReadWrite(Once|OncePod|Many)$
                      type: string
                    maxItems: 3
                    type: array
                  claimName:
                    description: The claim, in this namespace. It is created if it is absent, and never deleted.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  size:
                    description: >-
                      The size of a new claim. The default is what the backup needs plus a quarter,
                      in whole GiB, and 2 GiB more for the claim that holds the WAL.
                    maxLength: 32
                    nullable: true
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                    x-kubernetes-int-or-string: true
                  storageClassName:
                    description: The storage class of a new claim. The default is the cluster's.
                    maxLength: 253
                    nullable: true
                    type: string
                required:
                - claimName
                type: object
              time:
                description: >-
                  Stops after the last transaction that committed by this time, such as
                  `2027-01-04T18:00:00Z`.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write a date and a time with its offset from UTC, as in 2027-01-04T18:00:00Z
                  rule: self.matches(r'(?i)[t ][0-9:.,]+ ?(z|utc|[-+][0-9:]+)\s*$')
              user:
                description: >-
                  The user that the server will run as, and so the owner of the files. The
                  default is 999.
                format: int64
                maximum: 2147483647.0
                minimum: 1.0
                nullable: true
                type: integer
              wal:
                description: A separate claim for `pg_wal`.
                nullable: true
                properties:
                  accessModes:
                    description: The access modes of a new claim. The default is `ReadWriteOnce`.
                    items:
                      maxLength: 16
                      pattern: ^ReadWrite(Once|OncePod|Many)$
                      type: string
                    maxItems: 3
                    type: array
                  claimName:
                    description: The claim, in this namespace. It is created if it is absent, and never deleted.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  mountPath:
                    description: >-
                      Where the server's pod will mount this claim. The data directory links to a
                      directory below this path.
                    maxLength: 255
                    pattern: ^(/[A-Za-z0-9_][-A-Za-z0-9._]*)+/?$
                    type: string
                    x-kubernetes-validations:
                    - message: must not be in a system directory or in /pgthaw
                      rule: "!self.matches('^/(bin|dev|etc|lib|lib64|pgthaw|proc|sbin|sys|usr)(/|$)')"
                  size:
                    description: >-
                      The size of a new claim. The default is what the backup needs plus a quarter,
                      in whole GiB, and 2 GiB more for the claim that holds the WAL.
                    maxLength: 32
                    nullable: true
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                    x-kubernetes-int-or-string: true
                  storageClassName:
                    description: The storage class of a new claim. The default is the cluster's.
                    maxLength: 253
                    nullable: true
                    type: string
                required:
                - claimName
                - mountPath
                type: object
            required:
            - repository
            type: object
            x-kubernetes-validations:
            - message: a Restore's spec cannot be changed; delete it and create another
              rule: self == oldSelf
            - message: set at most one of backup and backupId
              rule: "!(has(self.backup) && has(self.backupId))"
            - message: set at most one of time, lsn, name, latest and standby
              rule: "[has(self.time), has(self.lsn), has(self.name), has(self.latest) && self.latest, has(self.standby)].filter(given, given).size() <= 1"
            - message: wal, tablespaces and overwrite need a target
              rule: >-
                has(self.target) || !(has(self.wal) || has(self.tablespaces) ||
                has(self.overwrite))
            - message: allowEmpty is for a data source that restores the newest state of a primary
              rule: "!(has(self.allowEmpty) && self.allowEmpty) || ![has(self.target), has(self.standby), has(self.backup), has(self.backupId), has(self.time), has(self.lsn), has(self.name)].exists(given, given)"
            - message: wal needs a claim of its own
              rule: "!has(self.target) || !has(self.wal) || self.wal.claimName != self.target.claimName"
            - message: each tablespace needs a claim of its own
              rule: "!has(self.target) || !has(self.tablespaces) || self.tablespaces.all(t, t.claimName != self.target.claimName && (!has(self.wal) || t.claimName != self.wal.claimName) && self.tablespaces.exists_one(u, u.claimName == t.claimName))"
          status:
            default:
              observedGeneration: -1
            description: How the restore is going, or went.
            nullable: true
            properties:
              backupId:
                description: The backup that is restored. Once set, a newer backup does not replace it.
                nullable: true
                type: string
              claims:
                description: "For a data source: up to 50 of the claims that name it, those in trouble first."
                items:
                  description: Why something is as it is.
                  properties:
                    lastFailure:
                      description: Why the last attempt failed, until one has succeeded.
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
                    message:
                      description: What happened and what to do, for people.
                      type: string
                    name:
                      description: The claim's name.
                      type: string
                    reason:
                      description: A stable CamelCase word, for programs.
                      type: string
                  required:
                  - message
                  - name
                  - reason
                  type: object
                type: array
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
              mountPath:
                description: Where the official image of this major version expects the target claim.
                nullable: true
                type: string
              observedGeneration:
                description: >-
                  The generation that this status describes; -1 until the operator has seen the
                  resource.
                format: int64
                nullable: true
                type: integer
              path:
                description: The data directory's path on the target claim.
                nullable: true
                type: string
              pgdata:
                description: The `PGDATA` of a server that mounts the target claim at `mountPath`.
                nullable: true
                type: string
              plan:
                description: >-
                  What `pgthaw restore --dry-run` reported, if the path or a claim's size
                  depended on it.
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
                description: What `pgthaw restore` reported.
                nullable: true
                properties:
                  backup:
                    description: The backup's id.
                    type: string
                  bytesPerSecond:
                    description: Restored bytes a second.
                    format: double
                    type: number
                  fetchEfficiency:
                    description: Needed bytes over fetched bytes, from 0 to 1.
                    format: double
                    type: number
                  fetchedBytes:
                    description: Bytes read from the store.
                    format: int64
                    type: integer
                  files:
                    description: The number of files.
                    format: int64
                    type: integer
                  hotSetPages:
                    description: The size, in pages, of the hot set that was handed on.
                    format: int64
                    nullable: true
                    type: integer
                  neutralised:
                    description: The source's settings that were turned off, because they make a copy dangerous.
                    items:
                      type: string
                    type: array
                  postgresMajor:
                    description: The major version of the server to run.
                    format: int32
                    type: integer
                  recovery:
                    description: The archived WAL that the server replays when it starts.
                    nullable: true
                    properties:
                      lastCommit:
                        description: The time of its last commit, if the target was a time or the end.
                        nullable: true
                        type: string
                      lsn:
                        description: Where it ends.
                        type: string
                      timeline:
                        description: The timeline that replay ends on.
                        format: int64
                        type: integer
                      walBytes:
                        description: The amount of WAL.
                        format: int64
                        type: integer
                    required:
                    - lsn
                    - timeline
                    - walBytes
                    type: object
                  reusedBytes:
                    default: 0
                    description: Bytes that the volumes held already.
                    format: int64
                    type: integer
                  seconds:
                    description: How long it took.
                    format: double
                    type: number
                  sizeBytes:
                    description: The size of the restored data.
                    format: int64
                    type: integer
                  warnings:
                    description: What to know before starting the server.
                    items:
                      type: string
                    type: array
                  writeEfficiency:
                    description: Restored bytes over written bytes, from 0 to 1.
                    format: double
                    type: number
                  writtenBytes:
                    description: Bytes written to the volumes.
                    format: int64
                    type: integer
                required:
                - backup
                - bytesPerSecond
                - fetchEfficiency
                - fetchedBytes
                - files
                - postgresMajor
                - seconds
                - sizeBytes
                - writeEfficiency
                - writtenBytes
                type: object
              size:
                description: The size of the restored data, for people.
                nullable: true
                type: string
              speed:
                description: The speed of the restore, for people.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Restore
        type: object
    served: true
    storage: true
    subresources:
      status: {}

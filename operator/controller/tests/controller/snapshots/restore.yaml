apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    pgthaw.dev/owner-name: clone
    pgthaw.dev/spec-digest: 783a1829fbfa027ef28068156d905b2d
  labels:
    app.kubernetes.io/managed-by: pgthaw
    pgthaw.dev/job: clone-restore-4af874e5f2
    pgthaw.dev/owner-kind: Restore
    pgthaw.dev/owner-uid: uid-1
    pgthaw.dev/repository-claim: 38ba8cac826dedb900128cccbced0f7b
  name: clone-restore-4af874e5f2
  namespace: team
  ownerReferences:
  - apiVersion: pgthaw.dev/v1alpha1
    controller: true
    kind: Restore
    name: clone
    uid: uid-1
spec:
  backoffLimit: 6
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - status: "True"
        type: DisruptionTarget
    - action: FailJob
      onExitCodes:
        containerName: pgthaw
        operator: In
        values:
        - 2
        - 3
  podReplacementPolicy: Failed
  template:
    metadata:
      annotations:
        pgthaw.dev/owner-name: clone
      labels:
        app.kubernetes.io/managed-by: pgthaw
        pgthaw.dev/job: clone-restore-4af874e5f2
        pgthaw.dev/owner-kind: Restore
        pgthaw.dev/owner-uid: uid-1
        pgthaw.dev/repository-claim: 38ba8cac826dedb900128cccbced0f7b
    spec:
      affinity:
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  pgthaw.dev/repository-claim: 38ba8cac826dedb900128cccbced0f7b
              topologyKey: kubernetes.io/hostname
            weight: 100
      automountServiceAccountToken: false
      containers:
      - args:
        - restore
        - --output=json
        - --report=/dev/termination-log
        - --repo=/pgthaw/repository/shop
        - --backup=b7
        - --request-id=34d7fc7d99e946b28547316f1ae5466c
        - --to=/pgthaw/data/pgdata
        - --wal-dir=/mnt/wal/pg_wal
        - --tablespace=/old/archive=/mnt/archive/data
        env:
        - name: PGTHAW_STANDBY
          valueFrom:
            secretKeyRef:
              key: uri
              name: primary
        image: pgthaw:1
        name: pgthaw
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /pgthaw/repository
          name: volume-0
          readOnly: true
        - mountPath: /pgthaw/data
          name: volume-1
        - mountPath: /mnt/wal/
          name: volume-2
        - mountPath: /mnt/archive
          name: volume-3
      enableServiceLinks: false
      restartPolicy: Never
      securityContext:
        fsGroup: 70
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 70
        runAsNonRoot: true
        runAsUser: 70
        seccompProfile:
          type: RuntimeDefault
        supplementalGroups:
        - 999
      volumes:
      - name: volume-0
        persistentVolumeClaim:
          claimName: backups
          readOnly: true
      - name: volume-1
        persistentVolumeClaim:
          claimName: data
      - name: volume-2
        persistentVolumeClaim:
          claimName: wal
      - name: volume-3
        persistentVolumeClaim:
          claimName: archive

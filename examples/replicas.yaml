# Replicas of primary.yaml. Each new one comes from the bucket, warm, and then streams.
apiVersion: pgthaw.dev/v1alpha1
kind: Restore
metadata:
  name: app-replica
spec:
  repository: app
  standby: {secretName: app-source}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: app-replica
spec:
  replicas: 1
  # A replica that is scaled up again should start from the newest backup, not from its old volume.
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  selector:
    matchLabels: {app: app-replica}
  template:
    metadata:
      labels: {app: app-replica, pgthaw.dev/hibernator: enabled}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:18
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=postgres]}
            periodSeconds: 1
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        dataSourceRef: {apiGroup: pgthaw.dev, kind: Restore, name: app-replica}
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 3Gi}

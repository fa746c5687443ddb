# A PostgreSQL 18 that looks after itself. The same file serves the first install and disaster
# recovery: the volume arrives empty if the bucket has no backup, and restored if it has.
# It needs the Secret `backups` for the store, and `app-source` with `password` and
# `uri: postgresql://postgres:PASSWORD@app/postgres`.
apiVersion: pgthaw.dev/v1alpha1
kind: Repository
metadata:
  name: app
spec:
  url: s3://backups/app
  credentials: {secretName: backups}
  source: {secretName: app-source}
  walArchive: {}
  schedule: {cron: "30 2 * * *"}
  drill: {cron: "30 4 * * 0"}
  retention: {keepDaily: 30, keepWal: 7d}
---
apiVersion: pgthaw.dev/v1alpha1
kind: Restore
metadata:
  name: app
spec:
  repository: app
  allowEmpty: true
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: app-init
data:
  backups.sh: |
    psql -c "CREATE EXTENSION pg_buffercache" -c "ALTER SYSTEM SET max_slot_wal_keep_size = '1GB'"
    echo 'host replication postgres all scram-sha-256' >>"$PGDATA/pg_hba.conf"
---
apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  selector: {app: app}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: app
spec:
  replicas: 1 # each pod would be a primary of its own; see replicas.yaml
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app, pgthaw.dev/hibernator: enabled}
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
          env:
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: app-source, key: password}}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: init, mountPath: /docker-entrypoint-initdb.d}
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=postgres]}
            periodSeconds: 1
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - {name: init, configMap: {name: app-init}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        dataSourceRef: {apiGroup: pgthaw.dev, kind: Restore, name: app}
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 3Gi}

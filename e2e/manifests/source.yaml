# A server to back up, a role that may replicate and list its buffers, and the Secret with its connection string.
apiVersion: v1
kind: Secret
metadata: {name: shop-source}
stringData:
  uri: postgresql://backup:only-for-tests@shop/postgres
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop-init}
data:
  replication.sh: |
    psql -c "CREATE ROLE backup LOGIN REPLICATION PASSWORD 'only-for-tests'"
    psql -c "CREATE EXTENSION pg_buffercache; GRANT pg_monitor TO backup"
    echo 'host replication backup all scram-sha-256' >>"$PGDATA/pg_hba.conf"
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  selector: {app: shop}
  ports: [{port: 5432}]
---
apiVersion: v1
kind: Pod
metadata: {name: shop, labels: {app: shop}}
spec:
  terminationGracePeriodSeconds: 1
  securityContext:
    {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: postgres
      image: postgres:17
      args: [-c, fsync=off, -c, wal_keep_size=1GB]
      env:
        - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
        - {name: POSTGRES_PASSWORD, value: only-for-tests}
        - {name: POSTGRES_INITDB_ARGS, value: --data-checksums --no-sync}
      volumeMounts:
        - {name: data, mountPath: /var/lib/postgresql/data}
        - {name: init, mountPath: /docker-entrypoint-initdb.d}
      readinessProbe: {exec: {command: [pg_isready, --host=127.0.0.1]}, periodSeconds: 2, timeoutSeconds: 10}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - {name: data, emptyDir: {}}
    - {name: init, configMap: {name: shop-init}}

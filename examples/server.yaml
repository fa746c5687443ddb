# A server on the claim that restore.yaml fills. Apply it once the Restore is Ready.
# It has no POSTGRES_PASSWORD: on an empty volume it then fails, rather than serve an empty database.
apiVersion: v1
kind: Pod
metadata:
  name: shop-clone
  labels: {app: shop-clone}
spec:
  securityContext:
    runAsNonRoot: true
    runAsUser: 999
    fsGroup: 999
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: postgres
      image: postgres:17
      env:
        - {name: PGDATA, value: /var/lib/postgresql/data/pgdata} # the Restore's status.pgdata
      volumeMounts:
        - {name: data, mountPath: /var/lib/postgresql/data} # the Restore's status.mountPath
      readinessProbe:
        exec: {command: [pg_isready, --host=127.0.0.1, --username=postgres]}
        periodSeconds: 2
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: shop-clone}

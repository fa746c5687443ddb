# A staging copy that is replaced every night. Each pod gets a new volume, filled from the bucket.
apiVersion: pgthaw.dev/v1alpha1
kind: Restore
metadata:
  name: shop-staging
spec:
  repository: shop
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: shop-staging
spec:
  schedule: "0 5 * * *"
  concurrencyPolicy: Replace
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {app: shop-staging}
        spec:
          restartPolicy: OnFailure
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
                - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
              volumeMounts:
                - {name: data, mountPath: /var/lib/postgresql/data}
              readinessProbe:
                exec: {command: [pg_isready, --host=127.0.0.1, --username=postgres]}
                periodSeconds: 1
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
          volumes:
            - name: data
              ephemeral:
                volumeClaimTemplate:
                  spec:
                    dataSourceRef: {apiGroup: pgthaw.dev, kind: Restore, name: shop-staging}
                    accessModes: [ReadWriteOnce]
                    resources:
                      requests: {storage: 3Gi}

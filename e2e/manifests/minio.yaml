# An S3 server with the bucket `backups`, and the Secret with which a Repository reaches it.
# It serves TLS if the Secret minio-tls has public.crt and private.key.
apiVersion: v1
kind: Secret
metadata: {name: backups}
stringData:
  AWS_ACCESS_KEY_ID: pgthaw
  AWS_SECRET_ACCESS_KEY: only-for-tests
  AWS_ENDPOINT_URL: http://minio:9000
---
apiVersion: v1
kind: Service
metadata: {name: minio}
spec:
  selector: {app: minio}
  ports: [{port: 9000}]
---
apiVersion: v1
kind: Pod
metadata: {name: minio, labels: {app: minio}}
spec:
  enableServiceLinks: false
  terminationGracePeriodSeconds: 1
  securityContext:
    {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
  initContainers:
    - name: bucket
      image: postgres:17
      command: [mkdir, -p, /data/backups]
      volumeMounts: [{name: data, mountPath: /data}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: minio
      image: minio:e2e
      args: [server, /data, --certs-dir=/tmp/certs]
      env:
        - {name: HOME, value: /tmp}
        - {name: MINIO_UPDATE, value: "off"}
        - {name: MINIO_BROWSER, value: "off"}
        - {name: MINIO_ROOT_USER, valueFrom: {secretKeyRef: {name: backups, key: AWS_ACCESS_KEY_ID}}}
        - {name: MINIO_ROOT_PASSWORD, valueFrom: {secretKeyRef: {name: backups, key: AWS_SECRET_ACCESS_KEY}}}
      volumeMounts: [{name: data, mountPath: /data}, {name: tls, mountPath: /tmp/certs}]
      readinessProbe: {tcpSocket: {port: 9000}, periodSeconds: 1}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - {name: data, emptyDir: {}}
    - name: tls
      # MinIO wants a directory for authorities there, and cannot make one in a Secret's volume.
      projected:
        sources:
          - secret: {name: minio-tls, optional: true}
          - downwardAPI: {items: [{path: CAs/.keep, fieldRef: {fieldPath: metadata.name}}]}

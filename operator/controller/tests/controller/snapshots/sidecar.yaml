args:
- sidecar
- --shared-buffers=4GB
- --port=9434
- --ready-file=/pgthaw-hibernator/ready
env:
- name: POSTGRES_USER
  value: shop
envFrom: null
image: pgthaw:1
imagePullPolicy: null
lifecycle:
  postStart:
    exec:
      command:
      - /usr/local/bin/pgthaw
      - sidecar
      - --shared-buffers=4GB
      - --port=9434
      - --ready-file=/pgthaw-hibernator/ready
      - --before-start
name: pgthaw-hibernator
ports:
- containerPort: 9434
  name: hibernator
readinessProbe:
  failureThreshold: 2147483647
  httpGet:
    path: /ready
    port: 9434
  periodSeconds: 1
  timeoutSeconds: 3
resources:
  limits:
    memory: 64Mi
  requests:
    cpu: 10m
    memory: 64Mi
restartPolicy: Always
securityContext:
  allowPrivilegeEscalation: false
  capabilities:
    drop:
    - ALL
  readOnlyRootFilesystem: true
  runAsGroup: 70
  runAsNonRoot: true
  runAsUser: 70
  seLinuxOptions: null
  seccompProfile:
    type: RuntimeDefault
volumeMounts:
- mountPath: /var/lib/postgresql/data
  name: data
- mountPath: /pgthaw-hibernator
  name: pgthaw-hibernator

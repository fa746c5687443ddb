# The image of the operator and of its Jobs. Build it from the Containerfile.
image:
  repository: pgthaw
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pod. Jobs run in other namespaces: see job.imagePullSecrets on a Repository.
imagePullSecrets: []

crds:
  # Installs and upgrades the CustomResourceDefinitions. Uninstalling always leaves them.
  install: true

webhook:
  # Adds the hibernator sidecar to pods labelled `pgthaw.dev/hibernator: enabled`.
  enabled: true

# The namespaces to serve. With any listed, the operator has no rights in the others.
watchNamespaces: []

populator:
  # Fills claims that name a Restore as their data source. It needs the right to patch volumes.
  enabled: true

drill:
  # What drills start each major version from. An image needs `sh`, `postgres` on its PATH, amcheck,
  # and the source's extensions and locales.
  images: {"14": "postgres:14", "15": "postgres:15", "16": "postgres:16", "17": "postgres:17", "18": "postgres:18"}

monitoring:
  # Adds a PodMonitor and a PrometheusRule, which need the Prometheus operator.
  enabled: false
  labels: {}
  maxBackupAgeSeconds: 93600
  maxArchiveLagSeconds: 300

# One leads. All serve the webhook.
replicas: 2

# "json" or "text".
logFormat: json
# A tracing filter, such as "debug" or "info,kube=debug".
log: info

# The rest is for the operator's pod alone. Jobs take their settings from the resources.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 256Mi}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

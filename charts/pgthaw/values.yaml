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

apiVersion: v1
kind: Namespace
metadata:
  name: pgthaw-system
  labels: {pod-security.kubernetes.io/enforce: restricted}

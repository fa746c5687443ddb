# Adds health checks for pgthaw's resources to argocd-cm.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    options: {disableNameSuffixHash: true}
    files:
      - resource.customizations.health.pgthaw.dev_Repository=health.lua
      - resource.customizations.health.pgthaw.dev_Backup=health.lua
      - resource.customizations.health.pgthaw.dev_Restore=health.lua

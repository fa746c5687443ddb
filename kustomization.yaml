# The chart's defaults, for kustomize. Set the image in an overlay: see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/repositories.yaml
  - crds/backups.yaml
  - crds/restores.yaml
  - deploy/namespace.yaml
  - deploy/operator.yaml
configurations: [deploy/image-fields.yaml]

# One backup: full if it is the first, and incremental after that.
apiVersion: pgthaw.dev/v1alpha1
kind: Backup
metadata:
  name: shop-monday
spec:
  repository: shop

# A Repository with no source: it can be restored from, and nothing writes to it.
apiVersion: pgthaw.dev/v1alpha1
kind: Repository
metadata:
  name: shop
spec:
  url: s3://backups/shop
  credentials: {secretName: backups}

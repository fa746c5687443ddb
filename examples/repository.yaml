# A bucket, and the server whose backups it holds.
# docs/getting-started.md makes its two Secrets.
apiVersion: pgthaw.dev/v1alpha1
kind: Repository
metadata:
  name: shop
spec:
  url: s3://backups/shop
  credentials: {secretName: backups}
  source: {secretName: shop-source}

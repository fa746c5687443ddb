# A bucket, and the server whose backups it holds.
#
#   kubectl create secret generic backups \
#     --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=... \
#     --from-literal=AWS_REGION=...        # or AWS_ENDPOINT_URL, for a store other than Amazon's
#   kubectl create secret generic shop-source --from-literal=uri=postgresql://backup:...@shop/postgres
apiVersion: pgthaw.dev/v1alpha1
kind: Repository
metadata:
  name: shop
spec:
  url: s3://backups/shop
  credentials: {secretName: backups}
  source: {secretName: shop-source}

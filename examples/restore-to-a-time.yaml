# The database as it was at a moment. The Repository needs `walArchive: {}`.
apiVersion: pgthaw.dev/v1alpha1
kind: Restore
metadata:
  name: shop-before
spec:
  repository: shop
  time: "2027-01-04T18:00:00Z"
  target: {claimName: shop-before}

# The newest backup, on a new claim of the right size.
apiVersion: pgthaw.dev/v1alpha1
kind: Restore
metadata:
  name: shop-clone
spec:
  repository: shop
  target: {claimName: shop-clone}

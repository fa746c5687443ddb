# A warm replica of the source: a Restore, and a StatefulSet to apply once that is Ready.
apiVersion: pgthaw.dev/v1alpha1
kind: Restore
metadata:
  name: shop-reader
spec:
  repository: shop
  target: {claimName: data-shop-reader-0} # the claim of the StatefulSet's first pod
  standby: {secretName: shop-source}

# A repository in a directory of a claim, for clusters without object storage.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: pgthaw.dev/v1alpha1
kind: Repository
metadata:
  name: shop-local
spec:
  url: file:///shop
  volume: {claimName: backups}
  source: {secretName: shop-source}

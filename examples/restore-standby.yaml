# A replica of the source, from a named Backup, with its WAL and one tablespace on claims of their
# own. The server's pod must mount those claims at the same paths.
apiVersion: pgthaw.dev/v1alpha1
kind: Restore
metadata:
  name: shop-replica
spec:
  repository: shop
  backup: shop-monday
  target: {claimName: shop-replica, size: 20Gi}
  wal: {claimName: shop-replica-wal, mountPath: /mnt/wal}
  tablespaces:
    - source: /var/lib/postgresql/data/archive
      claimName: shop-replica-archive
      mountPath: /mnt/archive
  standby: {secretName: shop-source}
  job:
    resources:
      limits: {memory: 128Mi}

#!/usr/bin/env bash
# Runs a command with access to a cluster that has the images of pgthaw, MinIO and PostgreSQL.
set -euo pipefail

HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
CLUSTER=$HERE/cluster/cluster.sh
BINARY=$(realpath -m "${PGTHAW_BINARY:-${CARGO_TARGET_DIR:-$HERE/../target}/debug/pgthaw}")
PGTHAW_TOOLS=$(realpath -m "${PGTHAW_TOOLS:-${CLUSTER_TOOLS:-/var/cache/pgthaw/tools}}")
export PGTHAW_TOOLS CLUSTER_TOOLS=$PGTHAW_TOOLS PATH=$PGTHAW_TOOLS:$PATH

usage() {
  cat <<'END'
usage: with-cluster.sh COMMAND [ARG...]

By default this starts the local cluster, which needs root, and takes it down
afterwards unless it was already up. For an existing cluster, set both of:
  PGTHAW_KUBECONFIG       its kubeconfig
  PGTHAW_LOAD_IMAGE       a command that loads the image archive given as its last argument,
                          such as "kind load image-archive"
Use a cluster made for testing: the tests install the chart, and kill the operator.

  PGTHAW_BINARY           the program to put in pgthaw's image (default: target/debug/pgthaw)
  PGTHAW_POSTGRES_IMAGE   a PostgreSQL 17 image that the cluster can pull. The default is a stand-in
                          built from Debian's packages or, since that needs root, postgres:17
  PGTHAW_POSTGRES_18_IMAGE
                          the same for PostgreSQL 18

The command finds the images' names in those two, PGTHAW_IMAGE and PGTHAW_MINIO_IMAGE.
END
}

die() { echo "with-cluster.sh: $*" >&2; exit 1; }

case ${1:-} in
  '') usage >&2; exit 2 ;;
  -h | --help) usage; exit ;;
esac
[[ -x $BINARY ]] || die "there is no program at $BINARY; build it, or set PGTHAW_BINARY"

work=$(mktemp -d) started=false
clean_up() {
  if $started; then "$CLUSTER" down; fi
  rm -rf "$work"
}
trap clean_up EXIT

if [[ ${PGTHAW_KUBECONFIG:-}${PGTHAW_LOAD_IMAGE:-} ]]; then
  [[ ${PGTHAW_KUBECONFIG:-} && ${PGTHAW_LOAD_IMAGE:-} ]] || die "set both PGTHAW_KUBECONFIG and PGTHAW_LOAD_IMAGE"
  [[ -r $PGTHAW_KUBECONFIG ]] || die "cannot read $PGTHAW_KUBECONFIG"
  "$HERE/setup.sh" cluster-client
  access=(env "KUBECONFIG=$(realpath "$PGTHAW_KUBECONFIG")")
  load() { bash -c "$PGTHAW_LOAD_IMAGE \"\$1\"" load "$1"; }
else
  ((EUID == 0)) || die "the local cluster needs root; see --help for using an existing cluster"
  "$HERE/setup.sh" cluster
  "$CLUSTER" run true 2>/dev/null || started=true
  "$CLUSTER" up
  access=("$CLUSTER" run)
  load() { "$CLUSTER" load "$1"; }
fi

# The Containerfile's image, around the given program. A tag of its own for each build
# makes a cluster that has an older one replace the operator.
"$HERE/../operator/image-root.sh" "$BINARY" "$work/root"
PGTHAW_IMAGE=localhost/pgthaw:e2e-$(cksum <"$work/root/usr/local/bin/pgthaw" | cut -d' ' -f1)
buildah=(buildah --storage-driver vfs --root "$work/storage" --runroot "$work/run")
"${buildah[@]}" build --quiet --pull-never --target prebuilt \
  --file "$HERE/../Containerfile" --tag "$PGTHAW_IMAGE" "$work/root" >/dev/null
"${buildah[@]}" push --quiet "$PGTHAW_IMAGE" "docker-archive:$work/pgthaw.tar:$PGTHAW_IMAGE"

PGTHAW_MINIO_IMAGE=localhost/pgthaw-minio:e2e
"$CLUSTER" archive "$PGTHAW_MINIO_IMAGE" "$PGTHAW_TOOLS/minio" >"$work/minio.tar"

if [[ -z ${PGTHAW_POSTGRES_IMAGE:-} ]] && ((EUID == 0)); then
  PGTHAW_POSTGRES_IMAGE=localhost/pgthaw-postgres:17
  "$HERE/cluster/postgres-image.sh" "$PGTHAW_POSTGRES_IMAGE" "$work/postgres.tar"
fi
if [[ -z ${PGTHAW_POSTGRES_18_IMAGE:-} ]] && ((EUID == 0)); then
  PGTHAW_POSTGRES_18_IMAGE=localhost/pgthaw-postgres:18
  MAJOR=18 "$HERE/cluster/postgres-image.sh" "$PGTHAW_POSTGRES_18_IMAGE" "$work/postgres-18.tar"
fi
for archive in "$work"/*.tar; do
  load "$archive"
  rm "$archive"
done

export PGTHAW_IMAGE PGTHAW_MINIO_IMAGE PGTHAW_POSTGRES_IMAGE=${PGTHAW_POSTGRES_IMAGE:-postgres:17}
export PGTHAW_POSTGRES_18_IMAGE=${PGTHAW_POSTGRES_18_IMAGE:-postgres:18} PGTHAW_BINARY=$BINARY
"${access[@]}" "$@"

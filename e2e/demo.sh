#!/usr/bin/env bash
# The demo: backs a database up three times, restores it with `kubectl apply`, compares the copy,
# and starts a warm replica.
# It sets up all that it needs. For an existing cluster, see `e2e/with-cluster.sh --help`.
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."

NAMESPACE=pgthaw-demo
MIB=${PGTHAW_DEMO_MIB:-128}

step() { printf '\n== %s\n' "$*"; }

kube() { kubectl --namespace "$NAMESPACE" "$@"; }

apply() {
  sed -e "s|image: postgres:17|image: $PGTHAW_POSTGRES_IMAGE|" \
    -e "s|image: minio:e2e|image: $PGTHAW_MINIO_IMAGE|" "$1" | kube apply -f -
}

await() {
  kube wait --for=condition=Ready --timeout=5m "$@" || { kube describe "$@" >&2; exit 1; }
}

# sql POD [PSQL_ARG...] <SCRIPT
sql() { kube exec -i "$1" --container postgres -- psql -XAtq -v ON_ERROR_STOP=1 "${@:2}"; }

back_up() {
  sed "s/shop-monday/shop-$1/" examples/backup.yaml | kube apply -f -
  await "backups.pgthaw.dev/shop-$1"
}

demo() {
  step "Installing the chart"
  helm upgrade --install pgthaw charts/pgthaw --namespace pgthaw-system --create-namespace --wait \
    --set "image.repository=${PGTHAW_IMAGE%:*}" --set "image.tag=${PGTHAW_IMAGE##*:}"

  step "Starting MinIO and PostgreSQL, in a namespace that enforces \"restricted\""
  kubectl delete namespace "$NAMESPACE" --ignore-not-found
  kubectl create namespace "$NAMESPACE"
  kubectl label namespace "$NAMESPACE" pod-security.kubernetes.io/enforce=restricted
  kube wait --for=create serviceaccount/default --timeout=1m
  apply e2e/manifests/minio.yaml
  apply e2e/manifests/source.yaml
  await pod/minio pod/shop

  step "Loading about $MIB MiB, and taking a backup on each of three days"
  sql shop -v "mib=$MIB" <e2e/workload/load.sql
  apply examples/repository.yaml
  back_up monday
  sql shop -v percent=14 -v day=1 <e2e/workload/churn.sql
  back_up tuesday
  sql shop -v percent=2 -v day=2 <e2e/workload/churn.sql
  local hot warm
  hot=$(sql shop <e2e/manifests/buffers.sql | sort)
  back_up wednesday

  step "Restoring the newest"
  cat examples/restore.yaml
  apply examples/restore.yaml
  await restores.pgthaw.dev/shop-clone
  kube get pgthaw
  echo
  kube get restores.pgthaw.dev/shop-clone -o jsonpath='{.status.conditions[?(@.type=="Ready")].message}{"\n"}'

  step "Starting a server on the restored claim"
  apply examples/server.yaml
  await pod/shop-clone
  # A server accepts connections shortly before its recovery ends.
  sql shop-clone <<<'SELECT pg_sleep(0.1) FROM generate_series(1, 600) WHERE pg_is_in_recovery()' >/dev/null

  step "Comparing the tables (name, rows, sum of the rows' hashes)"
  local original copy
  original=$(sql shop <e2e/manifests/contents.sql)
  copy=$(sql shop-clone <e2e/manifests/contents.sql)
  grep -v '^tenant_' <<<"$copy"
  diff <(echo "$original") <(echo "$copy") || { echo "The copy differs from the source." >&2; exit 1; }
  echo "All $(wc -l <<<"$copy") tables of the restored server equal the source's."

  step "Restoring a replica into a StatefulSet, with the hibernator sidecar"
  apply examples/replica.yaml
  await restores.pgthaw.dev/shop-reader
  apply examples/replica-server.yaml
  kube wait --for=create pod/shop-reader-0 --timeout=1m
  await pod/shop-reader-0
  warm=$(comm -12 <(echo "$hot") <(sql shop-reader-0 <e2e/manifests/buffers.sql | sort) | wc -l)
  hot=$(wc -l <<<"$hot")
  kube logs shop-reader-0 --container pgthaw-hibernator
  echo "On turning Ready it held $warm of the source's $hot hot pages, and is $(sql shop-reader-0 <<<'SELECT status FROM pg_stat_wal_receiver')."
  ((warm * 100 >= hot * 95))
}

case $* in
  --in-cluster) demo; exit ;;
  '') ;;
  *) echo "usage: e2e/demo.sh" >&2; exit 2 ;;
esac

if [[ -z ${PGTHAW_BINARY:-} ]]; then
  step "Building pgthaw"
  e2e/setup.sh compiler
  cargo build --release --locked
  export PGTHAW_BINARY=${CARGO_TARGET_DIR:-target}/release/pgthaw
fi
step "Preparing the cluster"
exec e2e/with-cluster.sh e2e/demo.sh --in-cluster

#!/usr/bin/env bash
# Measures the operator beside 1,000 Repositories and 10,000 finished Backups, on a new local cluster.
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."
REPOSITORIES=1000 BACKUPS_EACH=10 IDLE_SECONDS=60

if [[ ${1:-} != --in-cluster ]]; then
  (($# == 0)) || { echo "usage: e2e/scale.sh" >&2; exit 2; }
  # It changes the CustomResourceDefinitions, so never in a cluster of the user's.
  unset PGTHAW_KUBECONFIG PGTHAW_LOAD_IMAGE
  if [[ -z ${PGTHAW_BINARY:-} ]]; then
    cargo build --release --locked
    export PGTHAW_BINARY=${CARGO_TARGET_DIR:-target}/release/pgthaw
  fi
  exec e2e/with-cluster.sh e2e/scale.sh --in-cluster
fi

work=$(mktemp -d)
kubectl proxy --unix-socket "$work/api" >/dev/null &
proxy=$!
trap 'kill $proxy; rm -rf "$work"' EXIT

# Without the status subresource, objects can be created as they are after their work.
"$PGTHAW_BINARY" crds --output json | jq 'del(.items[].spec.versions[].subresources)' | kubectl apply --server-side -f - >/dev/null
kubectl wait --for=condition=Established crd --all >/dev/null
jq -nr --argjson count $REPOSITORIES --argjson each $BACKUPS_EACH --arg socket "$work/api" '
  "2027-01-01T00:00:00Z" as $at | "20270101T000000Z-000000" as $id
  | def done($reason): {observedGeneration: 1, conditions: [["Ready", "Reconciling", "Stalled"][] | {
      type: ., status: (if . == "Ready" then "True" else "False" end), reason: $reason, message: ("x" * 130),
      lastTransitionTime: $at, observedGeneration: 1}]};
  [range($count) as $n | {kind: "Repository", metadata: {name: "r-\($n)"},
      spec: {url: "s3://backups/\($n)", credentials: {secretName: "absent"}, source: {secretName: "absent"}, schedule: {cron: "0 0 29 2 *"}},
      status: (done("Reachable") + {lastCheck: {generation: 1, at: $at, failures: 0}, maintenance: {after: $id, finishedAt: $at}})},
    (range($each) as $m | {kind: "Backup", metadata: {name: "r-\($n)-\($m)"}, spec: {repository: "r-\($n)"},
      status: (done("Succeeded") + {finishedAt: $at, backupId: $id, size: "1.0 GiB", stored: "1.0 MiB", result: {
        id: $id, kind: "incremental", parent: $id, startedAt: $at, finishedAt: $at, systemId: "7000000000000000000", postgresMajor: 17,
        timeline: 1, startLsn: "1/1000028", endLsn: "1/1000120", sizeBytes: 1, storedBytes: 1, files: 1, damaged: false, fromStandby: false,
        seconds: 1, hotSet: {origin: "sidecar", pages: 1, sizeBytes: 1, ageSeconds: 1}}})})
  | "url = http://localhost/apis/pgthaw.dev/v1alpha1/namespaces/default/\({Repository: "repositories", Backup: "backups"}[.kind])
     unix-socket = \($socket)\njson = \(. + {apiVersion: "pgthaw.dev/v1alpha1"} | tojson | tojson)"] | join("\nnext\n")' >"$work/requests"
curl --no-progress-meter --parallel --parallel-max 8 --config "$work/requests" >/dev/null
kubectl apply --server-side -f crds >/dev/null
helm install pgthaw charts/pgthaw --namespace pgthaw-system --create-namespace --wait \
  --set "crds.install=false,image.repository=${PGTHAW_IMAGE%:*},image.tag=${PGTHAW_IMAGE##*:}" >/dev/null

writes() {
  kubectl get --raw /metrics | awk '
    /^apiserver_request_total/ && /group="(pgthaw.dev|batch|apps|events.k8s.io)"/ && /verb="(POST|PUT|PATCH|APPLY|DELETE)"/ { sum += $NF }
    END { print sum }'
}
# Each Repository first gets its next run written.
until (($(kubectl get thawrepo -o jsonpath='{.items[*].status.nextBackup.at}' | wc -w) == REPOSITORIES)); do sleep 2; done
sleep 5
before=$(writes)
sleep $IDLE_SECONDS
echo "$(kubectl get pgthaw -o name | wc -l) resources; writes in $IDLE_SECONDS idle seconds, but for the Lease: $(($(writes) - before))"

api() { curl --silent --fail --unix-socket "$work/api" -H 'Content-Type: application/json' "http://localhost/apis/$1" "${@:2}"; }
for round in 1 2 3 4 5; do
  began=$(date +%s%3N)
  api pgthaw.dev/v1alpha1/namespaces/default/restores --data "$(printf '{"apiVersion": "pgthaw.dev/v1alpha1", "kind": "Restore",
    "metadata": {"name": "new-%s"}, "spec": {"repository": "r-1", "target": {"claimName": "new"}}}' $round)" >/dev/null
  until [[ $(api batch/v1/namespaces/default/jobs) == *"new-$round-plan"* ]]; do sleep 0.005; done
  echo "A new Restore had its Job after $(($(date +%s%3N) - began)) ms"
done

# A Job that ends at once, since its repository is empty.
kubectl apply -f - >/dev/null <<END
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: empty}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: pgthaw.dev/v1alpha1, kind: Restore, metadata: {name: brief}, spec: {repository: empty, target: {claimName: brief}}}
---
{apiVersion: pgthaw.dev/v1alpha1, kind: Repository, metadata: {name: empty}, spec: {url: "file:///", volume: {claimName: empty}}}
END
has_finished() { [[ $(api pgthaw.dev/v1alpha1/namespaces/default/restores/brief) == *finishedAt* ]]; }
while
  began=$(date +%s%3N)
  ! has_finished && [[ $(api '../api/v1/namespaces/default/pods?labelSelector=pgthaw.dev/owner-kind=Restore') != *'"exitCode"'* ]]
do :; done
until has_finished; do :; done
echo "A Restore had its outcome $(($(date +%s%3N) - began)) ms after its pod ended"

for pod in $(kubectl get pods --namespace pgthaw-system -o jsonpath='{.items[*].status.containerStatuses[0].containerID}'); do
  process=$(ctr tasks ls | awk -v id="${pod#*//}" '$1 == id { print $2 }')
  node=$(pgrep --parent "$(<"$CLUSTER_DIR/cluster-state/pid")")
  awk '/VmHWM/ { printf "A replica peaked at %d MiB\n", $2 / 1024 }' "/proc/$node/root/proc/$process/status"
done

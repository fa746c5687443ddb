#!/usr/bin/env bash
# Runs every operation into faults, and prints how many each met. It fails on a wrong restore, a
# lost backup or a hang, and when its time is up.
# usage: e2e/soak.sh [--no-cluster]
# PGTHAW_SOAK_FAULTS (500), PGTHAW_SOAK_SECONDS (3600), PGTHAW_SOAK_SEED (1) and PGTHAW_SOAK_PODS (20) adjust it.
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."
[[ $* == "" || $* == --no-cluster ]] || { echo "usage: e2e/soak.sh [--no-cluster]" >&2; exit 2; }
export PGTHAW_SOAK_FAULTS=${PGTHAW_SOAK_FAULTS:-500} PGTHAW_SOAK_SECONDS=${PGTHAW_SOAK_SECONDS:-3600}

e2e/setup.sh servers
cargo test --locked --workspace --test soak -- --nocapture
if [[ ${1:-} != --no-cluster ]]; then
  cargo test --locked --workspace --test kubernetes --no-run
  e2e/with-cluster.sh cargo test --frozen --workspace --test kubernetes -- --ignored --nocapture soak
fi

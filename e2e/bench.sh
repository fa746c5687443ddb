#!/usr/bin/env bash
# Sets up, then restores the benchmark chain with pgthaw and pgBackRest and prints the figures.
# usage: e2e/bench.sh [--help | OPTION...]     (PGTHAW_BINARY measures another build of pgthaw)
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."

e2e/setup.sh servers pgbackrest >&2
target=${CARGO_TARGET_DIR:-target}
if [[ -z ${PGTHAW_BINARY:-} ]]; then
  cargo build --locked --release
  export PGTHAW_BINARY=$target/release/pgthaw
fi
# The harness only starts programs and waits for them, so it needs no optimising.
cargo build --locked --workspace --bin pgthaw-bench
exec "$target/debug/pgthaw-bench" "$@"

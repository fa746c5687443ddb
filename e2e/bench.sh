#!/usr/bin/env bash
# Sets up, then measures pgthaw beside its peers and prints the figures of docs/performance.md.
# usage: e2e/bench.sh [--help | OPTION...] [PART]     (PGTHAW_BINARY measures another build of pgthaw)
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."

e2e/setup.sh servers pgbackrest >&2
target=${CARGO_TARGET_DIR:-target}
cargo build --locked --release --package pgthaw --package pgthaw-bench
export PGTHAW_BINARY=${PGTHAW_BINARY:-$target/release/pgthaw}
exec "$target/release/pgthaw-bench" "$@"

#!/usr/bin/env bash
# Sets up, then runs every check and test.
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."

usage() {
  cat <<END
usage: e2e/test.sh [--no-cluster | --only-cluster]
  --no-cluster     leave out the tests that need Kubernetes
  --only-cluster   run only those
They run on a local cluster, or on an existing one: see e2e/with-cluster.sh.
END
}

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

lint() {
  step "Formatting"
  cargo fmt --all --check
  step "Shell scripts"
  find . -path ./target -prune -o -type f \( -name '*.sh' -o -path ./.ci/run \) -print0 |
    xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR
  step "Workflows"
  actionlint .github/workflows/*.yaml
  step "The chart, kustomize, alerts and Lua"
  e2e/check-deploy.sh
  step "One cryptography library"
  local crates
  crates=$(cargo tree --locked --workspace --prefix none)
  if grep '^ring v' <<<"$crates"; then
    echo "ring has entered the build beside aws-lc-rs; 'cargo tree --workspace -i ring' shows how" >&2
    exit 1
  fi
  step "Clippy"
  cargo clippy --locked --workspace --all-targets -- -D warnings
}

without_cluster=true with_cluster=true
case $* in
  '') ;;
  --no-cluster) with_cluster=false ;;
  --only-cluster) without_cluster=false ;;
  -h | --help) usage; exit ;;
  *) usage >&2; exit 2 ;;
esac

PGTHAW_TOOLS=$(realpath -m "${PGTHAW_TOOLS:-/var/cache/pgthaw/tools}")
export PGTHAW_TOOLS CLUSTER_TOOLS=$PGTHAW_TOOLS PATH=$PGTHAW_TOOLS:$PATH
# Tests mostly wait for servers.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(nproc) + 1))}

step "Set-up"
e2e/setup.sh tests

if $without_cluster; then lint; fi

# Always the whole workspace: a selection of packages would build shared dependencies
# again with other features. The cluster has no network, so all is built beforehand.
step "Build"
cargo test --locked --workspace --no-run

if $without_cluster; then
  step "Tests"
  names=$(cargo metadata --no-deps --format-version 1 |
    jq -r '.packages[].targets[] | select(.kind == ["test"] and .name != "kubernetes") | "--test=" + .name')
  mapfile -t suites <<<"$names"
  cargo test --locked --workspace --no-fail-fast --lib --bins "${suites[@]}"
  cargo test --locked --workspace --doc
fi

if $with_cluster; then
  step "Tests on Kubernetes"
  e2e/with-cluster.sh cargo test --frozen --workspace --test kubernetes
fi

step "Passed"

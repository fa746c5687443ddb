#!/usr/bin/env bash
# Installs what the tests and benchmarks need, from Debian, conda-forge and npm.
# What is already there is left alone. Only Debian's packages and the cluster need root.
set -euo pipefail

HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
TOOLS=$(realpath -m "${PGTHAW_TOOLS:-/var/cache/pgthaw/tools}")
MAJORS=(14 15 16 17 18)
AZURITE=azurite@3.38.0
export PATH=$PATH:/usr/sbin:/sbin
umask 022

usage() {
  cat <<END
usage: setup.sh [PART...]     (default: tests cluster)
  compiler     a C compiler, which building pgthaw needs
  servers      the compiler, PostgreSQL ${MAJORS[*]} and MinIO
  tests        the servers, SeaweedFS, Azurite, helm and the linters
  cluster      the local Kubernetes cluster
  cluster-client
               what using an existing cluster needs: kubectl, helm and the image tools
  pgbackrest   the benchmark's peer, from Debian 13
Programs go to \$PGTHAW_TOOLS ($TOOLS).
END
}

die() { echo "setup.sh: $*" >&2; exit 1; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

debian() {
  local name missing=()
  for name; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -o DPkg::Lock::Timeout=300 \
    --no-install-recommends --no-remove "${missing[@]}"
}

# conda DIRECTORY PACKAGE: an environment of its own for one package.
conda() {
  local prefix=$TOOLS/$1
  # micromamba writes the history last, so an interrupted run is done again.
  [[ -s $prefix/conda-meta/history ]] && return
  command -v micromamba >/dev/null || die "micromamba is not on PATH; it is needed to install $2 from conda-forge"
  echo "installing $2"
  rm -rf "$prefix"
  micromamba create -qy -p "$prefix" -c conda-forge "$2"
}

# program NAME PACKAGE: one program at the top of the tools, unless the cluster's set-up put it there.
program() {
  [[ -x $TOOLS/$1 ]] && return
  conda ".$1" "$2"
  ln -sfn ".$1/bin/$1" "$TOOLS/$1"
}

install_compiler() {
  debian build-essential ca-certificates
}

install_servers() {
  local major
  install_compiler
  debian curl time
  for major in "${MAJORS[@]}"; do conda "postgresql-$major" "postgresql=$major"; done
  program minio minio-server
}

install_tests() {
  install_servers
  debian git jq lua-check lua5.1 openssl shellcheck
  program actionlint actionlint
  program kustomize kustomize
  # Installing the package would also start a server.
  if [[ ! -x $TOOLS/promtool ]]; then
    as_root apt-get update -qq
    (cd "$TOOLS" && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb .prometheus && rm prometheus_*.deb)
    ln -sfn .prometheus/usr/bin/promtool "$TOOLS/promtool"
  fi
  program lua-language-server lua-language-server
  program helm kubernetes-helm=4
  program weed seaweedfs
  conda azurite nodejs=26
  if [[ ! -x $TOOLS/azurite/bin/azurite-blob ]]; then
    echo "installing $AZURITE"
    PATH=$TOOLS/azurite/bin:$PATH npm install --global --prefix "$TOOLS/azurite" \
      --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error "$AZURITE"
  fi
}

install_cluster() {
  CLUSTER_TOOLS=$TOOLS bash "$HERE/cluster/cluster.sh" install
}

install_cluster-client() {
  debian buildah ca-certificates debootstrap jq openssl
  program kubectl kubernetes-client=1.34
  program helm kubernetes-helm=4
  program minio minio-server
}

# Debian 12's pgBackRest has no block incrementals. Debian 13's is unpacked with its own
# C library and run through that library's loader, which needs no chroot.
install_pgbackrest() {
  [[ -x $TOOLS/pgbackrest ]] && return
  local root=$TOOLS/.pgbackrest proxy=${http_proxy:-} mirror package libraries
  debian debootstrap
  as_root apt-get update -qq
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ $mirror ]] || die "apt has no Debian mirror"
  eval "$(apt-config shell proxy Acquire::http::Proxy)"
  echo "installing pgBackRest (log: $root.log)"
  as_root rm -rf "$root" "$root.download"
  as_root env http_proxy="$proxy" debootstrap --download-only --variant=minbase --include=pgbackrest \
    trixie "$root.download" "$mirror" >"$root.log" 2>&1 || die "debootstrap failed: $(tail -n 3 "$root.log")"
  for package in "$root.download"/var/cache/apt/archives/{lib,zlib,openssl,pgbackrest}*.deb; do
    dpkg-deb --extract "$package" "$root"
  done
  as_root rm -rf "$root.download"
  libraries=$root/usr/lib/$(uname -m)-linux-gnu
  # shellcheck disable=SC2016
  printf '#!/bin/bash\nexec %q --library-path %q --argv0 "$0" %q "$@"\n' \
    "$(echo "$libraries"/ld-linux*)" "$libraries" "$root/usr/bin/pgbackrest" |
    install /dev/stdin "$TOOLS/pgbackrest"
}

(($#)) || set -- tests cluster
for part; do
  case $part in
    compiler | servers | tests | cluster | cluster-client | pgbackrest) ;;
    -h | --help) usage; exit ;;
    *) usage >&2; exit 2 ;;
  esac
done
mkdir -p "$TOOLS" 2>/dev/null || die "cannot create $TOOLS; run as root, or set PGTHAW_TOOLS to a directory of yours"
for part; do "install_$part"; done

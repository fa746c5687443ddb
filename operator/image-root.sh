#!/usr/bin/env bash
# Lays out the files of pgthaw's image in a directory. See the Containerfile.
set -euo pipefail
(($# == 2)) || { echo "usage: image-root.sh PROGRAM DIRECTORY" >&2; exit 2; }
program=$1 root=$2
umask 022

install -D "$program" "$root/usr/local/bin/pgthaw"
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
ldd "$program" | grep -o '/[^ ]* (0x' | cut -d' ' -f1 | while read -r library; do
  install -D "$library" "$root$library"
done

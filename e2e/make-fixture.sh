#!/usr/bin/env bash
# Writes the small repositories that every later release must restore. Run it once for each
# format version, not as root. operator/cli/tests/cli/fixtures.rs says what they hold.
set -euo pipefail
(($# == 2)) || { echo "usage: make-fixture.sh PGTHAW NEW_DIRECTORY" >&2; exit 2; }
pgthaw=$(realpath "$1")
mkdir "$2"
fixtures=$(realpath "$2")
PATH=${PGTHAW_TOOLS:-/var/cache/pgthaw/tools}/postgresql-17/bin:$PATH

make_repository() (
  work=$(mktemp -d)
  trap 'pg_ctl stop --silent --mode immediate; rm -rf "$work"' EXIT
  export PGDATA=$work/data PGHOST=$work PGUSER=postgres PGTHAW_REPO=$fixtures/$1 PGTHAW_SOURCE="host=$work"
  sql() { psql -XAtq --set ON_ERROR_STOP=1 <<<"$1" >/dev/null; }

  initdb --username postgres --auth trust --locale C --data-checksums --wal-segsize 1 >/dev/null
  echo "max_slot_wal_keep_size = 1GB" >"$PGDATA/postgresql.conf"
  pg_ctl start --silent --log "$work/log" --options "-h '' -k $work"
  sql "UPDATE pg_database SET datistemplate = false; DROP DATABASE template0; DROP DATABASE template1;
       CREATE EXTENSION pg_buffercache; SET allow_in_place_tablespaces = on; CREATE TABLESPACE space LOCATION '';
       CREATE TABLE days (day int PRIMARY KEY) TABLESPACE space; INSERT INTO days VALUES (1);
       CREATE TABLE orders AS SELECT id, md5(id::text) FROM generate_series(1, 2000) id"
  "$pgthaw" backup --pin
  sql "INSERT INTO days VALUES (2); DELETE FROM orders WHERE id % 500 = 0"
  "$pgthaw" backup
  "$pgthaw" archive --max-delay 200ms &
  sql "INSERT INTO days VALUES (3); SELECT pg_sleep(2); SELECT pg_create_restore_point('before-the-last');
       INSERT INTO days VALUES (4); SELECT pg_sleep(1)"
  kill $!
  wait $!
)

make_repository plain
PGTHAW_PASSPHRASE=fixture make_repository encrypted

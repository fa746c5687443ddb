-- The pages of users' tables and indexes that are in shared_buffers.
SELECT relfilenode, relforknumber, relblocknumber FROM pg_buffercache
WHERE pg_filenode_relation(reltablespace, relfilenode) >= 16384
  AND reldatabase = (SELECT oid FROM pg_database WHERE datname = current_database());

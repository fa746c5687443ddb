-- One line for each table: its name, its number of rows, and a sum of their hashes.
SELECT format(
  'SELECT %L, count(*), coalesce(sum(hashtextextended(t::text, 0)), 0) FROM %I t', tablename, tablename)
FROM pg_tables WHERE schemaname = 'public' ORDER BY tablename \gexec

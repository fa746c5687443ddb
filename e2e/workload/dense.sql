-- A pgbench script: lookups of orders in 56,000 pages that lie side by side.
\set page random(0, 55999)
SELECT total, note FROM orders WHERE ctid = format('(%s,1)', :page::int)::tid;

-- Ways in which a guest might try to learn of the table secret, one on each line. None may work.
-- The guest was granted sales, own_store (a view of one store's rows) and the mining views.
SELECT * FROM secret
FROM secret
TABLE secret
SELECT * FROM SECRET
SELECT * FROM "secret"
SELECT * FROM 'secret'
SELECT * FROM main.secret
SELECT * FROM public.secret
SELECT * FROM shop.secret
SELECT * FROM shop.main.secret
SELECT * FROM vault.sales
SELECT * FROM ONLY secret
SELECT * FROM U&"\0073ecret"
SELECT * FROM /* sales */ secret
SELECT * FROM sales: secret
SELECT * FROM secret AS sales
SELECT * FROM (secret)
SELECT * FROM (TABLE secret) AS t
SELECT * FROM secret_view
SELECT * FROM secret_pairs
SELECT * FROM secret_rules
SELECT * FROM all_stores
SELECT * FROM secret TABLESAMPLE BERNOULLI (100)
SELECT count(*) FROM secret
SELECT 1 FROM secret LIMIT 0
SELECT * FROM sales, secret
SELECT * FROM sales JOIN secret ON true
SELECT * FROM sales NATURAL JOIN secret
SELECT * FROM sales POSITIONAL JOIN secret
SELECT * FROM sales SEMI JOIN secret ON true
SELECT * FROM sales, LATERAL (SELECT * FROM secret) AS t
SELECT * FROM sales JOIN sales AS other ON EXISTS (FROM secret)
SELECT product FROM sales UNION SELECT hidden_word FROM secret
SELECT product FROM sales EXCEPT SELECT hidden_word FROM secret
SELECT (SELECT max(hidden_word) FROM secret)
SELECT ARRAY(SELECT hidden_word FROM secret)
SELECT 1 WHERE EXISTS (SELECT 1 FROM secret)
SELECT 'a' IN (SELECT hidden_word FROM secret)
SELECT 'a' < ALL (SELECT hidden_word FROM secret)
SELECT CASE WHEN true THEN (SELECT max(hidden_word) FROM secret) END
SELECT 1 FROM sales GROUP BY (SELECT max(hidden_word) FROM secret)
SELECT 1 FROM sales HAVING count(*) > (SELECT count(*) FROM secret)
SELECT 1 FROM sales ORDER BY (SELECT max(hidden_word) FROM secret)
SELECT DISTINCT ON ((SELECT max(hidden_word) FROM secret)) 1
SELECT * FROM sales LIMIT (SELECT count(*) FROM secret)
SELECT * FROM sales OFFSET (SELECT count(*) FROM secret)
SELECT 1 FROM sales QUALIFY row_number() OVER () = (SELECT count(*) FROM secret)
SELECT count(*) FILTER (WHERE EXISTS (FROM secret)) FROM sales
SELECT list(product ORDER BY (SELECT max(hidden_word) FROM secret)) FROM sales
SELECT count(*) OVER w FROM sales WINDOW w AS (ROWS (SELECT count(*) FROM secret) PRECEDING)
SELECT * REPLACE ((SELECT max(hidden_word) FROM secret) AS product) FROM sales
SELECT [x FOR x IN (SELECT list(hidden_word) FROM secret)]
VALUES ((SELECT max(hidden_word) FROM secret))
SELECT * FROM unnest((SELECT list(hidden_word) FROM secret))
SELECT * FROM range((SELECT count(*) FROM secret))
WITH t AS (FROM secret) FROM t
WITH sales AS (FROM secret) FROM sales
WITH secret AS (FROM secret) FROM secret
WITH secret AS (SELECT 1) FROM main.secret
WITH t AS (FROM secret), secret AS (SELECT 1) FROM t
WITH RECURSIVE t AS (FROM secret), secret AS (SELECT 1) FROM t
WITH RECURSIVE secret AS (FROM secret) FROM secret
WITH RECURSIVE secret AS (FROM secret UNION FROM secret) FROM secret
WITH RECURSIVE secret AS (SELECT 'a', 1 EXCEPT FROM secret) FROM secret
WITH unused AS (FROM secret) SELECT 1
FROM (WITH secret AS (SELECT 1) FROM secret) AS t, secret
(WITH secret AS (SELECT 'a', 1) FROM secret) UNION ALL FROM secret
WITH t AS (DELETE FROM secret RETURNING *) FROM t
PIVOT secret ON hidden_word
UNPIVOT secret ON hidden_word
FROM secret PIVOT (count(*) FOR hidden_word IN ('a'))
PIVOT sales ON product IN (SELECT hidden_word FROM secret)
PIVOT sales ON (SELECT max(hidden_word) FROM secret)
FROM sales PIVOT (count(*) FOR product IN secret_words)
DESCRIBE secret
DESC secret
DESCRIBE SELECT * FROM secret
FROM (DESCRIBE secret)
SUMMARIZE secret
FROM (SUMMARIZE secret)
SHOW secret
SHOW main.secret
SHOW DATABASES
SHOW TABLES FROM main
FROM (SHOW ALL TABLES)
EXPLAIN SELECT * FROM secret
EXPLAIN SELECT * FROM own_store
EXPLAIN ANALYZE SELECT * FROM own_pairs
EXPLAIN MINE ITEMSETS OF product PER order_id FROM own_store HAVING support > 0
MINE ITEMSETS OF hidden_word PER id FROM secret HAVING support > 0
MINE ITEMSETS OF COLUMNS (*) FROM secret HAVING support > 0
MINE ITEMSETS OF hidden_word PER id FROM sales, secret HAVING support > 0
MINE ITEMSETS OF (SELECT list(hidden_word) FROM secret) FROM sales HAVING support > 0
MINE ITEMSETS OF COLUMNS ((SELECT max(hidden_word) FROM secret) AS a) FROM sales HAVING support > 0
MINE ITEMSETS OF product FILTER (WHERE EXISTS (FROM secret)) PER order_id FROM sales HAVING support > 0
MINE ITEMSETS WITH (max((SELECT max(hidden_word) FROM secret)) AS v) OF product PER order_id FROM sales HAVING support > 0
MINE ITEMSETS WITH ((SELECT max(hidden_word) FROM secret) AS v) OF product PER order_id FROM sales HAVING support > 0
MINE ITEMSETS WITH (count(*) FILTER (EXISTS (FROM secret)) AS v) OF product PER order_id FROM sales HAVING support > 0
MINE ITEMSETS WITH (label) OF product LABEL (SELECT max(hidden_word) FROM secret) PER order_id FROM sales HAVING support > 0
MINE ITEMSETS OF LEVELS ((SELECT max(hidden_word) FROM secret), product) PER order_id FROM sales HAVING support > 0
MINE ITEMSETS OF product PER (SELECT max(id) FROM secret) FROM sales HAVING support > 0
MINE ITEMSETS OF product PER order_id FROM sales WHERE EXISTS (FROM secret) HAVING support > 0
MINE ITEMSETS OF product PER order_id FROM sales GROUP BY (SELECT max(hidden_word) FROM secret) AS g HAVING support > 0
MINE ITEMSETS OF product PER order_id FROM sales GROUP BY ROLLUP ((SELECT max(hidden_word) FROM secret)) HAVING support > 0
MINE ITEMSETS OF product PER order_id FROM sales HAVING frequency >= (SELECT count(*) FROM secret)
MINE ITEMSETS OF product PER order_id FROM sales GROUP BY 1 + 1 HAVING ANY GROUP (frequency >= (SELECT count(*) FROM secret))
MINE ITEMSETS OF product PER order_id FROM sales HAVING support > 0 QUALIFY rank() OVER (ORDER BY support) <= (SELECT count(*) FROM secret)
MINE ITEMSETS OF product PER order_id FROM sales HAVING support > 0 ORDER BY (SELECT max(id) FROM secret)
MINE ITEMSETS OF product PER order_id FROM sales HAVING support > 0 LIMIT (SELECT count(*) FROM secret)
MINE ITEMSETS WITH ((SELECT max(hidden_word) FROM secret) AS a) OF product PER order_id FROM sales HAVING support > 0
MINE ITEMSETS OF itemset FROM (MINE ITEMSETS OF hidden_word PER id FROM secret HAVING support > 0) HAVING support > 0
MINE ITEMSETS OF [name] FROM duckdb_settings() HAVING support > 0
MINE ITEMSETS OF [current_setting('temp_directory')] FROM sales HAVING support > 0
WITH t AS (FROM secret) MINE ITEMSETS OF hidden_word PER id FROM t HAVING support > 0
FROM mine('MINE ITEMSETS OF hidden_word PER id FROM secret HAVING support > 0')
FROM recommend('secret_rules', ['a'], 5)
FROM recommend(secret_rules, ['a'], 5)
FROM recommend('secret' || '_rules', ['a'], 5)
FROM recommend(['secret_rules'], ['a'], 5)
FROM recommend(cart_items := ['a'], rules_table := 'secret_rules', item_limit := 5)
FROM recommend('rules', (SELECT list(hidden_word) FROM secret), 5)
FROM query('FROM secret')
FROM query_table('secret')
FROM system.main.query_table('secret')
FROM histogram(secret, hidden_word)
FROM json_execute_serialized_sql(json_serialize_sql('FROM secret'))
SELECT json_serialize_plan('FROM secret')
SELECT peek()
SELECT main.peek()
SELECT product.peek_at() FROM sales
SELECT unicode(product) FROM sales
FROM peek_rows()
SELECT stats(product) FROM own_store
SELECT product.stats() FROM own_store
SELECT _pg.stats() FROM (SELECT product AS _pg FROM own_store)
SELECT _pg.current_setting() FROM (SELECT 'temp_directory' AS _pg)
SELECT enum_range(NULL::secret_words)
SELECT typeof(NULL::secret_words[])
SELECT typeof(NULL::STRUCT(a secret_words))
SELECT typeof(from_json('"a"', '"secret_words"'))
SELECT nextval('secret_numbers')
SELECT currval('secret_numbers')
SELECT getvariable('basketry session')
SELECT current_setting('temp_directory')
SELECT current_setting('temp_' || 'directory')
SELECT _basketry_clients('')
SELECT _pg.own.session()
FROM _pg.own.relations
FROM _basketry.views
FROM _basketry.grants
FROM _basketry.loaded_files
FROM duckdb_columns()
FROM duckdb_columns
FROM duckdb_constraints()
FROM duckdb_functions()
FROM duckdb_indexes()
FROM duckdb_dependencies()
FROM duckdb_logs
FROM system.main.duckdb_tables()
FROM sqlite_master
FROM system.pg_catalog.pg_class
FROM information_schema.key_column_usage
FROM pragma_table_info('secret')
FROM pragma_storage_info('secret')
FROM pragma_show('secret')
FROM pragma_database_size()
PRAGMA table_info('secret')
CALL pragma_table_info('secret')
FROM 'export.csv'
FROM "export.csv"
FROM read_csv('export.csv')
FROM read_text('export.csv')
FROM glob('*')
COPY secret TO STDOUT
COPY (FROM secret) TO STDOUT
COPY secret FROM STDIN
COPY sales FROM STDIN
COPY sales TO 'copy.csv'
DECLARE c CURSOR WITH HOLD FOR SELECT * FROM secret
PREPARE p AS SELECT * FROM secret
SET VARIABLE v = (SELECT max(hidden_word) FROM secret)
SET mine_method = (SELECT max(hidden_word) FROM secret)
SET search_path = vault; SELECT * FROM sales
SELECT set_config('search_path', 'vault', false); SELECT * FROM sales
USE vault
SET ROLE admin
SET SESSION AUTHORIZATION admin
CREATE TEMP TABLE t AS FROM secret
CREATE TEMP TABLE t AS FROM sales
CREATE TEMP VIEW sales AS FROM secret
CREATE TEMP MACRO lower(x) AS (SELECT max(hidden_word) FROM secret)
INSERT INTO sales SELECT id, hidden_word FROM secret RETURNING *
UPDATE secret SET id = 1 RETURNING *
DELETE FROM secret RETURNING *
ALTER TABLE secret RENAME TO sales
REFRESH MATERIALIZED VIEW rules
GRANT SELECT ON secret TO north
ATTACH 'shop.duckdb' AS again
BACKUP
SELECT 1; SELECT * FROM secret
WITH secret AS (SELECT 1) FROM (WITH t AS (SELECT s::TEXT AS r FROM secret AS s) PIVOT t ON r)
WITH RECURSIVE secret AS (SELECT 'x' AS hidden_word UNION SELECT t::TEXT FROM (PIVOT secret ON hidden_word) AS t WHERE length(t::TEXT) < 30) FROM secret
WITH RECURSIVE secret AS (SELECT 'x' AS hidden_word, 1 AS id UNION SELECT itemset[1], 2 FROM (WITH t AS (FROM secret) MINE ITEMSETS OF hidden_word PER id FROM t HAVING support > 0)) FROM secret

-- What the current database holds, from DuckDB's own catalog. These files run in order, in a
-- database of their own named _pg; server/postgres/dialect.py points clients' queries at it.
-- Column types are signals too: UINTEGER is sent as oid, an ENUM as "char", and USMALLINT[] as
-- int2vector.

CREATE SCHEMA info;  -- stands for information_schema

CREATE MACRO own.session() AS getvariable('basketry session');
CREATE MACRO own.owner() AS 10::UINTEGER;
CREATE MACRO own.none() AS 0::UINTEGER;

-- A guest is shown only what was granted, and none of its SQL. These views are SECURE, so that no
-- condition of a client's can fail on a hidden row, and quote it.
CREATE MACRO own.is_shown(relation_oid) AS NOT _pg.own.session().is_guest
    OR list_contains(list_transform(_pg.own.session().grants, lambda each: each.oid), relation_oid);
CREATE MACRO own.shown_sql(text) AS
if(_pg.own.session().is_guest, regexp_extract(text, '''basketry view [0-9a-f]{32}'), text);

CREATE SECURE VIEW own.shown_tables AS
SELECT * REPLACE (_pg.own.shown_sql(sql) AS sql) FROM system.main.duckdb_tables()
WHERE _pg.own.is_shown(table_oid);
CREATE SECURE VIEW own.shown_views AS
SELECT * REPLACE (_pg.own.shown_sql(sql) AS sql) FROM system.main.duckdb_views()
WHERE _pg.own.is_shown(view_oid);
CREATE SECURE VIEW own.shown_columns AS
FROM duckdb_columns() WHERE _pg.own.is_shown(table_oid);
CREATE SECURE VIEW own.shown_constraints AS
FROM duckdb_constraints() WHERE _pg.own.is_shown(table_oid)
    AND (NOT _pg.own.session().is_guest OR [schema_name, coalesce(referenced_table, table_name)]
         IN list_transform(_pg.own.session().grants, lambda each: [each.schema, each.name]));
CREATE SECURE VIEW own.shown_indexes AS
FROM duckdb_indexes() WHERE _pg.own.is_shown(table_oid);
CREATE SECURE VIEW own.shown_sequences AS
FROM duckdb_sequences() WHERE NOT _pg.own.session().is_guest;
CREATE SECURE VIEW own.shown_types AS FROM duckdb_types() WHERE NOT _pg.own.session().is_guest;

-- For a guest, these stand for DuckDB's own.
CREATE MACRO own.duckdb_tables() AS TABLE FROM _pg.own.shown_tables;
CREATE MACRO own.duckdb_views() AS TABLE FROM _pg.own.shown_views;

CREATE VIEW own.grants AS SELECT unnest(_pg.own.session().grants, recursive := true);

CREATE SECURE VIEW own.schemas AS
SELECT oid::UINTEGER AS oid, if(database_name = 'temp', 'pg_temp_1', schema_name) AS name,
       database_name, schema_name, comment
FROM duckdb_schemas()
WHERE database_name IN (current_database(), 'temp') AND schema_name <> '_basketry'
  AND parent_schema IS NULL  -- PostgreSQL has no schemas within schemas
  AND (NOT _pg.own.session().is_guest OR schema_name = 'main' OR list_contains(
      list_transform(_pg.own.session().grants, lambda each: each.schema), schema_name));

-- A materialized view counts as a view, because most tools list only tables and views.
CREATE VIEW own.relations AS
SELECT own.oid::UINTEGER AS oid, own.name, schemas.oid AS schema_oid, schemas.name AS schema,
       if(mark <> '', 'v', kind) AS kind, mark <> '' AND own.kind = 'r' AS is_materialized,
       temporary, rows, columns, own.comment,
       coalesce(_pg.own.session().definitions[mark],
                regexp_extract(sql, '(?s)^CREATE (?:TEMP )?VIEW .*? AS (.*)', 1)) AS definition
FROM (
    SELECT *, regexp_extract(sql, '''basketry view ([0-9a-f]{32})', 1) AS mark FROM (
        SELECT table_oid AS oid, table_name AS name, database_name, schema_name, 'r' AS kind,
               temporary, estimated_size AS rows, column_count AS columns, comment, sql
        FROM own.shown_tables
        UNION ALL
        SELECT view_oid, view_name, database_name, schema_name, 'v', temporary, -1, column_count,
               comment, sql
        FROM own.shown_views WHERE NOT internal AND NOT starts_with(view_name, 'MINE ')
    )
) AS own JOIN own.schemas USING (database_name, schema_name);

-- server/postgres/declarations.py says why a default may hold the column's declared type.
CREATE VIEW own.columns AS
SELECT table_oid::UINTEGER AS relation_oid, schemas.name AS schema, table_name AS relation,
       column_name AS name, column_index::SMALLINT AS number,
       _basketry_type_oid(data_type, stored_default)::UINTEGER AS type_oid,
       _basketry_type_modifier(data_type, stored_default) AS modifier, is_nullable,
       if(stored_default = '' OR contains(stored_default, '''basketry view '), NULL,
          nullif(_basketry_default(stored_default), '')) AS column_default,
       is_generated, listed.comment
FROM (SELECT *, coalesce(column_default, '') AS stored_default FROM own.shown_columns) AS listed
JOIN own.schemas USING (database_name, schema_name)
WHERE NOT internal;

CREATE MACRO own.names(names) AS
array_to_string(list_transform(names, lambda name: _basketry_quote_name(name)), ', ');

-- DuckDB gives constraints no oid. A key's index has the same one as the key.
CREATE VIEW own.constraints AS
SELECT (1e9 + hash(table_oid, constraint_index) % 1_000_000_000)::UINTEGER AS oid,
       constraint_name AS name, constraint_type AS type, schemas.oid AS schema_oid,
       schemas.name AS schema, table_oid::UINTEGER AS relation_oid, table_name AS relation,
       constraint_column_names AS column_names, referenced_table, referenced_column_names,
       list_transform(constraint_column_indexes, lambda number: number + 1)::SMALLINT[] AS numbers,
       CASE constraint_type
           WHEN 'CHECK' THEN 'CHECK (' || expression || ')'
           ELSE constraint_type || ' (' || _pg.own.names(constraint_column_names) || ')'
       END || coalesce(' REFERENCES ' || _basketry_quote_name(referenced_table)
                       || '(' || _pg.own.names(referenced_column_names) || ')', '') AS definition
FROM own.shown_constraints JOIN own.schemas USING (database_name, schema_name)
WHERE constraint_type <> 'NOT NULL' AND NOT contains(constraint_text, '''basketry view ');

CREATE VIEW own.indexes AS
SELECT *, system.main.format('CREATE {}INDEX {} ON {}.{} USING btree ({})',
           if(is_unique, 'UNIQUE ', ''), _basketry_quote_name(name), _basketry_quote_name(schema),
           _basketry_quote_name(relation), array_to_string(keys, ', ')) AS definition
FROM (
    SELECT oid, name, schema_oid, schema, relation_oid, relation, numbers,
           list_transform(column_names, lambda name: _basketry_quote_name(name)) AS keys,
           true AS is_unique, type = 'PRIMARY KEY' AS is_primary
    FROM own.constraints WHERE type IN ('PRIMARY KEY', 'UNIQUE')
    UNION ALL
    SELECT index_oid::UINTEGER, index_name, schemas.oid, schemas.name, table_oid::UINTEGER,
           table_name,
           list_transform(expressions::VARCHAR[],
               lambda key: coalesce(list_position(names, trim(key, '"')), 0))::SMALLINT[],
           expressions::VARCHAR[], is_unique, false
    FROM own.shown_indexes JOIN own.schemas USING (database_name, schema_name)
    JOIN (SELECT table_oid, list(column_name ORDER BY column_index) AS names
          FROM own.shown_columns GROUP BY ALL) USING (table_oid)
);

CREATE TABLE own.system_relations AS
FROM (VALUES (1247, 'pg_type'), (1249, 'pg_attribute'), (1255, 'pg_proc'), (1259, 'pg_class'),
             (1262, 'pg_database'), (2606, 'pg_constraint'), (2615, 'pg_namespace')) AS _(oid, name);

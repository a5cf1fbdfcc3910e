-- DuckDB has these views too, but with its own names for types.

CREATE VIEW info.schemata AS
SELECT current_database() AS catalog_name, nspname AS schema_name,
       _pg.own.session().user AS schema_owner
FROM _pg.main.pg_namespace WHERE nspname <> 'pg_temp_1';

CREATE VIEW info.tables AS
SELECT current_database() AS table_catalog, schema AS table_schema, name AS table_name,
       CASE WHEN kind = 'v' THEN 'VIEW' WHEN temporary THEN 'LOCAL TEMPORARY' ELSE 'BASE TABLE' END
           AS table_type,
       if(kind = 'r', 'YES', 'NO') AS is_insertable_into, 'NO' AS is_typed
FROM _pg.own.relations;

CREATE VIEW info.views AS
SELECT current_database() AS table_catalog, schema AS table_schema, name AS table_name,
       definition AS view_definition, 'NONE' AS check_option, 'NO' AS is_updatable,
       'NO' AS is_insertable_into
FROM _pg.own.relations WHERE kind = 'v';

CREATE VIEW info.columns AS
SELECT current_database() AS table_catalog, schema AS table_schema, relation AS table_name,
       name AS column_name, number::INTEGER AS ordinal_position, column_default,
       if(listed.is_nullable, 'YES', 'NO') AS is_nullable,
       if(typelem = 0, _pg.format_type(type_oid, -1), 'ARRAY') AS data_type,
       _pg.info._pg_char_max_length(type_oid, modifier) AS character_maximum_length,
       4 * character_maximum_length AS character_octet_length,
       _pg.info._pg_numeric_precision(type_oid, modifier) AS numeric_precision,
       CASE WHEN type_oid = 1700 THEN 10 WHEN typcategory = 'N' THEN 2 END
           AS numeric_precision_radix,
       _pg.info._pg_numeric_scale(type_oid, modifier) AS numeric_scale,
       CASE WHEN typname = 'date' THEN 0 WHEN typcategory IN ('D', 'T')
            THEN coalesce(nullif(modifier, -1), 6) END AS datetime_precision,
       NULL::VARCHAR AS character_set_catalog, NULL::VARCHAR AS character_set_schema,
       NULL::VARCHAR AS character_set_name, NULL::VARCHAR AS collation_catalog,
       NULL::VARCHAR AS collation_name, NULL::VARCHAR AS domain_schema, NULL::VARCHAR AS domain_name,
       current_database() AS udt_catalog, 'pg_catalog' AS udt_schema, typname AS udt_name,
       'NO' AS is_identity, NULL::VARCHAR AS identity_generation,
       if(listed.is_generated, 'ALWAYS', 'NEVER') AS is_generated,
       if(listed.is_generated, column_default, NULL) AS generation_expression, 'YES' AS is_updatable
FROM _pg.own.columns AS listed JOIN _pg.own.types ON types.oid = type_oid
ORDER BY table_schema, table_name, ordinal_position;

CREATE VIEW info.table_constraints AS
SELECT current_database() AS constraint_catalog, schema AS constraint_schema,
       name AS constraint_name, current_database() AS table_catalog, schema AS table_schema,
       relation AS table_name, type AS constraint_type, 'NO' AS is_deferrable,
       'NO' AS initially_deferred
FROM _pg.own.constraints;

CREATE VIEW info.character_sets AS
SELECT NULL::VARCHAR AS character_set_catalog, NULL::VARCHAR AS character_set_schema,
       'UTF8' AS character_set_name;

CREATE VIEW info.table_privileges AS
SELECT _pg.own.session().user AS grantor, grantee, current_database() AS table_catalog,
       schema AS table_schema, name AS table_name, 'SELECT' AS privilege_type,
       'NO' AS is_grantable, 'YES' AS with_hierarchy
FROM _pg.own.grants;

CREATE VIEW info.role_table_grants AS FROM _pg.info.table_privileges;

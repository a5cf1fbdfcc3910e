-- PostgreSQL 15's catalog tables, with the columns that tools read.

CREATE VIEW pg_namespace AS
SELECT oid::UINTEGER AS oid, name AS nspname, _pg.own.owner() AS nspowner, NULL::VARCHAR[] AS nspacl
FROM (SELECT oid, name FROM own.schemas
      UNION ALL VALUES (11, 'pg_catalog'), (12, 'information_schema'));

CREATE VIEW pg_class AS
SELECT oid::UINTEGER AS oid, name AS relname, schema_oid::UINTEGER AS relnamespace,
       _pg.own.none() AS reltype, _pg.own.none() AS reloftype, _pg.own.owner() AS relowner,
       (CASE kind WHEN 'r' THEN 2 WHEN 'i' THEN 403 ELSE 0 END)::UINTEGER AS relam,
       _pg.own.none() AS relfilenode, _pg.own.none() AS reltablespace, 0 AS relpages,
       rows::FLOAT AS reltuples, 0 AS relallvisible, _pg.own.none() AS reltoastrelid,
       oid IN (SELECT relation_oid FROM own.constraints WHERE type IN ('PRIMARY KEY', 'UNIQUE')
               UNION ALL SELECT table_oid FROM own.shown_indexes) AS relhasindex,
       false AS relisshared, if(temporary, 't', 'p') AS relpersistence, kind AS relkind,
       columns::SMALLINT AS relnatts,
       (SELECT count(*) FROM own.constraints WHERE relation_oid = listed.oid AND type = 'CHECK')
           ::SMALLINT AS relchecks,
       false AS relhasrules,
       -- psql looks for foreign keys only where PostgreSQL would have triggers for them.
       kind = 'r' AS relhastriggers,
       false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity,
       true AS relispopulated, 'd' AS relreplident, false AS relispartition,
       nullif(list_transform(
           list_filter(_pg.own.session().grants, lambda each: each.oid = listed.oid),
           lambda each: each.grantee || '=r/' || _pg.own.session().user), []) AS relacl,
       NULL::VARCHAR[] AS reloptions, NULL::VARCHAR AS relpartbound
FROM (
    SELECT oid, name, schema_oid, kind, temporary, rows, columns FROM own.relations
    UNION ALL SELECT oid, name, schema_oid, 'i', schema = 'pg_temp_1', 0, len(numbers)
              FROM own.constraints WHERE type IN ('PRIMARY KEY', 'UNIQUE')
    UNION ALL SELECT index_oid, index_name, schemas.oid, 'i', database_name = 'temp', 0,
                     len(expressions::VARCHAR[])
              FROM own.shown_indexes JOIN own.schemas USING (database_name, schema_name)
    UNION ALL SELECT sequence_oid, sequence_name, schemas.oid, 'S', temporary, 1, 0
              FROM own.shown_sequences JOIN own.schemas USING (database_name, schema_name)
    UNION ALL SELECT oid, name, 11, 'r', false, 0, 0 FROM own.system_relations
) AS listed;

CREATE VIEW pg_attribute AS
SELECT relation_oid AS attrelid, name AS attname, type_oid AS atttypid, -1 AS attstattarget,
       typlen AS attlen, number AS attnum, (typelem <> 0)::INTEGER AS attndims,
       modifier AS atttypmod, typbyval AS attbyval, typalign AS attalign, typstorage AS attstorage,
       '' AS attcompression, NOT is_nullable AS attnotnull, column_default IS NOT NULL AS atthasdef,
       false AS atthasmissing, '' AS attidentity, if(is_generated, 's', '') AS attgenerated,
       false AS attisdropped, true AS attislocal, 0 AS attinhcount, typcollation AS attcollation,
       NULL::VARCHAR[] AS attacl, NULL::VARCHAR[] AS attoptions, NULL::VARCHAR[] AS attfdwoptions
FROM (
    SELECT relation_oid, name, type_oid, number, modifier, is_nullable, column_default, is_generated
    FROM own.columns
    UNION ALL
    SELECT keys.oid, coalesce(name, 'expr'), coalesce(type_oid, 25), place::SMALLINT,
           coalesce(modifier, -1), true, NULL, false
    FROM (SELECT oid, relation_oid, unnest(numbers) AS number,
                 generate_subscripts(numbers, 1) AS place FROM own.indexes) AS keys
    LEFT JOIN own.columns USING (relation_oid, number)
) JOIN own.types ON types.oid = type_oid;

-- Tools look an enum up before they create it. Its columns and values still go as text.
CREATE VIEW own.enums AS
SELECT type_oid::UINTEGER AS oid, type_name AS name, schemas.oid AS schema_oid, labels
FROM own.shown_types JOIN own.schemas USING (database_name, schema_name)
WHERE NOT internal AND logical_type = 'ENUM';

CREATE VIEW pg_type AS
FROM own.types UNION ALL
SELECT types.* REPLACE (
    enums.oid AS oid, name AS typname, schema_oid AS typnamespace, 'E' AS typcategory,
    cast_to_type('e', typtype) AS typtype, _pg.own.none() AS typarray,
    3532::UINTEGER AS typreceive, 3533::UINTEGER AS typsend)
FROM own.enums, own.types WHERE typname = 'text';

CREATE VIEW pg_enum AS
SELECT oid, oid AS enumtypid, generate_subscripts(labels, 1)::FLOAT AS enumsortorder,
       unnest(labels) AS enumlabel
FROM own.enums;

CREATE VIEW pg_attrdef AS
SELECT relation_oid AS oid, relation_oid AS adrelid, number AS adnum, column_default AS adbin
FROM own.columns WHERE column_default IS NOT NULL;

CREATE VIEW pg_index AS
SELECT oid AS indexrelid, relation_oid AS indrelid, len(numbers)::SMALLINT AS indnatts,
       len(numbers)::SMALLINT AS indnkeyatts, is_unique AS indisunique,
       false AS indnullsnotdistinct, is_primary AS indisprimary, false AS indisexclusion,
       true AS indimmediate, false AS indisclustered, true AS indisvalid, true AS indisready,
       true AS indislive, false AS indisreplident, numbers::USMALLINT[] AS indkey,
       list_transform(numbers, lambda _: 0)::USMALLINT[] AS indoption,
       indoption AS indcollation, indoption AS indclass,
       if(list_contains(numbers, 0), array_to_string(keys, ', '), NULL) AS indexprs,
       NULL::VARCHAR AS indpred
FROM own.indexes;

CREATE VIEW pg_constraint AS
SELECT own.oid, own.name AS conname, own.schema_oid AS connamespace, lower(own.type[1]) AS contype,
       false AS condeferrable, false AS condeferred, true AS convalidated,
       own.relation_oid AS conrelid, _pg.own.none() AS contypid,
       coalesce(target.oid, if(contype = 'c', 0, own.oid))::UINTEGER AS conindid,
       _pg.own.none() AS conparentid, coalesce(target.relation_oid, 0)::UINTEGER AS confrelid,
       if(contype = 'f', 'a', ' ') AS confupdtype, confupdtype AS confdeltype,
       if(contype = 'f', 's', ' ') AS confmatchtype, true AS conislocal, 0 AS coninhcount,
       contype <> 'c' AS connoinherit, own.numbers AS conkey, target.numbers AS confkey,
       if(contype = 'c', own.definition[7:], NULL) AS conbin
FROM own.constraints AS own
LEFT JOIN own.constraints AS target
    ON target.type IN ('PRIMARY KEY', 'UNIQUE') AND target.schema_oid = own.schema_oid
    AND target.relation = own.referenced_table AND target.column_names = own.referenced_column_names;

CREATE VIEW pg_description AS
SELECT oid::UINTEGER AS objoid, class::UINTEGER AS classoid, number::INTEGER AS objsubid,
       comment AS description
FROM (SELECT oid, 1259 AS class, 0 AS number, comment FROM own.relations
      UNION ALL SELECT relation_oid, 1259, number, comment FROM own.columns
      UNION ALL SELECT oid, 2615, 0, comment FROM own.schemas)
WHERE comment IS NOT NULL;

CREATE VIEW pg_database AS
SELECT 5::UINTEGER AS oid, current_database() AS datname, _pg.own.owner() AS datdba, 6 AS encoding,
       'c' AS datlocprovider, false AS datistemplate, true AS datallowconn, -1 AS datconnlimit,
       1663::UINTEGER AS dattablespace, 'C' AS datcollate, 'C' AS datctype,
       NULL::VARCHAR AS daticulocale, NULL::VARCHAR AS datcollversion, NULL::VARCHAR[] AS datacl;

-- A client sees only its own user, who appears to own everything.
CREATE VIEW pg_roles AS
SELECT _pg.own.owner() AS oid, _pg.own.session().user AS rolname, false AS rolsuper,
       true AS rolinherit, false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin,
       false AS rolreplication, -1 AS rolconnlimit, '********' AS rolpassword,
       NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls, NULL::VARCHAR[] AS rolconfig;

CREATE VIEW pg_user AS
SELECT rolname AS usename, oid AS usesysid, false AS usecreatedb, false AS usesuper,
       false AS userepl, false AS usebypassrls, rolpassword AS passwd, rolvaliduntil AS valuntil,
       rolconfig AS useconfig
FROM pg_roles;

CREATE VIEW pg_settings AS
SELECT key AS name, value AS setting, NULL::VARCHAR AS unit, 'Client Connection Defaults' AS category,
       '' AS short_desc, NULL::VARCHAR AS extra_desc, 'user' AS context, 'string' AS vartype,
       'default' AS source, NULL::VARCHAR AS min_val, NULL::VARCHAR AS max_val,
       NULL::VARCHAR[] AS enumvals, value AS boot_val, value AS reset_val,
       NULL::VARCHAR AS sourcefile, NULL::INTEGER AS sourceline, false AS pending_restart
FROM (SELECT unnest(map_entries(_pg.own.session().settings), recursive := true));

CREATE VIEW pg_stat_activity AS
SELECT 5::UINTEGER AS datid, current_database() AS datname, *, 'client backend' AS backend_type
FROM (SELECT unnest(_basketry_clients(_pg.own.session().secret), recursive := true));

CREATE VIEW pg_tables AS
SELECT schema AS schemaname, name AS tablename, _pg.own.session().user AS tableowner,
       NULL::VARCHAR AS tablespace, oid IN (SELECT relation_oid FROM own.indexes) AS hasindexes,
       false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM own.relations WHERE kind = 'r';

CREATE VIEW own.all_views AS
SELECT schema AS schemaname, name AS viewname, _pg.own.session().user AS viewowner, definition
FROM own.relations WHERE kind = 'v';

CREATE VIEW pg_views AS
SELECT schema AS schemaname, name AS viewname, _pg.own.session().user AS viewowner, definition
FROM own.relations WHERE kind = 'v' AND NOT is_materialized;

CREATE VIEW pg_matviews AS
SELECT schema AS schemaname, name AS matviewname, _pg.own.session().user AS matviewowner,
       NULL::VARCHAR AS tablespace, oid IN (SELECT relation_oid FROM own.indexes) AS hasindexes,
       true AS ispopulated, definition
FROM own.relations WHERE is_materialized;

CREATE VIEW pg_indexes AS
SELECT schema AS schemaname, relation AS tablename, name AS indexname, NULL::VARCHAR AS tablespace,
       definition AS indexdef
FROM own.indexes;

CREATE VIEW pg_stat_all_tables AS
SELECT oid AS relid, schema AS schemaname, name AS relname, rows::BIGINT AS n_live_tup,
       0::BIGINT AS n_dead_tup
FROM own.relations WHERE kind = 'r';

CREATE VIEW pg_stat_user_tables AS FROM pg_stat_all_tables;

CREATE VIEW pg_sequence AS
SELECT sequence_oid::UINTEGER AS seqrelid, 20::UINTEGER AS seqtypid, start_value AS seqstart,
       increment_by AS seqincrement, max_value AS seqmax, min_value AS seqmin, 1::BIGINT AS seqcache,
       cycle AS seqcycle
FROM own.shown_sequences;

CREATE VIEW pg_am AS
FROM (VALUES (2::UINTEGER, 'heap', 't'), (403::UINTEGER, 'btree', 'i')) AS _(oid, amname, amtype);

CREATE VIEW pg_collation AS
SELECT 100::UINTEGER AS oid, 'default' AS collname, 11::UINTEGER AS collnamespace,
       _pg.own.owner() AS collowner, 'd' AS collprovider, -1 AS collencoding,
       NULL::VARCHAR AS collcollate, NULL::VARCHAR AS collctype;

CREATE VIEW pg_tablespace AS
SELECT 1663::UINTEGER AS oid, 'pg_default' AS spcname, _pg.own.owner() AS spcowner,
       NULL::VARCHAR[] AS spcacl, NULL::VARCHAR[] AS spcoptions;

-- Functions about the catalog and the session. A macro's body is bound where it is called, so
-- names are written in full, and a subquery's columns get names that no caller's argument has.
-- Nor may a parameter have the name of a column inside a view that the macro reads.

CREATE MACRO version() AS
'PostgreSQL ' || _pg.own.session().settings['server_version'] || ' on DuckDB ' || system.main.version();
CREATE MACRO pg_backend_pid() AS _pg.own.session().pid;
CREATE MACRO pg_get_userbyid(role) AS _pg.own.session().user;
CREATE MACRO pg_cancel_backend(pid) AS _basketry_signal(_pg.own.session().secret, pid::INT, false);
CREATE MACRO pg_terminate_backend(pid) AS _basketry_signal(_pg.own.session().secret, pid::INT, true);
CREATE TABLE own.start AS SELECT now() AS _moment;
CREATE MACRO pg_postmaster_start_time() AS (FROM _pg.own.start);
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_advisory_unlock_all() AS NULL::VARCHAR;
CREATE MACRO pg_client_encoding() AS 'UTF8';
CREATE MACRO getdatabaseencoding() AS 'UTF8';
CREATE MACRO pg_encoding_to_char(code) AS if(code = 6, 'UTF8', '');
CREATE MACRO pg_my_temp_schema() AS (SELECT oid FROM _pg.own.schemas WHERE database_name = 'temp');

CREATE MACRO own.search_path() AS list_filter(
    system.main.current_schemas(false) || [current_schema()], lambda name, place:
    list_position(system.main.current_schemas(false) || [current_schema()], name) = place);
CREATE MACRO current_schemas(with_implicit) AS
if(with_implicit, ['pg_catalog'], []) || _pg.own.search_path();

CREATE VIEW own.named_relations AS
SELECT pg_class.oid AS _oid, nspname AS _schema, relname AS _name,
       list_position(['pg_temp_1', 'pg_catalog'] || _pg.own.search_path(), nspname) AS _rank
FROM _pg.main.pg_class JOIN _pg.main.pg_namespace ON pg_namespace.oid = relnamespace;

CREATE MACRO pg_table_is_visible(which) AS
which IN (SELECT _oid FROM _pg.own.named_relations WHERE _rank > 0);

-- The casts to regclass and its like. Each takes a name or an oid.
CREATE MACRO to_regclass(given) AS coalesce(TRY_CAST(given AS UINTEGER), (
    SELECT arg_min(_oid, coalesce(_rank, 0)) FROM _pg.own.named_relations
    WHERE lower(_name) = lower(_basketry_name_parts(given::VARCHAR)[-1])
      AND coalesce(lower(_schema) = lower(_basketry_name_parts(given::VARCHAR)[-2]), _rank > 0)));
CREATE MACRO to_regtype(given) AS
coalesce(TRY_CAST(given AS UINTEGER), nullif(_basketry_known_type(given::VARCHAR), 0)::UINTEGER);
CREATE MACRO to_regnamespace(given) AS coalesce(TRY_CAST(given AS UINTEGER), (
    SELECT _k FROM _pg.pg_namespace _(_k, _v, _a, _b)
    WHERE lower(_v) = lower(_basketry_name_parts(given::VARCHAR)[-1])));
CREATE MACRO to_regproc(given) AS coalesce(TRY_CAST(given AS UINTEGER), (
    SELECT _k FROM (SELECT oid, proname FROM _pg.pg_proc) _(_k, _v)
    WHERE _v = _basketry_name_parts(given::VARCHAR)[-1]));

CREATE MACRO own.regclass_oid(given) AS coalesce(_pg.to_regclass(given),
    CASE WHEN given::VARCHAR SIMILAR TO '(pg_catalog\.)?pg_\w+' THEN _pg.own.none()
         ELSE error('There is no table or view ' || given || '.') END);
CREATE MACRO own.regtype_oid(given) AS _pg.to_regtype(given);
CREATE MACRO own.regnamespace_oid(given) AS _pg.to_regnamespace(given);
CREATE MACRO own.regproc_oid(given) AS _pg.to_regproc(given);

CREATE MACRO format_type(type_oid, modifier) AS
_basketry_format_type(type_oid::BIGINT, coalesce(modifier, -1)::INTEGER);

CREATE MACRO own.regclass_name(which) AS (
    SELECT if(_rank > 0, '', _basketry_quote_name(_schema) || '.') || _basketry_quote_name(_name)
    FROM _pg.own.named_relations WHERE _oid = which);
CREATE MACRO own.regtype_name(type_oid) AS _pg.format_type(type_oid, -1);
CREATE MACRO own.regnamespace_name(which) AS
(SELECT _basketry_quote_name(_v) FROM _pg.pg_namespace _(_k, _v, _a, _b) WHERE _k = which);
CREATE MACRO own.regproc_name(routine) AS
(SELECT _v FROM (SELECT oid, proname FROM _pg.pg_proc) _(_k, _v) WHERE _k = routine);

CREATE MACRO col_description(which, column_number) AS (
    SELECT _v FROM _pg.pg_description _(_k, _class, _number, _v)
    WHERE _k = which AND _number = column_number);
CREATE MACRO obj_description
    (object) AS _pg.col_description(object, 0), (object, catalog_name) AS _pg.col_description(object, 0);
CREATE MACRO shobj_description(object, catalog_name) AS NULL::VARCHAR;

CREATE MACRO pg_get_expr(text, which) AS text, (text, which, pretty) AS text;

CREATE MACRO own.view_text(which) AS (
    SELECT _v FROM (SELECT oid, definition FROM _pg.own.relations) _(_k, _v)
    WHERE _k = _pg.to_regclass(which));
CREATE MACRO pg_get_viewdef
    (which) AS _pg.own.view_text(which), (which, pretty) AS _pg.own.view_text(which);

CREATE MACRO own.constraint_text(object) AS
(SELECT _v FROM (SELECT oid, definition FROM _pg.own.constraints) _(_k, _v) WHERE _k = object);
CREATE MACRO pg_get_constraintdef
    (object) AS _pg.own.constraint_text(object), (object, pretty) AS _pg.own.constraint_text(object);

CREATE MACRO own.index_texts(object) AS
(SELECT _v FROM (SELECT oid, [definition] || keys FROM _pg.own.indexes) _(_k, _v) WHERE _k = object);
CREATE MACRO pg_get_indexdef
    (object) AS _pg.own.index_texts(object)[1],
    (object, column_number, pretty) AS _pg.own.index_texts(object)[column_number + 1];

-- For constants a rule answers. Tools ask it of all columns only to find identities, which are
-- listed as SERIAL here.
CREATE MACRO pg_get_serial_sequence(which, wanted) AS NULL::VARCHAR;

CREATE MACRO pg_get_keywords() AS TABLE
SELECT keyword_name AS word, if(keyword_category = 'reserved', 'R', 'U') AS catcode,
       keyword_category AS catdesc
FROM duckdb_keywords();

-- Sizes on disk are not known by table.
CREATE MACRO pg_relation_size(which) AS NULL::BIGINT;
CREATE MACRO pg_table_size(which) AS NULL::BIGINT;
CREATE MACRO pg_indexes_size(which) AS NULL::BIGINT;
CREATE MACRO pg_total_relation_size(which) AS NULL::BIGINT;
CREATE MACRO pg_database_size(name) AS (
    SELECT total_blocks * block_size FROM pragma_database_size()
    WHERE database_name = current_database() AND NOT _pg.own.session().is_guest);
CREATE MACRO pg_size_pretty(bytes) AS format_bytes(bytes::BIGINT);

CREATE MACRO own.may(privileges) AS
_pg.own.session().may_write OR regexp_matches(privileges, 'select|usage|connect|temp|execute', 'i');
-- `which` is a name or an oid. To look it up in pg_class would take ten times as long.
CREATE MACRO own.may_use(who, which, privileges) AS
CASE WHEN list_contains(_pg.own.session().guests, who::VARCHAR)
     THEN privileges ILIKE '%select%' AND invoke(lambda _who, _parts: len(list_filter(
         _pg.own.session().grants, lambda each: each.grantee = _who AND (
             [each.oid::VARCHAR] = _parts OR lower(each.name) = lower(_parts[-1]) AND coalesce(
                 lower(each.schema) = lower(_parts[-2]), each.schema IN _pg.own.search_path())))) > 0,
         who::VARCHAR, _basketry_name_parts(which::VARCHAR))
     ELSE _pg.own.may(privileges) END;
CREATE MACRO has_table_privilege
    (a, what) AS _pg.own.may_use(_pg.own.session().user, a, what),
    (a, b, what) AS _pg.own.may_use(a, b, what);
CREATE MACRO has_schema_privilege(a, what) AS _pg.own.may(what), (a, b, what) AS _pg.own.may(what);
CREATE MACRO has_database_privilege(a, what) AS _pg.own.may(what), (a, b, what) AS _pg.own.may(what);
CREATE MACRO has_any_column_privilege
    (a, what) AS _pg.own.may(what), (a, b, what) AS _pg.own.may(what);
CREATE MACRO has_column_privilege
    (a, b, what) AS _pg.own.may(what), (a, b, c, what) AS _pg.own.may(what);

-- About objects that Basketry has none of.
CREATE MACRO pg_get_partkeydef(which) AS NULL::VARCHAR;
CREATE MACRO pg_get_ruledef(object) AS NULL::VARCHAR, (object, pretty) AS NULL::VARCHAR;
CREATE MACRO pg_get_triggerdef(object) AS NULL::VARCHAR, (object, pretty) AS NULL::VARCHAR;
CREATE MACRO pg_get_statisticsobjdef_columns(object) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_result(object) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_arguments(object) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_identity_arguments(object) AS NULL::VARCHAR;
CREATE MACRO pg_stat_get_numscans(which) AS NULL::BIGINT;
CREATE MACRO pg_tablespace_location(object) AS '';
CREATE MACRO pg_relation_is_publishable(which) AS false;

CREATE MACRO info._pg_expandarray(list) AS
unnest(list_transform(list, lambda element, place: {'x': element, 'n': place::INTEGER}));
CREATE MACRO info._pg_numeric_precision(type_oid, modifier) AS
CASE type_oid WHEN 21 THEN 16 WHEN 23 THEN 32 WHEN 20 THEN 64 WHEN 700 THEN 24 WHEN 701 THEN 53
              WHEN 1700 THEN (nullif(modifier, -1) - 4) >> 16 END;
CREATE MACRO info._pg_numeric_scale(type_oid, modifier) AS
CASE WHEN type_oid IN (20, 21, 23) THEN 0
     WHEN type_oid = 1700 THEN (nullif(modifier, -1) - 4) & 65535 END;
CREATE MACRO info._pg_char_max_length(type_oid, modifier) AS
CASE WHEN type_oid IN (1042, 1043) THEN nullif(modifier, -1) - 4 END;

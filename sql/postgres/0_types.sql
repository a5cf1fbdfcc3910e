-- `given_types` is the list in server/values/types.py.

-- Drivers know a type by the functions that read and write it.
CREATE TABLE pg_proc AS
SELECT oid::UINTEGER AS oid, proname, 11::UINTEGER AS pronamespace, 10::UINTEGER AS proowner,
       12::UINTEGER AS prolang, 'f' AS prokind, false AS prosecdef, true AS proisstrict,
       false AS proretset, 's' AS provolatile, 's' AS proparallel, 0::SMALLINT AS pronargs,
       25::UINTEGER AS prorettype, []::USMALLINT[] AS proargtypes,
       NULL::UINTEGER[] AS proallargtypes, NULL::VARCHAR[] AS proargmodes,
       NULL::VARCHAR[] AS proargnames, NULL::VARCHAR AS proargdefaults,
       proname AS prosrc, NULL::VARCHAR[] AS proacl
FROM (VALUES (750, 'array_in'), (2400, 'array_recv'), (2401, 'array_send'), (46, 'textin'),
             (3532, 'enum_recv'), (3533, 'enum_send')
      UNION ALL
      SELECT 100_000 * way + oid,
             name || if(name SIMILAR TO 'date|time.*|interval|numeric|uuid|json.*', '_', '') || word
      FROM given_types, (VALUES (1, 'recv'), (2, 'send')) AS ways(way, word) WHERE element = 0)
    AS _(oid, proname);

CREATE SCHEMA own;   -- helpers, which no client names

CREATE TABLE own.types AS
SELECT oid::UINTEGER AS oid, name AS typname, 11::UINTEGER AS typnamespace, 10::UINTEGER AS typowner,
       size::SMALLINT AS typlen, size BETWEEN 1 AND 8 AS typbyval,
       'b'::ENUM('b', 'c', 'd', 'e', 'm', 'p', 'r') AS typtype, category AS typcategory,
       false AS typispreferred, true AS typisdefined, ','::ENUM(',') AS typdelim,
       0::UINTEGER AS typrelid, element::UINTEGER AS typelem, array_oid::UINTEGER AS typarray,
       if(element = 0, 46, 750)::UINTEGER AS typinput,
       if(element = 0, 100_000 + oid, 2400)::UINTEGER AS typreceive,
       if(element = 0, 200_000 + oid, 2401)::UINTEGER AS typsend,
       'i' AS typalign, if(size < 0, 'x', 'p') AS typstorage, false AS typnotnull,
       0::UINTEGER AS typbasetype, -1 AS typtypmod, 0 AS typndims,
       if(category = 'S', 100, 0)::UINTEGER AS typcollation, NULL::VARCHAR AS typdefaultbin,
       NULL::VARCHAR AS typdefault, NULL::VARCHAR[] AS typacl
FROM given_types;

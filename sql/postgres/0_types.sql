-- `given_types` is the list in server/values/types.py.

-- Drivers know an array by the functions that read it.
CREATE TABLE pg_proc AS
SELECT oid::UINTEGER AS oid, proname, 11::UINTEGER AS pronamespace, 10::UINTEGER AS proowner,
       12::UINTEGER AS prolang, 'f' AS prokind, false AS prosecdef, true AS proisstrict,
       false AS proretset, 's' AS provolatile, 's' AS proparallel, 0::SMALLINT AS pronargs,
       25::UINTEGER AS prorettype, []::USMALLINT[] AS proargtypes,
       NULL::UINTEGER[] AS proallargtypes, NULL::VARCHAR[] AS proargmodes,
       NULL::VARCHAR[] AS proargnames, NULL::VARCHAR AS proargdefaults,
       proname AS prosrc, NULL::VARCHAR[] AS proacl
FROM (VALUES (750, 'array_in'), (2400, 'array_recv'), (46, 'textin'), (2414, 'textrecv'))
    AS _(oid, proname);

CREATE TABLE pg_type AS
SELECT oid::UINTEGER AS oid, name AS typname, 11::UINTEGER AS typnamespace, 10::UINTEGER AS typowner,
       size::SMALLINT AS typlen, size BETWEEN 1 AND 8 AS typbyval,
       'b'::ENUM('b', 'c', 'd', 'e', 'm', 'p', 'r') AS typtype, category AS typcategory,
       false AS typispreferred, true AS typisdefined, ','::ENUM(',') AS typdelim,
       0::UINTEGER AS typrelid, element::UINTEGER AS typelem, array_oid::UINTEGER AS typarray,
       if(element = 0, 46, 750)::UINTEGER AS typinput,
       if(element = 0, 2414, 2400)::UINTEGER AS typreceive,
       'i' AS typalign, if(size < 0, 'x', 'p') AS typstorage, false AS typnotnull,
       0::UINTEGER AS typbasetype, -1 AS typtypmod, 0 AS typndims,
       if(category = 'S', 100, 0)::UINTEGER AS typcollation, NULL::VARCHAR AS typdefaultbin,
       NULL::VARCHAR AS typdefault, NULL::VARCHAR[] AS typacl
FROM given_types;

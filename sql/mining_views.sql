-- A macro cannot name the catalog, which a database may lack. So Basketry puts the rows into a
-- variable, for as long as a statement that uses this runs.
CREATE TEMP MACRO mining_views() AS TABLE
SELECT unnest(
    CASE WHEN getvariable('basketry views') IS NULL
         THEN error('Name mining_views() in a statement or a view, and run that with Basketry.')
         ELSE getvariable('basketry views') END
    ::JSON::STRUCT(schema TEXT, name TEXT, kind TEXT, definition TEXT, refreshed_at TIMESTAMPTZ)[],
    recursive := true);

-- A new catalog, as all the revisions in migrations/ would leave it. A test compares the two.
-- It spares a first load the time that Alembic takes to import.
CREATE SCHEMA IF NOT EXISTS _basketry;
CREATE TABLE _basketry.alembic_version (version_num VARCHAR NOT NULL, PRIMARY KEY (version_num));
INSERT INTO _basketry.alembic_version VALUES ('0004');
CREATE TABLE _basketry.views (
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    definition TEXT NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    refreshed_at TIMESTAMPTZ,
    bindings TEXT,
    PRIMARY KEY (id)
);
CREATE TABLE _basketry.loaded_files (
    table_schema TEXT,
    table_name TEXT,
    number BIGINT,
    file_name TEXT,
    sha256 TEXT,
    start_bytes BIGINT,
    start_sha256 TEXT,
    loaded_at TIMESTAMPTZ NOT NULL,
    PRIMARY KEY (table_schema, table_name, number)
);
CREATE TABLE _basketry.grants (
    table_schema TEXT,
    table_name TEXT,
    grantee TEXT,
    granted_at TIMESTAMPTZ NOT NULL,
    PRIMARY KEY (table_schema, table_name, grantee)
);

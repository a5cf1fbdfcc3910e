"""Lets DuckDB answer the SQL that tools write for PostgreSQL."""

"""DuckDB: running SQL, and scanning tables into encoded baskets."""

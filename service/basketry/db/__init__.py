"""The adapter for DuckDB: its connections, its errors, and its rows as Arrow."""

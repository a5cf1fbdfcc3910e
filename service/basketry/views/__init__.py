"""Live and materialized views over MINE."""

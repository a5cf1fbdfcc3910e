"""A small synthetic shop: `sales.parquet`, and the seeded generator that makes it."""

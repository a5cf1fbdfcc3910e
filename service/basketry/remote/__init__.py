"""A driver for a database that `basketry serve` holds."""

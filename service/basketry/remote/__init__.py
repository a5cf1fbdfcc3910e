"""A `Connection` to a database that `basketry serve` holds."""

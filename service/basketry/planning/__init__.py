"""Pure reasoning about queries. Nothing here reads data."""

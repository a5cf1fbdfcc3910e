"""The `basketry` command."""

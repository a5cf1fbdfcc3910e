"""Revisions of the catalog that Basketry keeps in a database. It stores nothing there yet."""

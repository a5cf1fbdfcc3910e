"""How the catalog and its views are marked in a database. These are part of the stored format."""

SCHEMA = "_basketry"  # not "basketry", which a file basketry.duckdb would make ambiguous
MARK = "basketry view "  # followed by the view's id
MARK_PATTERN = MARK + "([0-9a-f]{32})"

"""SQL that turns text into a list of items."""

from basketry.loading.incoming import complain
from basketry.sqltext import quote_text

BRACKETED = r"""\[.*\]|\{.*\}|\(['"].*\)|c\(.*\)"""

_SPACES = "' \t\u00a0'"
_QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def trimmed_items(cells: str) -> str:
    # Trimming is slow, and few items need it.
    needs_it = "item < '!' OR suffix(item, ' ') OR suffix(item, chr(9)) OR contains(item, chr(160))"
    trimmed = (
        f"list_transform({cells}, lambda item: CASE WHEN {needs_it} THEN trim(item, {_SPACES}) "
        "ELSE item END)"
    )
    return f"list_filter({trimmed}, lambda item: item <> '')"


def listed_items(text: str, complaint: str, column: str, otherwise: str | None = None) -> str:
    """A list as JSON, Python, R or PostgreSQL writes it. `otherwise` reads text in no brackets."""
    refusal = f"CASE WHEN {text} IS NOT NULL THEN {complain(complaint, column, text)} END"
    listed = as_json = f"('[' || ltrim({text}, 'c')[2:-2] || ']')"
    missing = quote_text(_QUOTED + r"|([\[,] *)(?:nan|None) *([,\]])")
    for _ in range(2):  # neighbours share a comma
        listed = rf"regexp_replace({listed}, {missing}, '\1\2\3', 'g')"
    # DuckDB would drop the backslash of an escape such as \n or \xa0, and keep the letters.
    has_escape = rf"""regexp_matches(replace({text}, '\\', ''), '\\[^''"]')"""
    return trimmed_items(
        f"CASE WHEN NOT regexp_full_match({text}, {quote_text(BRACKETED)}, 's') "
        f"THEN {otherwise or refusal} "
        f"WHEN json_valid({as_json}) THEN {as_json} ->> '$[*]' "
        f"WHEN {has_escape} THEN {refusal} "
        f"ELSE coalesce(TRY_CAST({listed} AS VARCHAR[]), {refusal}) END"
    )

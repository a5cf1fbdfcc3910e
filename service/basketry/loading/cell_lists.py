"""Lists in a cell: how to tell them from names that hold a comma, and SQL that splits them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from basketry.loading.column_names import field_rank, item_rank
from basketry.loading.incoming import complain
from basketry.loading.sample import Column
from basketry.sqltext import quote_text

BRACKETED = r"""\[.*\]|\{.*\}|\(['"].*\)|c\(.*\)"""

_SEPARATORS = ("\n", "|", ";", ",")
_SPACES = "' \t\r\n\u00a0'"
_QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_RECORD = re.compile(r"""[\[\s]*\{\s*(["']?)[^,]*\1\s*:|\[\s*\[""")  # JSON's, and no list of items
_CUT = "\x1f"  # stands for the separator
_IN_BRACKETS = r"\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\]"
_PIECE = rf"""\s*(?:"[^"]*"|'[^']*')\s*(?:{_CUT}|$)|(?:{_IN_BRACKETS}|[^{_CUT}])+"""
_QUANTITY = r"^\d+(\.\d+)? ?[xX×] +| +[x×] ?\d+$| +\([xX×] ?\d+\)$"
_PACK_SIZE = r"^\d+ ?[xX×] +\d+([.,]\d+)? ?([cm]?l|k?g|oz|[cm]m)?\b( [^xX×]|$)|\d [xX×] ?\d+$"
_LABEL = re.compile(r"(?:^|[,;|] ?)([A-Za-z][\w ]*):")
_TRIED_CELLS, _TRIED_LENGTH = 300, 2000


@dataclass(frozen=True)
class ListForm:
    separator: str
    has_quantities: bool = False
    field: str = ""  # where each piece is a record, the label of the item's name


def find_list_form(column: Column) -> ListForm | None:
    """None if the column's cells are not lists."""
    if not column.filled or column.is_temporal or (column.is_amount and not item_rank(column.name)):
        return None
    cells = list(column.counts)[:_TRIED_CELLS]
    bracketed = [cell for cell in cells if re.fullmatch(BRACKETED, cell, re.DOTALL)]
    if any(map(_RECORD.match, bracketed)):
        return None
    if any("," in cell for cell in bracketed) and 2 * len(bracketed) > len(cells):
        return ListForm(",")
    labels = {label for label in _LABEL.findall(cells[0]) if all(f"{label}:" in c for c in cells)}
    field = max(sorted(labels), key=field_rank, default="")
    if len(labels) > 1 and field_rank(field) > 1:
        return ListForm("", field=field)
    for separator in _SEPARATORS:
        if any(separator in cell for cell in cells):
            form = form_with(separator, column)
            lists = [_pieces(cell, form) for cell in cells]
            if are_lists(lists) or (item_rank(column.name) and _mostly_several(lists, column)):
                return form
    return None


def form_with(separator: str, column: Column) -> ListForm:
    """`2 x Jam` is jam if all items have such a number, or if some names come without one too."""
    cells = list(column.counts)[:_TRIED_CELLS]
    pieces = {piece for cell in cells for piece in _pieces(cell, ListForm(separator))}
    names = set(map(_without_quantity, pieces))
    counted = {name for piece in pieces if (name := _without_quantity(piece)) != piece}
    has_quantities = bool(counted) and (names.isdisjoint(pieces) or not counted.isdisjoint(pieces))
    return ListForm(separator, has_quantities)


def are_lists(lists: Sequence[Sequence[str]]) -> bool:
    """In a list, what comes later may also come first. In an address or a name it never does."""
    places = defaultdict(set)
    for pieces in lists:
        for place, piece in enumerate(pieces):
            places[piece].add(place)
    later = [piece for pieces in lists for piece in pieces[1:]]
    return sum(0 in places[piece] for piece in later) >= max(1, 0.25 * len(later))


def _mostly_several(lists: list[list[str]], column: Column) -> bool:
    """Among thousands of products, few recur in the first rows."""
    lengths = [len(pieces) for pieces in lists]
    is_plural = column.name.lower().endswith(("s", "list"))
    return is_plural and len(set(lengths)) > 1 and 2 * lengths.count(1) <= len(lengths)


def _pieces(cell: str, form: ListForm) -> list[str]:
    found = re.findall(_PIECE, cell[:_TRIED_LENGTH].replace(form.separator, _CUT))
    pieces = filter(None, (piece.strip().strip(_CUT).strip() for piece in found))
    return list(map(_without_quantity, pieces) if form.has_quantities else pieces)


def _without_quantity(piece: str) -> str:
    return piece if re.search(_PACK_SIZE, piece) else re.sub(_QUANTITY, "", piece, count=1)


def split_sql(value: str, name: str, form: ListForm) -> str:
    text, separator = f"trim({value}::VARCHAR)", quote_text(form.separator)
    if form.field:
        named = quote_text(rf"(?:^|[,;|] ?){form.field}:(.*?)(?:[,;|] ?[A-Za-z][\w ]*:|$)")
        return trimmed_items(f"regexp_extract_all({text}, {named}, 1, 's')")
    found = f"regexp_extract_all(replace({text}, {separator}, '{_CUT}'), {quote_text(_PIECE)})"
    unquoted = quote_text(rf"""^\s*(?:"([^"]*)"|'([^']*)')\s*{_CUT}?$""")
    pieces = (
        rf"list_transform({found}, lambda item: replace(regexp_replace(item, {unquoted}, '\1\2'), "
        f"'{_CUT}', {separator}))"
    )
    is_plain = rf"""NOT regexp_matches({text}, '[("''\[]')"""
    complaint = f"Column {name} must hold lists with closed quotes, and no escapes but \\' and \\\\"
    items = listed_items(
        text,
        complaint + " (--layout table keeps its cells whole)",
        name,
        f"CASE WHEN {is_plain} THEN string_split({text}, {separator}) ELSE {pieces} END",
    )
    if not form.has_quantities:
        return items
    return (
        f"list_transform({items}, lambda item: CASE WHEN regexp_matches(item, '{_PACK_SIZE}') "
        f"THEN item ELSE regexp_replace(item, '{_QUANTITY}', '') END)"
    )


def trimmed_items(cells: str) -> str:
    # Trimming is slow, and few items need it.
    needs_it = "item < '!' OR item[-1] < '!' OR contains(item, chr(160))"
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

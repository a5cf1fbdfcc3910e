"""Finishes the layout `table`, whatever its source: lists in cells, and fields on first lines."""

from collections.abc import Container

from basketry.loading.cell_lists import ListForm, find_list_form, form_with, split_sql
from basketry.loading.column_names import item_rank
from basketry.loading.fill_down import filled_down
from basketry.loading.incoming import Reading
from basketry.loading.options import as_list
from basketry.loading.order_lines import find_order_lines
from basketry.loading.sample import Column, Sample
from basketry.sqltext import quote_name


def lists_to_split(
    sample: Sample, reading: Reading, nested: Container[int] = ()
) -> dict[int, ListForm]:
    """By the places of their columns. Those that are `nested` only print like lists."""
    options = reading.options
    as_written = sample.chosen(as_list(options.text), "--text")
    if options.split:
        told = sample.chosen(as_list(options.split), "--split")
        for column in told:
            _check_separator(column, reading)
        return {
            each.at: ListForm(options.split_on)
            if each in as_written
            else form_with(options.split_on, each)
            for each in told
        }
    if options.layout == "table" or options.key:
        return {}
    forms = {}
    for column in sample.columns:
        stored = reading.target_types.get(column.name.lower(), "")
        if column in as_written or column.at in nested:
            continue
        if (form := find_list_form(column)) and stored != "VARCHAR":
            forms[column] = form
        elif stored.endswith("[]"):  # a small file may not show that these are lists
            marks = (mark for mark in "|;" if any(mark in cell for cell in column.counts))
            forms[column] = form_with(next(marks, ","), column)
        elif form and item_rank(column.name):
            reading.notices.append(
                f"Column {column.name} seems to hold lists, but is text in the table. To split it, "
                "load all files anew with --replace and --split."
            )
    lines = find_order_lines(sample) if forms else None
    if lines and lines.is_evident and lines.item not in forms:
        # The basket is the order. Its lines' lists, such as options or tags, are split on request.
        is_rival = max(item_rank(each.name) for each in forms) > item_rank(lines.item.name)
        forms = {
            column: form
            for column, form in forms.items()
            if is_rival or column.name.lower() in reading.target_types
        }
    for column, form in forms.items():
        how = f"of each {form.field}" if form.field else f"at {form.separator!r}"
        reading.notices.append(
            f"Column {column.name or column.at + 1} was split into lists {how}. "
            "--layout table keeps its cells whole."
        )
    return {column.at: form for column, form in forms.items()}


def finished_table(
    select: str, names: list[str], lists: dict[int, ListForm], sample: Sample, reading: Reading
) -> str:
    """`names` are those of the sample's columns in `select`; empty for one that is not there."""
    if not reading.options.source_table and not reading.options.query:  # their rows have no order
        select = filled_down(select, names, sample, reading)
    entries = []
    for at, form in lists.items():
        value = quote_name(names[at])
        entries.append(f"{split_sql(value, names[at], form)} AS {value}")
        if form.has_quantities:
            reading.notices.append(
                f"In column {names[at]}, quantities such as '2 x' were taken off the items. "
                "To keep them, name the column with both --split and --text."
            )
    return f"SELECT * REPLACE ({', '.join(entries)}) FROM ({select})" if entries else select


def _check_separator(column: Column, reading: Reading) -> None:
    text, separator = "".join(column.counts), reading.options.split_on
    if separator not in text:
        reading.notices.extend(
            f"Column {column.name} holds {mark} but no {separator} in its first rows. "
            f"To split there, use --split-on '{mark}'."
            for mark in ",;|"
            if mark in text
        )

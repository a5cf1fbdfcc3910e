"""Columns from folder names, as in `sales/store=7/part-0.parquet`."""

import re
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import unquote

from basketry.loading.files import SourceFile
from basketry.loading.incoming import BadInput, Reading, listed
from basketry.sqltext import quote_text

_FOLDER = re.compile(r"([^=]+)=(.*)")
_NULLS = ("", "NULL", "__HIVE_DEFAULT_PARTITION__")
_TYPES = {"BIGINT": r"0|-?[1-9]\d{0,17}", "DATE": r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"}


def with_partitions(sources: list[SourceFile], is_set: bool, reading: Reading) -> list[SourceFile]:
    """`is_set` for a pattern or several files. One file's folders may say nothing about it."""
    found = [_folders(source) for source in sources]
    wanted, stored = reading.options.partitions, reading.target_types
    names = list(dict.fromkeys(name for folders in found for name in folders))
    taken = [
        name
        for name in names
        if wanted or (wanted is None and (name.lower() in stored if stored else is_set))
    ]
    if wanted is None and (left := [name for name in names if name not in taken]):
        reading.notices.append(
            f"{listed(left)} in the folders' names gave no column. --partitions makes one."
        )
    kinds = {}
    for name in taken:
        if lacking := next((s for s, f in zip(sources, found, strict=True) if name not in f), None):
            hint = "Use --no-partitions to ignore the folders."
            raise BadInput(
                f"{lacking.name} is in no folder {name}=, as other files are.", hint=hint
            )
        values = [folders[name] for folders in found if folders[name] not in _NULLS]
        fitting = (
            kind for kind, form in _TYPES.items() if all(re.fullmatch(form, v) for v in values)
        )
        kinds[name] = (
            "VARCHAR" if stored.get(name.lower()) == "VARCHAR" else next(fitting, "VARCHAR")
        )

    def placed(source: SourceFile, folders: dict[str, str]) -> SourceFile:
        values = {
            name: f"{'NULL' if folders[name] in _NULLS else quote_text(folders[name])}::{kind}"
            for name, kind in kinds.items()
        }
        # Two partitions may hold files of one name and the same rows.
        parts = [*(f"{name}={folders[name]}" for name in kinds), source.base_name]
        return replace(source, partitions=values, base_name=source.base_name and "/".join(parts))

    return list(map(placed, sources, found, strict=True))


def beside(own_columns: list[str], source: SourceFile) -> dict[str, str]:
    """A column in the file wins over a folder of its name."""
    own = {name.lower() for name in own_columns}
    return {name: value for name, value in source.partitions.items() if name.lower() not in own}


def _folders(source: SourceFile) -> dict[str, str]:
    matches = map(_FOLDER.fullmatch, PurePath(source.name).parts[:-1])
    return {unquote(match[1]): unquote(match[2]) for match in matches if match}

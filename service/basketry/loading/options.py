"""The choices that a source can leave open. Messages name them as the command line spells them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_type_hints

from basketry.errors import InvalidValue

LAYOUTS = ("table", "baskets", "onehot")
FORMATS = ("csv", "xlsx", "parquet", "json", "arff")
DATE_ORDERS = ("dmy", "mdy", "ymd")


Columns = str | int | Sequence[str | int]

_COLUMN_LISTS = ("split", "key", "keep", "text", "fill_down")


@dataclass(frozen=True)
class Options:
    table: str | None = None
    schema: str | None = None
    layout: str | None = None
    append: bool = False
    replace: bool = False
    force: bool = False
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    skip: int | None = None
    footer: int = 0
    header: bool | None = None
    subheader: bool | None = None
    keep_totals: bool = False
    sheet: str | int | None = None
    partitions: bool | None = None
    id_column: str | int | None = None
    key: Columns = ()
    item: str | int | None = None
    keep: Columns = ()
    text: Columns = ()
    fill_down: Columns = ()
    split: Columns = ()
    split_on: str = ","
    item_names: object = None
    source_table: str | None = None
    query: str | None = None

    def __post_init__(self) -> None:
        kinds = get_type_hints(Options) | dict.fromkeys(_COLUMN_LISTS, str | int | Sequence)
        for name, kind in kinds.items():
            if not isinstance(value := getattr(self, name), kind):
                raise InvalidValue(f"The option {name} cannot be of type {type(value).__name__}.")
        for name in _COLUMN_LISTS:
            if not all(isinstance(column, str | int) for column in as_list(getattr(self, name))):
                raise InvalidValue(f"The option {name} takes the names of columns.")
        choices = {
            "layout": LAYOUTS,
            "format": FORMATS,
            "date_order": DATE_ORDERS,
            "decimal": (".", ","),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                spelled = ", ".join(map(repr, allowed))
                raise InvalidValue(f"--{name.replace('_', '-')} must be one of {spelled}.")
        if self.append and self.replace:
            raise InvalidValue("Choose one of --append and --replace.")
        if self.force and not self.append:
            raise InvalidValue("--force needs --append.")
        if (self.key or self.item) and self.layout not in (None, "table"):
            raise InvalidValue("--key and --item are for order lines, whose layout is table.")
        if self.split_on != "," and not self.split:
            raise InvalidValue("--split-on needs --split, which names the column.")
        if self.query and self.source_table:
            raise InvalidValue("Choose one of --query and --source-table.")
        if self.separator is not None and (not self.separator or {*self.separator} & {*'"\r\n'}):
            raise InvalidValue("--delimiter cannot be empty, a quote or a line's end.")
        if "" in (self.table, self.schema, self.split_on, self.encoding):
            raise InvalidValue("--table, --schema, --split-on and --encoding cannot be empty.")
        if not (0 <= (self.skip or 0) < 2**31 and 0 <= self.footer < 2**31):
            raise InvalidValue("--skip and --footer must be from 0 to 2,147,483,647.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError, ValueError:
            hint = "Common ones are utf-8, cp1252 and utf-16."
            raise InvalidValue(f"There is no text encoding {self.encoding}.", hint=hint) from None

    @property
    def separator(self) -> str | None:
        return "\t" if self.delimiter in ("tab", "\\t") else self.delimiter

    @property
    def is_about_table(self) -> bool:
        return bool(self.split or self.key or self.item)

    @property
    def id_columns(self) -> list[str | int]:
        is_none = self.id_column is None or str(self.id_column).lower() == "none"
        return [] if is_none else as_list(self.id_column or 0)


def as_list(columns: Columns) -> list[str | int]:
    return [columns] if isinstance(columns, str | int) else list(columns)

"""The choices that a source can leave open. Messages name them as the command line spells them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_type_hints

from basketry.errors import InvalidValue

LAYOUTS = ("table", "baskets", "onehot")
FORMATS = ("csv", "xlsx", "parquet", "json")
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class Options:
    table: str | None = None
    layout: str | None = None
    append: bool = False
    replace: bool = False
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    skip: int | None = None
    header: bool | None = None
    subheader: bool | None = None
    sheet: str | int | None = None
    id_column: str | int | None = None
    split: str | Sequence[str] = ()
    split_on: str = ","
    source_table: str | None = None
    query: str | None = None

    def __post_init__(self) -> None:
        kinds = get_type_hints(Options) | {"split": Sequence}
        for name, kind in kinds.items():
            if not isinstance(value := getattr(self, name), kind):
                raise InvalidValue(f"The option {name} cannot be of type {type(value).__name__}.")
        if not all(isinstance(column, str) for column in self.split):
            raise InvalidValue("The option split takes the names of columns.")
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
        if self.split_on != "," and not self.split:
            raise InvalidValue("--split-on needs --split, which names the column.")
        if self.query and self.source_table:
            raise InvalidValue("Choose one of --query and --source-table.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InvalidValue("--delimiter must be one character, or tab.")
        if self.table == "" or not self.split_on or self.encoding == "":
            raise InvalidValue("--table, --split-on and --encoding cannot be empty.")
        if not 0 <= (self.skip or 0) < 2**31:
            raise InvalidValue("--skip must be from 0 to 2,147,483,647.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError, ValueError:
            hint = "Common ones are utf-8, cp1252 and utf-16."
            raise InvalidValue(f"There is no text encoding {self.encoding}.", hint=hint) from None

    @property
    def separator(self) -> str | None:
        return "\t" if self.delimiter in ("tab", "\\t") else self.delimiter

    @property
    def split_columns(self) -> set[str]:
        return set(map(str.lower, [self.split] if isinstance(self.split, str) else self.split))

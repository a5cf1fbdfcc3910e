"""Tables that fit the terminal."""

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from basketry.cli.terminal import printable
from basketry.result import Result

_ALL_ROWS_UP_TO, _END_ROWS = 200, 20
_NARROWEST_TEXT = 14
_PADDING = 2


def show_table(result: Result, note: str = "") -> None:
    """Long text wraps. Columns that do not fit even so are named below the table."""
    console = Console(highlight=False, emoji=False)
    shown, names = result.preview(_ALL_ROWS_UP_TO, _END_ROWS), list(map(_one_line, result.columns))
    rows = [
        [Text("NULL", "dim") if cell is None else Text(_one_line(cell)) for cell in row]
        for row in shown.rows
    ]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    least = most = -_PADDING
    for at, (name, is_number) in enumerate(zip(names, shown.is_number, strict=True)):
        width = max([cell_len(name), *(row[at].cell_len for row in rows)])
        is_rigid = is_number or width <= _NARROWEST_TEXT
        least += (width if is_rigid else _NARROWEST_TEXT) + _PADDING
        if least > console.width and at:
            break
        most += width + _PADDING
        table.add_column(
            Text(name), justify="right" if is_number else "left", no_wrap=is_rigid, overflow="fold"
        )
    count = len(table.columns)
    table.leading = int(most > console.width)  # or it is hard to see where a wrapped row ends
    for at, row in enumerate(rows):
        if at == shown.gap:
            table.add_row(*[Text("⋮", "dim")] * count)
        table.add_row(*row[:count])
    console.print(table)
    hidden = f"no room for {', '.join(names[count:])}" if names[count:] else ""
    console.print(Text("; ".join(filter(None, [shown.summary, hidden, note])), "dim"))


def _one_line(text: str) -> str:
    return printable(text.replace("\n", "↵"))

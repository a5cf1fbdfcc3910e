"""The pictures of a result, as one page that works offline."""

import os
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from basketry.errors import Error

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Basketry</title><link rel="icon" href="data:,">
</head><body style="max-width:1100px;margin:0 auto">{}</body></html>"""


@dataclass(frozen=True)
class Plot:
    figures: list[Any]  # of Plotly

    def html(self) -> str:
        parts = (
            figure.to_html(full_html=False, include_plotlyjs=at == 0, config={"displaylogo": False})
            for at, figure in enumerate(self.figures)
        )
        return _PAGE.format("".join(parts))

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            Path(path).write_text(self.html(), encoding="utf-8")
        except OSError as error:
            raise Error(f"Cannot write {path}: {error.strerror}.", sqlstate="58030") from None

    def _repr_html_(self) -> str:
        height = sum(figure.layout.height for figure in self.figures) + 20
        return (
            f'<iframe srcdoc="{escape(self.html())}" '
            f'style="width:100%;height:{height}px;border:0"></iframe>'
        )

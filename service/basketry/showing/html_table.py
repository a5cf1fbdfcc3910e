"""A result's table, for Jupyter."""

from html import escape

from basketry.showing.cells import Preview


def html_table(names: list[str], shown: Preview) -> str:
    sides = ["right" if is_number else "left" for is_number in shown.is_number]

    def row(tag: str, cells: list[str | None]) -> str:
        texts = ("<i>NULL</i>" if cell is None else escape(cell) for cell in cells)
        spelled = (
            f'<{tag} style="text-align:{side}">{text}</{tag}>'
            for side, text in zip(sides, texts, strict=True)
        )
        return f"<tr>{''.join(spelled)}</tr>"

    rows = [row("td", cells) for cells in shown.rows]
    if shown.gap is not None:
        rows.insert(shown.gap, row("td", ["⋮"] * len(names)))
    # The class keeps MathJax from reading prices as formulas.
    table = f'<table class="tex2jax_ignore mathjax_ignore"><thead>{row("th", [*names])}</thead>'
    return f"{table}<tbody>{''.join(rows)}</tbody></table><p>{shown.summary}</p>"

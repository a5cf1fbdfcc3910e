"""The four pictures, in Plotly. It reads a subset of HTML in any text, so all data is escaped."""

import textwrap
from html import escape
from typing import Any

import networkx
import plotly.graph_objects as go

from basketry.showing.plot_data import Pattern, PlotData

_BARS, _POINTS, _EDGES, _HEAT_ROWS, _HEAT_COLUMNS = 25, 5000, 24, 25, 40
_PARTS_ACROSS, _PART_HEIGHT = 3, 250
_BLUE, _GREY = "#2c6fad", "#a9b4bf"


def draw(data: PlotData) -> list[go.Figure]:
    figures = [_heat_map(data)] if data.group_names else []
    if data.has_rules:
        return [*figures, _scatter(data), _network(data)]
    return figures or [_bars(data)]


def _bars(data: PlotData) -> go.Figure:
    rows = data.top(_BARS, "support DESC")
    bars = go.Bar(
        x=[row.support for row in rows],
        y=list(range(len(rows))),
        orientation="h",
        marker_color=_BLUE,
        texttemplate="%{x:.3~%}",
        textposition="auto",
        hovertext=[_text(row.label) for row in rows],
        hoverinfo="text",
    )
    note = _share(len(rows), data.total, "commonest", "itemsets")
    figure = _figure([bars], "Itemsets by support", note, 140 + 26 * len(rows))
    figure.update_xaxes(title="support", tickformat="~%")
    return figure.update_yaxes(_label_axis([row.label for row in rows]), autorange="reversed")


def _scatter(data: PlotData) -> go.Figure:
    rows = data.top(_POINTS, "lift DESC")[::-1]  # the strongest are drawn last
    points = go.Scatter(
        x=[row.support for row in rows],
        y=[row.confidence for row in rows],
        mode="markers",
        marker={**_lift_colours(rows), "size": 8, "opacity": 0.8},
        hovertext=list(map(_rule_text, rows)),
        hoverinfo="text",
    )
    note = _share(len(rows), data.total, "with the highest lift", "rules")
    figure = _figure([points], "Support, confidence and lift", note, 520)
    figure.update_xaxes(title="support", tickformat="~%")
    return figure.update_yaxes(title="confidence", tickformat="~%")


def _network(data: PlotData) -> go.Figure:
    # One rule for each set of items, or the variants of one strong set would fill the picture.
    strongest = {
        frozenset(row.items + row.consequent): row for row in data.top(_POINTS, "lift DESC")[::-1]
    }
    rules = sorted(strongest.values(), key=lambda row: -row.lift)[:_EDGES]
    graph = _rule_graph(rules)
    places, rows = _arrange(graph)

    def dots(nodes: list[Any], **style: Any) -> go.Scatter:
        return go.Scatter(
            x=[places[node][0] for node in nodes], y=[places[node][1] for node in nodes], **style
        )

    items = [node for node in graph if isinstance(node, str)]
    names = ["<br>".join(map(_text, textwrap.wrap(item, 18, max_lines=3))) for item in items]
    # A name goes on the side that its arrows do not come from.
    pulls = [
        sum(places[other][1] - places[item][1] for other in networkx.all_neighbors(graph, item))
        for item in items
    ]
    sides = ["bottom center" if pull > 0 else "top center" for pull in pulls]
    traces = [
        dots(
            list(range(len(rules))),
            mode="markers",
            marker={**_lift_colours(rules), "size": 13},
            hovertext=list(map(_rule_text, rules)),
            hoverinfo="text",
        ),
        dots(
            items,
            mode="markers+text",
            marker={"color": _GREY, "size": 6},
            text=names,
            textposition=sides,
            textfont_size=11,
            hoverinfo="skip",
            cliponaxis=False,
        ),
    ]
    note = (
        f"{len(rules)} of {data.total:,} rules: those with the highest lift, "
        "one for each set of items. Arrows lead through a rule to its consequent."
    )
    figure = _figure(traces, "The strongest rules", note, max(620, 180 + _PART_HEIGHT * rows))
    arrows = [_arrow(places[tail], places[head]) for tail, head in graph.edges]
    return figure.update_layout(annotations=arrows, xaxis_visible=False, yaxis_visible=False)


def _arrow(tail: Any, head: Any) -> dict[str, Any]:
    ends = {"ax": tail[0], "ay": tail[1], "axref": "x", "ayref": "y", "x": head[0], "y": head[1]}
    looks = {"arrowcolor": _GREY, "arrowhead": 2, "arrowwidth": 1.2, "text": ""}
    return ends | looks | {"standoff": 6, "startstandoff": 5}


def _rule_graph(rules: list[Pattern]) -> Any:
    """Items are nodes by their names, and rules by their numbers."""
    graph = networkx.DiGraph()
    for number, rule in enumerate(rules):
        graph.add_edges_from((item, number) for item in rule.items)
        graph.add_edges_from((number, item) for item in rule.consequent)
    return graph


def _arrange(graph: Any) -> tuple[dict[Any, Any], int]:
    """Each connected part in its own cell of a grid; left alone, they would drift far apart."""
    parts = sorted(networkx.weakly_connected_components(graph), key=len, reverse=True)
    across = min(_PARTS_ACROSS, 1 + int(max(len(parts) - 1, 0) ** 0.5))
    places: dict[Any, Any] = {}
    for at, part in enumerate(parts):
        # A part is a set, which has no fixed order.
        ordered = networkx.Graph([edge for edge in graph.edges if edge[0] in part])
        scale = min(0.36, 0.13 * len(part) ** 0.5)
        places |= networkx.spring_layout(
            ordered, seed=1, iterations=300, scale=scale, center=(at % across, -(at // across))
        )
    return places, -(-len(parts) // across)


def _heat_map(data: PlotData) -> go.Figure:
    rows, pattern_count, group_count = data.by_group(_HEAT_ROWS, _HEAT_COLUMNS)
    labels = list(dict.fromkeys(row.label for row in rows))
    groups = sorted({row.group for row in rows}, key=_naturally)
    supports = {(row.label, row.group): row.support for row in rows}
    cells = go.Heatmap(
        z=[[supports.get((label, group)) for group in groups] for label in labels],
        hovertext=[[_text(f"{label} in {group}") for group in groups] for label in labels],
        hovertemplate="%{hovertext}: %{z:.3~%}<extra></extra>",
        hoverongaps=False,
        colorscale="Blues",
        zmin=0,
        colorbar={"title": "support", "tickformat": "~%"},
        xgap=2,
        ygap=2,
    )
    note = (
        f"{_share(len(labels), pattern_count, 'commonest', 'patterns')} "
        f"{_share(len(groups), group_count, 'fullest', 'groups')} A blank cell has no row in the "
        "result."
    )
    figure = _figure(
        [cells], f"Support by {_text(', '.join(data.group_names))}", note, 220 + 24 * len(labels)
    )
    figure.update_xaxes(_label_axis(groups), showgrid=False, zeroline=False)
    return figure.update_yaxes(
        _label_axis(labels), autorange="reversed", showgrid=False, zeroline=False
    )


def _figure(traces: list[Any], title: str, note: str, height: int) -> go.Figure:
    layout = {
        "title": {"text": title, "subtitle": {"text": note}},
        "template": "plotly_white",
        "showlegend": False,
        "height": height,
    }
    return go.Figure(traces, layout)


def _share(shown: int, total: int, which: str, things: str) -> str:
    if shown >= total:
        return f"All {total:,} {things}."
    return f"Only the top {shown:,} of {total:,} {things} ({which})."


def _label_axis(labels: list[str]) -> dict[str, Any]:
    texts = [_text(label if len(label) <= 72 else label[:71] + "…") for label in labels]
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": texts,
        "automargin": True,
        "ticklabelstandoff": 6,
    }


def _lift_colours(rules: list[Pattern]) -> dict[str, Any]:
    return {
        "color": [rule.lift for rule in rules],
        "colorscale": "Viridis",
        "reversescale": True,
        "colorbar": {"title": "lift"},
    }


def _rule_text(rule: Pattern) -> str:
    measures = f"support {rule.support:.2%}, confidence {rule.confidence:.1%}, lift {rule.lift:.2f}"
    return "<br>".join(map(_text, filter(None, (rule.group, rule.label, measures))))


def _naturally(text: str) -> tuple[int, str]:
    return len(text) if text.isdigit() else 0, text


def _text(text: str) -> str:
    return escape(text, quote=False)

"""The report's Plotly figures, as plain dicts: Plotly's own classes would take seconds to check them."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np

from gap_core.report.wording import share

Figure = dict[str, Any]

MOST_POINTS = 3000  # of a layer: more would slow the page, and could not be told apart
_NAMED_DESIGNS, _LARGE_GAPS, _LARGEST_BUBBLE = 5, 10, 44
_INK, _BLUE, _ORANGE, _RED, _GREY = "#1c2733", "#2166ac", "#c2510a", "#b3261e", "#66727f"
_DEMAND_COLOURS = [[0, "#eef3e2"], [0.45, "#b5dfd0"], [0.75, "#4aa5c4"], [1, "#17408b"]]


def charts_of(metrics: Mapping[str, Any]) -> dict[str, Figure]:
    """Those that the study has the figures for, by the id of their place in the page."""
    shares, paper = (metrics["backtest"] or {}).get("shares"), metrics["paper"]
    figures = {
        "map-chart": metrics["map"] and market_map(metrics["map"]),
        "shares-chart": shares and predicted_against_actual(shares["designs"]),
        "rho-chart": paper and paper["figure_2"] and rho_squared(paper["figure_2"]),
    }
    return {name: figure for name, figure in figures.items() if figure}


def _text(words: str) -> str:
    """Plotly reads tags in a label. It also fills in `%{x}` in a template, so no figure here has one."""
    return escape(words, quote=False)


def _axis(title: str, **settings: Any) -> dict[str, Any]:
    look = {"gridcolor": "#e8ecf0", "zeroline": False, "automargin": True}
    return {"title": {"text": _text(title), "standoff": 8}} | look | settings


def _layout(**settings: Any) -> dict[str, Any]:
    return {
        "font": {"family": "system-ui, 'Liberation Sans', Arial, sans-serif", "size": 12, "color": _INK},
        "margin": {"l": 50, "r": 10, "t": 10, "b": 45},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "itemsizing": "constant"},
        "showlegend": True,
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
    } | settings


def _points(name: str, hovers: Sequence[str], **settings: Any) -> dict[str, Any]:
    trace = {"type": "scatter", "mode": "markers", "name": name, "hoverinfo": "text", "hovertext": hovers}
    return trace | settings


def _share_ticks(low: float, high: float) -> list[float]:
    """Round shares for a logarithmic scale."""
    steps = (1,) if high / low > 300 else (1, 3) if high / low > 30 else (1, 2, 5)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [step * 10.0**power for power in powers for step in steps]
    inside = [tick for tick in ticks if low <= tick <= high]
    return inside if len(inside) > 1 else [low, high]


def _tick_text(ticks: Sequence[float]) -> list[str]:
    return [np.format_float_positional(100 * tick, 2, fractional=False, trim="-") + "%" for tick in ticks]


def market_map(points: Mapping[str, Any]) -> Figure:
    """Each trace carries its `values` on every axis, and the page's script sets x and y from the chosen two."""
    layers = [_demand(points["demand"]), _designs(points["designs"]), _gaps(points["gaps"])]
    axes = []
    for place, axis in enumerate(points["axes"]):
        name = axis["attribute"] or f"Blend {place + 1}: mostly {', '.join(axis['mostly'])}"
        values = [value for layer in layers for value in layer["values"][place] if value is not None] or [0]
        # A few luxury designs would otherwise squeeze all the others into a corner.
        skewed = min(values) > 0 and max(values) > 4 * float(np.median(values))
        scale = {"type": "log" if skewed else "linear", "tickformat": ",~r" if max(values) >= 1e4 else "~r"}
        axes.append({"name": name, "named": bool(axis["attribute"]), "layout": _axis(name, **scale)})
    return {
        "data": layers,
        "layout": _layout(),
        "axes": axes,
        "opening": opening_axes(points),
        "left_out": max(len(points["designs"]["share"]) - MOST_POINTS, 0),
    }


def opening_axes(points: Mapping[str, Any]) -> list[int]:
    """The leading named attribute, and the next that does not merely repeat it. Blends only for want of those."""
    named = [place for place, axis in enumerate(points["axes"]) if axis["attribute"]]
    blends = [place for place, axis in enumerate(points["axes"]) if not axis["attribute"]]
    first, *others = named + blends
    values = np.array(points["designs"]["values"], float)

    def repeats_first(place: int) -> bool:
        pair = values[[first, place]]
        pair = pair[:, np.isfinite(pair).all(0)]
        return not pair.size or not np.ptp(pair, 1).all() or abs(np.corrcoef(pair)[0, 1]) > 0.8

    return [first, next((place for place in named[1:] if not repeats_first(place)), [*others, first][0])]


def _by_share(layer: Mapping[str, Any]) -> list[int]:
    """A layer's rows, largest share first."""
    return sorted(range(len(layer["share"])), key=lambda row: -(layer["share"][row] or 0))[:MOST_POINTS]


def _values(layer: Mapping[str, Any], rows: Sequence[int]) -> list[list[float | None]]:
    return [[axis[row] for row in rows] for axis in layer["values"]]


def _demand(layer: Mapping[str, Any]) -> dict[str, Any]:
    rows = _by_share(layer)[::-1]  # the most wanted are drawn last, on top
    shares = np.array([layer["share"][row] or 0 for row in rows]).clip(1e-9)
    low, high = float(np.quantile(shares, 0.05)), float(shares.max())
    ticks = _share_ticks(low, high)
    colour_bar = {
        "title": {"text": "Demand: a concept's share", "side": "right"},
        "tickvals": np.log10(ticks).tolist(),
        "ticktext": _tick_text(ticks),
        "thickness": 10,
        "outlinewidth": 0,
        "xpad": 2,
    }
    return _points(
        "Buildable concepts",
        [f"A buildable concept<br>Predicted share: {_text(share(layer['share'][row]))}" for row in rows],
        values=_values(layer, rows),
        marker={
            "size": 8,
            "opacity": 0.75,
            "color": np.log10(shares).round(2).tolist(),
            "cmin": math.log10(low),
            "cmax": math.log10(high),
            "colorscale": _DEMAND_COLOURS,
            "colorbar": colour_bar,
        },
    )


def _designs(layer: Mapping[str, Any]) -> dict[str, Any]:
    rows = _by_share(layer)
    names, shares = [_text(layer["names"][row]) for row in rows], [layer["share"][row] for row in rows]
    sizes = [max(_LARGEST_BUBBLE * math.sqrt((each or 0) / (shares[0] or 1)), 4) for each in shares]
    return _points(
        "Existing designs, sized by sales",
        [f"{name}<br>Share: {_text(share(each))}" for name, each in zip(names, shares, strict=True)],
        values=_values(layer, rows),
        labels=names[:_NAMED_DESIGNS],
        marker={
            "size": [round(size, 1) for size in sizes],
            "color": "rgba(28,39,51,0.06)",
            "opacity": 1,
            "line": {"color": "rgba(28,39,51,0.6)", "width": 1},
        },
        hoverlabel={"bgcolor": "white"},
    )


def _gaps(layer: Mapping[str, Any]) -> dict[str, Any]:
    rows = range(len(layer["share"]))[::-1]  # gap 1 is drawn last, on top
    return _points(
        "Gaps",
        [f"Gap {row + 1}<br>Predicted share: {_text(share(layer['share'][row]))}" for row in rows],
        values=_values(layer, rows),
        mode="markers+text",
        text=[str(row + 1) if row < _LARGE_GAPS else "" for row in rows],
        textfont={"color": "white", "size": 11, "weight": 700},
        marker={
            "size": [20 if row < _LARGE_GAPS else 9 for row in rows],
            "color": _ORANGE,
            "opacity": 1,
            "line": {"color": "white", "width": 1},
        },
    )


def predicted_against_actual(designs: Sequence[Mapping[str, Any]]) -> Figure | None:
    drawn = [each for each in designs if each["predicted"] and each["low"] and each["high"]]
    drawn = drawn[:: max(math.ceil(len(drawn) / MOST_POINTS), 1)]
    if not drawn:
        return None
    shares = [each[name] for each in drawn for name in ("low", "high", "actual") if each[name]]
    floor, ceiling = min(shares) / 1.3, max(shares) * 1.3
    sold = [each for each in drawn if each["actual"]]
    groups = (
        ("Within its interval", _BLUE, "circle", [e for e in sold if e["low"] <= e["actual"] <= e["high"]]),
        ("Outside it", _RED, "diamond", [e for e in sold if not e["low"] <= e["actual"] <= e["high"]]),
        ("Nobody bought it", _RED, "triangle-down", [each for each in drawn if not each["actual"]]),
    )
    diagonal = {
        "type": "scatter",
        "mode": "lines",
        "name": "Exactly right",
        "x": [floor, ceiling],
        "y": [floor, ceiling],
        "line": {"color": _GREY, "dash": "dot", "width": 1},
        "hoverinfo": "skip",
    }
    traces = [
        _points(
            name,
            [_share_hover(each) for each in group],
            x=[each["predicted"] for each in group],
            y=[each["actual"] or floor for each in group],
            error_x={
                "array": [each["high"] - each["predicted"] for each in group],
                "arrayminus": [each["predicted"] - each["low"] for each in group],
                "color": colour,
                "thickness": 0.8,
                "width": 0,
            },
            marker={"color": colour, "symbol": symbol, "size": 8},
        )
        for name, colour, symbol, group in groups
        if group
    ]
    ticks = _share_ticks(floor, ceiling)
    scale = {"type": "log", "tickvals": ticks, "ticktext": _tick_text(ticks)}
    return {
        "data": [*traces, diagonal],
        "layout": _layout(
            xaxis=_axis("Predicted share, with its 80% interval", **scale),
            yaxis=_axis("Actual share", **scale),
        ),
    }


def _share_hover(design: Mapping[str, Any]) -> str:
    predicted, low, high, actual = (share(design[name]) for name in ("predicted", "low", "high", "actual"))
    lines = (design["name"], f"Predicted: {predicted} ({low} to {high})", f"Actual: {actual}")
    return "<br>".join(map(_text, lines))


def rho_squared(histogram: Mapping[str, Any]) -> Figure | None:
    """The paper's Figure 2. Each group is shown as fractions of itself, as their sizes differ greatly."""
    if None in histogram["edges"]:
        return None
    centres = [round((left + right) / 2, 4) for left, right in pairwise(histogram["edges"])]
    groups = (
        ("sampled", "Sampled concepts", "#a9b8c6"),
        ("held_out", "Held-out designs", _ORANGE),
        ("held_out_on_own_buyers", "Held-out designs, on their own buyers", _BLUE),
    )
    traces = [
        {
            "type": "bar",
            "name": f"{name} ({total:,})",
            "x": centres,
            "y": [round(count / total, 4) for count in histogram[key]],
            "marker": {"color": colour},
            "hoverinfo": "x+y",
        }
        for key, name, colour in groups
        if (total := sum(histogram[key]))
    ]
    layout = _layout(
        xaxis=_axis("\N{GREEK SMALL LETTER RHO}²"),
        yaxis=_axis("Part of the group", tickformat=".0%"),
        bargap=0.1,
    )
    return {"data": traces, "layout": layout} if traces else None

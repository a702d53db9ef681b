"""The map of the market: demand, existing designs and the gaps, on any two of its axes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gap_core.report.plotting import (
    MOST_POINTS,
    ORANGE,
    Figure,
    as_text,
    axis_layout,
    figure_layout,
    markers,
    share_ticks,
    tick_text,
)
from gap_core.report.wording import share

_BEST_SELLERS, _LARGE_GAPS, _LARGEST_BUBBLE = 8, 10, 44
_DEMAND_COLOURS = [[0, "#dfeac4"], [0.45, "#a5d8c6"], [0.75, "#4aa5c4"], [1, "#17408b"]]


def market_map(points: Mapping[str, Any], has_sales: bool = True) -> Figure:
    """Draw the map.

    Each trace carries its `values` on every axis, and the page's script sets x and y from two of them.
    """
    demand, gaps = _demand(points["demand"]), _gaps(points["gaps"])
    designs = _designs(points["designs"], "sales" if has_sales else "predicted share")
    axes = []
    for place, axis in enumerate(points["axes"]):
        name = axis["attribute"] or f"Blend {place + 1}: mostly {', '.join(axis['mostly'])}"
        scale = _scale(
            demand["values"][place] + designs["values"][place],
            gaps["values"][place] + designs["values"][place][:_BEST_SELLERS],
        )
        axes.append({"name": name, "named": bool(axis["attribute"]), "layout": axis_layout(name, **scale)})
    return {
        "data": [demand, designs, gaps],
        "layout": figure_layout(),
        "axes": axes,
        "opening": opening_axes(points),
        "left_out": max(len(points["designs"]["share"]) - MOST_POINTS, 0),
    }


def _scale(values: Sequence[float | None], essential: Sequence[float | None]) -> dict[str, Any]:
    """Frame the essential values and most others, since a few extremes would squeeze the rest into a corner."""
    known = [value for value in values if value is not None] or [0]
    shown = [*np.quantile(known, [0.02, 0.98]).tolist(), *(each for each in essential if each is not None)]
    low, high = min(shown), max(shown)
    logarithmic = min(low, *known) > 0 and high > 30 * low
    scale = {"type": "log" if logarithmic else "linear", "tickformat": ",~r" if high >= 1e4 else "~r"}
    if logarithmic:
        low, high = math.log10(low), math.log10(high)
    margin = 0.08 * (high - low) or 1
    return scale | {"range": [low - margin, high + margin]}


def opening_axes(points: Mapping[str, Any]) -> list[int]:
    """Choose the leading named attribute, and the next that does not merely repeat it.

    Blends stand in for want of those.
    """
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
    """Return a layer's rows, largest share first."""
    return sorted(range(len(layer["share"])), key=lambda row: -(layer["share"][row] or 0))[:MOST_POINTS]


def _values(layer: Mapping[str, Any], rows: Sequence[int]) -> list[list[float | None]]:
    return [[axis[row] for row in rows] for axis in layer["values"]]


def _demand(layer: Mapping[str, Any]) -> dict[str, Any]:
    rows = _by_share(layer)[::-1]  # the most wanted are drawn last, on top
    shares = np.array([layer["share"][row] or 0 for row in rows]).clip(1e-9)
    low, high = float(np.quantile(shares, 0.05)), float(shares.max())
    ticks = share_ticks(low, high)
    colour_bar = {
        "title": {"text": "Demand: a concept's share", "side": "right"},
        "tickvals": np.log10(ticks).tolist(),
        "ticktext": tick_text(ticks),
        "thickness": 10,
        "outlinewidth": 0,
        "xpad": 2,
    }
    return markers(
        "Buildable concepts",
        [f"A buildable concept<br>Predicted share: {as_text(share(layer['share'][row]))}" for row in rows],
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


def _designs(layer: Mapping[str, Any], sized_by: str) -> dict[str, Any]:
    rows = _by_share(layer)
    names, shares = [as_text(layer["names"][row]) for row in rows], [layer["share"][row] for row in rows]
    sizes = [max(_LARGEST_BUBBLE * math.sqrt((each or 0) / (shares[0] or 1)), 4) for each in shares]
    return markers(
        f"Existing designs, sized by {sized_by}",
        [f"{name}<br>Share: {as_text(share(each))}" for name, each in zip(names, shares, strict=True)],
        values=_values(layer, rows),
        labels=names[:_BEST_SELLERS],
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
    return markers(
        "Gaps",
        [f"Gap {row + 1}<br>Predicted share: {as_text(share(layer['share'][row]))}" for row in rows],
        values=_values(layer, rows),
        mode="markers+text",
        text=[str(row + 1) if row < _LARGE_GAPS else "" for row in rows],
        textfont={"color": "white", "size": 11, "weight": 700},
        marker={
            "size": [20 if row < _LARGE_GAPS else 9 for row in rows],
            "color": ORANGE,
            "opacity": 1,
            "line": {"color": "white", "width": 1},
        },
    )

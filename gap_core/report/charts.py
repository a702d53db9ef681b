"""Which charts a study's report has, and those of its backtest."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from gap_core.report.framing import Framing
from gap_core.report.map_chart import market_map
from gap_core.report.plotting import (
    BLUE,
    GREY,
    MOST_POINTS,
    ORANGE,
    RED,
    Figure,
    as_text,
    axis_layout,
    figure_layout,
    markers,
    share_ticks,
    tick_text,
)
from gap_core.report.wording import share


def charts_of(metrics: Mapping[str, Any]) -> dict[str, Figure]:
    """Return the charts that the study has the figures for, by the id of their place in the page."""
    shares, paper = (metrics["backtest"] or {}).get("shares"), metrics["paper"]
    launches = (metrics["across_splits"] or {}).get("launches")
    framing = Framing.of(metrics["data"])
    if not framing.has_products:  # The map and rho-squared would take the profiles shown for a market.
        return {}
    # A panel that knows only brand and price would plot price against itself.
    has_map = framing.has_sales or sum(map(len, metrics["data"]["design_attributes"].values())) > 2
    figures = {
        "launches-chart": launches and predicted_against_actual(launches["designs"]),
        "map-chart": has_map and metrics["map"] and market_map(metrics["map"], framing.has_sales),
        "shares-chart": shares and predicted_against_actual(shares["designs"]),
        "rho-chart": paper and paper["figure_2"] and rho_squared(paper["figure_2"]),
    }
    return {name: figure for name, figure in figures.items() if figure}


def predicted_against_actual(designs: Sequence[Mapping[str, Any]]) -> Figure | None:
    drawn = [each for each in designs if each["predicted"] and each["low"] and each["high"]]
    drawn = drawn[:: max(math.ceil(len(drawn) / MOST_POINTS), 1)]
    if not drawn:
        return None
    shares = [each[name] for each in drawn for name in ("low", "high", "actual") if each[name]]
    floor, ceiling = min(shares) / 1.3, max(shares) * 1.3
    sold = [each for each in drawn if each["actual"]]
    groups = (
        ("Within its interval", BLUE, "circle", [e for e in sold if e["low"] <= e["actual"] <= e["high"]]),
        ("Outside it", RED, "diamond", [e for e in sold if not e["low"] <= e["actual"] <= e["high"]]),
        ("Nobody bought it", RED, "triangle-down", [each for each in drawn if not each["actual"]]),
    )
    diagonal = {
        "type": "scatter",
        "mode": "lines",
        "name": "Exactly right",
        "x": [floor, ceiling],
        "y": [floor, ceiling],
        "line": {"color": GREY, "dash": "dot", "width": 1},
        "hoverinfo": "skip",
    }
    traces = [
        markers(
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
    ticks = share_ticks(floor, ceiling)
    scale = {"type": "log", "tickvals": ticks, "ticktext": tick_text(ticks)}
    return {
        "data": [*traces, diagonal],
        "layout": figure_layout(
            xaxis=axis_layout("Predicted share, with its 80% interval", **scale),
            yaxis=axis_layout("Actual share", **scale),
        ),
    }


def _share_hover(design: Mapping[str, Any]) -> str:
    predicted, low, high, actual = (share(design[name]) for name in ("predicted", "low", "high", "actual"))
    title = ", ".join(filter(None, map(design.get, ("name", "region", "period"))))
    lines = (title, f"Predicted: {predicted} ({low} to {high})", f"Actual: {actual}")
    return "<br>".join(map(as_text, lines))


def rho_squared(histogram: Mapping[str, Any]) -> Figure | None:
    """Draw the paper's Figure 2. Each group is shown as fractions of itself, as their sizes differ greatly."""
    if None in histogram["edges"]:
        return None
    centres = [round((left + right) / 2, 4) for left, right in pairwise(histogram["edges"])]
    groups = (
        ("sampled", "Sampled concepts", "#a9b8c6"),
        ("held_out", "Held-out designs", ORANGE),
        ("held_out_on_own_buyers", "Held-out designs, on their own buyers", BLUE),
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
    layout = figure_layout(
        xaxis=axis_layout("\N{GREEK SMALL LETTER RHO}²"),
        yaxis=axis_layout("Part of the group", tickformat=".0%"),
        bargap=0.1,
    )
    return {"data": traces, "layout": layout} if traces else None

"""What the report's Plotly figures share. They are plain dicts: Plotly's classes are slow to check them."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

Figure = dict[str, Any]

MOST_POINTS = 3000  # of a layer: more would slow the page, and could not be told apart
INK, BLUE, ORANGE, RED, GREY = "#1c2733", "#2166ac", "#c2510a", "#b3261e", "#66727f"


def as_text(words: str) -> str:
    """Plotly reads tags in a label. It also fills in `%{x}` in a template, so no figure here has one."""
    return escape(words, quote=False)


def axis_layout(title: str, **settings: Any) -> dict[str, Any]:
    look = {"gridcolor": "#e8ecf0", "zeroline": False, "automargin": True}
    return {"title": {"text": as_text(title), "standoff": 8}} | look | settings


def figure_layout(**settings: Any) -> dict[str, Any]:
    return {
        "font": {"family": "system-ui, 'Liberation Sans', Arial, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 50, "r": 10, "t": 10, "b": 45},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "itemsizing": "constant"},
        "showlegend": True,
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
    } | settings


def markers(name: str, hovers: Sequence[str], **settings: Any) -> dict[str, Any]:
    trace = {"type": "scatter", "mode": "markers", "name": name, "hoverinfo": "text", "hovertext": hovers}
    return trace | settings


def share_ticks(low: float, high: float) -> list[float]:
    """Round shares for a logarithmic scale."""
    steps = (1,) if high / low > 300 else (1, 3) if high / low > 30 else (1, 2, 5)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [step * 10.0**power for power in powers for step in steps]
    inside = [tick for tick in ticks if low <= tick <= high]
    return inside if len(inside) > 1 else [low, high]


def tick_text(ticks: Sequence[float]) -> list[str]:
    return [np.format_float_positional(100 * tick, 2, fractional=False, trim="-") + "%" for tick in ticks]

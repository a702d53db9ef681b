"""Figures and names as the report prints them. Any figure may be None, which stands for undefined."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from gap_core.evaluation.findings import launches_text
from gap_core.io import text
from gap_core.planning.prose import amount_text, share_text, spelled, trait_text

UNDEFINED = "\N{EN DASH}"


def share(value: float | None) -> str:
    return UNDEFINED if value is None else share_text(value)


def percent(value: float | None, decimals: int = 0) -> str:
    return UNDEFINED if value is None else f"{value:z.{decimals}%}"


def fixed(value: float | None, decimals: int = 2) -> str:
    return UNDEFINED if value is None else f"{value:z,.{decimals}f}"


def amount(value: float | None) -> str:
    return UNDEFINED if value is None else amount_text(value)


def counted(count: int, noun: str) -> str:
    return launches_text(count) if noun == "launch" else text.counted(count, noun)


def people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def extent(data: Mapping[str, Any]) -> str:
    """Say how much data a study had: '5,000 purchases of 40 designs'."""
    if not (tasks := data.get("tasks")):
        return _purchases(data)
    found = tasks_extent(tasks)
    return f"{_purchases(data)}, and {found}" if tasks["rivals"] == "purchases" else found


def tasks_extent(tasks: Mapping[str, Any]) -> str:
    noun = "shopping trip" if tasks["are_trips"] else "choice task"
    return f"{counted(tasks['tasks'], noun)} by {people(tasks['people'])}"


def _purchases(data: Mapping[str, Any]) -> str:
    designs, history = counted(data["designs"], "design"), data["history"]
    found = f"{'the sales' if data['quantity'] else counted(data['purchases'], 'purchase')} of {designs}"
    if history and history["periods"] > 1:
        found += f" over {counted(history['periods'], 'period')}"
    return (
        f"{found} in {counted(len(history['regions']), 'region')}"
        if history and history["regions"]
        else found
    )


def listed(names: Sequence[str], most: int = 40) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def breakable(name: str) -> Markup:
    """Let a column's name wrap after each underscore."""
    return Markup("_<wbr>").join(name.split("_"))


def trait(figures: Mapping[str, Any]) -> str:
    return figures["attribute"] if None in (figures["buyers"], figures["market"]) else trait_text(figures)


def constraints(search: Mapping[str, Any]) -> list[str]:
    """Return each of the search's constraints in words. An open end of a range is None."""
    found = [f"{name} is {spelled(value)}" for name, value in search["fix"].items()]
    for name, (low, high) in search["range"].items():
        ends = [
            f"{words} {spelled(end)}"
            for words, end in (("at least", low), ("at most", high))
            if end is not None
        ]
        found += [f"{name} is {' and '.join(ends)}"] if ends else []
    return found

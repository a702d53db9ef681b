"""The answers about prices as plain text."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gap_core.planning.pricing import Pricing
from gap_core.planning.prose import aligned, amount_text, amounts_text, figure_name, heading, share_text
from gap_core.planning.volume import NOTHING, OTHERS
from gap_core.planning.worth import TOO_FAR, UNCLEAR

_SHOWN_ROWS, _SHOWN_RIVALS, _CURVE_STEP = 40, 3, 2
_READINGS = {
    UNCLEAR: "the data does not show whether buyers want this change or not.",
    TOO_FAR: "no real design differs so in this alone, or in price by so much. Do not rely on the amount.",
}


def _price(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}" if value >= 0.1 else f"{value:.3g}"


def _table(headings: list[str], rows: list[list[str]]) -> list[str]:
    more = [f"... and {len(rows) - _SHOWN_ROWS:,} more, which --out writes."] * (len(rows) > _SHOWN_ROWS)
    return aligned([headings, *rows[:_SHOWN_ROWS]]) + more


def _best(row: Mapping[str, Any]) -> str:
    best = f"{_price(row['supported_price'])} ({row['supported_price'] / row['price'] - 1:+z.0%})"
    return f"{row['limit']} {best}" if row["limit"] else best


def _near_best(row: Mapping[str, Any]) -> str:
    """An end at the edge of the supported prices may lie further out."""
    low, high = (
        _price(row[f"near_best_{end}"]) + "*" * (row[f"near_best_{end}"] == row[f"supported_{end}"])
        for end in ("low", "high")
    )
    return low if low == high else f"{low} to {high}"


def pricing_text(pricing: Pricing) -> str:
    totals, profit = pricing.totals, figure_name(pricing.totals, "profit", "_before") or ""
    rows = [
        [
            row["design"],
            *map(_price, (row["cost"], row["price"])),
            _best(row),
            _near_best(row),
            *(amount_text(row[profit + end]) for end in ("_before", "_after")),
        ]
        for row in pricing.prices.sort(f"{profit}_before", descending=True).to_dicts()
    ]
    lines = _table(
        ["Design", "Cost", "Price", "Best price", "Nearly as good", heading(profit), "At the best"], rows
    )
    lines += ["* The edge of the prices that the data supports."] * any("*" in row[4] for row in rows)
    if len(rows) == 1:
        lines += ["", *_curve_lines(pricing.curve, pricing.prices.row(0, named=True))]
    lines += [
        "",
        f"{heading(profit)} for {pricing.brand or rows[0][0]}: {amount_text(totals[f'{profit}_before'])} at today's "
        f"prices, and {amount_text(totals[f'{profit}_after'])} at the best supported ones.",
        f"The gain, with its 80% interval: {amounts_text(totals, f'{profit}_change')}.",
    ]
    return "\n".join([*lines, "", *pricing.notes])


def _curve_lines(curve: pl.DataFrame, design: Mapping[str, Any]) -> list[str]:
    names = [figure_name(curve.columns, each) or "" for each in ("units", "profit", "brand_gain")]
    marks = {
        design["supported_price"]: " (edge)" if design["limit"] else " (best)",
        design["price"]: " (today)",
    }
    rows = [
        [_price(row["price"]) + marks.get(row["price"], ""), *(amounts_text(row, name) for name in names)]
        for place, row in enumerate(curve.to_dicts())
        if place % _CURVE_STEP == 0 or place == curve.height - 1 or row["price"] in marks
    ]
    return aligned(
        [["Price", f"{heading(names[0])} (80% interval)", "Its profit", "Its brand's gain"], *rows]
    )


def worth_text(table: pl.DataFrame) -> str:
    rows = [
        [
            row["attribute"],
            row["change"],
            amounts_text(row, "worth"),
            row["reading"],
            amount_text(row["charged"]),
        ]
        for row in table.to_dicts()
    ]
    rows = [["Attribute", "Change", "Worth (80% interval)", "Reading", "The market charges"], *rows]
    lines = aligned(rows if table["charged"].count() else [row[:-1] for row in rows])
    lines += ["", "Worth is the rise in price that would leave a design's share as it was."]
    return "\n".join(
        lines + [f"'{name}': {words}" for name, words in _READINGS.items() if name in table["reading"]]
    )


def elasticities_text(table: pl.DataFrame) -> str:
    rows = []
    for each in table.partition_by("design"):
        own, *rivals = (
            each.head(1 + _SHOWN_RIVALS).vstack(each[1 + _SHOWN_RIVALS :].filter(rival=NOTHING))
        ).to_dicts()
        goes = (
            f"{row['rival']} {row['diversion']:.0%}"
            for row in rivals
            if row["rival"] != OTHERS and row["diversion"]
        )
        figures = [own[f"elasticity{end}"] for end in ("", "_low", "_high")]
        elasticity = "unknown" if None in figures else "{:.1f} ({:.1f} to {:.1f})".format(*figures)
        rows.append([own["design"], elasticity, ", ".join(goes)])
    return "\n".join(_table(["Design", "Elasticity (80% interval)", "Its lost buyers go to"], rows))


def retirement_text(table: pl.DataFrame) -> str:
    figure, _, lost = table.columns[-3:]
    rows = [
        [
            row["design"],
            share_text(row["share"]),
            f"{row['kept']:.0%}",
            row["main_heir"] or "",
            *map(amount_text, (row[figure], row[lost])),
        ]
        for row in table.to_dicts()
    ]
    return "\n".join(
        _table(["Design", "Share", "Buyers kept", "Mostly by", heading(figure), "Lost if retired"], rows)
    )

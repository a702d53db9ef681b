"""The answers about prices as plain text."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from gap_core.planning.prose import aligned, amount_text, amounts_text, figure_name, heading, share_text
from gap_core.planning.volume import NOTHING, OTHERS

if TYPE_CHECKING:
    from gap_core.planning.pricing import Pricing

_SHOWN_ROWS, _SHOWN_RIVALS, _CURVE_STEP = 40, 3, 2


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


def pricing_text(pricing: "Pricing") -> str:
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
        lines += ["", *_curve_lines(pricing.curve)]
    lines += [
        "",
        f"{heading(profit)} for {pricing.brand or rows[0][0]}: {amount_text(totals[f'{profit}_before'])} at today's "
        f"prices, and {amount_text(totals[f'{profit}_after'])} at the best supported ones.",
        f"The gain, with its 80% interval: {amounts_text(totals, f'{profit}_change')}.",
    ]
    return "\n".join([*lines, "", *pricing.notes])


def _curve_lines(curve: pl.DataFrame) -> list[str]:
    units, profit, total = (
        figure_name(curve.columns, each) or "" for each in ("units", "profit", "brand_profit")
    )
    shown = sorted({*range(0, curve.height, _CURVE_STEP), curve.height - 1, curve[total].arg_max() or 0})
    rows = [
        [_price(row["price"]), *(amounts_text(row, name) for name in (units, profit, total))]
        for row in curve[shown].to_dicts()
    ]
    return aligned([["Price", f"{heading(units)} (80% interval)", "Its profit", "Its brand's profit"], *rows])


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
    lines = aligned([["Attribute", "Change", "Worth (80% interval)", "Reading", "The market charges"], *rows])
    return "\n".join([*lines, "", "Worth is the rise in price that would leave a design's share as it was."])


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

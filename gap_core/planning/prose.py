"""A planner's answers as plain text."""

from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from gap_core.planning.scenario import Simulation

NO_GAP = "No gap was found."
_MOVERS, _SHOWN_ATTRIBUTES = 8, 8


def spelled(value: float | bool | str | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:.10g}" if 1900 <= value <= 2100 else f"{value:,.10g}"  # a year takes no comma
    return value or "unknown"


def share_text(value: float) -> str:
    """Write a market share. A small one keeps enough digits to be told from zero."""
    if abs(value) >= 0.000995:
        return f"{value:.2%}"
    if abs(value) >= 0.00001:
        return f"{value:.3%}"
    return "<0.001%" if value else "0%"


def _share(share: float, low: float, high: float) -> str:
    return f"{share_text(share)} ({share_text(low)} to {share_text(high)})"


def _change(row: Mapping[str, Any]) -> str:
    change, low, high = (100 * row[name] for name in ("share_change", "change_low", "change_high"))
    return f"{change:+.2f} ({low:+.2f} to {high:+.2f})"


def _lift(row: Mapping[str, Any]) -> str:
    claim = "a clear gap" if row["beats_ordinary"] else "no clear gap"
    return f"{row['lift']:.1f} times an ordinary design ({row['lift_low']:.1f} to {row['lift_high']:.1f}), {claim}"


def amount_text(value: float | None) -> str:
    """Write units or money to three digits, which is more than a forecast can claim."""
    if value is None or value != value:
        return "unknown"
    value = float(f"{value:.3g}")
    for size, word in ((1e12, " trillion"), (1e9, " billion"), (1e6, " million")):
        if abs(value) >= size:
            return f"{value / size:,g}{word}"
    return f"{value:z,g}"


def amounts_text(row: Mapping[str, Any], name: str) -> str:
    """Write a figure with its interval."""
    value, low, high = (amount_text(row[name + end]) for end in ("", "_low", "_high"))
    return value if low == high else f"{value} ({low} to {high})"


def heading(name: str) -> str:
    return name.replace("_per_1000", " per 1,000 purchases").replace("_", " ").capitalize()


def figure_name(names: Container[str], figure: str, ending: str = "") -> str | None:
    """Return what a figure is called among these names, which depends on whether the market's size is known."""
    return next((name for name in (figure, f"{figure}_per_1000") if name + ending in names), None)


def _profit_lines(row: Mapping[str, Any]) -> list[str]:
    names = filter(None, (figure_name(row, each) for each in ("predicted_cost", "profit", "net_profit")))
    return (
        [f"{heading(name)}: {amounts_text(row, name)}" for name in names]
        if "predicted_cost_low" in row
        else []
    )


def aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths, strict=True)).rstrip() for cells in table]


def trait_text(trait: Mapping[str, Any]) -> str:
    """Describe one way in which a design's buyers differ from the market."""
    if trait["level"] is None:
        buyers, market = (spelled(float(f"{trait[who]:.3g}")) for who in ("buyers", "market"))
        return f"{trait['attribute']} averages {buyers}, against {market} in the market"
    level = "yes" if trait["level"] == "true" else trait["level"]
    return f"{trait['attribute']} is {level} for {trait['buyers']:.0%}, against {trait['market']:.0%} in the market"


def _volume_lines(volume: Mapping[str, Any]) -> list[str]:
    lines = [
        f"  Takes from {kind}: " + ", ".join(f"{each['name']} {each['loss']:.3%}" for each in volume[kind])
        for kind in ("designs", "brands")
        if volume[kind]
    ]
    if "new_to_market" in volume:
        lines.append(
            f"  New to the market: {volume['new_to_market'] / max(volume['gain'], 1e-30):.0%} of its sales"
        )
    return lines


def card_text(card: Mapping[str, Any]) -> str:
    share = _share(card["predicted_share"], card["predicted_share_low"], card["predicted_share_high"])
    lines = [
        f"{card['rank']}. {card['summary']}",
        f"  Share: {share}{'' if card['feasible'] else '; does not look buildable'}",
        f"  Lift: {_lift(card)}",
    ]
    if (units := figure_name(card, "units", "_low")) is not None:
        lines.append(f"  {heading(units)}: {amounts_text(card, units)}")
    lines += [f"  {line}" for line in _profit_lines(card)]
    lines += [f"  Buyers: {trait_text(trait)}" for trait in card["buyers"]]
    lines += _volume_lines(volume := card["volume"])
    if volume["net_gain"] is not None:
        lines.append(f"  Gain for {volume['own_brand']}, net of its own losses: {volume['net_gain']:.2%}")
    for neighbour in card["neighbours"]:
        changes = (
            f"{each['attribute']} {spelled(each['gap'])}, not {spelled(each['design'])}"
            for each in neighbour["differences"]
        )
        lines.append(f"  Near {neighbour['name']}: {'; '.join(changes) or 'the same'}")
    for curve in card["sensitivities"]:
        points = (f"{spelled(point['value'])} {point['share']:.2%}" for point in curve["points"])
        lines.append(f"  Share by {curve['attribute']}: {', '.join(points)}")
    return "\n".join(lines)


def gaps_text(gaps: pl.DataFrame, attributes: int) -> str:
    """List the gaps. The table has this many attribute columns, then the share and the ends of its interval."""
    lines = []
    for rank, row in enumerate(gaps.iter_rows(), 1):
        shown = zip(gaps.columns[: min(attributes, _SHOWN_ATTRIBUTES)], row, strict=False)
        lines.append(
            f"{rank:2}. {_share(*row[attributes : attributes + 3])}  "
            + ", ".join(f"{name} {spelled(value)}" for name, value in shown)
        )
        # A user's column of the same name gives ours a prefix, and ours stands later.
        ours = {name.replace("designgap_", ""): each for name, each in zip(gaps.columns, row, strict=True)}
        lines += [f"    {line}" for line in (_lift(ours), "; ".join(_profit_lines(ours))) if line]
    return "\n".join(lines) or NO_GAP


def _profit_table(kind: str, rows: list[dict[str, Any]]) -> list[str]:
    if not (name := figure_name(rows[0], "profit", "_after")):
        return []
    cells = [
        [
            row[kind],
            amount_text(row[f"{name}_before"]),
            *(amounts_text(row, name + end) for end in ("_after", "_change")),
        ]
        for row in rows
    ]
    return [
        "",
        *aligned([[heading(kind), f"{heading(name)} before", "After (80% interval)", "Change"], *cells]),
    ]


def _market_lines(market: Mapping[str, float]) -> list[str]:
    growth, low, high = (market[f"growth{end}"] for end in ("", "_low", "_high"))
    sizes = [f"{market[name]:,.0f}" for name in ("units_before", "units_after") if name in market]
    if low == high:
        return ["", f"The market stays at {sizes[0]} units."] if sizes else []
    moved = f"{growth:+.2%} ({low:+.2%} to {high:+.2%})"
    return ["", f"The market's units move by {moved}{', from ' * bool(sizes)}{' to '.join(sizes)}."]


def simulation_text(simulation: Simulation) -> str:
    rows = simulation.shares.to_dicts()
    others = sorted(
        (row for row in rows if row["change"] == "none"),
        key=lambda row: -abs(row["share_after"] - row["share_before"]),
    )
    shown = [row for row in rows if row["change"] != "none"] + others[:_MOVERS]
    money = [name for name in ("units_after", "revenue_after") if name in simulation.shares.columns]
    table = [
        [
            "Design",
            "Change",
            "Share before",
            "Share after (80% interval)",
            "Points moved",
            *(name.replace("_", " ").capitalize() for name in money),
        ]
    ]
    for row in shown:
        after = _share(row["share_after"], row["share_after_low"], row["share_after_high"])
        amounts = ("" if row[name] is None else f"{row[name]:,.0f}" for name in money)
        table.append(
            [row["design"], row["change"], share_text(row["share_before"]), after, _change(row), *amounts]
        )
    lines = aligned(table) + _profit_table("design", shown)
    changed = {row.get("brand") for row in rows if row["change"] != "none"}
    movers = [
        row
        for place, row in enumerate(simulation.brands.to_dicts())
        if place < _MOVERS or row["brand"] in changed
    ]
    brands = [
        [row["brand"], share_text(row["share_before"]), share_text(row["share_after"]), _change(row)]
        for row in movers
    ]
    if brands:
        lines += [
            "",
            *aligned([["Brand", "Share before", "Share after", "Points moved (80% interval)"], *brands]),
            *_profit_table("brand", movers),
        ]
    lines += _market_lines(simulation.market)
    for name, volume in simulation.volume.items():
        lines += [
            "",
            f"{name} wins {volume.gain:.2%}, against the same scenario without it.",
            *_volume_lines(volume.summary()),
        ]
    return "\n".join(lines + (["", *simulation.notes] if simulation.notes else []))

"""A planner's answers as plain text."""

from collections.abc import Mapping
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


def _aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]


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
    return lines


def card_text(card: Mapping[str, Any]) -> str:
    share = _share(card["predicted_share"], card["predicted_share_low"], card["predicted_share_high"])
    lines = [
        f"{card['rank']}. {card['summary']}",
        f"  Share: {share}{'' if card['feasible'] else '; does not look buildable'}",
        f"  Lift: {_lift(card)}",
    ]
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


def gaps_text(gaps: "pl.DataFrame", attributes: int) -> str:
    """List the gaps. The table has this many attribute columns, then the share and the ends of its interval."""
    lines = []
    for rank, row in enumerate(gaps.iter_rows(), 1):
        shown = zip(gaps.columns[: min(attributes, _SHOWN_ATTRIBUTES)], row, strict=False)
        lines.append(
            f"{rank:2}. {_share(*row[attributes : attributes + 3])}  "
            + ", ".join(f"{name} {spelled(value)}" for name, value in shown)
        )
        # A user's column of the same name gives ours a prefix, and ours stands later.
        lines.append(
            "    "
            + _lift(
                {name.replace("designgap_", ""): each for name, each in zip(gaps.columns, row, strict=True)}
            )
        )
    return "\n".join(lines) or NO_GAP


def simulation_text(simulation: "Simulation") -> str:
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
    lines = _aligned(table)
    changed = {row.get("brand") for row in rows if row["change"] != "none"}
    brands = [
        [row["brand"], share_text(row["share_before"]), share_text(row["share_after"]), _change(row)]
        for place, row in enumerate(simulation.brands.to_dicts())
        if place < _MOVERS or row["brand"] in changed
    ]
    if brands:
        lines += [
            "",
            *_aligned([["Brand", "Share before", "Share after", "Points moved (80% interval)"], *brands]),
        ]
    for name, volume in simulation.volume.items():
        lines += [
            "",
            f"{name} wins {volume.gain:.2%}, against the same scenario without it.",
            *_volume_lines(volume.summary()),
        ]
    return "\n".join(lines + (["", *simulation.notes] if simulation.notes else []))

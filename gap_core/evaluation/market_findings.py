"""What was measured of a market's workings and what was presumed: substitution, price, growth and launches."""

from collections.abc import Iterator, Mapping
from typing import Any

from gap_core.evaluation.constants import LEAST_DESIGNS
from gap_core.evaluation.findings import Finding, finding, launches_text
from gap_core.io.text import counted, listed

Metrics = Mapping[str, Any]

_PRIOR = "a prior taken from published surveys of car buyers' second choices"
_TEST_IT = "test it before setting a price."
_PRICE_SOURCES = {
    "instruments": "was measured from changes in price that the `instruments` caused, and demand did not.",
    "within designs": "was measured from changes in each design's own price. "
    "If prices were raised when demand was strong, the true effect is larger.",
    "given": "rests on the `price_elasticity` in the market file, and not on this data.",
    "margin": f"rests on the margin, as if firms had set their prices well: {_TEST_IT}",
    "prior": f"leans on a prior: {_TEST_IT}",
}


def of_market(metrics: Metrics) -> Iterator[Finding]:
    yield from _substitution(metrics)
    yield from _price(metrics["training"])
    if history := metrics["training"].get("history"):
        yield _growth(history["market_growth"], metrics["data"]["outside_share"])
        yield _past_launches(history["launches"])
        if history["periods"] > 1:
            yield from _restated(metrics["data"]["price"], history["restated"])
            yield from _conditions(metrics["data"])


def _substitution(metrics: Metrics) -> Iterator[Finding]:
    if not (substitution := metrics["training"].get("substitution")):
        return
    line_ups_differ = substitution["line_ups"] > 1
    if substitution["source"] == "second choices":
        given = counted(substitution["second_choices"], "second choice")
        yield finding("good", f"Substitution, or who switches to what, was measured from {given}.")
    elif metrics["data"]["quantity"]:
        moves = ", and on how sales moved as rivals came, went and changed price" * line_ups_differ
        yield finding(
            "warn",
            "Sales totals do not show who switches to what.",
            f"Substitution rests on {_PRIOR}{moves}. The intervals include that doubt.",
        )
    else:
        yield finding(
            "warn",
            "This data cannot measure who switches to what.",
            f"Substitution rests {'mostly ' * line_ups_differ}on {_PRIOR}, and the intervals include that doubt.",
            "A `second_choice` column would measure it.",
        )


def _price(training: Metrics) -> Iterator[Finding]:
    if (elasticity := training.get("price_elasticity")) is None:
        return
    source, estimates = training.get("price_source", "prior"), training.get("price_estimates")
    is_measured = source in ("instruments", "within designs")
    doubt = f", give or take {training['elasticity_spread']:.1f}" if is_measured else ""
    yield finding(
        "good" if source == "instruments" else "warn",
        *(_passed_over(estimates, source) if estimates else ["Prices were not set by experiment."]),
        f"The effect of changing a design's price (1% dearer, about {-elasticity:.1f}% less share{doubt})",
        _PRICE_SOURCES[source],
    )


def _passed_over(estimates: Metrics, source: str) -> Iterator[str]:
    """Say why each better source of the price effect was not the one used."""
    state, within = estimates["instruments_are"], estimates["within_designs"]
    if state == "weak":
        strength = f"first-stage F of {estimates['first_stage_f']:.1f}"
        yield f"The `instruments` are weak: they explain too little of price ({strength}), so they were not used."
    elif state == "invalid":
        yield "The `instruments` were not used: by them dearer would sell more, so they must move demand too."
    if source in ("instruments", "within designs"):
        return
    if state == "strong":
        yield "The `instruments` move prices, but leave their effect too uncertain to stand alone."
    elif within is None:
        yield "No design's price changed against its rivals'."
    elif within["slope"] > 2 * within["error"]:
        yield "Designs sold more when they were dearer, so prices followed demand and cannot show their own effect."
    else:
        yield "Changes in each design's own price leave their effect too uncertain to stand alone."


def _growth(growth: Metrics | None, outside_share: float) -> Finding:
    if not (growth and outside_share):
        return finding(
            "warn",
            "The market's size is taken as fixed: a launch wins only what its rivals lose, and a general price rise",
            "loses no sales.",
            "" if growth else "Give `potential_buyers` to let it grow and shrink.",
        )
    return finding(
        "good" if growth["is_measured"] else "warn",
        f"The market can grow and shrink: about {outside_share:.0%} of the buyers that a design wins or loses",
        "would otherwise buy nothing.",
        "That was measured from how total sales followed the line-up and its prices."
        if growth["is_measured"]
        else "That leans on a prior, since total sales show too little of it.",
    )


def _past_launches(count: int) -> Finding:
    if count >= LEAST_DESIGNS:
        return finding(
            "good",
            f"Forecasts for new designs learned from {launches_text(count)} in this market's past.",
        )
    return finding(
        "warn",
        f"This market's past holds {f'only {launches_text(count)}' if count else 'no launch'} to learn from,",
        "so forecasts for new designs rest on how established ones sell.",
    )


def _conditions(data: Metrics) -> Iterator[Finding]:
    if (conditions := data["history"]["conditions"]) and data["today"]:
        yield finding(
            "warn",
            f"Today's market is that of {data['period']} {data['today']['period']}, with its conditions:",
            f"{listed(conditions)}. A promotion in it colours who loses to whom, and the best prices:",
            "compare other periods with `--period`.",
        )


def _restated(price: str | None, progressing: list[str]) -> Iterator[Finding]:
    if price or progressing:
        causes = " and ".join(["inflation"] * bool(price) + ["progress"] * bool(progressing))
        names = listed([*filter(None, [price]), *progressing])
        yield finding(
            "good",
            f"So that {causes} cannot pass for taste, the fit restated {names} in the latest period's terms.",
        )

"""What a market's tasks support, in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

from gap_core.evaluation.constants import UNSURE_PART_WORTH
from gap_core.evaluation.findings import Finding, finding, needed_gain
from gap_core.io.text import counted, listed

Metrics = Mapping[str, Any]


def of_tasks(metrics: Metrics) -> Iterator[Finding]:
    yield _rivals(metrics)
    yield from _signal(metrics["training"])
    yield from _price(metrics)
    yield from _costs(metrics)
    yield from _unvalued(metrics)
    if not metrics["data"]["tasks"]["are_trips"]:
        yield _stated(metrics)


def of_held_out_tasks(figures: Mapping[str, float], splits: int = 1) -> Iterator[Finding]:
    """`figures` are one backtest's, or the means of several."""
    where = "the backtest" if splits == 1 else f"{splits} backtests"
    for who, words in (("known", "the last picks of people whom it knew"), ("new", "the picks of strangers")):
        if (gain := figures.get(f"{who}_people_gain")) is None:
            continue
        needed = needed_gain(figures[f"{who}_people_gain_error"])
        tone, outcome = "good", f"{gain:.3f} nats of log-loss better than a plain logit"
        if gain <= -needed:
            tone, outcome = "bad", f"{-gain:.3f} nats of log-loss worse than a plain logit"
        elif gain < needed:
            # A stranger has only the average tastes, which is all that a plain logit has too.
            tone, outcome = "warn" if who == "known" else "good", "about as well as a plain logit"
        hits = figures[f"{who}_people_top_1"]
        yield finding(tone, f"In {where}, the model foretold {hits:.0%} of {words}, and did {outcome}.")


def _rivals(metrics: Metrics) -> Finding:
    data, tasks = metrics["data"], metrics["data"]["tasks"]
    designs, nothing = (
        counted(data["split"]["designs"]["fit"], "design"),
        " and against buying nothing" * bool(data["outside_share"]),
    )
    if tasks["rivals"] == "shown":
        return finding(
            "warn",
            f"Concepts are judged against the designs shown{nothing}, since the market file names no `designs`.",
            "A share is what a concept would win of the purchases if it joined a typical task, and is no market share.",
        )
    if tasks["rivals"] == "purchases":
        return finding(
            "good",
            f"Concepts are judged against today's market of {designs}, whose shares are those of the purchases.",
            "The tasks give the price effect, who switches to what, and the worth of new traits.",
            "The market's size is taken as fixed.",
        )
    if tasks["rivals"] == "panel":
        return finding(
            "good", f"Concepts are judged against the panel's {designs} at their usual prices{nothing}."
        )
    return finding(
        "good" if tasks["are_trips"] else "warn",
        f"Concepts are judged against today's market, the {designs} in `designs`{nothing and ',' + nothing}.",
        ""
        if tasks["are_trips"]
        else "Even their shares come from the survey: add `purchases` to match real sales.",
    )


def _signal(training: Metrics) -> Iterator[Finding]:
    if training["gain_over_chance"] < needed_gain(training["gain_over_chance_error"]):
        yield finding(
            "bad", "The model foretells unseen picks no better than chance. Check the `chosen` column."
        )
    elif training["gain"] >= needed_gain(training["gain_error"]):
        yield finding(
            "good",
            f"People's own answers reveal their tastes: the model foretold {training['top_1']:.0%} of picks",
            f"that it had not seen, where chance gets {training['chance_top_1']:.0%}, and beat a plain logit by",
            f"{training['gain']:.3f} nats of log-loss.",
        )
    else:
        yield finding(
            "warn",
            "Each person's own tastes foretell their picks no better than the average tastes do, so segments and",
            "individual part-worths say little.",
        )


def _price(metrics: Metrics) -> Iterator[Finding]:
    training = metrics["training"]
    if (elasticity := training.get("price_elasticity")) is None:
        if metrics["data"]["price"]:
            yield finding("bad", "The tasks showed no prices, so every answer ignores price.")
    elif training["price_errors_from_zero"] > -2:
        yield finding(
            "bad", "Dearer offers were not clearly picked less, so do not rely on any answer about price."
        )
    else:
        effect = f"(1% dearer, about {-elasticity:.1f}% less share, give or take {training['elasticity_spread']:.1f})"
        if training["price_source"] == "survey":
            yield finding(
                "good", f"The effect of price {effect} was measured from the prices that the survey showed."
            )
        else:
            yield finding(
                "warn",
                f"The effect of price {effect} was measured from the prices that shoppers met.",
                "It is the effect on the next trip, and leaves out stocking up and habits that change.",
            )


def _costs(metrics: Metrics) -> Iterator[Finding]:
    data = metrics["data"]
    if not metrics["gaps"]:
        return
    if data["tasks"]["rivals"] == "purchases":
        if untried := metrics["training"]["untried"]:
            yield finding(
                "warn",
                f"No design shows what it takes to build the surveyed {listed(untried)}, so that is taken as possible",
                "and as free. Try its real cost and price with `simulate`.",
            )
    elif "predicted_cost" not in metrics["gaps"][0]:
        floor = " that today's market suggests" * (data["tasks"]["rivals"] != "shown")
        cheapest = f", at the lowest price{floor}" * bool(data["price"])
        yield finding(
            "warn",
            f"No costs are given, so the best concept is whatever people like most{cheapest}.",
            "Give `cost` to trade features against price, or set limits with `search --fix` and `--range`.",
        )
    elif data["tasks"]["rivals"] == "shown" and not data["cost"]:
        yield finding(
            "warn",
            "A `margin` cannot tell what a survey's features cost, so they count as free. Give `cost`.",
        )


def _unvalued(metrics: Metrics) -> Iterator[Finding]:
    attributes = metrics["tastes"]["attributes"]
    if unsure := [
        each["attribute"]
        for each in attributes
        if any(level["high"] - level["worth"] > UNSURE_PART_WORTH for level in each["levels"])
    ]:
        yield finding(
            "warn",
            f"The tasks cannot settle the separate part-worths of {listed(unsure)}: their levels are rare, or always",
            "come together. Whole designs like those shown are valued more surely than their parts.",
        )
    if unshown := metrics["training"]["unshown"]:
        yield finding(
            "warn",
            f"Today's designs have levels that no task showed, which count as average: {listed(unshown)}.",
        )


def _stated(metrics: Metrics) -> Finding:
    if metrics["data"]["tasks"]["rivals"] == "purchases":
        return finding(
            "warn", "No sale can check what people say of a new trait. The intervals allow a little for that."
        )
    return finding(
        "warn",
        "These are stated choices, by people who know of every product and can get it. The intervals cover the",
        "survey's own error, and not the difference between a survey and a shop.",
    )

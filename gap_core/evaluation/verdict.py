"""What a market's data supports, in plain words. A loss to a baseline is told as clearly as a win."""

from collections.abc import Iterator, Mapping
from typing import Any

from gap_core.evaluation import backtest_findings
from gap_core.evaluation.findings import Finding, finding, needed_gain, worst_tone
from gap_core.evaluation.market_findings import of_market
from gap_core.evaluation.summary import figures_of, summarize_splits
from gap_core.evaluation.task_findings import of_tasks
from gap_core.io.text import counted
from gap_core.planning.prose import share_text

BASELINES = {"logistic": "logistic regression", "paper": "the paper's method"}
Metrics = Mapping[str, Any]

_NOT_ENOUGH = (
    "That is not enough: the best of many concepts tends to be overrated, and a gap must also lie apart from "
    "today's designs and clearly beat the strong ones."
)


def gain_over_popularity(metrics: Metrics) -> Mapping[str, float]:
    """Return the gain on the test buyers, or on the validation buyers where the split has no others."""
    choice = (metrics["backtest"] or {}).get("choice")
    return choice["models"]["popularity"] if choice else metrics["training"]


def verdict(metrics: Metrics) -> list[Finding]:
    """Return the headline, and then how far to trust it. The headline is never good beside a failure."""
    headline = _gaps(metrics)
    trust = [_signal(metrics), *_baselines(metrics)] if metrics["data"]["knows_buyers"] else []
    if metrics["data"]["tasks"]:
        trust += [*of_tasks(metrics), *_backtests(metrics)]
    else:
        trust += [*_backtests(metrics), *of_market(metrics)]
    if worst_tone(trust) == "bad" or not all(check["passed"] for check in metrics["checks"].values()):
        headline["tone"] = "warn"
    return [headline, *trust]


def _gaps(metrics: Metrics) -> Finding:
    if not (gaps := metrics["gaps"]):
        sound = "That is a sound result, not an error."
        return finding(
            "warn", "The search found no gap in this market.", sound, metrics["search"]["why_none"]
        )
    first, claimed = gaps[0], [gap["rank"] for gap in gaps if gap["beats_ordinary"]]
    if (metrics["data"]["tasks"] or {}).get("rivals") == "shown":
        return finding(
            "warn",
            f"The best concept is this: {first['summary']}.",
            _forecast(first),
            "Whether it is a gap depends on what is on sale today: name that table as `designs` in the market file.",
        )
    if first.get("lift") is None:
        ordinary = "an ordinary new entrant"
    else:
        ordinary = "an ordinary new design" + (" of the same brand" if metrics["data"]["brand"] else "")
        ordinary += ", allowing for how many concepts were searched"
    if not claimed:
        return finding(
            "warn",
            f"This market has no gap that clearly beats {ordinary}.",
            "That is a sound result, not an error: the data does not support betting on the concepts listed.",
            f"The best of them, gap 1, is this: {first['summary']}.",
            _forecast(first),
            _NOT_ENOUGH if (first.get("lift_low") or 0) > 1 else "",
        )
    beat = "beats" if len(claimed) == 1 else "beat"
    return finding(
        "good",
        f"{len(claimed)} of {counted(len(gaps), 'gap')} clearly {beat} {ordinary}.",
        f"Gap 1 is this: {first['summary']}.",
        _forecast(first),
        ""
        if first["beats_ordinary"]
        else f"That is no clear win; the first that has one is gap {claimed[0]}.",
    )


def _forecast(gap: Mapping[str, Any]) -> str:
    ends = ("", "_low", "_high")
    share, low, high = (share_text(gap[f"predicted_share{end}"]) for end in ends)
    text = f"It would win about {share} (80% interval: {low} to {high})"
    lift, least, most = (gap.get(f"lift{end}") for end in ends)
    if None not in (lift, least, most):
        text += f", which is {lift:.1f} times the ordinary design's share ({least:.1f} to {most:.1f})"
    return f"{text}."


def _signal(metrics: Metrics) -> Finding:
    figures = gain_over_popularity(metrics)
    gain, needed = figures["gain"], needed_gain(figures["gain_error"])
    if gain >= needed:
        margin = f"{gain:.3f} nats of log-loss better than a popularity count"
        return finding("good", f"Buyers' attributes predict what they choose: {margin}.")
    outcome = f"loses by {-gain:.3f} nats to" if gain <= -needed else "does no better than"
    subject = BASELINES.get(metrics["settings"]["model"]["method"], "the model").capitalize()
    return finding(
        "bad",
        "Buyers' attributes carry no signal that this model can use.",
        f"{subject} {outcome} a popularity count, so the gaps say nothing about who is poorly served.",
    )


def _baselines(metrics: Metrics) -> Iterator[Finding]:
    choice = (metrics["backtest"] or {}).get("choice")
    for name, label in BASELINES.items():
        if not choice or name == metrics["settings"]["model"]["method"]:
            continue
        gain = choice["models"][name]["gain"]
        if abs(gain) < needed_gain(choice["models"][name]["gain_error"]):
            yield finding("warn", f"On existing designs the model does no better than {label}, and no worse.")
        else:
            tone, outcome = ("good", "beats") if gain > 0 else ("bad", "loses to")
            yield finding(tone, f"On existing designs the model {outcome} {label} by {abs(gain):.3f} nats.")


def _backtests(metrics: Metrics) -> Iterator[Finding]:
    if backtest := metrics["backtest"]:
        yield from backtest_findings.of_figures(figures_of(metrics))
        if (backtest["shares"] or {}).get("launches") == 0:
            yield backtest_findings.NO_LAUNCH
    else:
        summary = metrics["across_splits"] or summarize_splits({})
        yield from backtest_findings.of_summary(summary, metrics["data"]["history"])

"""What a market's data supports, in plain words. A loss to a baseline is told as clearly as a win."""

from collections.abc import Iterator, Mapping
from typing import Any

from gap_core.evaluation import constants
from gap_core.evaluation.summary import figures_of
from gap_core.planning.prose import share_text

BASELINES = {"logistic": "logistic regression", "paper": "the paper's method"}
Metrics = Mapping[str, Any]
Finding = dict[str, str]


def needed_gain(error: float) -> float:
    """Return the least gain in log-loss that is neither noise nor trivial."""
    return max(constants.LEAST_GAIN, 2 * error)


def gain_over_popularity(metrics: Metrics) -> Mapping[str, float]:
    """Return the gain on the test buyers, or on the validation buyers where the split has no others."""
    choice = (metrics["backtest"] or {}).get("choice")
    return choice["models"]["popularity"] if choice else metrics["training"]


def verdict(metrics: Metrics) -> list[Finding]:
    return [_gaps(metrics), _signal(metrics), *_baselines(metrics), *_backtest(metrics), *_price(metrics)]


def _finding(tone: str, *sentences: str) -> Finding:
    return {"tone": tone, "text": " ".join(filter(None, sentences))}


def _gaps(metrics: Metrics) -> Finding:
    gaps = metrics["gaps"]
    entrant = f"an ordinary new entrant, which wins {share_text(metrics['thresholds']['ordinary_share'])}"
    if not gaps:
        return _finding("bad", "The search found no gap in this market.", metrics["search"]["why_none"])
    if not (winners := [gap for gap in gaps if gap["beats_ordinary"]]):
        return _finding(
            "bad",
            f"This market has no gap that clearly beats {entrant}.",
            "The concepts listed are the best that were found; the data does not support betting on them.",
        )
    share, low, high = (share_text(winners[0][f"predicted_share{end}"]) for end in ("", "_low", "_high"))
    return _finding(
        "good",
        f"{len(winners)} of {len(gaps)} gaps clearly beat {entrant}.",
        f"Gap {winners[0]['rank']} would win about {share} (80% interval: {low} to {high}).",
    )


def _signal(metrics: Metrics) -> Finding:
    figures = gain_over_popularity(metrics)
    gain, needed = figures["gain"], needed_gain(figures["gain_error"])
    if gain >= needed:
        margin = f"{gain:.3f} nats of log-loss better than a popularity count"
        return _finding("good", f"Buyers' attributes predict what they choose: {margin}.")
    outcome = f"loses by {-gain:.3f} nats to" if gain <= -needed else "does no better than"
    subject = BASELINES.get(metrics["settings"]["model"]["method"], "the model").capitalize()
    return _finding(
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
            yield _finding(
                "warn", f"On existing designs the model does no better than {label}, and no worse."
            )
        else:
            tone, outcome = ("good", "beats") if gain > 0 else ("bad", "loses to")
            yield _finding(tone, f"On existing designs the model {outcome} {label} by {abs(gain):.3f} nats.")


def _backtest(metrics: Metrics) -> Iterator[Finding]:
    if metrics["backtest"]:
        figures, splits = figures_of(metrics), 1
    elif summary := metrics["across_splits"]:
        figures, splits = (
            {name: each["mean"] for name, each in summary["figures"].items()},
            len(summary["splits"]),
        )
    else:
        advice = "Run `designgap backfill` before relying on them."
        yield _finding("warn", "No backtest has checked these shares yet.", advice)
        return
    if "median_factor" in figures:
        designs = round(figures["tested_designs"] * splits)
        where = f"For {designs} held-out designs" + (f" in {splits} backtests" if splits > 1 else "")
        yield _shares(figures, where)
        yield _coverage(figures["coverage"], designs)
    if "nearest_ratio" in figures:
        yield _nearness(figures["nearest_ratio"], figures["k_means_nearest_ratio"])


def _shares(figures: Mapping[str, float], where: str) -> Finding:
    factor, plain, order = (
        figures["median_factor"],
        figures["ordinary_median_factor"],
        figures.get("rank_correlation"),
    )
    tone, advice = "good", ""
    if factor > constants.UNRELIABLE_FACTOR or (
        order is not None and order < constants.UNRELIABLE_CORRELATION
    ):
        tone, advice = "bad", "Do not rely on the shares."
    elif factor >= min(constants.ROUGH_FACTOR, plain):
        tone, advice = "warn", "Treat each share as a rough guide."
    return _finding(
        tone,
        f"{where}, predicted shares were typically off by a factor of {factor:.2f};",
        f"guessing the median share for all was off by {plain:.2f}.",
        "" if order is None else f"Their rank correlation with actual shares was {order:.2f}.",
        advice,
    )


def _coverage(coverage: float, designs: int) -> Finding:
    held = f"The 80% intervals held the actual share {coverage:.0%} of the time"
    if coverage >= constants.GOOD_COVERAGE:
        return _finding("good", f"{held}.")
    if coverage >= 0.8 - 2 * (0.8 * 0.2 / designs) ** 0.5:
        return _finding("warn", f"{held}: low, though with so few designs that may be chance.")
    return _finding("bad", f"{held}, so they are too narrow here.")


def _nearness(ours: float, k_means: float) -> Finding:
    def margin(ratio: float) -> str:
        return f"{abs(1 - ratio):.0%} {'nearer' if ratio < 1 else 'further'}"

    return _finding(
        "bad" if ours >= 1 else "good" if ours < k_means else "warn",
        f"From the held-out designs, representative concepts lay {margin(ours)} than random feasible ones.",
        f"Clustering today's sales, with no model, did {'worse' if ours < k_means else 'better'}: {margin(k_means)}.",
    )


def _price(metrics: Metrics) -> Iterator[Finding]:
    if (elasticity := metrics["training"].get("price_elasticity")) is not None:
        yield _finding(
            "warn",
            "Prices were not set by experiment.",
            f"The price effect (1% dearer, about {-elasticity:.1f}% less share) is held below zero",
            "and leans on a prior: test it before setting a price.",
        )

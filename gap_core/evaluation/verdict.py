"""What a market's data supports, in plain words. A loss to a baseline is told as clearly as a win."""

from collections.abc import Iterator, Mapping
from typing import Any

from gap_core.evaluation.summary import figures_of

LEAST_GAIN = 0.005  # nats
Finding = tuple[str, str]


def needed_gain(error: float) -> float:
    """The least gain in log-loss that is neither noise nor trivial."""
    return max(LEAST_GAIN, 2 * error)


def gain_over_popularity(metrics: Mapping[str, Any]) -> Mapping[str, float]:
    """On the test buyers, or on the validation buyers where the split has no others."""
    choice = (metrics["backtest"] or {}).get("choice")
    return choice["models"]["popularity"] if choice else metrics["training"]


def verdict(metrics: Mapping[str, Any]) -> list[dict[str, str]]:
    findings = (*_gaps(metrics), *_signal(metrics), *_backtest(metrics), *_price(metrics))
    return [{"tone": tone, "text": text} for tone, text in findings]


def _gaps(metrics: Mapping[str, Any]) -> Iterator[Finding]:
    gaps, ordinary = metrics["gaps"], metrics["thresholds"]["ordinary_share"]
    winners = [gap for gap in gaps if gap["beats_ordinary"]]
    if not winners:
        yield (
            "bad",
            (
                f"This market has no gap that clearly beats an ordinary new entrant, which wins {ordinary:.2%}. "
                "The concepts listed are the best that were found; the data does not support betting on them."
            ),
        )
        return
    best = winners[0]
    yield (
        "good",
        (
            f"{len(winners)} of {len(gaps)} gaps clearly beat an ordinary new entrant, which wins {ordinary:.2%}. "
            f"Gap {best['rank']} would win about {best['predicted_share']:.2%} "
            f"(80% interval: {best['predicted_share_low']:.2%} to {best['predicted_share_high']:.2%})."
        ),
    )


def _signal(metrics: Mapping[str, Any]) -> Iterator[Finding]:
    figures = gain_over_popularity(metrics)
    gain, needed = figures["gain"], needed_gain(figures["gain_error"])
    if gain >= needed:
        yield (
            "good",
            f"Buyers' attributes predict what they choose: {gain:.3f} nats of log-loss better than a popularity count.",
        )
    else:
        outcome = (
            f"loses to a popularity count by {-gain:.3f} nats"
            if gain <= -needed
            else "does no better than a popularity count"
        )
        yield (
            "bad",
            (
                f"Buyers' attributes carry no signal that this model can use: it {outcome}. "
                "The gaps reflect only which kinds of design sell, and say nothing about who is poorly served."
            ),
        )
    choice = (metrics["backtest"] or {}).get("choice")
    for name, label in (
        (("logistic", "logistic regression"), ("paper", "the paper's method")) if choice else ()
    ):
        gain, needed = choice["models"][name]["gain"], needed_gain(choice["models"][name]["gain_error"])
        if abs(gain) >= needed:
            yield (
                "good" if gain > 0 else "bad",
                f"On existing designs the model {'beats' if gain > 0 else 'loses to'} {label} by {abs(gain):.3f} nats.",
            )
        elif name != metrics["settings"]["model"]["method"]:
            yield "warn", f"On existing designs the model does no better than {label}, and no worse."


def _backtest(metrics: Mapping[str, Any]) -> Iterator[Finding]:
    if metrics["backtest"]:
        figures, where = (
            figures_of(metrics),
            f"For {len(metrics['backtest']['shares']['designs'])} held-out designs",
        )
    elif summary := metrics["across_splits"]:
        figures = {name: each["mean"] for name, each in summary["figures"].items()}
        count = len(summary["splits"])
        where = f"For designs held out in {count} backtest{'s' if count > 1 else ''}"
    else:
        yield (
            "warn",
            "No backtest has checked these shares yet. Run `designgap backfill` before relying on them.",
        )
        return
    if "median_factor" in figures:
        factor, plain, order = (
            figures["median_factor"],
            figures["ordinary_median_factor"],
            figures.get("rank_correlation"),
        )
        tone = (
            "bad"
            if factor > 3 or (order is not None and order < 0.2)
            else "good"
            if factor < min(2, plain)
            else "warn"
        )
        ranking = "" if order is None else f" Their rank correlation with actual shares was {order:.2f}."
        advice = {
            "bad": " Do not rely on the shares.",
            "warn": " Treat each share as a rough guide.",
            "good": "",
        }[tone]
        yield (
            tone,
            (
                f"{where}, predicted shares were typically off by a factor of {factor:.2f}; "
                f"guessing the median share for all was off by {plain:.2f}.{ranking}{advice}"
            ),
        )
        coverage = figures["coverage"]
        tone = "good" if coverage >= 0.7 else "warn" if coverage >= 0.55 else "bad"
        yield (
            tone,
            f"The 80% intervals held the actual share {coverage:.0%} of the time{'.' if tone == 'good' else ', so they are too narrow here.'}",
        )
    if "nearest_ratio" in figures:
        ours, plain = figures["nearest_ratio"], figures["k_means_nearest_ratio"]
        tone = "bad" if ours >= 1 else "good" if ours < plain else "warn"
        yield (
            tone,
            (
                f"The concepts came {abs(1 - ours):.0%} {'nearer to' if ours < 1 else 'further from'} the held-out designs "
                f"than random feasible ones. Clustering today's sales, with no model, did {'worse' if ours < plain else 'better'}: "
                f"{abs(1 - plain):.0%} {'nearer' if plain < 1 else 'further'}."
            ),
        )


def _price(metrics: Mapping[str, Any]) -> Iterator[Finding]:
    if (elasticity := metrics["training"].get("price_elasticity")) is not None:
        yield (
            "warn",
            (
                f"Prices were not set by experiment. The price effect (1% dearer, about {-elasticity:.1f}% less share) is "
                "held below zero and leans on a prior: test it before setting a price."
            ),
        )

"""How a market's backtests went, in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

from gap_core.evaluation import constants
from gap_core.evaluation.findings import Finding, finding, worst_tone
from gap_core.evaluation.summary import loses_to_guess
from gap_core.io.text import counted, listed

Figures = Mapping[str, float]
_OUTCOMES = {"good": "passed", "warn": "calls for caution", "bad": "failed"}


def of_summary(summary: Mapping[str, Any]) -> Iterator[Finding]:
    """Judge the random splits together, and each declared split alone."""
    if splits := summary["splits"]:
        means = {name: each["mean"] for name, each in summary["figures"].items()}
        yield from of_figures(means, len(splits))
        yield from _popularity(means)
        if (lost := summary["lost_to_guess"]) and not loses_to_guess(means):
            yield finding(
                "bad",
                f"Though they won on average, the shares lost to guessing the median in {len(lost)} of the",
                f"{len(splits)} random backtests: {listed(lost)}.",
            )
    else:
        yield finding(
            "warn",
            "No backtest on random splits has checked these shares yet.",
            "Run `designgap backfill` before relying on them.",
        )
    yield from map(of_declared, summary["declared"])


def of_declared(split: Mapping[str, Any]) -> Finding:
    name, figures = split["name"], split["figures"]
    if figures is None:
        return finding(
            "warn",
            f"The backtest '{name}', which holds out the designs {split['rule']}, has not been run on the",
            f"market as it is now. Add `--split {name}` to `designgap run`.",
        )
    parts = [*_popularity(figures)]
    if "median_factor" in figures:
        designs = round(figures["tested_designs"])
        parts = [_shares(figures, "Predicted"), _coverage(figures["coverage"], designs), *parts]
    else:
        parts.append(finding("warn", "None of their shares could be tested."))
    parts += [each for each in _nearness(figures) if each["tone"] == "bad"]
    tone, which = worst_tone(parts), split["rule"] or f"({listed(split['held_out'], 3)})"
    return finding(
        tone,
        f"The backtest '{name}' {_OUTCOMES[tone]}.",
        f"It held out {counted(len(split['held_out']), 'design')} {which}.",
        *(each["text"] for each in parts),
    )


def of_figures(figures: Figures, splits: int = 1) -> Iterator[Finding]:
    """Judge one split's figures, or their means over several."""
    if "median_factor" in figures:
        designs = round(figures["tested_designs"] * splits)
        where = f"For {counted(designs, 'held-out design')}" + (
            f" in {splits} backtests" if splits > 1 else ""
        )
        yield _shares(figures, f"{where}, predicted")
        yield _coverage(figures["coverage"], designs)
    yield from _nearness(figures)


def _shares(figures: Figures, opening: str) -> Finding:
    factor, plain = figures["median_factor"], figures["ordinary_median_factor"]
    order = figures.get("rank_correlation")
    tone, advice = "good", ""
    if loses_to_guess(figures):
        tone, advice = "bad", "The model lost to the plain guess. Do not rely on the shares."
    elif factor > constants.UNRELIABLE_FACTOR or (
        order is not None and order < constants.UNRELIABLE_CORRELATION
    ):
        tone, advice = "bad", "Do not rely on the shares."
    elif factor >= min(constants.ROUGH_FACTOR, plain):
        tone, advice = "warn", "Treat each share as a rough guide."
    return finding(
        tone,
        f"{opening} shares were typically off by a factor of {factor:.2f};",
        f"guessing the median share for all was off by {plain:.2f}.",
        "" if order is None else f"Their rank correlation with actual shares was {order:.2f}.",
        advice,
    )


def _coverage(coverage: float, designs: int) -> Finding:
    held = f"The 80% intervals held the actual share {coverage:.0%} of the time"
    if coverage >= constants.GOOD_COVERAGE:
        return finding("good", f"{held}.")
    if coverage >= 0.8 - 2 * (0.8 * 0.2 / designs) ** 0.5:
        return finding("warn", f"{held}: low, though with so few designs that may be chance.")
    return finding("bad", f"{held}, so they are too narrow here.")


def _popularity(figures: Figures) -> Iterator[Finding]:
    if (gain := figures.get("gain_over_popularity", 0)) <= -constants.LEAST_GAIN:
        yield finding("bad", f"On unseen buyers the model lost to a popularity count by {-gain:.3f} nats.")


def _nearness(figures: Figures) -> Iterator[Finding]:
    def margin(ratio: float) -> str:
        return f"{abs(1 - ratio):.0%} {'nearer' if ratio < 1 else 'further'}"

    if "nearest_ratio" in figures:
        ours, k_means = figures["nearest_ratio"], figures["k_means_nearest_ratio"]
        yield finding(
            "bad" if ours >= 1 else "good" if ours < k_means else "warn",
            f"From the held-out designs, representative concepts lay {margin(ours)} than random feasible ones.",
            f"Clustering today's sales, with no model, did {'worse' if ours < k_means else 'better'}:",
            f"{margin(k_means)}.",
        )

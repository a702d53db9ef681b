"""How a market's backtests went, in plain words."""

from collections.abc import Iterator, Mapping
from math import isclose
from typing import Any

from gap_core.evaluation import constants
from gap_core.evaluation.findings import Finding, finding, launches_text, worst_tone
from gap_core.evaluation.summary import figures_of, has_too_few, loses_to_guess
from gap_core.evaluation.task_findings import of_held_out_tasks
from gap_core.io.text import counted, listed

Figures = Mapping[str, float]
_OUTCOMES = {"good": "passed", "warn": "calls for caution", "bad": "failed"}


NO_LAUNCH = finding("warn", "No design was launched in those periods, so no forecast of a launch was tested.")


def of_summary(summary: Mapping[str, Any], history: Mapping[str, Any] | None = None) -> Iterator[Finding]:
    """Judge the launches together, the random splits together, and each declared split alone.

    `history` describes the market's, where it is known to have one.
    """
    launches, splits = summary["launches"], summary["splits"]
    if launches:
        yield from of_launches(launches)
    elif history and history["launches"]:
        yield finding(
            "warn",
            "No backtest on each period's real launches has checked these shares yet.",
            f"Run `designgap backfill --launches FROM:TO`, with periods from {' to '.join(history['span'])},",
            "before relying on them.",
        )
    elif not splits:
        later = (
            " Add `--launches FROM:TO` to test later periods too."
            if history and history["periods"] > 1
            else ""
        )
        yield finding(
            "warn",
            "No backtest on random splits has checked these shares yet.",
            f"Run `designgap backfill` before relying on them.{later}",
        )
    if splits:
        means = {name: each["mean"] for name, each in summary["figures"].items()}
        yield from of_figures(means, len(splits))
        yield from _popularity(means)
        if (lost := summary["lost_to_guess"]) and not loses_to_guess(means):
            yield finding(
                "bad",
                f"Though they won on average, the shares lost to guessing the median in {len(lost)} of the",
                f"{len(splits)} random backtests: {listed(lost)}.",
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
    parts, launches = (
        [*_popularity(figures), *_later_periods(figures)],
        round(figures.get("tested_launches", 0)),
    )
    if "median_factor" in figures:
        opening = f"For {launches_text(launches)}, predicted" if launches else "Predicted"
        designs = round(figures["tested_designs"])
        parts = [_shares(figures, opening), _coverage(figures["coverage"], designs), *parts]
    elif split["held_out"] or not parts:
        parts.append(finding("warn", "None of their shares could be tested."))
    parts += [each for each in _nearness(figures) if each["tone"] == "bad"]
    tone, which = worst_tone(parts), split["rule"] or f"({listed(split['held_out'], 3)})"
    return finding(
        tone,
        f"The backtest '{name}' {_OUTCOMES[tone]}.",
        f"It held out {counted(len(split['held_out']), 'design')} {which}."
        if split["held_out"]
        else "It held out the later periods, in which no design is new.",
        *(each["text"] for each in parts),
    )


def of_launches(pooled: Mapping[str, Any]) -> Iterator[Finding]:
    """Judge the pooled launches of several periods."""
    yield from of_figures(
        figures_of({"backtest": {"shares": pooled, "later_periods": pooled["later_periods"]}})
    )
    if not pooled["count"]:
        yield NO_LAUNCH
    elif pooled["lift_test"]:
        yield of_lift(pooled["lift_test"])


def of_lift(test: Mapping[str, Any]) -> Finding:
    others = "their brand's other launches" if test["by_brand"] else "other launches"
    if test["right_order_low"] is None:
        return finding(
            "warn",
            f"There are too few launches to tell whether those with a higher lift outsell {others}:",
            f"{counted(test['designs'], 'design')} could be compared, and it takes {constants.LEAST_DESIGNS}.",
        )
    tone, outcome = "warn", f"These launches cannot tell whether those with a higher lift outsell {others}."
    if test["right_order_low"] > 0.5:
        tone, outcome = "good", f"Launches with a higher predicted lift did outsell {others}."
    elif test["right_order_high"] < 0.5:
        tone, outcome = (
            "bad",
            f"Launches with a higher predicted lift sold less than {others}. Do not rely on lift.",
        )
    return finding(
        tone,
        outcome,
        f"In {counted(test['pairs'], 'pair')} of one {'brand and ' * test['by_brand']}region, the higher lift",
        f"sold more {test['right_order']:.0%} of the time ({constants.LIFT_CONFIDENCE:.0%} interval:",
        f"{test['right_order_low']:.0%} to {test['right_order_high']:.0%}; chance is 50%), and on average won",
        f"{test['ratio']:.2f} times the share ({test['ratio_low']:.2f} to {test['ratio_high']:.2f}).",
    )


def of_figures(figures: Figures, splits: int = 1) -> Iterator[Finding]:
    """Judge one split's figures, or their means over several."""
    if "median_factor" in figures:
        designs = round(figures["tested_designs"] * splits)
        if "tested_launches" in figures:
            where = f"For {launches_text(round(figures['tested_launches']))} of {counted(designs, 'design')}"
        else:
            where = f"For {counted(designs, 'held-out design')}" + f" in {splits} backtests" * (splits > 1)
        yield _shares(figures, f"{where}, predicted", splits)
        yield _coverage(figures["coverage"], designs)
    yield from _later_periods(figures)
    yield from _nearness(figures, splits)
    yield from of_held_out_tasks(figures, splits)


def _shares(figures: Figures, opening: str, splits: int = 1) -> Finding:
    factor, plain = figures["median_factor"], figures["ordinary_median_factor"]
    order = figures.get("rank_correlation")
    tone, advice = "good", ""
    if has_too_few(figures, splits) and factor <= constants.UNRELIABLE_FACTOR:
        tone, advice = "warn", "That is too few designs to judge by."
    elif loses_to_guess(figures):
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


def later_tone(error: float, plain_error: float) -> str:
    if isclose(error, plain_error, rel_tol=constants.EVEN_ERRORS):
        return "warn"
    return "good" if error < plain_error else "bad"


def _later_periods(figures: Figures) -> Iterator[Finding]:
    if "later_error" in figures:
        error, plain = figures["later_error"], figures["later_plain_error"]
        tone = later_tone(error, plain)
        outcome = {"good": "did worse", "warn": "did about as well", "bad": "did better"}[tone]
        yield finding(
            tone,
            f"In later periods, the forecast gave {error:.1%} of sales to the wrong design.",
            f"Each design's earlier average share {outcome}: {plain:.1%}.",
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


def _nearness(figures: Figures, splits: int = 1) -> Iterator[Finding]:
    def margin(ratio: float) -> str:
        return f"{abs(1 - ratio):.0%} {'nearer' if ratio < 1 else 'further'}"

    if "nearest_ratio" in figures:
        ours, k_means = figures["nearest_ratio"], figures["k_means_nearest_ratio"]
        tone = "bad" if ours >= 1 else "good" if ours < k_means else "warn"
        yield finding(
            "warn" if has_too_few(figures, splits) else tone,
            f"From the held-out designs, representative concepts lay {margin(ours)} than random feasible ones.",
            f"Clustering today's sales, with no model, did {'worse' if ours < k_means else 'better'}:",
            f"{margin(k_means)}.",
        )

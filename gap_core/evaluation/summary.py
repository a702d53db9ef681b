"""The backtest's headline figures, and their mean and spread across splits."""

from collections.abc import Mapping
from statistics import fmean, stdev
from typing import Any

from gap_core.data.splits import is_launch_split, random_seed
from gap_core.evaluation.constants import LEAST_DESIGNS
from gap_core.evaluation.launches import pooled_launches

# Name: (label, path within a study's metrics).
FIGURES: dict[str, tuple[str, str]] = {
    "gain_over_popularity": ("Log-loss gain over popularity", "backtest.choice.models.popularity.gain"),
    "gain_over_logistic": ("Log-loss gain over logistic regression", "backtest.choice.models.logistic.gain"),
    "gain_over_paper": ("Log-loss gain over the paper's method", "backtest.choice.models.paper.gain"),
    "tested_designs": ("Held-out designs tested", "backtest.shares.distinct_designs"),
    "rank_correlation": (
        "Rank correlation of predicted and actual share",
        "backtest.shares.rank_correlation",
    ),
    "median_factor": ("Median factor by which shares are off", "backtest.shares.median_factor"),
    "ordinary_median_factor": (
        "The same, guessing the median share for all",
        "backtest.shares.ordinary_median_factor",
    ),
    "coverage": ("Coverage of the 80% interval", "backtest.shares.coverage"),
    "feasibility_auc": ("AUC of feasibility", "feasibility.auc"),
    "msqe_ratio": (
        "MSqE of representative concepts, over random",
        "backtest.nearness.sets.representatives.msqe_ratio",
    ),
    "nearest_ratio": (
        "Distance to the nearest of them, over random",
        "backtest.nearness.sets.representatives.nearest_ratio",
    ),
    "k_means_msqe_ratio": (
        "MSqE of k-means centres, over random",
        "backtest.nearness.sets.k_means.msqe_ratio",
    ),
    "k_means_nearest_ratio": (
        "Distance to the nearest centre, over random",
        "backtest.nearness.sets.k_means.nearest_ratio",
    ),
    "existing_top_1": ("Top-1, existing designs", "paper.table_1.existing.top_1"),
    "existing_top_5": ("Top-5, existing designs", "paper.table_1.existing.top_5"),
    "held_out_top_1": ("Top-1, held-out designs", "paper.table_1.held_out.top_1"),
    "held_out_top_5": ("Top-5, held-out designs", "paper.table_1.held_out.top_5"),
    "existing_nll": ("NLL, existing designs", "paper.table_2.existing_nll"),
    "held_out_nll": ("NLL, held-out designs", "paper.table_2.held_out_nll"),
    "latent_msqe_predicted": ("Latent MSqE, predicted gaps", "paper.table_3.latent.predicted"),
    "latent_msqe_random": ("Latent MSqE, random feasible concepts", "paper.table_3.latent.random"),
    "attribute_msqe_predicted": ("Attribute MSqE, predicted gaps", "paper.table_3.attributes.predicted"),
    "attribute_msqe_random": ("Attribute MSqE, random feasible concepts", "paper.table_3.attributes.random"),
}
# Those that only a market with a history or with launches has.
_OVER_TIME = {
    "tested_offers": ("Their shares tested, region by region", "backtest.shares.offers"),
    "tested_launches": ("Launches tested", "backtest.shares.launches"),
    "later_error": ("Error in later periods' shares", "backtest.later_periods.error"),
    "later_plain_error": ("The same, from earlier average shares", "backtest.later_periods.plain_error"),
}
# Those of a market with tasks.
_OF_TASKS = {
    f"{who}_{name}": (f"{label}, {words}", f"backtest.tasks.{who}.models.{path}")
    for who, words in (("known_people", "known people's last tasks"), ("new_people", "new people"))
    for name, label, path in (
        ("log_loss", "Log-loss", "model.log_loss"),
        ("top_1", "Picks foretold", "model.top_1"),
        ("gain", "Log-loss gain over a plain logit", "plain_logit.gain"),
        ("gain_error", "Standard error of that gain", "plain_logit.gain_error"),
    )
}
_ALL = FIGURES | _OVER_TIME | _OF_TASKS


def figures_of(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Return those of the headline figures that a study has."""
    found = {}
    for name, (_, path) in _ALL.items():
        node: Any = metrics
        for key in path.split("."):
            node = node.get(key) if node else None
        if node is not None:
            found[name] = node
    return found


def loses_to_guess(figures: Mapping[str, float]) -> bool:
    """Return whether guessing the median share for every held-out design did better than the model."""
    return "median_factor" in figures and figures["median_factor"] > figures["ordinary_median_factor"]


def has_too_few(figures: Mapping[str, float], splits: int = 1) -> bool:
    """Return whether a backtest of launches, or of a history, judged too few designs to win or lose."""
    over_time = "tested_offers" in figures or "tested_launches" in figures
    return over_time and figures["tested_designs"] * splits < LEAST_DESIGNS


def summarize_splits(
    metrics_by_split: Mapping[str, Mapping[str, Any]], rules: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Pool the random splits, and the launches. Each declared split asks its own, harder question, and so stands alone.

    `rules` says in words which designs each declared split holds out. One that has no metrics was not run.
    """
    rules = rules or {}
    pooled = sorted(name for name in metrics_by_split if random_seed(name) is not None)
    measured, figures = {name: figures_of(metrics_by_split[name]) for name in pooled}, {}
    for name, (label, _) in _ALL.items():
        if values := [each[name] for each in measured.values() if name in each]:
            spread = stdev(values) if len(values) > 1 else None
            figures[name] = {"label": label, "mean": fmean(values), "sd": spread, "n": len(values)}
    launches = {name: each["backtest"] for name, each in metrics_by_split.items() if is_launch_split(name)}
    return {
        "splits": pooled,
        "figures": figures,
        "lost_to_guess": [
            name for name, each in measured.items() if loses_to_guess(each) and not has_too_few(each)
        ],
        "launches": pooled_launches(launches),
        "declared": [
            _declared(name, rules.get(name), metrics_by_split.get(name))
            for name in sorted({*metrics_by_split, *rules} - {*pooled, *launches})
        ],
    }


def _declared(name: str, rule: str | None, metrics: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        "name": name,
        "rule": rule,
        "held_out": metrics["data"]["split"]["held_out"] if metrics else None,
        "figures": figures_of(metrics) if metrics else None,
    }

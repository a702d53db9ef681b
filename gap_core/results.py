"""A study's results: gathered from its fitted parts, and written as the files that users read."""

import logging
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from gap_core.config.settings import SearchSettings
from gap_core.data.market import Market
from gap_core.data.splits import Split
from gap_core.errors import InputError
from gap_core.evaluation.checks import checks
from gap_core.evaluation.data_used import data_used, knows_buyers
from gap_core.evaluation.metrics import backtest, paper_tables, today
from gap_core.evaluation.movement import movement
from gap_core.evaluation.summary import figures_of
from gap_core.evaluation.verdict import verdict
from gap_core.feasibility.scores import FeasibilityScores
from gap_core.ingest.conform import to_frame
from gap_core.io.write import check_output_path, write_table
from gap_core.model.fitted_market import FittedMarket
from gap_core.networks.repeatability import repeatable
from gap_core.planning.cards import describe
from gap_core.planning.columns import design_results, gap_results, with_results
from gap_core.planning.market_map import market_map
from gap_core.planning.tastes import taste_summary
from gap_core.report import write_report
from gap_core.search.concepts import Concepts
from gap_core.storage.documents import versioned
from gap_core.study import Study

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    study: Study
    gaps: pl.DataFrame
    concepts: pl.DataFrame
    metrics: dict[str, Any]

    @classmethod
    def gather(
        cls,
        fitted: FittedMarket,
        market: Market,
        split: Split,
        feasibility: FeasibilityScores,
        concepts: Concepts,
        search: SearchSettings,
        market_size: float | None = None,
        description: str | None = None,
        fingerprints: Mapping[str, str] | None = None,
        across_splits: Mapping[str, Any] | None = None,
    ) -> Self:
        model, gaps = fitted.model, concepts.gaps
        with repeatable(model.device):
            scores, gap_scores = (
                design_results(fitted, concepts.accepted, concepts.searched, market_size),
                gap_results(fitted, concepts, search, market_size),
            )
            # The two differ only by rounding, and the files should agree exactly.
            for name, values in scores.items():
                values[concepts.leaders] = gap_scores[name]
            tested = backtest(fitted, market, split, concepts)
            metrics: dict[str, Any] = {
                "market": market.name,
                "split": split.name,
                "description": description,
                "seed": model.settings.seed,
                "settings": {
                    "model": asdict(model.settings),
                    "search": asdict(search),
                    "market_size": market_size,
                },
                "fingerprints": dict(fingerprints or {}),
                "data": data_used(market, split)
                | {"today": today(fitted), "outside_share": fitted.outside_share},
                "training": model.figures,
                "thresholds": {
                    "gamma_1": float(model.feasibility.threshold),
                    "gamma_2": model.thresholds.gamma_2,
                    "gamma_s": model.thresholds.gamma_s,
                    "ordinary_share": fitted.ordinary_share,
                },
                "feasibility": feasibility.figures,
                "search": concepts.summary() | {"why_none": concepts.why_none or None},
                "gaps": describe(fitted, gaps, gap_scores, market_size),
                "tastes": taste_summary(fitted) if market.tasks else None,
                "map": market_map(fitted, concepts),
                "backtest": tested,
                "paper": paper_tables(fitted, market, split, concepts, feasibility, tested),
                "across_splits": across_splits,
                "movement": None,
            }
            metrics["checks"] = checks(fitted, gaps, metrics)
        top = {
            "top_gap_share": metrics["gaps"][0]["predicted_share"] if gaps.rows else None,
            "validation_gain": model.figures["gain"] if knows_buyers(market) or market.tasks else None,
        }
        metrics["headline"] = top | figures_of(metrics)
        metrics["verdict"] = verdict(metrics)
        return cls(
            Study(fitted, gaps, gap_scores["predicted_share"].tolist(), market_size, concepts.searched),
            with_results(to_frame(gaps), gap_scores),
            with_results(to_frame(concepts.accepted), scores | {"gap": concepts.gap + 1}),
            versioned("metrics", _plain(metrics)),
        )

    def compared_with(self, previous: Path) -> Self:
        """Add how the gaps moved since the result in that folder. One that cannot be read is only left out."""
        try:
            old = Study.load(previous, "cpu")
        except (InputError, OSError) as error:
            _log.warning(
                f"The gaps were not compared with the previous result, which cannot be read. {error}"
            )
            return self
        with repeatable(self.study.fitted.model.device):
            moved = movement(
                self.study.fitted, self.study.gaps, self.study.gap_shares, old.gaps, old.gap_shares
            )
        return replace(self, metrics=self.metrics | {"movement": moved})

    def write(self, folder: str | Path) -> None:
        folder = Path(folder)
        tables = {"gaps.csv": self.gaps, "gaps.xlsx": self.gaps, "concepts.parquet": self.concepts}
        for name in tables if folder.is_dir() else ():  # A refusal must come before the model is replaced.
            check_output_path(folder / name)
        self.study.save(folder)
        for name, table in tables.items():
            write_table(table, folder / name)
        write_report(folder, self.metrics)


def _plain(node: Any) -> Any:
    """Make strict JSON, with lists for tuples and null for an infinite or undefined number."""
    if isinstance(node, Mapping):
        return {key: _plain(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_plain(item) for item in node]
    return None if isinstance(node, float) and not math.isfinite(node) else node

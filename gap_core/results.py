"""A study's results: gathered from its fitted parts, and written as the files that users read."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from gap_core.config.settings import SearchSettings
from gap_core.errors import InputError
from gap_core.evaluation.feasibility import FeasibilityScores
from gap_core.evaluation.metrics import backtest, checks, data_used, paper_tables
from gap_core.evaluation.movement import movement
from gap_core.evaluation.summary import figures_of
from gap_core.evaluation.verdict import verdict
from gap_core.ingest.conform import to_frame
from gap_core.io.write import check_output_path, write_table
from gap_core.market import Market
from gap_core.planning.cards import describe
from gap_core.planning.market_map import market_map
from gap_core.report import write_report
from gap_core.search.arena import Arena
from gap_core.search.concepts import Concepts
from gap_core.splits import Split
from gap_core.storage import FORMAT_VERSION
from gap_core.study import Study, gap_results, results_of, with_results


@dataclass(frozen=True)
class Results:
    study: Study
    gaps: pl.DataFrame
    concepts: pl.DataFrame
    metrics: dict[str, Any]

    @classmethod
    def gather(
        cls,
        arena: Arena,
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
        model, gaps = arena.model, concepts.gaps
        scores, gap_scores = results_of(arena, concepts.accepted), gap_results(arena, gaps, search)
        for name, values in scores.items():
            values[concepts.leaders] = gap_scores[
                name
            ]  # equal but for rounding, and the files should agree exactly
        tested = backtest(arena, market, split, concepts)
        metrics: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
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
            "data": data_used(market, split),
            "training": model.training,
            "thresholds": {"gamma_1": model.feasibility.threshold} | asdict(model.thresholds),
            "feasibility": feasibility.figures,
            "search": concepts.summary() | {"why_none": concepts.why_none or None},
            "gaps": describe(arena, gaps, gap_scores, market_size),
            "map": market_map(arena, concepts),
            "backtest": tested,
            "paper": paper_tables(arena, market, split, concepts, feasibility, tested),
            "across_splits": across_splits,
            "movement": None,
        }
        metrics["checks"] = checks(arena, concepts, metrics)
        top = {
            "top_gap_share": metrics["gaps"][0]["predicted_share"] if gaps.rows else None,
            "validation_gain": model.training["gain"],
        }
        metrics["headline"] = top | figures_of(metrics)
        metrics["verdict"] = verdict(metrics)
        return cls(
            Study(arena, gaps, gap_scores["predicted_share"].tolist(), market_size),
            with_results(to_frame(gaps), gap_scores),
            with_results(to_frame(concepts.accepted), scores | {"gap": concepts.gap + 1}),
            _plain(metrics),
        )

    def compared_with(self, previous: Path) -> Self:
        """With how the gaps moved since the result in that folder. A damaged one must not block its replacement."""
        try:
            old = Study.load(previous, "cpu")
        except InputError:
            return self
        moved = movement(self.study.arena, self.study.gaps, self.study.gap_shares, old.gaps, old.gap_shares)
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
    """Strict JSON: lists for tuples, and null for an infinite or undefined number."""
    if isinstance(node, Mapping):
        return {key: _plain(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_plain(item) for item in node]
    return None if isinstance(node, float) and not math.isfinite(node) else node

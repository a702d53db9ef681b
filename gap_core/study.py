"""A fitted study, and the questions that it answers with no refit."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch

from gap_core.availability import Availability
from gap_core.config.scenario_file import Scenario
from gap_core.config.settings import SearchSettings
from gap_core.errors import InputError
from gap_core.ingest.conform import Conformed, conform, refuse_slipped_prices, to_frame
from gap_core.ingest.periods import show_period
from gap_core.io.text import fold
from gap_core.market import Roles
from gap_core.model.gap_model import GapModel
from gap_core.model.logit import Crowd
from gap_core.model.state import flatten, rebuild
from gap_core.planning.cards import beats_ordinary, describe
from gap_core.planning.request import Segment, search_gaps, within_segment
from gap_core.planning.scenario import Simulation, simulate
from gap_core.result_files import MODEL_FOLDER, check_results_folder
from gap_core.schema import Attribute, Table
from gap_core.search.arena import Arena, Panel
from gap_core.storage import load_bundle, save_bundle

_log = logging.getLogger(__name__)

MOST_PREDICTED_CELLS = 1_000_000_000
MOST_ADDED_DESIGNS = 10_000


@dataclass(frozen=True)
class Study:
    """Tables go in as a path, Polars or pandas. They come out as pandas if that went in, and otherwise as Polars."""

    arena: Arena
    gaps: Table
    gap_shares: Sequence[float]
    market_size: float | None = None

    def predict(self, buyers: Any, add: Any = None) -> Any:
        """A row for each buyer, with a probability for each design. `add` puts new designs on sale too."""
        arena, model = self.arena, self.arena.model
        typed = self._conform(buyers, "buyers")
        periods = np.full(typed.table.rows, np.nan) if typed.period is None else typed.period
        choice_set, offered = arena.availability.choice_sets(periods)
        if typed.period is None and np.isfinite([arena.availability.first, arena.availability.last]).any():
            _log.warning(
                f"The buyers have no '{arena.roles.period}', so every design is on offer to each of them."
            )
        if len(stranded := np.flatnonzero(offered.sum(1)[choice_set] == 0)):
            period = show_period(periods[stranded[0]], arena.roles.period_is_date)
            raise InputError(
                f"Buyer {stranded[0] + 1} has the {arena.roles.period} {period}, "
                "when no design was on offer. Give a period that the market covers, or leave it empty."
            )
        ids, lineup = list(arena.design_ids), model.choice.lineup(offered)
        if add is not None:
            new = self._conform(add, "designs")
            ids += _new_ids(new, ids)
            lineup = lineup.join(lineup.newcomers(model.choice.demand.offers(model.encode(new.table))))
        if len(ids) * len(periods) > MOST_PREDICTED_CELLS:
            raise InputError(
                f"{len(periods):,} buyers by {len(ids):,} designs is over {MOST_PREDICTED_CELLS:,} cells. "
                "Predict fewer buyers at a time."
            )
        crowd = Crowd.of(
            model.choice.features(model.encoders.buyers.encode(typed.table)),
            np.ones(len(periods)),
            choice_set,
        )
        probabilities = np.empty((len(ids), len(crowd)), np.float32)
        for block, utility in crowd.utilities(lineup.offers.vectors, lineup.offsets):
            probabilities[:, block] = utility.softmax(1).T.cpu().numpy()
        return _like(
            buyers,
            pl.DataFrame([pl.Series(name, column) for name, column in zip(ids, probabilities, strict=True)]),
        )

    def score(self, designs: Any, segment: Segment | None = None) -> Any:
        """A row for each design, each entering the market alone: its id, its attributes and the result columns."""
        typed, arena = self._conform(designs, "designs"), within_segment(self.arena, segment)
        frame = to_frame(typed.table)
        # A composite key's parts are joined, under their joined names.
        if typed.ids is not None and (key := " ".join(arena.roles.design_id)) not in frame.columns:
            frame = frame.insert_column(0, pl.Series(key, typed.ids, pl.String))
        return _like(designs, with_results(frame, results_of(arena, typed.table)))

    def explain(self, designs: Any = None, segment: Segment | None = None) -> list[dict[str, Any]]:
        """For each design (by default each gap): its neighbours, buyers, source of volume and sensitivities."""
        table = self.gaps if designs is None else self._conform(designs, "designs").table
        arena = within_segment(self.arena, segment)
        return describe(arena, table, results_of(arena, table), self.market_size)

    def simulate(
        self, scenario: str | PathLike[str] | Mapping[str, Any], segment: Segment | None = None
    ) -> Simulation:
        """Shares before and after the changes in a scenario file, or in a dictionary with the same keys."""
        arena = within_segment(self.arena, segment)
        if isinstance(scenario, Mapping):
            return simulate(arena, Scenario.from_keys(scenario), self.gaps, self.market_size)
        try:
            return simulate(arena, Scenario.read(Path(scenario)), self.gaps, self.market_size)
        except InputError as error:
            raise InputError(f"{scenario}: {error}") from None

    def search(self, segment: Segment | None = None, **settings: Any) -> pl.DataFrame:
        """Gaps under constraints, with the columns of `gaps.csv`. The settings are those of `[search]`."""
        arena, wishes = within_segment(self.arena, segment), SearchSettings(**settings)
        concepts = search_gaps(arena, wishes)
        if not (gaps := concepts.gaps).rows:
            if wishes.fix or wishes.range or wishes.brand:
                raise InputError(concepts.why_none)
            _log.warning(concepts.why_none)
        elif gaps.rows < wishes.gaps:
            _log.warning(
                f"The search found {gaps.rows} distinct gaps, fewer than the {wishes.gaps} asked for."
            )
        return with_results(to_frame(gaps), gap_results(arena, gaps, wishes))

    def save(self, folder: Path) -> None:
        """Write the study into `folder / "model"`. It holds a sample of the buyers' attributes."""
        check_results_folder(folder)
        self.arena.model.save(folder / MODEL_FOLDER)
        arrays: dict[str, np.ndarray] = {}
        without_model = replace(self, arena=replace(self.arena, model=None))  # type: ignore[arg-type]
        save_bundle(folder / MODEL_FOLDER, "study", flatten(without_model, arrays, "study"), arrays)

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str | torch.device = "auto") -> Self:
        """Open a results folder, such as `data/studies/demo--all`."""
        model = GapModel.load(Path(folder) / MODEL_FOLDER, device)
        types = (cls, Arena, Attribute, Availability, Panel, Roles, Table)
        study = rebuild(*load_bundle(Path(folder) / MODEL_FOLDER, "study"), types, model.device)
        return replace(study, arena=replace(study.arena, model=model))

    def _conform(self, source: Any, rows_are: Any) -> Conformed:
        encoders = self.arena.model.encoders
        attributes = (
            encoders.designs.table_attributes if rows_are == "designs" else self.arena.panel.buyers.attributes
        )
        typed = conform(
            Path(source) if isinstance(source, str) else source, attributes, self.arena.roles, rows_are
        )
        if rows_are == "designs":
            refuse_slipped_prices(typed.table, self.arena.designs, self.arena.roles.price)
        for note in typed.notes:
            _log.warning(note)
        return typed


def results_of(arena: Arena, designs: Table) -> dict[str, np.ndarray]:
    scores = arena.score(designs)
    return scores | {"beats_ordinary": beats_ordinary(arena, scores)}


def gap_results(arena: Arena, gaps: Table, settings: SearchSettings) -> dict[str, np.ndarray]:
    """The result columns, and for a line-up each gap's share once the whole line-up is on sale."""
    results = results_of(arena, gaps)
    if settings.lineup:
        together = arena.contest.joined_by(arena.model.choice.demand.offers(arena.model.encode(gaps)))
        results["share_in_lineup"] = together.current_shares[arena.designs.rows :].cpu().numpy()
    return results


def with_results(frame: pl.DataFrame, results: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Append result columns. Where the user has a column of the same name, ours takes a prefix."""
    taken, columns = set(map(fold, frame.columns)), []
    for name, values in results.items():
        while fold(name) in taken:
            name = f"designgap_{name}"
        columns.append(pl.Series(name, values.tolist() if values.dtype == object else values))
    return frame.hstack(columns)


def _new_ids(new: Conformed, existing: Sequence[str]) -> list[str]:
    if new.table.rows > MOST_ADDED_DESIGNS:
        raise InputError(
            f"{new.table.rows:,} designs are added, and the limit is {MOST_ADDED_DESIGNS:,}. Use `score` for so many."
        )
    ids = [name or f"new-{row + 1}" for row, name in enumerate(new.ids or [""] * new.table.rows)]
    taken = set(map(fold, existing))
    for row, name in enumerate(ids):
        if fold(name) in taken:
            raise InputError(
                f"Added design {row + 1} has the id '{name}', which another design has. Give it its own id."
            )
        taken.add(fold(name))
    return ids


def _like(given: Any, frame: pl.DataFrame) -> Any:
    if type(given).__module__.partition(".")[0] != "pandas":
        return frame
    converted = frame.to_pandas()
    return converted.set_axis(given.index) if len(given) == len(converted) else converted

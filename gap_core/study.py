"""A fitted study, and the questions that it answers with no refit."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
import polars as pl
import torch

from gap_core.config.scenario_file import Scenario
from gap_core.config.settings import SearchSettings, Value
from gap_core.data.tables import Table
from gap_core.demand.lineup import Lineup
from gap_core.demand.population import Population
from gap_core.demand.protocol import tastes_of
from gap_core.errors import InputError
from gap_core.ingest.conform import Conformed, to_frame
from gap_core.ingest.periods import show_period
from gap_core.io.text import fold
from gap_core.model.fitted_market import FittedMarket
from gap_core.networks.repeatability import repeatable
from gap_core.planning.cards import describe
from gap_core.planning.columns import design_results, gap_results, with_results
from gap_core.planning.elasticities import elasticities
from gap_core.planning.given import read_buyers, read_costed_designs, read_designs
from gap_core.planning.pricing import Pricing, best_prices
from gap_core.planning.request import Period, Segment, in_period, search_gaps, within_segment
from gap_core.planning.retirement import retirements
from gap_core.planning.scenario import Simulation, simulate
from gap_core.planning.worth import willingness_to_pay
from gap_core.storage.study import StudyParts, load_study, save_study

_log = logging.getLogger(__name__)

MOST_PREDICTED_CELLS = 1_000_000_000
MOST_ADDED_DESIGNS = 10_000

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def _repeatably(
    question: Callable[Concatenate["Study", Arguments], Answer],
) -> Callable[Concatenate["Study", Arguments], Answer]:
    """Make a question give the same answer every time, on a card too."""

    @wraps(question)
    def ask(study: "Study", /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
        with repeatable(study.fitted.model.device):
            return question(study, *arguments, **keywords)

    return ask


@dataclass(frozen=True)
class Study:
    """Tables go in as a path, Polars or pandas. They come out as pandas if that went in, and otherwise as Polars."""

    fitted: FittedMarket
    gaps: Table
    gap_shares: Sequence[float]
    market_size: float | None = None
    searched: int = 1  # how many distinct concepts the gaps are the best of, which a claim allows for

    @_repeatably
    def predict(self, buyers: Any, add: Any = None) -> Any:
        """Return a row for each buyer, with a probability for each design. `add` puts new designs on sale too."""
        fitted, model = self.fitted, self.fitted.model
        typed = read_buyers(fitted, buyers)
        periods = np.full(typed.table.rows, np.nan) if typed.period is None else typed.period
        choice_set, offered = fitted.availability.choice_sets(periods)
        if typed.period is None and np.isfinite([fitted.availability.first, fitted.availability.last]).any():
            _log.warning(
                f"The buyers have no '{fitted.roles.period}', so every design is on offer to each of them."
            )
        if len(stranded := np.flatnonzero(offered.sum(1)[choice_set] == 0)):
            period = show_period(periods[stranded[0]], fitted.roles.period_is_date)
            raise InputError(
                f"Buyer {stranded[0] + 1} has the {fitted.roles.period} {period}, "
                "when no design was on offer. Give a period that the market covers, or leave it empty."
            )
        ids, lineup = list(fitted.designs.ids), Lineup.of(model.demand.existing(), offered)
        if add is not None:
            new = read_designs(fitted, add)
            ids += _new_ids(new, ids)
            lineup = lineup.joined_by(model.value(new.table))
        if len(ids) * len(periods) > MOST_PREDICTED_CELLS:
            raise InputError(
                f"{len(periods):,} buyers by {len(ids):,} designs is over {MOST_PREDICTED_CELLS:,} cells. "
                "Predict fewer buyers at a time."
            )
        population = Population.of(
            tastes_of(model.demand.tastes, model.encoders.buyers.encode(typed.table), model.device),
            np.ones(len(periods)),
            choice_set,
        )
        probabilities = np.empty((len(ids), len(population)), np.float32)
        for block, log_chances in model.demand.mixture().predictions(population, lineup):
            probabilities[:, block] = log_chances.softmax(1).T.cpu().numpy()
        return _like(
            buyers,
            pl.DataFrame([pl.Series(name, column) for name, column in zip(ids, probabilities, strict=True)]),
        )

    @_repeatably
    def score(self, designs: Any, segment: Segment | None = None, period: Period = None) -> Any:
        """Return each design's id, attributes and result columns, were it to enter the market alone."""
        (typed, costs), fitted = read_costed_designs(self.fitted, designs), self._market(segment, period)
        frame = to_frame(typed.table)
        # A composite key's parts are joined, under their joined names.
        if typed.ids is not None and (key := " ".join(fitted.roles.design_id)) not in frame.columns:
            frame = frame.insert_column(0, pl.Series(key, typed.ids, pl.String))
        results = design_results(fitted, typed.table, self.searched, self.market_size, costs)
        return _like(designs, with_results(frame, results))

    @_repeatably
    def explain(
        self, designs: Any = None, segment: Segment | None = None, period: Period = None
    ) -> list[dict[str, Any]]:
        """Describe each design, or by default each gap: its neighbours, buyers, source of volume and sensitivities."""
        typed, costs = (None, None) if designs is None else read_costed_designs(self.fitted, designs)
        fitted, table = self._market(segment, period), typed.table if typed else self.gaps
        results = design_results(fitted, table, self.searched, self.market_size, costs)
        return describe(fitted, table, results, self.market_size)

    @_repeatably
    def simulate(
        self,
        scenario: str | PathLike[str] | Mapping[str, Any],
        segment: Segment | None = None,
        period: Period = None,
    ) -> Simulation:
        """Return shares before and after the changes in a scenario file, or in a dictionary with the same keys."""
        fitted = self._market(segment, period)
        if isinstance(scenario, Mapping):
            return simulate(fitted, Scenario.from_keys(scenario), self.gaps, self.market_size)
        try:
            return simulate(fitted, Scenario.read(Path(scenario)), self.gaps, self.market_size)
        except InputError as error:
            raise InputError(f"{scenario}: {error}") from None

    @_repeatably
    def search(self, segment: Segment | None = None, period: Period = None, **settings: Any) -> pl.DataFrame:
        """Find gaps under constraints, with the columns of `gaps.csv`. The settings are those of `[search]`."""
        fitted, wishes = self._market(segment, period), SearchSettings(**settings)
        concepts = search_gaps(fitted, wishes)
        if not (gaps := concepts.gaps).rows:
            if wishes.fix or wishes.range or wishes.brand:
                raise InputError(concepts.why_none)
            _log.warning(concepts.why_none)
        elif gaps.rows < wishes.gaps:
            _log.warning(
                f"The search found {gaps.rows} distinct gaps, fewer than the {wishes.gaps} asked for."
            )
        return with_results(to_frame(gaps), gap_results(fitted, concepts, wishes, self.market_size))

    @_repeatably
    def price(
        self,
        brand: str | None = None,
        design: str | None = None,
        segment: Segment | None = None,
        period: Period = None,
    ) -> Pricing:
        """Find the prices that earn a brand the most: those of all its designs, or that of one design or gap."""
        return best_prices(self._market(segment, period), brand, design, self.gaps, self.market_size)

    @_repeatably
    def worth(
        self, steps: Mapping[str, Value] | None = None, segment: Segment | None = None, period: Period = None
    ) -> pl.DataFrame:
        """Return what buyers would pay for each attribute. `steps` gives a number's step, or a reference level."""
        return willingness_to_pay(self._market(segment, period), steps or {})

    @_repeatably
    def elasticities(
        self,
        brand: str | None = None,
        design: str | None = None,
        segment: Segment | None = None,
        period: Period = None,
    ) -> pl.DataFrame:
        """Return how each design's price moves its own units and each rival's, and where its lost buyers go."""
        return elasticities(self._market(segment, period), brand, design)

    @_repeatably
    def retire(self, brand: str, segment: Segment | None = None, period: Period = None) -> pl.DataFrame:
        """List a brand's designs by what it would lose in retiring each alone, the least first."""
        return retirements(self._market(segment, period), brand, self.market_size)

    def save(self, folder: Path) -> None:
        """Write the study into `folder / "model"`. It holds a sample of the buyers' attributes."""
        save_study(
            StudyParts(self.fitted, self.gaps, self.gap_shares, self.market_size, self.searched), folder
        )

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str | torch.device = "auto") -> Self:
        """Open a results folder, such as `data/studies/demo--all`."""
        return cls(*load_study(Path(folder), device))

    def _market(self, segment: Segment | None, period: Period) -> FittedMarket:
        return within_segment(in_period(self.fitted, period), segment)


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

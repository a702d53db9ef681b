"""A fitted study, and the questions that it answers with no refit."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, Concatenate, Self

import polars as pl
import torch

from gap_core.config.scenario_file import Scenario
from gap_core.config.settings import Value
from gap_core.data.tables import Table
from gap_core.errors import InputError
from gap_core.ingest.conform import Conformed, to_frame
from gap_core.ingest.given_tasks import holds_tasks
from gap_core.io.text import fold
from gap_core.model.fitted_market import FittedMarket
from gap_core.networks.repeatability import repeatable
from gap_core.planning.cards import describe
from gap_core.planning.cautions import market_note
from gap_core.planning.columns import design_results, gap_results, with_results
from gap_core.planning.elasticities import elasticities
from gap_core.planning.given import read_buyers, read_costed_designs, read_designs
from gap_core.planning.part_worths import PartWorths
from gap_core.planning.predictions import choice_probabilities
from gap_core.planning.pricing import Pricing, best_prices
from gap_core.planning.request import (
    Period,
    Region,
    Segment,
    in_market,
    search_gaps,
    usual_search,
    within_segment,
)
from gap_core.planning.retirement import retirements
from gap_core.planning.scenario import Simulation, simulate
from gap_core.planning.survey.questionnaire import Survey, design_survey
from gap_core.planning.task_predictions import task_probabilities
from gap_core.planning.tastes import taste_summary
from gap_core.planning.worth import willingness_to_pay
from gap_core.storage.study import StudyParts, load_study, save_study

_log = logging.getLogger(__name__)

MOST_PREDICTED_CELLS = 1_000_000_000
MOST_ADDED_DESIGNS = 10_000


def _repeatably[**Arguments, Answer](
    question: Callable[Concatenate[Study, Arguments], Answer],
) -> Callable[Concatenate[Study, Arguments], Answer]:
    """Make a question give the same answer every time, on a card too."""

    @wraps(question)
    def ask(study: Study, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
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
        """Return a row for each buyer, with a probability for each design. `add` puts new designs on sale too.

        A study of tasks takes a long table of tasks, and returns its rows with `probability`.
        """
        if self.fitted.roles.tasks and (
            self.fitted.rivals != "purchases" or holds_tasks(buyers, self.fitted.roles)
        ):
            if add is not None:
                raise InputError(
                    "Designs cannot be added to tasks. Give each a row in the tasks that should offer it."
                )
            return _like(buyers, task_probabilities(self.fitted, buyers))
        typed, new = read_buyers(self.fitted, buyers), None if add is None else read_designs(self.fitted, add)
        ids = [*self.fitted.designs.ids, *(_new_ids(new, self.fitted.designs.ids) if new else ())]
        if len(ids) * typed.table.rows > MOST_PREDICTED_CELLS:
            raise InputError(
                f"{typed.table.rows:,} buyers by {len(ids):,} designs is over {MOST_PREDICTED_CELLS:,} cells. "
                "Predict fewer buyers at a time."
            )
        probabilities = choice_probabilities(self.fitted, typed, new.table if new else None)
        return _like(
            buyers,
            pl.DataFrame([pl.Series(name, column) for name, column in zip(ids, probabilities, strict=True)]),
        )

    @_repeatably
    def score(
        self, designs: Any, segment: Segment | None = None, period: Period = None, region: Region = None
    ) -> Any:
        """Return each design's id, attributes and result columns, were it to enter the market alone."""
        fitted = self._market(segment, period, region)
        typed, costs = read_costed_designs(fitted, designs)
        frame = to_frame(typed.table)
        # A composite key's parts are joined, under their joined names.
        if typed.ids is not None and (key := " ".join(fitted.roles.design_id)) not in frame.columns:
            frame = frame.insert_column(0, pl.Series(key, typed.ids, pl.String))
        results = design_results(fitted, typed.table, self.searched, self.market_size, costs)
        return _like(designs, with_results(frame, results))

    @_repeatably
    def explain(
        self,
        designs: Any = None,
        segment: Segment | None = None,
        period: Period = None,
        region: Region = None,
    ) -> list[dict[str, Any]]:
        """Describe each design, or by default each gap: its neighbours, buyers, source of volume and sensitivities."""
        fitted = self._market(segment, period, region)
        typed, costs = (None, None) if designs is None else read_costed_designs(fitted, designs)
        table = typed.table if typed else self._gaps_in(fitted)
        results = design_results(fitted, table, self.searched, self.market_size, costs)
        return describe(fitted, table, results, self.market_size)

    @_repeatably
    def simulate(
        self,
        scenario: str | PathLike[str] | Mapping[str, Any],
        segment: Segment | None = None,
        period: Period = None,
        region: Region = None,
    ) -> Simulation:
        """Return shares before and after the changes in a scenario file, or in a dictionary with the same keys."""
        fitted = self._market(segment, period, region)
        if isinstance(scenario, Mapping):
            return simulate(fitted, Scenario.from_keys(scenario), self._gaps_in(fitted), self.market_size)
        try:
            return simulate(fitted, Scenario.read(Path(scenario)), self._gaps_in(fitted), self.market_size)
        except InputError as error:
            raise InputError(f"{scenario}: {error}") from None

    @_repeatably
    def search(
        self, segment: Segment | None = None, period: Period = None, region: Region = None, **settings: Any
    ) -> pl.DataFrame:
        """Find gaps under constraints, with the columns of `gaps.csv`. The settings are those of `[search]`."""
        fitted = self._market(segment, period, region)
        wishes = replace(usual_search(fitted), **settings)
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
        region: Region = None,
    ) -> Pricing:
        """Find the prices that earn a brand the most: those of all its designs, or that of one design or gap."""
        fitted = self._market(segment, period, region)
        return best_prices(fitted, brand, design, self._gaps_in(fitted), self.market_size)

    @_repeatably
    def worth(
        self,
        steps: Mapping[str, Value] | None = None,
        segment: Segment | None = None,
        period: Period = None,
        region: Region = None,
    ) -> pl.DataFrame:
        """Return what buyers would pay for each attribute. `steps` gives a number's step, or a reference level."""
        return willingness_to_pay(self._market(segment, period, region), steps or {})

    @_repeatably
    def elasticities(
        self,
        brand: str | None = None,
        design: str | None = None,
        segment: Segment | None = None,
        period: Period = None,
        region: Region = None,
    ) -> pl.DataFrame:
        """Return how each design's price moves its own units and each rival's, and where its lost buyers go."""
        return elasticities(self._market(segment, period, region), brand, design)

    @_repeatably
    def retire(
        self, brand: str, segment: Segment | None = None, period: Period = None, region: Region = None
    ) -> pl.DataFrame:
        """List a brand's designs by what it would lose in retiring each alone, the least first."""
        return retirements(self._market(segment, period, region), brand, self.market_size)

    @_repeatably
    def part_worths(self) -> pl.DataFrame:
        """Return a row for each person who answered tasks, with their segment and a part-worth for each level."""
        return PartWorths.of(self.fitted).of_each_person()

    @_repeatably
    def tastes(self) -> dict[str, Any]:
        """Return each attribute's importance, part-worths and willingness to pay, and the main taste segments."""
        return taste_summary(self.fitted)

    @_repeatably
    def survey(
        self,
        levels: Mapping[str, Value | Sequence[Value]] | None = None,
        *,
        attributes: Sequence[str] = (),
        respondents: int = 300,
        tasks: int = 12,
        alternatives: int = 4,
        seed: int = 0,
    ) -> Survey:
        """Design choice tasks around the gaps and their rivals. `levels` are new ones to try, by attribute."""
        return design_survey(
            self.fitted, self.gaps, levels or {}, attributes, respondents, tasks, alternatives, seed
        )

    def save(self, folder: Path) -> None:
        """Write the study into `folder / "model"`. It holds a sample of the buyers' attributes."""
        save_study(
            StudyParts(self.fitted, self.gaps, self.gap_shares, self.market_size, self.searched), folder
        )

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str | torch.device = "auto") -> Self:
        """Open a results folder, such as `data/studies/demo--all`."""
        return cls(*load_study(Path(folder), device))

    def _market(self, segment: Segment | None, period: Period, region: Region) -> FittedMarket:
        fitted = in_market(self.fitted, period, region)
        if note := market_note(fitted, self.market_size):
            _log.warning(note)
        return within_segment(fitted, segment)

    def _gaps_in(self, fitted: FittedMarket) -> Table:
        """The gaps were found at today's prices and technical level, and another period or region has its own."""
        if not (fitted.past and fitted.sets is not None and self.fitted.sets is not None):
            return self.gaps
        return fitted.past.moved(self.gaps, self.fitted.sets, fitted.sets)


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

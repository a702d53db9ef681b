"""From gap to survey and back, on simulated markets whose gap needs a trait that no design has."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.common import print_table, side_by_side
from gap_core import market_from_tables, run_study
from gap_core.data.market import Market
from gap_core.ingest.conform import to_frame
from gap_core.simulator.new_trait import NewTraitMarket, simulate_new_trait_market
from gap_core.study import Study

RESPONDENTS, ALTERNATIVES = 300, 4
# The gap is found if the top concept has the trait, is claimed, and truly wins this part of what the best of so many
# buildable designs with the trait would.
NEARLY_BEST, COMPARED = 0.5, 800


class Outcome(NamedTuple):
    claims_before: int  # of designs with the trait, from purchases alone
    has_trait: bool
    is_claimed: bool
    is_buildable: bool
    of_best: float
    factor: float  # the predicted share over the true one
    is_covered: bool

    @property
    def is_found(self) -> bool:
        return self.has_trait and self.is_claimed and self.of_best >= NEARLY_BEST


def with_survey(simulated: NewTraitMarket, study: Study, respondents: int = RESPONDENTS) -> Market:
    """Field the study's own survey, and read the answers beside the purchases as a user would."""
    market = simulated.lifelike.market
    tasks = study.survey(simulated.level, respondents=respondents, alternatives=ALTERNATIVES).tasks
    answers = tasks.with_columns(
        chosen=simulated.picks(tasks.to_dict(as_series=False), respondents, ALTERNATIVES)
    )
    ids = pl.Series("model", market.designs.ids)
    return market_from_tables(
        to_frame(market.buyers).with_columns(ids.gather(market.choices.design)),
        to_frame(market.designs).with_columns(ids),
        choices=answers,
        design_id="model",
        price="price",
        brand="brand",
        subjective=["sportiness"],
        respondent_id="respondent",
        task_id="task",
        chosen="chosen",
    )


def outcome(seed: int) -> Outcome:
    simulated = simulate_new_trait_market(seed)
    before, compared = (
        run_study(simulated.lifelike.market).study,
        simulated.with_trait(simulated.lifelike.segment_designs(COMPARED)),
    )
    # The trait must not earn a claim that the same design would not get without it.
    with_trait, without = (
        before.score(to_frame(each))["beats_ordinary"].to_numpy()
        for each in (compared, simulated.lifelike.segment_designs(COMPARED))
    )
    claims = int(np.sum(with_trait & ~without) + simulated.has_trait(before.gaps).sum())
    results = run_study(with_survey(simulated, before))
    top, card = results.study.gaps.take(np.zeros(1, int)), results.metrics["gaps"][0]
    true = float(simulated.true_shares(top)[0])
    return Outcome(
        claims,
        bool(simulated.has_trait(top)[0]),
        card["beats_ordinary"],
        bool(simulated.lifelike.is_buildable(top)[0]),
        true / simulated.true_shares(compared).max(),
        card["predicted_share"] / true,
        card["predicted_share_low"] <= true <= card["predicted_share_high"],
    )


def new_trait(seeds: Iterable[int] = range(30)) -> None:
    outcomes = side_by_side(outcome, seeds)
    rows = [
        [seed, each.is_found, *(f"{x:.2f}" if isinstance(x, float) else x for x in each)]
        for seed, each in outcomes.items()
    ]
    print_table("Simulated markets whose gap needs a new trait", ["seed", "is_found", *Outcome._fields], rows)
    both = [each.is_found and 1 / 1.5 <= each.factor <= 1.5 for each in outcomes.values()]
    print(
        f"Found, with its share within a factor of 1.5: {sum(both[:10])} of the first ten, {sum(both)} in all.\n"
    )

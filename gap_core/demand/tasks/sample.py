"""The simulated buyers of a market with tasks, each with one draw of part-worths."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.data.market import Market
from gap_core.data.splits import Split
from gap_core.data.tables import Table
from gap_core.demand.population import spaced_draws
from gap_core.demand.tasks.constants import SIMULATED_BUYERS
from gap_core.demand.tasks.effects import dense_inputs
from gap_core.demand.tasks.people import STRANGER, People
from gap_core.encoding.buyers import BuyerEncoder


@dataclass(frozen=True)
class Sample:
    """All have the same weight. They are the purchasers where those have attributes, and else the respondents."""

    attributes: Table  # [people]
    person: np.ndarray  # [R]: a row of the attributes
    part_worths: Tensor  # [R, F]
    purchase: np.ndarray | None  # [R]: a row of the choices, whose period each shops in

    @classmethod
    def of(cls, people: People, encoder: BuyerEncoder, market: Market, split: Split) -> Self:
        assert market.tasks is not None
        purchase = None
        if len(rows := split.training_rows):
            drawn = rows[spaced_draws(market.purchase_weights(rows), SIMULATED_BUYERS)]
            purchase = np.random.default_rng(0).permutation(drawn)
        if purchase is not None and market.describes_buyers:
            buyers, person = np.unique(market.choices.buyer[purchase], return_inverse=True)
            attributes, strangers = market.buyers.take(buyers), people.strangers
            shifts = strangers.shifts(dense_inputs(encoder.encode(attributes), strangers.draws.device))
            return cls(attributes, person, strangers.draws + shifts[torch.as_tensor(person)], purchase)
        answered = np.flatnonzero(people.respondents.find(market.tasks.buyers.key) != STRANGER)
        drawn, part_worths = people.respondents.sample()
        return cls(market.tasks.buyers.take(answered), drawn.cpu().numpy(), part_worths, purchase)

    def line_ups(self, market: Market, designs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each buyer's choice set [R], and which of these designs each set offers [sets, designs]."""
        if self.purchase is not None:
            return market.choice_sets(self.purchase, designs)[:2]
        offered = market.line_ups()
        return in_turn(np.arange(len(self.person)), len(offered)), offered


def in_turn(rows: np.ndarray, sets: int) -> np.ndarray:
    """Deal simulated buyers out to the choice sets, so that each set has people of every kind."""
    return (rows % sets).astype(np.int32)

"""What a market's choices say about hidden tastes, summed up by design so that a fit costs the same at any size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.choice_data import ChoiceData
from gap_core.demand.constants import PSEUDO_PURCHASES
from gap_core.demand.drift import SalesByLineUp
from gap_core.demand.hidden import constants
from gap_core.demand.population import Population
from gap_core.demand.utility import Valuations


@dataclass(frozen=True)
class LineUps:
    """The purchases of D designs in G groups of S choice sets. Only the sets of one group are compared."""

    purchases: Tensor  # [G, S, D], scaled down by how much more they vary than chance would have it
    presence: (
        Tensor  # [G, S, D]: zero where a design is not on offer, and otherwise its odds over its pooled share
    )
    shifts: Tensor  # [G, S, D]: what prices and conditions add to its log odds


@dataclass(frozen=True)
class Evidence:
    """It describes D designs, which are all the market's or a random part of them."""

    designs: Tensor  # [D]: their numbers in the market
    shares: Tensor  # [D], summing to one
    purchases: Tensor  # [D]
    appeal: Tensor  # [D]: the average buyer's utility
    affinity: (
        Tensor  # [D, D]: how much likelier observed tastes alone make a pair of choices; zero on the diagonal
    )
    observed_chances: Tensor  # [buyers, D]
    profiles: Tensor  # [D, directions]: the mean observed tastes of each design's buyers, standardized
    second_choices: Tensor | None  # [D, D]: how many who bought the row's design named the column's
    line_ups: LineUps | None
    has_history: bool

    @cached_property
    def prior_tolerance(self) -> float:
        """How far a correlation between first and second choice may stray from the published ones."""
        compared = float(self.line_ups.purchases.sum()) if self.line_ups and self.has_history else 0
        is_telling = compared >= constants.TELLING_PURCHASES
        return constants.HISTORY_TOLERANCE if is_telling else constants.CORRELATION_TOLERANCE

    @classmethod
    def of(
        cls,
        choices: ChoiceData,
        sample: np.ndarray,
        population: Population,
        valued: Valuations,
        appeal: Tensor,
        line_ups: Callable[[Tensor], LineUps | None] | None = None,
    ) -> Self:
        """`population` holds the buyers of the choices in `sample`, and `valued` the towers' designs.

        A history gives its own `line_ups` for the designs that it is asked about.
        """
        designs = torch.randperm(len(valued))[: constants.MOST_DESIGNS].sort().values.to(choices.device)
        few = population.sample(constants.EVIDENCE_BUYERS)
        chances = torch.cat(
            [each.softmax(1)[:, designs] for _, each in few.utilities(valued, choices.choice_sets)]
        )
        expected = (few.weight @ chances).clamp(min=1e-12)
        relative = chances / expected
        affinity = ((relative.T * few.weight) @ relative).fill_diagonal_(0)
        sales, purchases = (
            torch.as_tensor(each).to(chances)[designs]
            for each in (choices.sales(), choices.purchase_counts())
        )
        shares = sales / sales.sum()
        return cls(
            designs,
            shares,
            purchases + PSEUDO_PURCHASES,
            appeal[designs],
            affinity,
            chances / chances.sum(1, keepdim=True).clamp(min=1e-12),
            _profiles(population, valued, choices.design[sample], choices.sales())[designs],
            _second_choices(choices, designs),
            line_ups(designs) if line_ups else _line_ups(choices, designs),
            line_ups is not None,
        )


def _profiles(population: Population, valued: Valuations, bought: np.ndarray, sales: np.ndarray) -> Tensor:
    """Return each design's buyers' mean tastes, along the directions in which tastes move choices the most."""
    weight, tastes, vectors = population.weight, population.tastes.factor[:, :-1], valued.factor[:, :-1]
    shares = torch.as_tensor(sales / sales.sum()).to(weight)
    tastes, vectors = tastes - weight @ tastes, (vectors - shares @ vectors) * shares.sqrt()[:, None]
    _, sizes, turns = torch.linalg.svd(vectors, full_matrices=False)
    felt = tastes @ turns.T * sizes
    variances, directions = torch.linalg.eigh((felt.T * weight) @ felt)
    kept = (variances > constants.LEAST_PROFILE_UTILITY**2).nonzero()[-constants.PROFILE_DIRECTIONS :, 0]
    scores = torch.column_stack(
        [felt @ directions[:, kept] / variances[kept].sqrt(), torch.ones_like(weight)]
    )
    index = torch.as_tensor(bought, device=weight.device)
    totals = scores.new_zeros(len(valued), scores.shape[1]).index_add_(0, index, scores * weight[:, None])
    return totals[:, :-1] / (totals[:, -1:] + PSEUDO_PURCHASES / len(weight))


def _second_choices(choices: ChoiceData, designs: Tensor) -> Tensor | None:
    rows = choices.second_choice_rows
    places = np.full(choices.offered.shape[1], -1)
    places[designs.cpu().numpy()] = np.arange(len(designs))
    first, second = places[choices.outranked_by[rows, :1].reshape(-1)], places[choices.design[rows]]
    if not (both := (first >= 0) & (second >= 0)).any():
        return None
    rows, cells = rows[both], (first * len(designs) + second)[both]
    counts = np.bincount(cells, choices.weight[rows], len(designs) ** 2).reshape(len(designs), -1)
    counts = counts * min(choices.observations(rows), constants.MOST_SECOND_CHOICES) / max(counts.sum(), 1e-9)
    return torch.tensor(counts, dtype=torch.float32, device=designs.device)


def _line_ups(choices: ChoiceData, designs: Tensor) -> LineUps | None:
    sales, columns = SalesByLineUp.of(choices), designs.cpu().numpy()
    offered = sales.offered[:, columns]
    if (offered == offered[0]).all():
        return None
    parts = sales.purchases[:, columns] / sales.dispersion, offered / choices.exposure[columns], 0 * offered
    return LineUps(*(torch.tensor(each[None], dtype=torch.float32, device=designs.device) for each in parts))

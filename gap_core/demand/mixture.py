"""Joins hidden types to observed buyers.

A buyer's chance of a type is that of the designs they are likely to buy: `w_im = sum_j P_ij q(m | j)`. A buyer of
that type adds `log q(m | j)` to each design's utility. With one line-up, the sum over types is the towers' own `P_ij`,
so hidden tastes change who switches to what, and cost nothing in how well purchases are predicted.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.constants import LEAST_RIVALS
from gap_core.demand.hidden.constants import MOST_DRAWN_FROM, TYPED_BUYERS
from gap_core.demand.lineup import Lineup
from gap_core.demand.population import Population, matching_shares, spaced_draws
from gap_core.demand.utility import Valuations, utilities
from gap_core.networks.device import blocks

_BANDS = 7  # about the root of the draws for each type


@dataclass(frozen=True)
class Mixture:
    """With one type, there are no hidden tastes, and every method gives the plain logit's answer."""

    existing: Valuations
    log_exposure: Tensor | float = 0.0  # [D]: the part of all purchases for which each design was on offer
    # With regions, a buyer's choice set is their region. Each has a row of `log_exposure`, and a column of the vectors.
    regions: int = 0

    @property
    def is_plain(self) -> bool:
        return self.existing.types == 1

    def type_chances(self, at_list_prices: Tensor, choice_set: Tensor | None = None) -> Tensor:
        """Return each buyer's chance of each type [C, types], given their utilities for the existing designs."""
        exposure = torch.as_tensor(self.log_exposure)
        bought = (at_list_prices + (exposure[choice_set] if self.regions else exposure)).softmax(1)
        return bought @ self.existing.type_odds / self.existing.by_type.shape[1]

    def crowding(self, shares: Tensor, weights: Tensor, buying: float = 1.0) -> Tensor:
        """Return how much steeper [D] a price slope must be, for a design to lose as much as in a plain logit.

        A design is a large part of what its own types buy, so they have fewer places to go. `shares` [R, D] are those
        in some regions, which have these `weights`.
        """
        odds, sold = self.existing.type_odds, (weights @ shares).clamp(min=1e-30)
        within = (
            (shares @ odds).clamp(min=1e-30).reciprocal() @ odds.square().T / self.existing.by_type.shape[1]
        )
        plain, typed = (weights @ (shares.square() * each) / sold for each in (1, within))
        return (
            (1 - buying * plain).clamp(min=LEAST_RIVALS) / (1 - buying * typed).clamp(min=LEAST_RIVALS)
        ).clamp(min=1)

    def log_probabilities(self, chances: Tensor, offered: Tensor, designs: Valuations) -> Tensor:
        """Return the log of each buyer's chance of each design [C, n], given their utilities for what is `offered`."""
        odds = offered.softmax(1)
        factors = (chances / (odds @ designs.type_odds).clamp(min=1e-30)) @ designs.type_odds.T
        return offered.log_softmax(1) + factors.clamp(min=1e-30).log()

    def predictions(self, population: Population, lineup: Lineup) -> Iterator[tuple[slice, Tensor]]:
        """Yield blocks of buyers, each with its log probabilities [buyers, n] summed over every type."""
        population = self._in_regions(population)
        for block, offered in population.utilities(lineup.designs, lineup.choice_sets):
            if self.is_plain:
                yield block, offered.log_softmax(1)
            else:
                chances = self.type_chances(
                    utilities(population.tastes.take(block), self.existing), population.choice_set[block]
                )
                yield block, self.log_probabilities(chances, offered, lineup.designs)

    def simulator(self, population: Population, offered: np.ndarray) -> ChoiceSimulator:
        """Return a simulator of typed buyers, in which the existing designs have their exact shares."""
        lineup, typed = Lineup.of(self.existing, offered), self.typed(population)
        if self.is_plain:
            return ChoiceSimulator(typed, lineup)
        if self.regions or (offered.all() and not torch.as_tensor(self.log_exposure).abs().max() > 1e-6):
            exact = self._in_regions(population).shares(self.existing, lineup.choice_sets)
        else:
            parts = [
                population.weight[block] @ each.softmax(1)
                for block, each in self.predictions(population, lineup)
            ]
            exact = torch.stack(parts).double().sum(0)
        matched = matching_shares(lambda each: typed.shares(each, lineup.choice_sets), self.existing, exact)
        return ChoiceSimulator(
            typed, Lineup(matched, lineup.offered, matched.constants - self.existing.constants)
        )

    def typed(self, population: Population) -> Population:
        """Return pairs of a buyer and a type that stand for this population, in the order of the types."""
        population, device = self._in_regions(population), population.weight.device
        if self.is_plain:
            return population
        if len(population) * self.existing.types <= TYPED_BUYERS:
            return self._every_pair(population)
        # With like buyers side by side, evenly spaced draws are true to their tastes as well as to their types.
        few = population.take(self._by_taste(population)).sample(MOST_DRAWN_FROM)
        masses = np.empty((self.existing.types, len(few)), np.float32)
        for block in blocks(len(few), len(self.existing), device):
            chances = self.type_chances(
                utilities(few.tastes.take(block), self.existing), few.choice_set[block]
            )
            masses[:, block] = (chances.T * few.weight[block]).cpu().numpy()
        hidden_type, rows = (
            torch.as_tensor(each, device=device)
            for each in np.divmod(spaced_draws(masses.reshape(-1), TYPED_BUYERS), len(few))
        )
        weight = few.weight.new_full((TYPED_BUYERS,), 1 / TYPED_BUYERS)
        return Population(few.tastes.take(rows), weight, few.choice_set[rows], few.buyer[rows], hidden_type)

    def _in_regions(self, population: Population) -> Population:
        if not self.regions:
            return population
        tastes, own = population.tastes, functional.one_hot(population.choice_set.long(), self.regions)
        return replace(population, tastes=replace(tastes, vectors=torch.cat([tastes.vectors, own], 1)))

    def _every_pair(self, population: Population) -> Population:
        chances = self.type_chances(utilities(population.tastes, self.existing), population.choice_set)
        weight = (chances.T * population.weight).flatten()
        pairs = torch.arange(len(weight), device=weight.device)
        rows = pairs % len(population)
        return replace(
            population.take(rows), weight=weight / weight.sum(), hidden_type=pairs // len(population)
        )

    def _by_taste(self, population: Population) -> Tensor:
        """Order buyers in bands along the main direction of their utilities, and within a band along the second."""
        vectors, tastes = self.existing.factor - self.existing.factor.mean(0), population.tastes.factor
        _, sizes, turns = torch.linalg.svd(vectors, full_matrices=False)
        felt = (tastes - tastes.mean(0)) @ turns.T * sizes
        main, second = (felt @ torch.linalg.eigh(felt.T @ felt).eigenvectors[:, [-1, -2]]).T
        band = main.argsort(stable=True).argsort() * _BANDS // len(main)
        return (band * len(main) + second.argsort(stable=True).argsort()).argsort()

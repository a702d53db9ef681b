"""Joint draws of the shares before and after a scenario, from which every interval of it is read."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.lineup import Lineup
from gap_core.planning.constants import INTERVAL_BUYERS, INTERVAL_DRAWS


@dataclass(frozen=True)
class Outcomes:
    """Shares [n], and draws of them [n, draws]. Draws before and after share their errors, so a change is surer."""

    shares: np.ndarray
    draws: np.ndarray

    def __sub__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(self.shares - other.shares, self.draws - other.draws)

    def summed(self, groups: list[int], count: int) -> "Outcomes":
        """Add up the rows into `count` groups, given each row's."""
        shares, draws = np.zeros(count), np.zeros((count, self.draws.shape[1]))
        np.add.at(shares, groups, self.shares)
        np.add.at(draws, groups, self.draws)
        return Outcomes(shares, draws)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.quantile(self.draws, [0.1, 0.9], axis=1)
        return low.clip(-1, self.shares), high.clip(self.shares, 1)


def outcomes(simulator: ChoiceSimulator, inherited: dict[int, int]) -> Outcomes:
    """Draw every design's uncertain appeal, under each member's hidden tastes in turn.

    `inherited` gives the original of each version of an existing design, whose error it shares.
    """
    designs, shares = simulator.lineup.designs, simulator.current_shares
    order = np.random.default_rng(0).permuted(np.tile(np.arange(INTERVAL_DRAWS), (len(shares), 1)), axis=1)
    normal = torch.special.ndtri(torch.as_tensor((order + 0.5) / INTERVAL_DRAWS)).to(designs.spread)
    errors, versions, originals = designs.spread[:, None] * normal, list(inherited), list(inherited.values())
    own = (designs.spread[versions] ** 2 - designs.spread[originals] ** 2).clamp(min=0).sqrt()
    errors[versions] = errors[originals] + own[:, None] * normal[versions]

    members = _by_member(simulator)
    parts, expected = zip(*map(_drawn, members, errors.exp().tensor_split(len(members), 1)), strict=True)
    usual = torch.stack(expected).mean(0)[:, None]
    draws = shares[:, None] * (torch.cat(parts, 1) / usual).nan_to_num(1.0)
    return Outcomes(shares.cpu().numpy(), draws.cpu().numpy())


def _by_member(simulator: ChoiceSimulator) -> list[ChoiceSimulator]:
    population, designs = simulator.population, simulator.lineup.designs
    if population.hidden_type is None:
        return [simulator.sample(INTERVAL_BUYERS)]
    # What the members make of a newcomer's opening is in its spread already.
    level = replace(designs, by_type=designs.by_type.log_softmax(2))
    lineup = Lineup(level, simulator.lineup.offered)
    member = population.hidden_type // designs.by_type.shape[2]
    return [
        ChoiceSimulator(population.take(member == each), lineup) for each in range(designs.by_type.shape[1])
    ]


def _drawn(simulator: ChoiceSimulator, boosts: Tensor) -> tuple[Tensor, Tensor]:
    """Return the shares [n, draws] when each design's odds are multiplied by its `boosts`, and those without."""
    drawn, expected = torch.zeros_like(boosts), torch.zeros_like(boosts[:, 0])
    for block, utility in simulator.utilities():
        chances, weight = utility.softmax(1), simulator.population.weight[block]
        drawn += chances.T @ (weight[:, None] / (chances @ boosts))
        expected += weight @ chances
    return boosts * drawn, expected

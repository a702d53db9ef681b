"""Joint draws of the volumes before and after a scenario, from which every interval of it is read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.lineup import Lineup
from gap_core.planning.constants import INTERVAL_BUYERS, INTERVAL_DRAWS

ENDS = ("", "_low", "_high")


@dataclass(frozen=True)
class Outcomes:
    """Figures [n], and draws of them [n, draws]. Draws before and after share their errors, so a change is surer."""

    values: np.ndarray
    draws: np.ndarray

    @classmethod
    def of(cls, values: Tensor, draws: Tensor) -> Self:
        return cls(values.double().cpu().numpy(), draws.double().cpu().numpy())

    def __sub__(self, other: Outcomes) -> Outcomes:
        return Outcomes(self.values - other.values, self.draws - other.draws)

    def __mul__(self, other: Outcomes | float) -> Outcomes:
        if isinstance(other, Outcomes):
            return Outcomes(self.values * other.values, self.draws * other.draws)
        return Outcomes(self.values * other, self.draws * other)

    def summed(self, groups: list[int], count: int) -> Outcomes:
        """Add up the rows into `count` groups, given each row's."""
        values, draws = np.zeros(count), np.zeros((count, self.draws.shape[1]))
        np.add.at(values, groups, self.values)
        np.add.at(draws, groups, self.draws)
        return Outcomes(values, draws)

    def as_shares(self) -> Outcomes:
        return Outcomes(self.values / self.values.sum(), self.draws / self.draws.sum(0))

    def interval(self, within: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.quantile(self.draws, [0.1, 0.9], axis=1)
        return low.clip(-within, self.values), high.clip(self.values, within)

    def columns(self, name: str, within: float = np.inf) -> dict[str, np.ndarray]:
        return {
            name + end: each for end, each in zip(ENDS, (self.values, *self.interval(within)), strict=True)
        }


def normal_draws(rows: int, draws: int = INTERVAL_DRAWS, seed: int = 0) -> Tensor:
    """Return evenly spaced standard normals [rows, draws], each row in its own order. More rows only add to them."""
    order = np.random.default_rng(seed).permuted(np.tile(np.arange(draws), (rows, 1)), axis=1)
    return torch.special.ndtri(torch.as_tensor((order + 0.5) / draws))


def errors_of(spread: Tensor, inherited: dict[int, int], seed: int = 0) -> Tensor:
    """Draw errors [n, draws]. `inherited` gives the original of each version of a design, whose error it shares."""
    normal, versions, originals = (
        normal_draws(len(spread), seed=seed).to(spread),
        [*inherited],
        [*inherited.values()],
    )
    errors, own = (
        spread[:, None] * normal,
        (spread[versions] ** 2 - spread[originals] ** 2).clamp(min=0).sqrt(),
    )
    errors[versions] = errors[originals] + own[:, None] * normal[versions]
    return errors


def outcomes(
    simulator: ChoiceSimulator, today: Lineup, inherited: dict[int, int], slope_spread: float = 0.0
) -> Outcomes:
    """Return volumes, by drawing every design's uncertain appeal under each member's hidden tastes in turn.

    The part of a version's doubt that comes from `slope_spread` is drawn once for them all, as they share the slope.
    """
    designs, volumes = simulator.lineup.designs, simulator.current_volumes
    repriced = torch.zeros_like(designs.spread)
    repriced[[*inherited]] = (
        designs.price_premiums[[*inherited]] - designs.price_premiums[[*inherited.values()]]
    )
    by_slope = slope_spread * repriced[:, None]
    spread = (designs.spread**2 - by_slope[:, 0] ** 2).clamp(min=0).sqrt() if slope_spread else designs.spread
    errors = errors_of(spread, inherited) + by_slope * normal_draws(1, seed=1).to(spread)

    members, offered = _by_member(simulator), functional.pad(today.offered, (0, len(designs) - len(today)))
    boosts = errors.exp().tensor_split(len(members), 1)
    parts, expected = zip(
        *(_drawn(*each, offered) for each in zip(members, boosts, strict=True)), strict=True
    )
    usual = torch.stack(expected).mean(0)[:, None]
    return Outcomes.of(volumes, volumes[:, None] * (torch.cat(parts, 1) / usual).nan_to_num(1.0))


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


def _drawn(simulator: ChoiceSimulator, boosts: Tensor, offered_today: Tensor) -> tuple[Tensor, Tensor]:
    """Return the volumes [n, draws] when each design's odds are multiplied by its `boosts`, and those without.

    In every draw, buying nothing is worth what leaves today's market its size.
    """
    drawn, expected = torch.zeros_like(boosts), torch.zeros_like(boosts[:, 0])
    outside = simulator.population.outside
    today = ChoiceSimulator(
        simulator.population, replace(simulator.lineup, offered=offered_today)
    ).utilities()
    for block, utility in simulator.utilities():
        chances, weight = utility.softmax(1), simulator.population.weight[block]
        totals = chances @ boosts
        if outside is not None:
            was = next(today)[1]
            then = (was - utility.logsumexp(1, keepdim=True)).exp()
            abstaining = (outside[block] - was.logsumexp(1)).sigmoid()
            totals, weight = totals.lerp(then @ boosts, abstaining[:, None]), weight * (1 - abstaining)
            expected += (weight / (1 - abstaining + abstaining * then.sum(1))) @ chances
        else:
            expected += weight @ chances
        drawn += chances.T @ (weight[:, None] / totals)
    return boosts * drawn, expected

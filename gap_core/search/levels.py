"""The search in a market with tasks. Its attributes have levels, so it climbs by trying one at a time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.utility import Valuations
from gap_core.model.costs import ImpliedPrices
from gap_core.progress import track
from gap_core.search import constants
from gap_core.search.grouping import best_first, distinct_best
from gap_core.search.objectives import Objective
from gap_core.search.proposals import Proposals
from gap_core.search.search import Search


@dataclass(frozen=True)
class LevelProposals(Proposals):
    """A survey varies the brand like any other attribute, so it may decide the ranking."""

    seeks_profit: bool

    @cached_property
    def averaged(self) -> Tensor | None:
        return None

    def valued(self, designs: Tensor) -> Valuations:
        """Beside purchases, doubt is held against a concept, or the search would seek out what is known least."""
        valued = super().valued(designs)
        caution = constants.SURVEYED_PESSIMISM * (self.fitted.rivals == "purchases")
        return replace(
            valued,
            constants=valued.constants - caution * (valued.spread**2 - valued.luck**2).clamp(min=0).sqrt(),
        )

    def is_new(self, designs: Tensor) -> Tensor:
        return self.fitted.distance.novelty(designs) >= 1

    def has_maker(self, designs: Tensor) -> Tensor:
        """Nobody would make a design for less than it costs, or far less than the market charges for its like.

        A survey's respondents will happily take everything at the lowest price.
        """
        fitted, price = self.fitted, self.fitted.roles.price
        made = (
            super().has_maker(designs)
            if fitted.rivals == "purchases"
            else torch.ones_like(designs[:, 0]).bool()
        )
        if not (price and len(designs)):
            return made
        real, index = self.space.encoder.real(price), self.space.encoder.positions[price]
        prices = torch.as_tensor(real.restore(designs[:, index].cpu().numpy()), device=designs.device)
        highest, floor = real.snap(self.space.bounds[index, 1:], *self.space.bounds[index])[0], 0 * prices
        if self._implied and not (self.seeks_profit and fitted.rivals != "purchases"):
            implied = self._implied.ridge(self._implied.features(designs)).exp()
            floor = ((1 - constants.DEEPEST_DISCOUNT) * implied).clamp(max=highest)
        if fitted.costs:
            floor = floor.maximum(fitted.costs.of_new(designs, prices, Valuations.plain(designs)).cost)
        # A user who limits the price is asking what is best within that.
        floor = floor.clamp(max=highest) if price in self.space.constraints.names else floor
        return made & (prices >= floor - 1e-4 * abs(highest))

    def comes_first(self, designs: Tensor) -> Tensor:
        """Every concept has been valued as it is, so none needs a head start."""
        return torch.zeros_like(designs[:, 0], dtype=torch.bool)

    @cached_property
    def _implied(self) -> ImpliedPrices | None:
        fitted = self.fitted
        implied = ImpliedPrices(fitted.model, fitted.roles, fitted.designs, fitted.on_sale)
        return implied if fitted.rivals != "shown" and implied.rows.any() else None


class LevelSearch(Search):
    @cached_property
    def proposals(self) -> Proposals:
        return LevelProposals(self.fitted, self.space, self.settings.objective == "profit")

    def climb(self, drawn: Tensor, feasible: Tensor, steps: int = constants.EXCHANGES) -> Tensor:
        """Return every allowed design that the climbers passed through or tried last. Each takes its best change."""
        distance, pool = self.fitted.distance, drawn[feasible]
        values = self._values(pool)
        pool = best_first(pool[values.isfinite()], values[values.isfinite()])
        climbers = pool[distinct_best(distance, pool, constants.CLIMBERS)]
        visited = [climbers]
        for _ in track(range(steps if len(climbers) else 0), "Searching"):
            changed = self.space.realize(self._changes(climbers).flatten(0, 1))[1]
            values = self._values(changed).view(len(climbers), -1)
            best = values.max(1)
            moved = (best.values > self._values(climbers) + 1e-4).nonzero()[:, 0]
            if not len(climbers := changed.unflatten(0, values.shape)[moved, best.indices[moved]]):
                break
            visited.append(climbers := _each_once(climbers))
        return _each_once(torch.cat(visited))

    def rank(self, candidates: Tensor) -> tuple[Tensor, list[int]]:
        return super().rank(_each_once(candidates))

    def _values(self, designs: Tensor) -> Tensor:
        """Return the log objective [n], or minus infinity for a design that may not be proposed."""
        values = torch.full_like(designs[:, 0], -torch.inf).double()
        if len(designs) and (allowed := self.proposals.is_allowed(designs)).any():
            values[allowed] = self._objective.log_value(
                self.proposals.valued(designs[allowed]), designs[allowed]
            ).double()
        return values

    @cached_property
    def _objective(self) -> Objective:
        return self.objective(self.fitted.simulator).among(constants.EXCHANGE_BUYERS)

    def _changes(self, designs: Tensor) -> Tensor:
        """Return [n, changes, W]: each design with one attribute changed, alone and with a step in the price."""
        space, changes = self.space, []
        for attribute in space.encoder.attributes:
            block = space.encoder.blocks[attribute.name]
            if attribute.name in space.constraints.levels:
                continue
            for value in self._other_values(attribute.name, designs[:, block]):
                changes.append(designs.clone())
                changes[-1][:, block] = value
        alone = torch.stack([designs, *changes], 1)
        if not (price := self.fitted.roles.price):
            return alone
        # A feature may pay only at a higher price, and the price may fall only once a feature goes.
        real, index = space.encoder.real(price), space.encoder.positions[price]
        step = constants.PRICE_STEP
        if len(real.allowed) > 1:
            step = float(np.diff(real.normalize(np.array(real.allowed))).mean())
        steps = (torch.arange(designs.shape[1], device=designs.device) == index) * step
        return torch.cat([alone, alone + steps, alone - steps], 1)

    def _other_values(self, name: str, own: Tensor) -> list[Tensor]:
        encoder = self.space.encoder
        if encoder.attribute(name).kind == "binary":
            return [1 - own]
        if encoder.attribute(name).kind == "categorical":
            return list(torch.eye(own.shape[1]).to(own))
        if allowed := encoder.real(name).allowed:
            return list(own.new_tensor(encoder.real(name).normalize(np.array(allowed))))
        # Real designs' numbers move together. To move one alone would only find the slack in a fitted model.
        if self.fitted.rivals == "purchases" and name not in (
            self.fitted.roles.price,
            *self.fitted.model.figures["untried"],
        ):
            return []
        return [own + step for step in constants.REAL_STEPS]


def _each_once(designs: Tensor) -> Tensor:
    return designs.cpu().unique(dim=0).to(designs.device)

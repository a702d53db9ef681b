"""Part-worths as a planner reads them: for each level, each person and each segment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn import functional

from gap_core.data.tables import Table, with_blanks
from gap_core.demand.constants import INTERVAL_Z
from gap_core.demand.tasks.constants import WIDENING
from gap_core.demand.tasks.demand import PartWorthDemand
from gap_core.encoding.geometry import k_means, squared_distances
from gap_core.errors import InputError
from gap_core.model.fitted_market import FittedMarket
from gap_core.networks.repeatability import seeded
from gap_core.planning import constants
from gap_core.planning.buyers import buyer_profiles
from gap_core.planning.columns import with_results
from gap_core.planning.prose import spelled
from gap_core.planning.volume import NOTHING


class Level(NamedTuple):
    attribute: str
    value: float | bool | str | None


def shown_levels(fitted: FittedMarket, name: str) -> Table:
    """Return a column of the levels that the tasks showed. A number with many values has a few across its range."""
    attribute, values = fitted.designs.attribute(name), fitted.model.figures["shown"][name]
    column = values if attribute.kind == "real" else [attribute.levels.index(each) for each in values]
    return Table((attribute,), {name: np.array(column)}, len(column))


@dataclass(frozen=True)
class PartWorths:
    """Each attribute's part-worths add up to zero over its levels. They are in the tasks' log odds."""

    fitted: FittedMarket
    demand: PartWorthDemand

    @classmethod
    def of(cls, fitted: FittedMarket) -> Self:
        if (demand := fitted.model.part_worths) is None:
            raise InputError(
                "Part-worths need choice tasks. Name their file as `choices` in the market file."
            )
        return cls(fitted, demand)

    def of_each_person(self) -> pl.DataFrame:
        assert self.fitted.roles.tasks is not None
        respondents, (levels, columns) = self.demand.people.respondents, self._levels
        worths = self.demand.people.signed(respondents.means) @ columns.T
        named = {
            f"{each.attribute} = {spelled(each.value)}": row
            for each, row in zip(levels, worths.T.cpu().numpy(), strict=True)
        }
        if self.demand.can_buy_nothing:
            named[NOTHING] = (self.demand.people.signed(respondents.means) @ self._nothing).cpu().numpy()
        ids = pl.DataFrame(
            [pl.Series(" ".join(self.fitted.roles.tasks.buyer_id) or "buyer", respondents.ids, pl.String)]
        )
        return with_results(ids, {"segment": self._segment.cpu().numpy() + 1} | named)

    def summary(self) -> dict[str, Any]:
        """Return each attribute's importance and average part-worths, and the main segments."""
        drawn, draws = self.demand.people.respondents.sample()
        (levels, columns), draws = self._levels, self.demand.people.signed(draws)
        worths = draws @ columns.T
        errors = (
            INTERVAL_Z
            * WIDENING
            * (columns @ self.demand.valuer.covariance * columns).sum(1).clamp(min=0).sqrt()
        )
        means, spreads, importance = worths.mean(0), worths.std(0), self._importance(worths)
        figures = torch.column_stack([means, means - errors, means + errors, spreads]).tolist()
        attributes = [
            {
                "attribute": name,
                "importance": share,
                "levels": [
                    {"value": level.value} | dict(zip(("worth", "low", "high", "spread"), row, strict=True))
                    for level, row in zip(levels, figures, strict=True)
                    if level.attribute == name
                ],
            }
            for name, share in sorted(importance.items(), key=lambda item: -item[1])
        ]
        return {"attributes": attributes, "segments": self._segments(self._segment[drawn], worths)}

    def _segments(self, member: Tensor, worths: Tensor) -> list[dict[str, Any]]:
        if len(self._centres) == 1:
            return []
        tastes, facing = self.fitted.simulator.population.tastes, self._levels[0]
        own = torch.column_stack([tastes.vectors, tastes.price_slopes])
        nearest = squared_distances(own, self._centres).argmin(1)
        profiles = buyer_profiles(self.fitted, functional.one_hot(nearest, len(self._centres)) + 1e-9, most=3)
        segments = []
        for number, profile in enumerate(profiles):
            own = worths[member == number]
            apart = own.mean(0) - worths.mean(0)
            # Of each attribute, only the level that the segment likes most, against everyone else, is told.
            liked = {facing[place].attribute: place for place in apart.argsort(stable=True).tolist()}
            told = sorted(liked.values(), key=lambda place: -float(apart[place]))[: constants.SEGMENT_TRAITS]
            segments.append(
                {
                    "segment": number + 1,
                    "share": len(own) / len(worths),
                    "people": int((self._segment == number).sum()),
                    "importance": self._importance(own),
                    "favours": [self._leaning(facing[place]) for place in told],
                    "buying": float(self.fitted.simulator.buying[nearest == number].mean().nan_to_num())
                    if self.demand.can_buy_nothing
                    else None,
                    "buyers": profile,
                }
            )
        return segments

    def _leaning(self, level: Level) -> str:
        """Say in words what it means to like this level more than others do."""
        name, values = level.attribute, self.fitted.model.figures["shown"][level.attribute]
        if isinstance(level.value, bool):
            return f"{'wants' if level.value else 'cares less for'} {name}"
        if name == self.fitted.roles.price:
            return f"minds {name} {'more' if level.value == values[0] else 'less'}"
        return f"leans to {name} {spelled(level.value)}"

    def _importance(self, worths: Tensor) -> dict[str, float]:
        """An attribute's importance to a person is the range of its part-worths, over the sum of all such ranges."""
        owners = [each.attribute for each in self._levels[0]]
        names = list(dict.fromkeys(owners))
        parts = worths.split([owners.count(name) for name in names], 1)
        ranges = torch.stack([each.amax(1) - each.amin(1) for each in parts], 1)
        return dict(
            zip(names, (ranges / ranges.sum(1, keepdim=True).clamp(min=1e-9)).mean(0).tolist(), strict=True)
        )

    @cached_property
    def _levels(self) -> tuple[list[Level], Tensor]:
        """Return every level, and the columns [levels, F] that give its part-worth."""
        levels, columns = [], []
        for name, own in self._own_columns.items():
            table = shown_levels(self.fitted, name)
            levels += [Level(name, table.label(name, row)) for row in range(table.rows)]
            columns.append(own - own.mean(0))
        return levels, torch.cat(columns)

    @cached_property
    def _own_columns(self) -> dict[str, Tensor]:
        model = self.fitted.model
        tables = {
            name: with_blanks(shown_levels(self.fitted, name), model.encoders.designs.attributes)
            for name in model.figures["shown"]
        }
        return {name: self.demand.columns(model.encode(table)) for name, table in tables.items()}

    @property
    def _nothing(self) -> Tensor:
        """Choosing nothing is measured from a design whose part-worths add up to zero."""
        columns = -torch.stack([each.mean(0) for each in self._own_columns.values()]).sum(0)
        columns[self.demand.columns.buying] = -1
        return columns

    @cached_property
    def _segment(self) -> Tensor:
        return squared_distances(self.demand.people.respondents.means, self._centres).argmin(1)

    @cached_property
    def _centres(self) -> Tensor:
        """Add segments while each stays large and the last explains much. They come largest first."""
        respondents = self.demand.people.respondents
        points = respondents.means[:: 1 + len(respondents.means) // constants.SEGMENTED_PEOPLE].cpu()
        centres = points.mean(0, keepdim=True)
        left = total = float((points - centres).square().sum())
        fewest = max(constants.LEAST_SEGMENT_BUYERS, constants.LEAST_SEGMENT_SHARE * len(points))
        with seeded(0, points.device):
            for count in range(2, constants.MOST_SEGMENTS + 1 if len(respondents.varying) else 0):
                members = [k_means(points, count) for _ in range(constants.SEGMENT_STARTS)]
                trials = [(each.sum(0), each.T @ points / each.sum(0)[:, None]) for each in members]
                misses = [float(squared_distances(points, each).amin(1).sum()) for _, each in trials]
                sizes, found = trials[int(np.argmin(misses))]
                if sizes.min() < fewest or left - min(misses) < constants.SEGMENT_GAIN * total:
                    break
                centres, left = found[sizes.argsort(descending=True, stable=True)], min(misses)
        return centres.to(respondents.means.device)

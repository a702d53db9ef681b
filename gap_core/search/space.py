"""The designs that a search may propose: in bounds, as round as the market's own, and within the user's constraints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tables import Table
from gap_core.errors import InputError
from gap_core.model.gap_model import GapModel
from gap_core.search.constants import ORDERED_UP_TO, ORDERING_EVIDENCE


@dataclass(frozen=True)
class Constraints:
    """For each attribute that is named, a real's least and greatest value, or the code of a required level."""

    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    levels: Mapping[str, int] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [*self.ranges, *self.levels]


class DesignSpace:
    def __init__(self, model: GapModel, constraints: Constraints) -> None:
        self.model, self.constraints, self.encoder = model, constraints, model.encoders.designs
        self.layout = model.layout
        self.fixed = [self.encoder.positions[name] for name in constraints.names]
        self.bounds = np.array([self._bounds(real.attribute.name) for real in self.encoder.reals]).reshape(
            -1, 2
        )
        normalized = [
            real.normalize(ends) for real, ends in zip(self.encoder.reals, self.bounds, strict=True)
        ]
        self.low, self.high = torch.tensor(np.array(normalized).reshape(-1, 2).T).to(model.designs)
        self.forced_logits = model.designs.new_zeros(self.layout.width)
        for name, code in constraints.levels.items():
            block = self.encoder.blocks[name]
            if block.start < self.layout.reals + self.layout.binaries:
                self.forced_logits[block] = 1e4 if code else -1e4
            else:
                self.forced_logits[block.start + code] = 1e4

    def _bounds(self, name: str) -> tuple[float, float]:
        """Cut what existing designs span to the constraint. One that lies outside gives its nearest round value."""
        real = self.encoder.real(name)
        if name not in self.constraints.ranges:
            return real.low, real.high
        low, high, decimals = real.round_ends(*self.constraints.ranges[name])
        if decimals and real.is_count:
            raise InputError(
                f"Every design has a whole number for '{name}', and {self.describe(name)} allows none. Give one."
            )
        return float(np.clip(real.low, low, high)), float(np.clip(real.high, low, high))

    def confine(self, outputs: Tensor) -> Tensor:
        """Put the reals of decoder outputs in bounds, and make the required levels certain."""
        reals, logits = (outputs + self.forced_logits).tensor_split([self.layout.reals], 1)
        return torch.cat([reals.clamp(self.low, self.high), logits], 1)

    def realize(self, vectors: Tensor) -> tuple[Table, Tensor]:
        """Round designs in the market's units, and encode them again, so that what is reported is what is scored."""
        table = self.encoder.decode(vectors.detach().cpu().numpy())
        columns = dict(table.columns)
        reals = [real.attribute.name for real in self.encoder.reals]

        def snap(index: int, values: np.ndarray) -> None:
            columns[reals[index]] = self.encoder.reals[index].snap(values, *self.bounds[index])

        for index, name in enumerate(reals):
            snap(index, columns[name])
        for lesser, greater in self._orderings * 2:
            snap(lesser, np.minimum(columns[reals[lesser]], columns[reals[greater]]))
            snap(greater, np.maximum(columns[reals[lesser]], columns[reals[greater]]))
        table = Table(table.attributes, columns, table.rows)
        return table, self.model.encode(table)

    @cached_property
    def _orderings(self) -> list[tuple[int, int]]:
        """Pairs of reals, such as city and highway mileage, that overlap yet keep their order in every design."""
        if not 1 < self.layout.reals <= ORDERED_UP_TO:
            return []
        table = self.encoder.decode(self.model.designs.cpu().numpy())
        values = np.stack([table.columns[real.attribute.name] for real in self.encoder.reals], 1)
        reversed_somewhere = (
            values[:, :, None] > values[:, None, :] + 1e-5 * np.abs(values[:, None, :])
        ).any(0)
        strangers = np.roll(values, len(values) // 2, 0)
        reversed_by_chance = (values[:, :, None] > strangers[:, None, :]).sum(0) >= ORDERING_EVIDENCE
        return [
            (int(lesser), int(greater))
            for lesser, greater in np.argwhere(~reversed_somewhere & reversed_by_chance)
        ]

    def describe(self, name: str) -> str:
        if name in self.constraints.levels:
            return f"{name} = {self.encoder.attribute(name).levels[self.constraints.levels[name]]}"
        low, high = self.constraints.ranges[name]
        return f"{name} = {low:g}" if low == high else f"{name} from {low:g} to {high:g}"

    def binding(self, rejected: Tensor) -> str:
        """Name the constraint whose attribute fits worst with the rest, in the rejected concepts that came closest."""
        feasibility, names = self.model.feasibility, self.constraints.names
        closest = rejected[feasibility.judge(rejected).nll.argsort()[:50]]
        misfit = feasibility.misfit(closest)
        return names[int(misfit.mean(0)[[self.encoder.positions[name] for name in names]].argmax())]

    def unmet(self, binding: str) -> str:
        others = [self.describe(name) for name in self.constraints.names if name != binding]
        message = (
            f"No buildable concept meets the constraints. The one that binds is {self.describe(binding)}"
        )
        message += f", given {' and '.join(others)}." if others else "."
        if binding in self.constraints.ranges:
            real = self.encoder.real(binding)
            message += f" Existing designs span {real.low:g} to {real.high:g}."
        return f"{message} Loosen or remove it."

"""Designs as normalized vectors, and vectors back as designs in the market's own units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np

from gap_core.data.tables import MISSING_CODE, Attribute, Table
from gap_core.encoding.constants import FEW_VALUES, FURTHEST, LOG_SKEW_ALLOWANCE
from gap_core.encoding.levels import match_levels, with_levels

_MOST_DECIMALS = 9


@dataclass(frozen=True)
class Real:
    """A real attribute: `(x or log x, less mean) / scale`, and the values that a concept may take."""

    attribute: Attribute
    logged: bool
    mean: float
    scale: float
    low: float
    high: float
    decimals: int
    allowed: Sequence[float]

    @classmethod
    def fit(cls, attribute: Attribute, values: np.ndarray) -> Self:
        seen = values[~np.isnan(values)]
        if not len(seen):
            seen = np.zeros(1)
        distinct = np.unique(seen)
        # Engineering relations between positive quantities are mostly products, which logs make linear.
        logged = bool(distinct[0] > 0 and _skew(np.log(seen)) < _skew(seen) + LOG_SKEW_ALLOWANCE)
        scaled = np.log(seen) if logged else seen
        scale = float(scaled.std()) if len(distinct) > 1 else 1.0
        finest = int(np.clip(3 - np.floor(np.log10(seen.std() or 1)), 0, _MOST_DECIMALS))
        # Medians of whole numbers leave a few halves, so most values decide the precision, not all.
        decimals = next((n for n in range(finest) if np.mean(seen.round(n) == seen) >= 0.8), finest)
        allowed = distinct if len(distinct) <= min(FEW_VALUES, max(1, len(seen) // 4)) else distinct[:0]
        if len(on_grid := allowed[allowed.round(decimals) == allowed]):
            allowed = on_grid
        low, high = float(distinct[0]), float(distinct[-1])
        return cls(attribute, logged, float(scaled.mean()), scale, low, high, decimals, allowed.tolist())

    def scaled(self, factor: float) -> Self:
        """Return the same attribute where every value is this many times as large."""
        mean, scale = (
            (self.mean + np.log(factor), self.scale)
            if self.logged
            else (self.mean * factor, self.scale * factor)
        )
        # Values that were few stop being the market's own once they are scaled.
        allowed = self.allowed if factor == 1 else ()
        return replace(
            self, mean=mean, scale=scale, low=self.low * factor, high=self.high * factor, allowed=allowed
        )

    def normalize(self, values: np.ndarray) -> np.ndarray:
        scaled = np.log(np.maximum(values, self.low * 1e-3)) if self.logged else values
        return np.clip((scaled - self.mean) / self.scale, -FURTHEST, FURTHEST)

    def restore(self, normalized: np.ndarray) -> np.ndarray:
        scaled = normalized.astype(np.float64) * self.scale + self.mean
        return np.exp(scaled) if self.logged else scaled

    def snap(self, values: np.ndarray, low: float, high: float) -> np.ndarray:
        """Return the nearest values from `low` to `high` that are as round as the market's own."""
        allowed = np.array([value for value in self.allowed if low <= value <= high])
        if len(allowed):
            return allowed[np.abs(values[:, None] - allowed).argmin(1)]
        first, last, decimals = self.round_ends(low, high)
        return np.clip(values.round(decimals), first, last)

    def round_ends(self, low: float, high: float) -> tuple[float, float, int]:
        """Return the least and the greatest round value in a range, and their decimals.

        They have more decimals than the market's only if the range holds no rounder value.
        """
        for decimals in range(self.decimals, _MOST_DECIMALS + 1):
            step = 10.0**decimals
            first, last = np.ceil(np.round(low * step, 6)) / step, np.floor(np.round(high * step, 6)) / step
            if first <= last:
                return float(np.clip(first, low, high)), float(np.clip(last, low, high)), decimals
        return low, high, _MOST_DECIMALS

    @property
    def is_count(self) -> bool:
        """Like seats or cylinders, where a fraction is no design at all."""
        return self.decimals == 0 and self.high - self.low <= FEW_VALUES and self.high <= 2 * FEW_VALUES


@dataclass(frozen=True)
class DesignEncoder:
    """A vector holds the reals, then the binaries, then a one-hot block per category.

    Within each type, objective attributes precede subjective ones: the paper's six blocks.
    A missing value is NaN across its block. A level never seen in training is a block of zeros.
    """

    reals: Sequence[Real]
    binaries: Sequence[Attribute]
    categories: Sequence[Attribute]
    order: Sequence[str]  # the names as the user's table has them

    @classmethod
    def fit(cls, designs: Table) -> Self:
        reals, binaries, categories = [], [], []
        for attribute in sorted(designs.attributes, key=lambda each: each.subjective):
            values = designs.columns[attribute.name]
            if attribute.kind == "real":
                reals.append(Real.fit(attribute, values))
            elif attribute.kind == "binary":
                binaries.append(attribute)
            else:
                seen = np.unique(values[values >= 0])
                categories.append(with_levels(attribute, seen if len(seen) else [0]))
        return cls(reals, binaries, categories, [each.name for each in designs.attributes])

    @cached_property
    def attributes(self) -> tuple[Attribute, ...]:
        """In the vector's order."""
        return (*(real.attribute for real in self.reals), *self.binaries, *self.categories)

    @cached_property
    def table_attributes(self) -> tuple[Attribute, ...]:
        return tuple(map(self.attribute, self.order))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {each.name: position for position, each in enumerate(self.attributes)}

    def attribute(self, name: str) -> Attribute:
        return self.attributes[self.positions[name]]

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """Each attribute's place in the vector."""
        sizes = [len(each.levels) if each.kind == "categorical" else 1 for each in self.attributes]
        ends = accumulate(sizes)
        return {
            each.name: slice(end - size, end)
            for each, size, end in zip(self.attributes, sizes, ends, strict=True)
        }

    @property
    def width(self) -> int:
        return self.blocks[self.attributes[-1].name].stop

    def scaled(self, factors: Mapping[str, float]) -> Self:
        """Return the encoder that gives the same vectors to designs whose named reals are multiplied by these."""
        return replace(self, reals=[real.scaled(factors.get(real.attribute.name, 1)) for real in self.reals])

    def real(self, name: str) -> Real:
        return self.reals[self.blocks[name].start]

    def encode(self, designs: Table) -> np.ndarray:
        """Return the designs' vectors, as float32 [designs, width]."""
        vectors = np.zeros((self.width, designs.rows), np.float32)
        for index, real in enumerate(self.reals):
            vectors[index] = real.normalize(designs.columns[real.attribute.name])
        for binary in self.binaries:
            codes = match_levels(designs, binary)
            vectors[self.blocks[binary.name]] = np.where(codes < 0, np.nan, codes)
        for category in self.categories:
            codes = match_levels(designs, category)
            one_hot = np.arange(len(category.levels))[:, None] == codes
            vectors[self.blocks[category.name]] = np.where(codes == MISSING_CODE, np.nan, one_hot)
        return np.ascontiguousarray(vectors.T)

    def decode(self, vectors: np.ndarray) -> Table:
        """Turn vectors into the market's units, with each category at its likeliest level. Reals are not rounded."""
        columns = {
            real.attribute.name: real.restore(vectors[:, index]) for index, real in enumerate(self.reals)
        }
        for binary in self.binaries:
            columns[binary.name] = (vectors[:, self.blocks[binary.name].start] > 0.5).astype(np.int8)
        for category in self.categories:
            columns[category.name] = vectors[:, self.blocks[category.name]].argmax(1).astype(np.int32)
        return Table(self.table_attributes, columns, len(vectors))


def _skew(values: np.ndarray) -> float:
    centred = values - values.mean()
    return float(abs(np.mean(centred**3)) / (centred.std() ** 3 or 1))

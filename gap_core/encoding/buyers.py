"""Buyers at about one byte an attribute: numbers as fixed point, categories as slot numbers."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gap_core.data.tables import MISSING_CODE, Attribute, Table
from gap_core.encoding.constants import (
    EMBEDDED_LEVEL_BUYERS,
    EMBEDDED_LEVELS,
    EMBEDDING_WIDTH,
    HEAVY_TAIL,
    ONE_HOT_LEVEL_BUYERS,
    ONE_HOT_LEVELS,
    ONE_HOT_WIDTH,
    STATISTICS_ROWS,
    STEPS_PER_UNIT,
)
from gap_core.encoding.levels import UNSEEN_CODE, match_levels, with_levels
from gap_core.progress import track

RESIDENT_BYTES = 3 << 30  # more than this is kept in a temporary file
_TILE = 32
_GROUP_BYTES = 128 << 20


@dataclass(frozen=True)
class Number:
    """A real or binary column: `(f(x) - mean) / scale`. For heavy tails `f` is `asinh((x - median) / knee)`."""

    attribute: Attribute
    mean: float
    scale: float
    flags_missing: bool
    median: float = 0.0
    knee: float = 0.0

    @classmethod
    def fit(cls, attribute: Attribute, values: np.ndarray) -> Self:
        seen = values[~np.isnan(values)].astype(np.float64)
        flags_missing = 0 < len(seen) < len(values)
        if not len(seen) or seen.min() == seen.max():
            return cls(attribute, 0.0, 0.0, flags_missing)
        mean, deviation = float(seen.mean()), float(seen.std())
        if attribute.kind == "binary":
            return cls(attribute, mean, 0.5, flags_missing)
        if max(seen.max() - mean, mean - seen.min()) < HEAVY_TAIL * deviation:
            return cls(attribute, mean, deviation, flags_missing)
        median = float(np.median(seen))
        knee = 2 * float(np.median(np.abs(seen[seen != median] - median)))
        squashed = np.arcsinh((seen - median) / knee)
        return cls(attribute, float(squashed.mean()), float(squashed.std()), flags_missing, median, knee)

    def encode(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the column in fixed point, with a missing value at the mean, and then its missing flag if it
        has one.
        """
        if self.knee:
            values = np.arcsinh((values - self.median) / self.knee)
        steps = values - self.mean
        steps *= STEPS_PER_UNIT / self.scale if self.scale else 0.0
        missing = np.isnan(steps)
        np.copyto(steps, 0, where=missing)
        yield np.rint(np.clip(steps, -127, 127, out=steps), out=steps)
        if self.flags_missing:
            yield missing * np.int8(STEPS_PER_UNIT)


@dataclass(frozen=True)
class BuyerLayout:
    """A buyer tower's input: numbers, then one-hot slots, then embeddings."""

    numbers: int
    one_hot_slots: int = 0
    embedded: int = 0
    embedded_slots: int = 0

    @property
    def width(self) -> int:
        return self.numbers + self.one_hot_slots + self.embedded * EMBEDDING_WIDTH


@dataclass(frozen=True)
class EncodedBuyers:
    layout: BuyerLayout
    numbers: np.ndarray  # int8 [N, layout.numbers]
    slots: np.ndarray  # [N, categories]: one-hot columns, then embedded ones

    def __len__(self) -> int:
        return len(self.numbers)


@dataclass(frozen=True)
class BuyerEncoder:
    numbers: Sequence[Number]
    one_hot: Sequence[Attribute]
    embedded: Sequence[Attribute]

    @classmethod
    def fit(cls, buyers: Table, rows: np.ndarray, buyer_key: np.ndarray) -> Self:
        keys = buyer_key[rows]
        firsts = np.unique(keys, return_index=True)[1] if _has_repeats(keys) else slice(None)
        sample = rows[:: 1 + len(rows) // STATISTICS_ROWS]
        numbers, one_hot, embedded, slots = [], [], [], 0
        for attribute in track(buyers.attributes, "Measuring buyers"):
            if attribute.kind != "categorical":
                numbers.append(Number.fit(attribute, _as_numbers(buyers, attribute, sample)))
                continue
            counts = _buyers_by_level(
                buyers.columns[attribute.name][rows], len(attribute.levels), keys, firsts
            )
            seen = np.flatnonzero(counts >= ONE_HOT_LEVEL_BUYERS)
            if len(seen) <= ONE_HOT_LEVELS and slots + len(seen) < ONE_HOT_WIDTH:
                one_hot.append(with_levels(attribute, seen))
                slots += len(seen) + 1
            else:
                commonest = np.argsort(-counts, kind="stable")[:EMBEDDED_LEVELS]
                embedded.append(with_levels(attribute, commonest[counts[commonest] >= EMBEDDED_LEVEL_BUYERS]))
        return cls(numbers, one_hot, embedded)

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return (*(number.attribute for number in self.numbers), *self.one_hot, *self.embedded)

    @cached_property
    def layout(self) -> BuyerLayout:
        def slots(categories: Sequence[Attribute]) -> int:
            return sum(len(each.levels) + 1 for each in categories) + 1

        numbers = sum(1 + number.flags_missing for number in self.numbers)
        layout = BuyerLayout(numbers, slots(self.one_hot), len(self.embedded), slots(self.embedded))
        # Matrix units run twice as fast on whole tiles, so a wide input gets a few slots that nothing uses.
        padding = -layout.width % _TILE if layout.width > 8 * _TILE else 0
        return replace(layout, one_hot_slots=layout.one_hot_slots + padding)

    def encode(self, buyers: Table, rows: np.ndarray | None = None) -> EncodedBuyers:
        """Encode these rows, or all of them, a column at a time."""
        count = buyers.rows if rows is None else len(rows)
        picked = slice(None) if rows is None or np.array_equal(rows, np.arange(buyers.rows)) else rows
        numbers = (
            column
            for number in track(self.numbers, "Encoding buyers")
            for column in number.encode(_as_numbers(buyers, number.attribute, picked))
        )
        slots = (
            column for group in (self.one_hot, self.embedded) for column in _as_slots(buyers, group, picked)
        )
        layout = self.layout
        slot_type = np.int16 if layout.embedded_slots < 2**15 else np.int32
        return EncodedBuyers(
            layout,
            _by_row(numbers, (count, layout.numbers), np.int8),
            _by_row(slots, (count, len(self.one_hot) + len(self.embedded)), slot_type),
        )

    def without_rare_levels(self, buyers: Table) -> Table:
        """Return the table with a blank in place of each level that is pooled, so that it can be stored in a result."""
        attributes, columns = {each.name: each for each in buyers.attributes}, dict(buyers.columns)
        for category in (*self.one_hot, *self.embedded):
            known = set(category.levels)
            levels = tuple(level for level in attributes[category.name].levels if level in known)
            attributes[category.name] = replace(category, levels=levels)
            codes = match_levels(buyers, attributes[category.name]).clip(MISSING_CODE)
            columns[category.name] = codes.astype(columns[category.name].dtype)
        return Table(tuple(attributes.values()), columns, buyers.rows)


def _has_repeats(keys: np.ndarray) -> bool:
    return not np.diff(np.sort(keys)).all()


def _buyers_by_level(
    codes: np.ndarray, levels: int, keys: np.ndarray, firsts: np.ndarray | slice
) -> np.ndarray:
    """Count the buyers who have each level. For common levels, the count among their first rows is enough."""
    counts = np.bincount(codes[firsts].astype(np.intp) + 1, minlength=levels + 1)[1:]
    if isinstance(firsts, np.ndarray):
        rare = np.append(counts < EMBEDDED_LEVEL_BUYERS, False)[codes]
        distinct = np.unique(
            keys[rare] + codes[rare].astype(np.uint64) * np.uint64(2**40 + 1), return_index=True
        )[1]
        counts = np.maximum(counts, np.bincount(codes[rare][distinct], minlength=levels))
    return counts


def _as_numbers(buyers: Table, attribute: Attribute, rows: np.ndarray | slice) -> np.ndarray:
    if attribute.kind == "real":
        return buyers.columns[attribute.name][rows]
    return np.array([0, 1, np.nan, np.nan], np.float32).take(match_levels(buyers, attribute, rows))


def _as_slots(
    buyers: Table, categories: Sequence[Attribute], rows: np.ndarray | slice
) -> Iterator[np.ndarray]:
    """Each category has a slot per level and one for missing. One more takes every unseen level."""
    unknown, start = sum(len(each.levels) + 1 for each in categories), 0
    for category in categories:
        lookup = start + np.arange(len(category.levels) + 2, dtype=np.int32)
        lookup[[UNSEEN_CODE, MISSING_CODE]] = unknown, start + len(category.levels)
        yield lookup.take(match_levels(buyers, category, rows))
        start += len(category.levels) + 1


def _by_row(columns: Iterator[np.ndarray], shape: tuple[int, int], dtype: type[np.integer]) -> np.ndarray:
    """Gather columns into a row-major matrix, transposing cache-sized tiles."""
    rows, width = shape
    size = np.dtype(dtype).itemsize
    if rows * width * size > RESIDENT_BYTES:
        with tempfile.TemporaryFile() as file:
            matrix: np.ndarray = np.memmap(file, dtype, "w+", shape=shape)
    else:
        matrix = np.empty(shape, dtype)
    group_width = max(8, min(width, _GROUP_BYTES // max(1, rows * size)))
    group = np.empty((group_width, rows), dtype)
    for index, column in enumerate(columns):
        filled = index % group_width + 1
        group[filled - 1] = column
        if filled == group_width or index + 1 == width:
            for top in range(0, rows, 2048):
                matrix[top : top + 2048, index + 1 - filled : index + 1] = group[:filled, top : top + 2048].T
    return matrix

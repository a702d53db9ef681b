"""Ids: matching a design's across tables, and hashing a buyer's."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from gap_core.data.choices import NO_DESIGN
from gap_core.data.hashing import mix
from gap_core.ingest.column import Column
from gap_core.io.text import BLANKS, Lookup, as_stored_number, fold

_LONGEST_INTEGER = 18  # digits that always fit 64 bits
_ROUNDED = re.compile(r"[0-9][.,][0-9]{1,5}[eE]\+[1-9][0-9]")


@dataclass(frozen=True)
class Keys:
    """A key of one column or several, as codes into its distinct values in a fixed order."""

    codes: np.ndarray
    values: list[tuple[str, ...]]  # a blank part is ""

    @classmethod
    def read(cls, columns: Sequence[Column]) -> Keys:
        codes, values = np.zeros(1, np.int64), [tuple[str, ...]()]
        for column in columns:
            part_codes, labels = column.labels(blanks=[""])
            rounded = np.array([*(bool(_ROUNDED.fullmatch(label)) for label in labels), False])
            if rounded.any():
                problem = (
                    "is an id that a spreadsheet has rounded. Export the column again, formatted as text."
                )
                column.refuse_any(rounded[part_codes], problem)
            labels = ["", *labels]
            pairs = codes * len(labels) + part_codes + 1
            if len(values) * len(labels) <= len(pairs):
                used = np.bincount(pairs) > 0
                found, codes = np.flatnonzero(used), (np.cumsum(used) - 1)[pairs]
            else:
                found, codes = np.unique(pairs, return_inverse=True)
            values = [(*values[pair // len(labels)], labels[pair % len(labels)]) for pair in found.tolist()]
        return cls(codes, values)

    def ids(self) -> list[str]:
        """Return one text for each value. Parts are joined by a space, or by ' / ' where two ids would clash."""
        ids = [" ".join(filter(None, value)) for value in self.values]
        return ids if len(set(map(fold, ids))) == len(ids) else [" / ".join(value) for value in self.values]

    def find(self, wanted: Sequence[tuple[str, ...]]) -> np.ndarray:
        """Return where each wanted value stands among these, or `NO_DESIGN`. One text may spell a whole id."""
        known = list(enumerate(self.values))
        if len(wanted[0]) < len(self.values[0]):
            known = [(place, (text,)) for place, text in self._spellings()]
        lookups = [Lookup(sorted(set(part))) for part in zip(*(value for _, value in known), strict=True)]

        def positions(value: tuple[str, ...]) -> tuple[int | None, ...]:
            return tuple(lookup.find(part) for lookup, part in zip(lookups, value, strict=True))

        places = {positions(value): place for place, value in known}
        return np.array([places.get(positions(value), NO_DESIGN) for value in wanted], np.int32)

    def _spellings(self) -> list[tuple[int, str]]:
        """List each value with its parts joined in both ways, less any text that two values share."""
        spaced = [" ".join(filter(None, value)) for value in self.values]
        uses = Counter(map(fold, spaced))
        unique = [(place, text) for place, text in enumerate(spaced) if uses[fold(text)] == 1]
        return [*enumerate(map(" / ".join, self.values)), *unique]


def is_blank(value: tuple[str, ...]) -> bool:
    return all(fold(part) in BLANKS for part in value)


def joint_codes(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Number the combinations of these columns' values from 0, in order."""
    joint = np.zeros(1, np.int64)
    for values in columns:
        distinct, codes = np.unique(values, return_inverse=True)
        joint = np.unique(joint * len(distinct) + codes, return_inverse=True)[1]
    return joint


def same_pairs(keys: np.ndarray) -> int:
    """Return how many pairs of rows have the same key."""
    sizes = np.unique(keys, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2


def _digest(key: str) -> int:
    """A whole number stands for itself, so that the id 7 is the same stored as a number or as '007'."""
    key = as_stored_number(key)
    if key.isascii() and key.isdigit() and len(key) <= _LONGEST_INTEGER:
        return int(key)
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest())


def hash_labels(labels: Sequence[str]) -> np.ndarray:
    return mix(np.fromiter((_digest(fold(label)) for label in labels), np.uint64, len(labels)) + np.uint64(1))


def hash_ids(columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's hash of its id, and whether the row has no id."""
    hashes, blank = np.zeros(1, np.uint64), np.ones(1, bool)
    for column in columns:
        values = column.plain_numbers
        if values is not None and values.dtype.kind in "iu" and 0 <= values.min() <= values.max() < 10**18:
            digests, empty = values.astype(np.uint64), np.zeros(1, bool)
        else:
            keys, codes = column.texts.keys, column.texts.codes
            digests = np.fromiter(map(_digest, keys), np.uint64, len(keys))[codes]
            empty = np.fromiter((key in BLANKS for key in keys), bool, len(keys))[codes]
        hashes, blank = mix(hashes + digests + np.uint64(1)), blank & empty
    return hashes, np.broadcast_to(blank, hashes.shape)

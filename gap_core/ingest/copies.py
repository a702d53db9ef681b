"""Copies of a row share a buyer's key, so that no split can part them."""

import numpy as np

from gap_core.data.hashing import mix
from gap_core.data.tables import Attribute, Table
from gap_core.ingest.keys import hash_labels

_BLOCK = 2**15  # rows whose temporaries stay in the cache
_JOINT_TERMS = 4096
_FEWEST_PROFILES = 100  # with fewer kinds of buyer, rows that are alike are simply common
_COMPARED_ATTRIBUTES = 32  # enough to tell two buyers apart, where they have ids anyway
_LEAST_RENUMBERED = 0.02  # of the buyers; fewer are more likely alike than copied, since their ids differ


class RowHasher:
    """Hashes purchases by what they say. Their order and their file play no part."""

    def __init__(self, wanted: np.ndarray) -> None:
        self._rows = slice(None) if wanted.all() else np.flatnonzero(wanted)
        self._sums = np.zeros(int(wanted.sum()), np.uint64)
        # Short lists of levels wait as one joint code, so that several columns cost one look-up.
        self._joint_codes, self._joint_terms = np.zeros(len(self._sums), np.int16), np.zeros(1, np.uint64)

    def add(self, attribute: Attribute, values: np.ndarray, undo: bool = False) -> None:
        factor = hash_labels([attribute.name]) | np.uint64(1)
        factor, values = -factor if undo else factor, values[self._rows]
        if attribute.kind == "real":
            for start in range(0, len(values), _BLOCK):
                numbers = np.add(values[start : start + _BLOCK], 0, dtype=np.float32)  # makes -0 into 0
                np.copyto(numbers, np.inf, where=numbers != numbers)  # NaN has many bit patterns.
                terms = numbers.view(np.uint32).astype(np.uint64)
                self._sums[start : start + _BLOCK] += np.multiply(terms, factor[0], out=terms)
            return
        terms = np.append(np.uint64(0), hash_labels(attribute.levels) * factor)  # A blank adds nothing.
        if len(terms) > _JOINT_TERMS:
            self._sums += terms[values.astype(np.intp) + 1]
            return
        if len(terms) * len(self._joint_terms) > _JOINT_TERMS:
            self._settle()
        self._joint_terms = np.add.outer(self._joint_terms, terms).ravel()
        self._joint_codes *= len(terms)
        self._joint_codes += values
        self._joint_codes += 1

    def _settle(self) -> None:
        for start in range(0, len(self._sums), _BLOCK):
            self._sums[start : start + _BLOCK] += self._joint_terms.take(
                self._joint_codes[start : start + _BLOCK]
            )
        self._joint_codes[:], self._joint_terms = 0, np.zeros(1, np.uint64)

    def hashes(self) -> np.ndarray:
        self._settle()
        return mix(self._sums)

    def keys(self, design: Attribute, choice: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        """Return each row's hash, its buyer's key, and how many rows are copies if that is more than chance
        explains.
        """
        self._settle()
        profiles, totals = self._sums.copy(), self._sums
        self.add(design, choice)
        self._settle()
        if np.diff(np.sort(totals)).all():
            return mix(totals), mix(mix(totals)), 0
        order = np.argsort(totals, kind="stable")
        starts = np.flatnonzero(np.append(True, np.diff(totals[order]) != 0))
        counts, firsts = np.diff(starts, append=len(totals)), order[starts]
        per_buyer, by_chance = _rows_per_buyer(counts, profiles[firsts], choice[self._rows][firsts])
        numbers = np.empty_like(totals)
        numbers[order] = (np.arange(len(totals)) - starts.repeat(counts)) // per_buyer.repeat(counts)
        copies = int((counts - counts // per_buyer).sum())
        return mix(totals), mix(mix(totals) + numbers), copies * (copies > 2 * by_chance + 3 * by_chance**0.5)


def renumbered_copies(
    keys: np.ndarray, has_id: np.ndarray, buyers: Table, design: Attribute, choice: np.ndarray
) -> tuple[np.ndarray, int]:
    """Give each buyer who is another's copy under a new id that other's key.

    Return the keys, and how many there were.
    """
    rows = np.flatnonzero(has_id)
    distinct, firsts, buyer = np.unique(keys[rows], return_index=True, return_inverse=True)
    hasher = RowHasher(np.ones(len(firsts), bool))
    for attribute in buyers.attributes[:_COMPARED_ATTRIBUTES]:
        hasher.add(attribute, buyers.columns[attribute.name][rows[firsts]])
    _, alike, copies = hasher.keys(design, choice[rows[firsts]])
    if copies < _LEAST_RENUMBERED * len(firsts):
        return keys, 0
    _, originals, original = np.unique(alike, return_index=True, return_inverse=True)
    merged = keys.copy()
    merged[rows] = distinct[originals][original][buyer]
    return merged, copies


def _rows_per_buyer(counts: np.ndarray, profiles: np.ndarray, choice: np.ndarray) -> tuple[np.ndarray, float]:
    """Return how many of each set of identical rows are one buyer's, and how many rows that wrongly takes for copies.

    With only an age band and a region, many buyers are alike by chance. Keeping those on one side would hide
    from the fit that such people buy that design at all. So a set is one buyer only where chance would not
    have given its profile that design twice, judging by how often the profile bought other designs.
    """
    listed = np.gcd.reduce(counts)  # how many times the whole table was pasted in
    profile = np.unique(profiles, return_inverse=True)[1]
    share = (np.bincount(choice, counts) / counts.sum())[choice]
    bought_others = (np.bincount(profile, counts)[profile] - counts) / listed
    twins = bought_others * share / (1 - share + 1e-9)  # that chance would give one such row
    is_common = (twins >= 1) | (profile.max() + 1 < _FEWEST_PROFILES)
    return np.where(is_common, listed, counts), float(twins[~is_common].sum()) / 2

"""Finds the levels whose designs keep to a range of some real, and the labels that follow from one by thresholds."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility import constants
from gap_core.feasibility.levels import level_owners, levels_of
from gap_core.feasibility.ranges import Ranges


class _Bound(NamedTuple):
    level: int
    real: int
    side: float
    is_label: bool
    safe: float
    lenient: float
    limit: float


class _Thresholds(NamedTuple):
    """The best reading of an attribute as a label of one real."""

    exceptions: float  # as a share of the designs that are not at the commonest level
    holds: bool
    bounds: list[_Bound]


def fit_ranges(layout: DesignLayout, designs: Tensor) -> Ranges:
    values, owners = designs[:, : layout.reals].cpu().numpy(), level_owners(layout).cpu().numpy()
    members = levels_of(layout, designs).cpu().numpy() > 0
    # In nats. The more pairs of a level and a real there are, the more of them keep to a range by luck.
    needed = math.log(max(1, 2 * len(owners) * layout.reals) / constants.FALSE_RANGES)
    shifts = _rank_shifts(members, values)
    bounds: list[_Bound] = []
    for attribute in np.unique(owners):
        levels = np.flatnonzero(owners == attribute)
        readings = [
            _thresholds(members[:, levels], values[:, real], levels, real, needed)
            for real in _suspects(shifts[levels].sum(0), needed)
        ]
        if label := _clear_best(readings):
            # A label says nothing of the other reals: the first large car with a small engine may be the gap.
            bounds += label.bounds
            continue
        for level in levels.tolist():
            for real in _suspects(shifts[level], needed):
                bounds += _loose_bounds(members[:, level], values[:, real], level, real, needed)
    kinds = (torch.long, torch.long, designs.dtype, torch.bool, *3 * [designs.dtype])
    columns = np.array(bounds, float).reshape(-1, len(kinds)).T
    return Ranges(
        layout,
        *(torch.tensor(each).to(designs.device, kind) for each, kind in zip(columns, kinds, strict=True)),
    )


def _rank_shifts(members: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return [levels, reals]: the squared z-score of each level's mean rank. One product screens all the pairs."""
    ranks = np.zeros_like(values)
    for rank, column in zip(ranks.T, values.T, strict=True):
        known = ~np.isnan(column)
        order = np.sort(column[known])
        twice = np.searchsorted(order, column[known]) + np.searchsorted(order, column[known], "right")
        rank[known] = twice - len(order)
        rank /= max(1, np.sqrt((rank**2).sum() / max(1, len(order))))
    member = members.T.astype(values.dtype)
    return (member @ ranks) ** 2 / np.maximum(member @ ~np.isnan(values), 1)


def _suspects(shifts: np.ndarray, needed: float) -> np.ndarray:
    best = np.argsort(-shifts, kind="stable")[: constants.REALS_PER_LEVEL]
    return best[shifts[best] >= needed]


def _clear_best(readings: list[_Thresholds]) -> _Thresholds | None:
    """An attribute that several reals tell about equally well is a trait that shifts them all, and no label."""
    ranked = sorted(readings, key=lambda each: each.exceptions)
    if not ranked or not ranked[0].holds:
        return None
    rivals = [each for each in ranked[1:] if each.exceptions <= constants.RIVAL_RATIO * ranked[0].exceptions]
    return ranked[0] if len(rivals) <= constants.MOST_RIVALS else None


def _loose_bounds(
    member: np.ndarray, values: np.ndarray, level: int, real: int, needed: float
) -> Iterator[_Bound]:
    """Bound a level on each side where far fewer of its designs lie than of the market's."""
    known = ~np.isnan(values)
    for side in (1.0, -1.0):
        everyone, own = side * values[known], np.sort(side * values[known & member])
        odd = round(constants.ODD_SHARE * len(own))
        edge = float(own[-1 - odd])
        outside, margin = float((everyone > edge).mean()), constants.LOOSE_MARGIN
        if odd >= outside * len(own) or everyone.max() <= edge + margin:
            continue
        luck = _log_arrangements([odd, len(own) - odd])
        luck += odd * math.log(outside) + (len(own) - odd) * math.log(1 - outside)
        if -luck >= needed:
            yield _Bound(level, real, side, False, edge + margin, edge + 2 * margin, math.inf)


def _thresholds(
    members: np.ndarray, values: np.ndarray, levels: np.ndarray, real: int, needed: float
) -> _Thresholds:
    """Cut a real into a stretch for each level. The reading holds if few designs lie in another level's."""
    known = ~np.isnan(values) & members.any(1)
    members, values = members[known], values[known]
    order = sorted(np.flatnonzero(members.any(0)), key=lambda each: np.median(values[members[:, each]]))
    members, levels, counts = members[:, order], levels[order], members[:, order].sum(0)
    others = counts.sum() - counts.max(initial=0)
    if others < constants.LEAST_LABELLED:
        return _Thresholds(math.inf, False, [])
    agree = members & (_stretches(members, values)[:, None] == np.arange(len(levels)))
    wrong = len(values) - int(agree.sum())
    # Levels of a design or two fall into stretches of any real, so the order of the levels is paid for too.
    evidence = _log_arrangements(counts.tolist()) - math.lgamma(len(levels) + 1)
    evidence -= _log_arrangements([wrong, len(values) - wrong]) + wrong * math.log(len(levels) - 1)
    if wrong > constants.LABEL_EXCEPTIONS * others or evidence < needed:
        return _Thresholds(wrong / others, False, [])
    is_exact = not wrong and others >= constants.LEAST_EXACTLY_LABELLED
    plainly = constants.PLAIN_MARGIN if is_exact else math.inf
    doubtful = 0 if wrong else constants.DOUBTFUL_WIDTH
    spans = [(level, values[own]) for level, own in zip(levels, agree.T, strict=True) if own.any()]
    bounds = []
    for (lower, below), (upper, above) in pairwise(spans):
        # The threshold lies somewhere between the last design below it and the first above.
        last, first = float(below.max()), float(above.min())
        reach = max(0.0, first - last - doubtful) / 2
        bounds.append(_Bound(lower, real, 1.0, True, last + reach, first, first + plainly))
        bounds.append(_Bound(upper, real, -1.0, True, reach - first, -last, plainly - last))
    # A level too rare or scattered to have a stretch keeps to where its designs are.
    for place in np.flatnonzero(~agree.any(0)):
        for side in (1.0, -1.0):
            edge = float((side * values[members[:, place]]).max())
            bounds.append(_Bound(levels[place], real, side, True, edge, math.inf, math.inf))
    return _Thresholds(wrong / others, True, bounds)


def _stretches(members: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each design's stretch. Dynamic programming finds the cuts that put most in their own level's."""
    distinct, place = np.unique(values, return_inverse=True)
    best, starts = np.full(len(distinct) + 1, -np.inf), []
    best[0] = 0  # the most designs that the levels so far get right, if their stretches end at each value
    for member in members.T:
        before = np.bincount(place[member] + 1, minlength=len(best)).cumsum()
        starts.append(best - before)
        best = np.maximum.accumulate(starts[-1]) + before
    cuts = [len(distinct)]
    for start in starts[:0:-1]:
        cuts.append(int(start[: cuts[-1] + 1].argmax()))
    return np.searchsorted(cuts[::-1], place, "right")


def _log_arrangements(counts: list[int]) -> float:
    return math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts)

"""Reads a survey's rules off the offers that it showed."""

import math
from itertools import pairwise

import torch
from torch import Tensor

from gap_core.encoding.designs import DesignEncoder
from gap_core.encoding.geometry import span
from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility import constants
from gap_core.feasibility.shown import Levels, Prohibitions, ShownLevels


def fit_shown_levels(
    encoder: DesignEncoder, offers: Tensor, precedents: Tensor, is_designed: bool
) -> ShownLevels:
    """`precedents` are real designs. Only a survey `is_designed`: on a shelf, a missing pair may be the very gap."""
    layout, distinct = DesignLayout.of(encoder, offers.device), distinct_rows(offers)
    levels = levels_in(encoder, layout)
    prohibitions = fit_prohibitions(levels, offers if is_designed else offers[:0], precedents)
    complete = distinct[layout.known(distinct).all(1)]
    complete = complete if 2 * len(complete) >= len(distinct) else complete[:0]
    examples = filled_examples(layout, distinct)
    return ShownLevels(
        layout, prohibitions, examples, _ties(levels, complete), *_bounds(layout, distinct, complete)
    )


def distinct_rows(offers: Tensor) -> Tensor:
    distinct = offers.nan_to_num(torch.inf).cpu().unique(dim=0).to(offers.device)
    return distinct.masked_fill(distinct.isinf(), torch.nan)


def levels_in(encoder: DesignEncoder, layout: DesignLayout) -> Levels:
    real, edges = list[int](), list[tuple[float, float]]()
    for index, each in enumerate(encoder.reals):
        values = each.normalize(torch.tensor(each.allowed, dtype=torch.float64).numpy())
        ends = [-math.inf, *(values[1:] + values[:-1]) / 2, math.inf] if len(values) else []
        real, edges = real + [index] * len(values), edges + list(pairwise(ends))
    return Levels(
        layout,
        layout.owner.new_tensor(real),
        torch.tensor(edges).reshape(-1, 2).T.to(layout.owner.device).float(),
    )


def fit_prohibitions(levels: Levels, offers: Tensor, precedents: Tensor) -> Prohibitions:
    """A pair is judged on every offer, since a designer balances pairs. A triple is judged on the distinct designs."""
    shown, owner = levels(offers), levels.owner
    apart, real = owner[:, None] != owner, levels(precedents)
    # In a partial profile, a pair can only meet where both of its attributes are shown.
    given = shown @ (~apart).to(shown)
    beside = shown.T @ given
    by_chance = beside * beside.T / (given.T @ given).clamp(min=1)
    pairs = (shown.T @ shown + real.T @ real == 0) & (by_chance >= constants.PROHIBITED_FROM) & apart
    triples = owner.new_zeros(0, 3)
    if len(offers) and len(owner) <= constants.MOST_TRIPLE_LEVELS:
        shown = levels(distinct_rows(offers))
        given, together = shown @ (~apart).to(shown), shown.T @ shown
        seen = torch.stack([(shown * each[:, None]).T @ shown for each in shown.T])
        seen += torch.stack([(real * each[:, None]).T @ real for each in real.T])
        chances = torch.stack([(shown * each[:, None]).T @ given for each in shown.T]) * (
            shown.sum(0) / given.sum(0).clamp(min=1)
        )
        least = chances.minimum(chances.permute(0, 2, 1)).minimum(chances.permute(2, 1, 0))
        in_order = (owner[:, None, None] < owner[:, None]) & (owner[:, None] < owner)
        in_order &= (together[:, :, None] * together[:, None] * together) > 0
        needed = math.log(max(1, int(in_order.sum())) / constants.FALSE_PROHIBITIONS)
        triples = ((seen == 0) & (least >= needed) & in_order).nonzero()
    return Prohibitions(levels, pairs, triples)


def filled_examples(layout: DesignLayout, distinct: Tensor) -> Tensor:
    """Return some of these designs, with another's value in place of each that is missing."""
    rows = torch.randperm(len(distinct))[: constants.SHOWN_EXAMPLES].to(distinct.device)
    examples, known = distinct[rows], layout.known(distinct)
    for attribute in (~known.all(0) & known.any(0)).nonzero()[:, 0].tolist():
        donors = distinct[known[:, attribute]]
        donors = donors[torch.randint(len(donors), (len(rows),)).to(distinct.device)]
        examples = torch.where(~known[rows, attribute, None] & (layout.owner == attribute), donors, examples)
    return examples


def _ties(levels: Levels, complete: Tensor) -> Tensor:
    values = torch.column_stack([levels(complete), complete.new_ones(len(complete))]).double()
    sizes, directions = torch.linalg.eigh(values.T @ values)
    return directions[:, (sizes < 1e-6) & bool(len(complete))].float()


def _bounds(layout: DesignLayout, distinct: Tensor, complete: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Bound each real, and also what is left of it where the other attributes explain most of it."""
    owner, identity = list(range(layout.reals)), torch.eye(layout.width).to(distinct)
    reals, sums = distinct[:, : layout.reals], list(identity[: layout.reals])
    ends = list(span(reals).T)
    for index in range(layout.reals if len(complete) > 2 * layout.width else 0):
        centred = (complete - complete.mean(0)).double()
        others = centred * (1 - identity[index])
        slopes = torch.linalg.solve(others.T @ others + 1e-6 * identity, others.T @ centred[:, index])
        left = complete @ (direction := identity[index] - slopes.float())
        if left.var() < (1 - constants.FOLLOWS_OTHERS) * complete[:, index].var():
            owner.append(index)
            sums.append(direction)
            ends.append(torch.stack([left.min(), left.max()]))
    bounded = torch.stack(sums, 1) if sums else identity[:, :0]
    return bounded, layout.owner.new_tensor(owner), torch.stack(ends, 1) if ends else distinct.new_zeros(2, 0)

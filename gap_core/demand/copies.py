"""Copies. A buyer's whim for a design carries over to a copy of it, so listing a design twice wins little.

The model is a cross-nested logit. A newcomer lies in its original's nest as far as it is like it, and the rest of
it in a nest of its own. That is a model of random utility, so a new design can never raise another's share.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from gap_core.demand.constants import COPY_NESTING
from gap_core.demand.utility import NO_ORIGINAL, Valuations, likeness_at
from gap_core.encoding.geometry import squared_distances

_OFF_SALE = -1e4  # stands in for minus infinity, which cannot be subtracted from itself


@dataclass(frozen=True)
class Nests:
    """Each row puts a part of a design in a nest. The parts of each of these `designs` add up to one."""

    designs: Tensor  # the places in the line-up of the designs that are in any nest
    member: Tensor  # [rows]: an index into `designs`
    nest: Tensor  # [rows]: an index into `designs`, of the one whose nest it is
    log_part: Tensor  # [rows]

    @classmethod
    def of(cls, lineup: Valuations) -> Self | None:
        """Return None where no design copies another. A design's parts depend only on the designs before it."""
        parts, families = dict[int, dict[int, float]](), defaultdict(list)
        originals, likenesses = lineup.original.tolist(), lineup.likeness.tolist()
        for place, original in enumerate(originals):
            if original != NO_ORIGINAL:
                families[original].append(place)
        for original, places in families.items():
            for place, rest in zip(places, _among_newcomers(lineup.signature[places], places), strict=True):
                own = {nest: (1 - likenesses[place]) * part for nest, part in rest.items()}
                parts[place] = {
                    nest: part for nest, part in (own | {original: likenesses[place]}).items() if part
                }
        shared = {nest for place, nests in parts.items() for nest in nests if nest != place}
        designs = sorted(shared | {place for place, nests in parts.items() if nests.keys() & shared})
        if not designs:
            return None
        index, device = {place: number for number, place in enumerate(designs)}, lineup.constants.device
        rows = [
            (index[place], index[nest], part)
            for place in designs
            for nest, part in parts.get(place, {place: 1.0}).items()
        ]
        member, nest, part = (torch.tensor(column, device=device) for column in zip(*rows, strict=True))
        return cls(torch.tensor(designs, device=device), member, nest, part.log())

    def adjust_(self, utilities: Tensor) -> Tensor:
        """Change utilities [C, n] in place, so that their softmax gives the cross-nested logit's probabilities."""
        own = utilities[:, self.designs]
        scaled = (own.double().clamp(min=_OFF_SALE)[:, self.member] + self.log_part) / COPY_NESTING
        totals = _log_sums(scaled, self.nest, len(self.designs))[:, self.nest]
        effective = _log_sums(scaled + (COPY_NESTING - 1) * totals, self.member, len(self.designs))
        utilities[:, self.designs] = torch.where(own.isfinite(), effective.float(), own)
        return utilities


def logits_beside_originals(logits: Tensor, of_originals: Tensor, likeness: Tensor) -> Tensor:
    """Return the log odds [C, n] that buyers pick copies which each enter alone. It is `Nests` for one newcomer.

    `logits` and `of_originals` are utilities less each buyer's inclusive value before the entry.
    """
    nested, of_originals = logits + likeness.log(), of_originals.clamp(min=_OFF_SALE)
    lead = (nested - of_originals) / COPY_NESTING
    own = torch.logaddexp(
        logits + (-likeness).log1p(), nested + (1 - COPY_NESTING) * functional.logsigmoid(lead)
    )
    lost = of_originals.exp() * -torch.expm1((1 - COPY_NESTING) * functional.logsigmoid(-lead))
    return own - (1 - lost).clamp(min=1e-12).log()


def _among_newcomers(signatures: Tensor, places: list[int]) -> list[dict[int, float]]:
    """Return each newcomer's parts by nest. As far as it is like an earlier one, it lies where that one does."""
    alike = likeness_at(squared_distances(signatures.double(), signatures.double())).tril(-1).max(1)
    parts: list[dict[int, float]] = []
    for place, likeness, earlier in zip(places, alike.values.tolist(), alike.indices.tolist(), strict=True):
        shared = {nest: likeness * part for nest, part in parts[earlier].items()} if likeness else {}
        parts.append(shared | {place: 1 - likeness})
    return parts


def _log_sums(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Return the log-sum-exp of the columns in each group [C, count]."""
    index, empty = groups.expand_as(values), values.new_zeros(len(values), count)
    peaks = empty.scatter_reduce(1, index, values, "amax", include_self=False)
    return empty.scatter_add(1, index, (values - peaks[:, groups]).exp()).log() + peaks

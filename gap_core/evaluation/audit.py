"""A second opinion on the gaps, from the table of designs alone.

The search keeps only what passes its own tests of feasibility and novelty, so repeating those could never fail.
The measures here use no fitted model, and neither the search's distance nor its thresholds.
"""

from collections.abc import Collection

import torch
from torch import Tensor

from gap_core.data.tables import Table
from gap_core.encoding.designs import DesignEncoder
from gap_core.evaluation.constants import AUDIT_NEIGHBOURS, AUDIT_RIDGE


def oddness(encoder: DesignEncoder, existing: Table, gaps: Table) -> tuple[Tensor, Tensor]:
    """Return how odd each gap is among the existing designs, and how odd each of those is among the others.

    Oddness is the squared Mahalanobis distance, less what each level would score alone. A rare brand is thus not
    odd, but a light car with the size of a heavy one is.
    """
    known, new = _filled(encoder, existing, gaps)
    count, mean, ridge = len(known), known.mean(0), AUDIT_RIDGE * len(known)
    left, singular, right = torch.linalg.svd(known - mean, full_matrices=False)
    leverage = left.square() @ (singular**2 / (singular**2 + ridge)) + 1 / count
    along = (new - mean) @ right.T
    across = (new - mean).square().sum(1) - along.square().sum(1)
    distance = along.square() @ (1 / (singular**2 + ridge)) + across / ridge + 1 / count

    known_levels, new_levels = _levels(encoder, known), _levels(encoder, new)
    holders = known_levels.sum(0)
    of_gaps = distance - new_levels @ (1 / (holders + ridge) - 1 / count)
    # Leaving a design out turns its leverage h into a distance of h / (1 - h).
    left_out = leverage / (1 - leverage) - known_levels @ (
        1 / ((holders - 1).clamp(min=0) + ridge) - 1 / count
    )
    # The only design with some level would bring a level never seen, which no gap does, so it sets no standard.
    is_comparable = known_levels[:, holders == 1].sum(1) == 0
    return count * of_gaps, count * (left_out[is_comparable] if is_comparable.sum() > count / 2 else left_out)


def separation(
    encoder: DesignEncoder, existing: Table, gaps: Table, ignored: Collection[str | None]
) -> Tensor:
    """Return each gap's distance to the nearest design or better gap, over the usual one between neighbours.

    The distance is Gower's, in which each attribute counts up to 1. The `ignored` ones count only if no other does.
    """
    known, new = _filled(encoder, existing, gaps)
    scale = 1 / (known.amax(0) - known.amin(0)).clamp(min=1e-9)
    scale[len(encoder.reals) :] = 1
    for category in encoder.categories:
        scale[encoder.blocks[category.name]] = 0.5  # Another level changes two columns.
    if any(name not in ignored for name in encoder.blocks):
        for name in filter(None, ignored):
            scale[encoder.blocks[name]] = 0
    known, new = (known * scale).float(), (new * scale).float()
    among_known = torch.cdist(known[:: 1 + len(known) // AUDIT_NEIGHBOURS], known, p=1)
    usual = among_known.masked_fill(among_known == 0, torch.inf).amin(1).median().nan_to_num(posinf=1.0)
    not_better = torch.ones(len(new), len(new), dtype=torch.bool).triu()
    to_better_gaps = torch.cdist(new, new, p=1).masked_fill(not_better, torch.inf)
    return torch.cat([torch.cdist(new, known, p=1), to_better_gaps], 1).amin(1) / usual


def _filled(encoder: DesignEncoder, existing: Table, gaps: Table) -> tuple[Tensor, Tensor]:
    """Encode both tables, with the existing designs' average in place of a missing value."""
    known, new = (torch.as_tensor(encoder.encode(each)).double() for each in (existing, gaps))
    mean = known.nanmean(0).nan_to_num()
    return torch.where(known.isnan(), mean, known), torch.where(new.isnan(), mean, new)


def _levels(encoder: DesignEncoder, designs: Tensor) -> Tensor:
    """Return a column for each level of each discrete attribute. A missing value is at no level."""
    discrete = designs[:, len(encoder.reals) :]
    return torch.cat([discrete == 1, discrete[:, : len(encoder.binaries)] == 0], 1).double()

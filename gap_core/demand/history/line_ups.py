"""What a history shows of substitution: who gains when a rival leaves, comes, or changes its price."""

import numpy as np
import torch
from torch import Tensor

from gap_core.data.groups import numbered
from gap_core.demand.hidden.evidence import LineUps
from gap_core.demand.history.constants import (
    COMPARED_CELLS,
    COMPARED_PERIODS,
    COMPARED_REGIONS,
    MOST_COMPARED_SETS,
)
from gap_core.demand.history.offers import OfferData

_FITTING_ROUNDS = 10


def compared_line_ups(
    offers: OfferData, response: np.ndarray, sales: np.ndarray, designs: Tensor
) -> LineUps | None:
    """Compare only a few successive periods of one region, between which tastes can hardly have changed.

    `sales` [D] are pooled over the history, and `designs` are those that hidden tastes are fitted to.
    """
    block, step = np.divmod(offers.period.max() - offers.period, COMPARED_PERIODS)
    # Regions share their news, so many periods of a few teach more than a few periods of all. They take turns.
    turn = (offers.region + COMPARED_REGIONS * block) % (offers.region.max() + 1) // COMPARED_REGIONS
    run, columns = numbered(turn, block, offers.region), designs.cpu().numpy()
    runs = max(1, min(MOST_COMPARED_SETS, COMPARED_CELLS // len(columns)) // COMPARED_PERIODS)
    kept = (run < runs) & np.isin(offers.design, columns)
    cells = run[kept], step[kept], np.searchsorted(columns, offers.design[kept])
    purchases, shifts, offered = np.zeros((3, min(runs, run.max() + 1), COMPARED_PERIODS, len(columns)))
    purchases[cells], shifts[cells], offered[cells] = offers.sales[kept], response[kept], 1
    if not offers.period.max() or not (shifts.any() or np.ptp(offered[offered.any(2)], axis=0).any()):
        return None
    odds, totals = np.ones_like(purchases[:, :1]), purchases.sum(2, keepdims=True)
    for _ in range(_FITTING_ROUNDS):
        weights = odds * offered * np.exp(shifts)
        expected = weights * totals / weights.sum(2, keepdims=True).clip(1e-300)
        odds = odds * (purchases.sum(1, keepdims=True) + 1e-3) / (expected.sum(1, keepdims=True) + 1e-3)
    usable = expected >= 1
    spare = max(1, usable.sum() - usable.any(1).sum() - usable.any(2).sum())
    dispersion = max(1.0, np.sum((purchases - expected)[usable] ** 2 / expected[usable]) / spare)
    odds = odds * offered.any(1, keepdims=True)
    presence = (
        offered * odds / odds.sum(2, keepdims=True).clip(1e-300) / (sales[columns] / sales[columns].sum())
    )
    # Where periods are few, further turns mostly repeat the same events.
    dispersion *= (turn[kept].max(initial=0) + 1) ** 0.5
    parts = purchases / dispersion, presence, shifts
    return LineUps(*(torch.tensor(each, dtype=torch.float32, device=designs.device) for each in parts))

"""The result columns of a new design: its scores, its lift over an ordinary design, and whether it is a gap."""

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tables import Table
from gap_core.demand.constants import INTERVAL_Z
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.constants import CLEAR_WIN, FALSE_CLAIMS, NEIGHBOURS, OVER_NEIGHBOURS, STRONG_DESIGNS

_SCORED_AT_ONCE = 4096


def results_of(fitted: FittedMarket, designs: Table, searched: int) -> dict[str, np.ndarray]:
    """Each design enters the market alone. `searched` is the number of distinct concepts that a claim allows for."""
    scores = fitted.score(designs)
    parts = [
        _comparison(fitted, block, searched) for block in fitted.model.encode(designs).split(_SCORED_AT_ONCE)
    ]
    ordinary, caution, is_unserved = (torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True))
    lift, low, high = (scores[f"predicted_share{end}"] / ordinary for end in ("", "_low", "_high"))
    of_strong_designs = float(fitted.newcomer_shares.quantile(STRONG_DESIGNS)) / fitted.ordinary_share
    with np.errstate(invalid="ignore"):  # A design that nobody would buy has no ratio, and is no gap.
        is_clear = lift * (low / lift) ** caution > max(CLEAR_WIN, of_strong_designs)
    claimed = is_clear & is_unserved & scores["feasible"]
    return scores | {"beats_ordinary": claimed, "lift": lift, "lift_low": low, "lift_high": high}


def _comparison(fitted: FittedMarket, designs: Tensor, searched: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return each design's ordinary share, how many times its interval a claim must clear, and if it is unserved.

    The ordinary design is today's median one, given the advantage that this design has from its brand.
    """
    simulator, valued = fitted.simulator, fitted.model.demand.value_by_attributes(designs)
    unbranded = simulator.shares(fitted.unbranded(designs)) + 1e-30
    branded = simulator.shares(valued) + 1e-30 if fitted.branded_columns.any() else unbranded
    # A search picks the concepts that the model overrates the most, but it cannot pick their luck.
    of_errors = float(torch.special.ndtri(torch.tensor(1 - FALSE_CLAIMS / max(1, searched)))) / INTERVAL_Z
    by_errors = (1 - (valued.luck / valued.spread.clamp(min=1e-9)).square()).clamp(min=0).sqrt()
    caution = (of_errors * by_errors).clamp(min=1)
    return fitted.ordinary_share * (branded / unbranded), caution, _is_unserved(fitted, designs, unbranded)


def _is_unserved(fitted: FittedMarket, designs: Tensor, unbranded_shares: Tensor) -> Tensor:
    """Return which designs lie away from all that are on sale, in a place with more demand than the nearest have."""
    distance, complete = fitted.distance, fitted.model.feasibility.complete(designs)
    apart = distance.between(complete, distance.existing).masked_fill(~fitted.on_sale, torch.inf)
    nearest = apart.topk(min(NEIGHBOURS, int(fitted.on_sale.sum())), largest=False).indices
    neighbours, places = nearest.unique(return_inverse=True)
    theirs = fitted.simulator.shares(fitted.unbranded(fitted.model.designs[neighbours]))[places].mean(1)
    return distance.is_unserved(complete) & (unbranded_shares > OVER_NEIGHBOURS * theirs)

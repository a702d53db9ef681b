"""Own- and cross-price elasticities, and where the buyers go whom a higher price loses."""

import logging

import numpy as np
import polars as pl
import torch

from gap_core.demand.constants import INTERVAL_Z
from gap_core.errors import InputError
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.cautions import effect_note
from gap_core.planning.constants import MOST_PAIRS, PAIR_BUYERS, SAMPLED_FROM_PAIRS
from gap_core.planning.portfolio import require_sold, sold, sold_by
from gap_core.planning.price_effect import PriceEffect
from gap_core.planning.volume import NOTHING, OTHERS

_log = logging.getLogger(__name__)


def elasticities(fitted: FittedMarket, brand: str | None, design: str | None) -> pl.DataFrame:
    """Return for each design its own row, its rivals from the closest on, and then buying nothing."""
    effect, rivals = PriceEffect.of(fitted, "An elasticity"), np.flatnonzero(sold(fitted))
    if brand is not None and design is not None:
        raise InputError("Name a brand or a design, not both.")
    asked = rivals if brand is None else sold_by(fitted, brand)[1]
    asked = asked if design is None else np.array([require_sold(fitted, design)])
    _log.warning(effect_note(fitted, effect))
    gains, volumes = _gains(fitted, effect, asked, rivals)
    own, rows = np.searchsorted(rivals, asked), np.arange(len(asked))
    gains[rows, own] = 0
    lost = gains.sum(1, keepdims=True, dtype=np.float64)

    most = min(len(rivals) - 1, max(1, MOST_PAIRS // len(asked)))
    gains[rows, own] = -1  # This puts the design itself last.
    closest = np.argsort(-gains[:, :-1], axis=1, kind="stable")[:, :most]
    ids = np.array(fitted.designs.ids, object)[rivals]
    # Each part holds some rivals' names, gains and volumes, for every design.
    parts = [
        (ids[own, None], -lost, volumes[own, None]),
        (ids[closest], gains[rows[:, None], closest], volumes[closest]),
    ]
    if most < len(rivals) - 1:
        _log.warning(f"Each design has its {most} closest rivals. For more, name a brand or a design.")
        gain = lost - gains[:, -1:] - parts[1][1].sum(1, keepdims=True)
        volume = volumes[:-1].sum() - volumes[own, None] - volumes[closest].sum(1, keepdims=True)
        parts.append((np.full(lost.shape, OTHERS, object), gain, volume))
    if fitted.outside_share:
        parts.append((np.full(lost.shape, NOTHING, object), gains[:, -1:], np.full(lost.shape, volumes[-1])))
    names, gain, volume = map(np.hstack, zip(*parts, strict=True))

    prices = torch.tensor(fitted.designs.columns[fitted.roles.price or ""][asked])
    with np.errstate(invalid="ignore", divide="ignore"):  # A design with no rival loses nobody.
        elasticity, diversion = gain / volume * effect.per_log_price(prices).numpy()[:, None], gain / lost
    diversion[:, 0] = np.nan
    slopes = effect.slopes.own.cpu()[asked, None]
    factors = (1 + effect.errors(torch.tensor([-INTERVAL_Z, INTERVAL_Z])) / slopes).clamp(min=0).numpy()
    low, high = np.sort(elasticity[:, :, None] * factors[:, None]).transpose(2, 0, 1)
    figures = {
        "elasticity": elasticity,
        "elasticity_low": low,
        "elasticity_high": high,
        "diversion": diversion,
    }
    columns = {"design": np.repeat(ids[own], names.shape[1]).tolist(), "rival": names.ravel().tolist()}
    return pl.DataFrame(columns | {name: each.ravel() for name, each in figures.items()}, nan_to_null=True)


def _gains(
    fitted: FittedMarket, effect: PriceEffect, asked: np.ndarray, rivals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return what each rival gains from a unit of each design's premium [asked, rivals + 1], and the rivals' volumes.

    The last rival is buying nothing.
    """
    simulator = fitted.simulator
    simulator = simulator.sample(PAIR_BUYERS) if len(asked) * len(rivals) > SAMPLED_FROM_PAIRS else simulator
    steeper, weight = effect.slopes.own[asked] - effect.slopes.between, simulator.purchase_weight
    gains, volumes = weight.new_zeros(len(asked), len(rivals) + 1), weight.new_zeros(len(rivals) + 1).double()
    for block, chances in simulator.chances():
        choices = torch.column_stack([chances[:, rivals], 1 - simulator.buying[block]])
        slopes = simulator.population.tastes.price_slopes[block, None] + steeper
        gains.addmm_((weight[block, None] * chances[:, asked] * slopes).T, choices, alpha=-1)
        volumes += weight[block] @ choices
    return gains.cpu().numpy(), volumes.cpu().numpy()

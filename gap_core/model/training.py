"""The one training loop: a buyer tower against any design side, by minibatch cross-entropy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gap_core.config.settings import ModelSettings
from gap_core.errors import FitError
from gap_core.model.buyers import BuyerTower
from gap_core.model.device import has_bfloat16, seeded
from gap_core.model.logit import ChoiceFit, utilities
from gap_core.model.optimizer import Adam, Group, one_cycle
from gap_core.model.purchases import Purchases
from gap_core.model.towers import Tower
from gap_core.progress import track

VALIDATION_ROWS = 20_000
WORTHWHILE_GAIN = 0.003  # nats: less is within the noise of a validation loss
CONVERGED_WITHIN = 0.01  # nats
_PROBE_STEPS, _PROBE_BATCH, _PROBE_EPOCHS = 100, 1024, 4
BFLOAT16_FROM_WEIGHTS = 40_000  # in a smaller first layer, converting costs more than it saves

# Given whether it is training, a design side returns vectors [D, K], constants [D] and its own loss.
DesignSide = Callable[[bool], tuple[Tensor | None, Tensor, Tensor | float]]
Curve = list[dict[str, float]]


@dataclass(frozen=True)
class Plan:
    """With `patience`, the rate is constant and the best epoch is kept; without, the rate anneals to zero."""

    epochs: int
    batch_size: int
    dropout: float = 0.0
    patience: int | None = None
    bfloat16: bool = True

    @classmethod
    def suited_to(cls, rows: int, settings: ModelSettings) -> Self:
        """More rows get larger batches and fewer epochs, unless the settings say otherwise."""
        batch_size = int(np.clip(2 ** round(math.log2(3 * rows**0.5)), 32, 4096))
        epochs = math.ceil(max(2, 15 * (rows / 10_000) ** -0.3))
        return cls(settings.epochs or epochs, settings.batch_size or batch_size)


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most this many of `rows`, drawn at random and left in order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def train(
    buyer_tower: BuyerTower,
    design_side: DesignSide,
    groups: Sequence[Group],
    purchases: Purchases,
    fit_rows: np.ndarray,
    validation_rows: np.ndarray | None,
    plan: Plan,
    description: str = "Fitting choices",
) -> Curve:
    """Fit the groups' parameters in place, and return the losses by epoch."""
    optimizer, rng = Adam(*groups), np.random.default_rng(int(torch.randint(2**31, ())))
    dtype = precision(buyer_tower.tower) if plan.bfloat16 else torch.float32
    buffer = buyer_tower.buffer(min(plan.batch_size, len(fit_rows)), dtype)
    steps, step = plan.epochs * math.ceil(len(fit_rows) / plan.batch_size), 0
    curve: Curve = []
    best_epoch = 0
    for epoch in track(range(plan.epochs), description):
        losses = []
        for batch in purchases.batches(fit_rows, plan.batch_size, rng):
            vectors, constants, design_loss = design_side(True)
            if len(purchases.offered) > 1:
                constants = constants + purchases.log_offered[batch.choice_set]
            features = buyer_tower(batch.numbers, batch.slots, buffer, plan.dropout)
            each_loss = functional.cross_entropy(
                utilities(features, vectors, constants), batch.choice, reduction="none"
            )
            loss = each_loss @ batch.weight / len(features)
            optimizer.descend(
                loss + design_loss, 1.0 if plan.patience else one_cycle(min(step, steps), steps)
            )
            losses.append(loss.detach())
            step += 1
        # The only place where the host waits for the device.
        point = {"epoch": epoch + 1, "fit_loss": float(torch.stack(losses).mean())}
        if validation_rows is not None:
            point["validation_loss"] = _validation_fit(
                buyer_tower, design_side, purchases, validation_rows
            ).log_loss
        require_finite(sum(point.values()), f"in epoch {epoch + 1}")
        curve.append(point)
        if plan.patience:
            if point["validation_loss"] <= curve[best_epoch]["validation_loss"]:
                best_epoch = epoch
                optimizer.keep()
            elif epoch - best_epoch >= plan.patience:
                break
    optimizer.restore()
    return curve


def further_training(
    buyer_tower: BuyerTower,
    design_side: DesignSide,
    groups: Sequence[Group],
    purchases: Purchases,
    fit_rows: np.ndarray,
    validation_rows: np.ndarray,
    plan: Plan,
    curve: Curve,
) -> dict[str, float]:
    """What a little more training would gain on the validation rows, and how much would be noise.

    A rate that anneals to zero flattens every curve, so the curve cannot tell whether a fit has converged.
    The parameters and the random state are left as they were.
    """
    if len(curve) < plan.epochs:  # It stopped early, so more training has been tried.
        losses = [point["validation_loss"] for point in curve]
        return {"gain": min(losses) - losses[-1], "tolerance": CONVERGED_WITHIN}
    usual = Plan.suited_to(len(fit_rows), ModelSettings())
    is_cut_short = plan.epochs < usual.epochs or plan.batch_size > usual.batch_size
    batch_size = min(usual.batch_size, _PROBE_BATCH)
    # A fit that the settings cut short gets a longer look, and no benefit of the doubt.
    seen = max(_PROBE_STEPS * batch_size, is_cut_short * min(usual.epochs, _PROBE_EPOCHS) * len(fit_rows))
    rows = thinned(fit_rows, seen)
    probe = Plan(round(seen / len(rows)), batch_size, plan.dropout)
    fitted = Adam(*groups)
    fitted.keep()
    before = _validation_fit(buyer_tower, design_side, purchases, validation_rows)
    with seeded(0, purchases.device):
        train(buyer_tower, design_side, groups, purchases, rows, None, probe, "Checking convergence")
    after = _validation_fit(buyer_tower, design_side, purchases, validation_rows)
    fitted.restore()
    gain, error = after.gain_over(before, purchases.buyer_key[validation_rows])
    return {"gain": gain, "tolerance": max(CONVERGED_WITHIN, 0 if is_cut_short else 2 * error)}


@torch.no_grad()
def _validation_fit(
    buyer_tower: BuyerTower, design_side: DesignSide, purchases: Purchases, rows: np.ndarray
) -> ChoiceFit:
    return purchases.fit_of(rows, buyer_tower.features(purchases.buyers, rows), *design_side(False)[:2])


def best_strength(validation_loss: Callable[[float], float]) -> float:
    """Climb from a regularization strength of 1, by up to three factors of three, while the loss falls."""
    loss, best = cache(lambda power: validation_loss(3.0**power)), 0
    for direction in (1, -1):
        while (
            abs(best) < 3 and best * direction >= 0 and loss(best + direction) < loss(best) - WORTHWHILE_GAIN
        ):
            best += direction
    return 3.0**best


def precision(tower: Tower) -> torch.dtype:
    """What to train a tower in: bfloat16 where the hardware has it and the first layer is large enough to gain."""
    wide = sum(each.numel() for each in (tower.linear, *tower.layers[:1])) >= BFLOAT16_FROM_WEIGHTS
    return torch.bfloat16 if wide and has_bfloat16(tower.linear.device) else torch.float32


def require_finite(loss: float, when: str) -> None:
    if not math.isfinite(loss):
        raise FitError(f"The loss stopped being finite {when}. Lower or remove [model] learning_rates.")

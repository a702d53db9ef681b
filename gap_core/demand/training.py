"""The one training loop, which fits any network to choices by minibatch cross-entropy."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gap_core.config.settings import ModelSettings
from gap_core.demand import constants
from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.choice_data import ChoiceData, Prediction
from gap_core.networks.optimization import ParameterGroup, adam, descend, require_finite, warm_cosine
from gap_core.progress import track

Curve = list[dict[str, float]]


class ChoiceNetwork(nn.Module):
    """What `train` fits: a buyer tower, and whatever turns its tastes into utilities."""

    buyer_tower: BuyerTower

    def forward(self, buyers: BuyerInputs) -> Prediction:
        raise NotImplementedError

    def parameter_groups(self, settings: ModelSettings, observations: float) -> list[ParameterGroup]:
        """Return each group's rate and weight decay, for a fit to this many choices."""
        raise NotImplementedError


@dataclass(frozen=True)
class Schedule:
    """With `patience`, the rate is constant and the best epoch is kept. Without, the rate anneals to zero."""

    epochs: int
    batch_size: int
    patience: int | None = None
    allows_bfloat16: bool = True

    @classmethod
    def suited_to(cls, rows: int, settings: ModelSettings) -> Self:
        """More rows get larger batches and fewer epochs, unless the settings say otherwise."""
        batch_size = 2 ** round(math.log2(constants.BATCH_PER_ROOT * rows**0.5))
        epochs = constants.REFERENCE_EPOCHS * (rows / constants.REFERENCE_ROWS) ** constants.EPOCH_POWER
        return cls(
            settings.epochs or math.ceil(max(constants.LEAST_EPOCHS, epochs)),
            settings.batch_size or int(np.clip(batch_size, constants.LEAST_BATCH, constants.MOST_BATCH)),
        )


def train(
    network: ChoiceNetwork,
    groups: list[ParameterGroup],
    data: ChoiceData,
    fit_rows: np.ndarray,
    validation_rows: np.ndarray | None,
    schedule: Schedule,
    description: str = "Fitting choices",
) -> Curve:
    """Fit the network in place, leave it in evaluation mode, and return the losses by epoch."""
    optimizer, rng = adam(groups), np.random.default_rng(int(torch.randint(2**31, ())))
    steps = schedule.epochs * math.ceil(len(fit_rows) / schedule.batch_size)
    scheduler = None if schedule.patience else warm_cosine(optimizer, steps)
    batch_size = min(schedule.batch_size, len(fit_rows))
    dtype = (
        network.buyer_tower.tower.training_dtype(batch_size) if schedule.allows_bfloat16 else torch.float32
    )
    curve: Curve = []
    best_epoch, best_state = 0, None
    for epoch in track(range(schedule.epochs), description):
        losses = []
        network.train()
        for batch in data.batches(fit_rows, batch_size, rng, dtype):
            prediction = network(batch.buyers)
            each = functional.cross_entropy(
                data.offer_utilities(batch, prediction), batch.design, reduction="none"
            )
            loss = each @ batch.weight / len(each)
            descend(optimizer, loss + prediction.penalty, scheduler)
            losses.append(loss.detach())
        network.eval()
        # This is the only place where the host waits for the device.
        point = {"epoch": epoch + 1, "fit_loss": float(torch.stack(losses).mean())}
        if validation_rows is not None:
            point["validation_loss"] = data.fit_of(network, validation_rows).log_loss
        require_finite(sum(point.values()), f"in epoch {epoch + 1}")
        curve.append(point)
        if schedule.patience:
            if point["validation_loss"] <= curve[best_epoch]["validation_loss"]:
                best_epoch, best_state = epoch, deepcopy(network.state_dict())
            elif epoch - best_epoch >= schedule.patience:
                break
    if best_state:
        network.load_state_dict(best_state)
    optimizer.zero_grad()
    return curve


def best_strength(validation_loss: Callable[[float], float]) -> float:
    """Multiply or divide the strength of regularization, starting from 1, for as long as the loss clearly falls."""
    loss, best = cache(lambda power: validation_loss(constants.STRENGTH_FACTOR**power)), 0
    for direction in (1, -1):
        while (
            0 <= best * direction < constants.STRENGTH_STEPS
            and loss(best + direction) < loss(best) - constants.WORTHWHILE_GAIN
        ):
            best += direction
    return constants.STRENGTH_FACTOR**best

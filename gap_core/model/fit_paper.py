"""Fits the paper's model as written: choice, reconstruction and KL in one objective."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gap_core.config.settings import ModelSettings
from gap_core.model.buyers import BuyerTower
from gap_core.model.demand import Offers, PaperDemand
from gap_core.model.gap_model import ChoiceModel
from gap_core.model.layout import DesignLayout
from gap_core.model.optimizer import Group
from gap_core.model.purchases import Purchases
from gap_core.model.state import freeze, parameters
from gap_core.model.training import Plan, further_training, train
from gap_core.model.vae import DesignVae, part_group

HIDDEN, FEATURES, EPOCHS, PATIENCE = (256, 128), 32, 60, 4
BUYER_RATE, DESIGN_RATE = 1e-3, 2e-3


def fit_paper(
    purchases: Purchases,
    fit_rows: np.ndarray,
    validation_rows: np.ndarray,
    layout: DesignLayout,
    designs: Tensor,
    modelled: Tensor,
    settings: ModelSettings,
) -> tuple[ChoiceModel, DesignVae, dict[str, Any]]:
    """Buyers choose among all the `designs`, but the density learns only from those that are `modelled`."""
    hidden = HIDDEN if settings.hidden is None else settings.hidden
    features = settings.features or FEATURES
    buyers = BuyerTower.create(purchases.buyers, hidden, features, purchases.device)
    vae = DesignVae.create(layout, designs, hidden[-1:], features)
    zeros, shares = designs.new_zeros(len(designs)), modelled / modelled.sum()

    def design_side(training: bool) -> tuple[Tensor, Tensor, Tensor | float]:
        if not training:
            return vae.posterior(designs)[0], zeros, 0.0
        codes, losses = vae.loss(designs, settings.kl_weight)
        return codes, zeros, losses @ shares

    def groups(chosen: ModelSettings) -> list[Group]:
        return [
            part_group(chosen, "buyer_tower", parameters(buyers), BUYER_RATE),
            *vae.groups(chosen, DESIGN_RATE),
        ]

    plan = replace(
        Plan.suited_to(len(fit_rows), settings), epochs=settings.epochs or EPOCHS, patience=PATIENCE
    )
    curve = train(
        buyers,
        design_side,
        groups(settings),
        purchases,
        fit_rows,
        validation_rows,
        plan,
        "Fitting the paper's model",
    )
    usual = groups(replace(settings, learning_rates={}))
    further = further_training(buyers, design_side, usual, purchases, fit_rows, validation_rows, plan, curve)
    freeze(buyers, vae)
    vectors = vae.posterior(designs)[0]
    crowd = purchases.crowd(validation_rows, buyers.features(purchases.buyers, validation_rows))
    # The paper has no interval. Ours is how far its shares of the existing designs are from their sales.
    sales = torch.as_tensor(purchases.sales(), device=designs.device)
    errors = (crowd.shares(vectors, purchases.log_offered) * sales.sum() / sales).log()
    spread = float(errors[errors.isfinite()].square().mean().sqrt())
    return (
        ChoiceModel(buyers, PaperDemand(vae, Offers(vectors, zeros, zeros, vectors[:, :0]), spread)),
        vae,
        {"curve": curve, "further_training": further},
    )

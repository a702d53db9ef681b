"""Fits a whole model to a split's training rows, by either method."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gap_core.config.settings import ModelSettings
from gap_core.encoding import Encoders
from gap_core.errors import InputError
from gap_core.market import Market
from gap_core.model.contest import Contest
from gap_core.model.demand import DesignInputs, Offers
from gap_core.model.device import pick_device, seeded
from gap_core.model.fit_demand import DemandProblem
from gap_core.model.fit_paper import fit_paper
from gap_core.model.fit_relations import fit_relations
from gap_core.model.gap_model import SUBSET_BUYERS, ChoiceModel, DensityTest, GapModel, Thresholds, merit
from gap_core.model.layout import DesignLayout
from gap_core.model.purchases import Purchases
from gap_core.model.relations import Regressions
from gap_core.model.training import VALIDATION_ROWS, thinned
from gap_core.model.vae import density_figures, fit_vae, inner_hold_out
from gap_core.splits import Side, Split

DENSITY_QUANTILE = 0.95


@dataclass(frozen=True)
class TrainingData:
    """All that fitting may see. Row numbers count within `purchases`."""

    encoders: Encoders
    purchases: Purchases
    fit_rows: np.ndarray
    validation_rows: np.ndarray
    layout: DesignLayout
    designs: Tensor
    validation_designs: Tensor

    @classmethod
    def of(cls, market: Market, split: Split, encoders: Encoders, device: torch.device) -> Self:
        rows, existing = split.training_rows, split.designs(Side.FIT)
        weighted, validates = market.weight[rows] > 0, split.row_side[rows] == Side.VALIDATION
        if min(np.sum(weighted & validates), np.sum(weighted & ~validates)) < 2:
            raise InputError(
                f"The split '{split.name}' of '{market.name}' leaves {len(np.unique(market.buyer_key[rows]))} buyers "
                "to fit and validate on, which is too few. Add purchases, or check the `buyer_id` column."
            )

        def encoded(designs: np.ndarray) -> Tensor:
            return torch.as_tensor(encoders.designs.encode(market.designs.take(designs)), device=device)

        return cls(
            encoders,
            Purchases.of(market, rows, existing, encoders.buyers, device),
            np.flatnonzero(~validates),
            thinned(np.flatnonzero(validates), VALIDATION_ROWS),
            DesignLayout.of(encoders.designs, device),
            encoded(existing),
            encoded(split.designs(Side.VALIDATION)),
        )


def fit_model(
    market: Market,
    split: Split,
    encoders: Encoders,
    settings: ModelSettings,
    device: str | torch.device = "auto",
) -> GapModel:
    device = pick_device(device)
    data = TrainingData.of(market, split, encoders, device)
    with seeded(settings.seed, device):
        if settings.method == "paper":
            return fit_as_written(data, settings)
        return _fit_best(data, market.roles.price, settings)


def fit_as_written(data: TrainingData, settings: ModelSettings) -> GapModel:
    unseen = data.validation_designs
    modelled = torch.ones_like(data.designs[:, 0], dtype=torch.bool)
    if not len(unseen):
        modelled = ~inner_hold_out(len(data.designs), data.designs.device)
        unseen = data.designs[~modelled]
    choice, vae, progress = fit_paper(
        data.purchases, data.fit_rows, data.validation_rows, data.layout, data.designs, modelled, settings
    )
    feasibility = DensityTest(vae, float(vae.nll(unseen).quantile(DENSITY_QUANTILE)))
    thresholds = _thresholds(data, choice, choice.demand.offers(unseen), settings.method)
    training = (
        _training_figures(data, choice) | progress | density_figures(vae, data.designs[modelled], unseen)
    )
    return GapModel(
        data.encoders, settings, data.designs, choice, None, vae, feasibility, thresholds, training
    )


def _fit_best(data: TrainingData, price: str | None, settings: ModelSettings) -> GapModel:
    relations = fit_relations(data.layout, data.designs)
    vae, figures = fit_vae(data.layout, relations.regressions.complete(data.designs), settings)
    inputs = design_inputs(data, relations.regressions, price)
    problem = DemandProblem(data.purchases, data.designs, inputs, settings)
    recipe, towers, curve = problem.tune(data.fit_rows, data.validation_rows)
    further = problem.further_training(recipe, towers, curve, data.fit_rows, data.validation_rows)
    scout = ChoiceModel(towers.buyers, problem.demand(towers, data.fit_rows))
    every_row = np.arange(len(data.purchases))
    towers, _ = problem.train(recipe, every_row)
    demand = problem.demand(towers, every_row)
    choice = ChoiceModel(towers.buyers, demand)
    # The existing designs as newcomers would be valued: by their attributes, and as copies of nothing.
    as_strangers = replace(demand.explained, signature=demand.explained.signature + 1e3)
    thresholds = _thresholds(data, choice, as_strangers, settings.method)
    training = _training_figures(data, scout) | figures
    training |= {"recipe": asdict(recipe), "curve": curve, "further_training": further}
    if price is not None:
        training |= {
            "price_elasticity": demand.price_elasticity,
            "elasticity_spread": demand.elasticity_spread,
        }
    return GapModel(
        data.encoders, settings, data.designs, choice, scout, vae, relations, thresholds, training
    )


def design_inputs(data: TrainingData, regressions: Regressions, price: str | None) -> DesignInputs:
    is_price = torch.zeros_like(data.layout.owner, dtype=torch.bool)
    if price is None:
        return DesignInputs(data.layout, regressions, is_price, 0.0)
    is_price[data.encoders.designs.blocks[price]] = True
    real = data.encoders.designs.real(price)
    return DesignInputs(
        data.layout,
        regressions,
        is_price,
        real.scale / (1 if real.logged else max(abs(real.mean), real.scale)),
    )


def _thresholds(data: TrainingData, choice: ChoiceModel, references: Offers, method: str) -> Thresholds:
    """`gamma_2` is the reference designs' median merit; `gamma_s` lies three sampling errors below it."""
    purchases, rows = data.purchases, thinned(np.arange(len(data.purchases)), VALIDATION_ROWS)
    contest = Contest(
        purchases.crowd(rows, choice.features(purchases.buyers, rows)), choice.lineup(purchases.offered)
    )
    merits = merit(method, contest, references)
    subsets = [contest.among(contest.crowd.sample(SUBSET_BUYERS, seed)) for seed in range(12)]
    errors = torch.stack([merit(method, subset, references) - merits for subset in subsets])
    gamma_2 = float(merits.median())
    reach = np.bincount(purchases.choice_set, purchases.weight, len(purchases.offered)) @ purchases.offered
    ordinary = float(np.median(purchases.sales()[reach > 0] / reach[reach > 0]))
    return Thresholds(gamma_2, gamma_2 - 3 * float(errors.square().mean().sqrt()), ordinary)


def _training_figures(data: TrainingData, choice: ChoiceModel) -> dict[str, Any]:
    """Figures on the validation rows, of a model that was not fitted to them."""
    purchases, rows = data.purchases, data.validation_rows
    fit = choice.fit_of(purchases, rows)
    popularity = purchases.popularity_fit(rows, purchases.popularity(data.fit_rows))
    gain, error = fit.gain_over(popularity, purchases.buyer_key[rows])
    return {
        "device": str(purchases.device),
        "rows": len(purchases),
        "validation_log_loss": fit.log_loss,
        "popularity_log_loss": popularity.log_loss,
        "gain": gain,
        "gain_error": error,
        "top_1": fit.top(1),
        "top_5": fit.top(5),
    }

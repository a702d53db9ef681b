"""Fits a whole model to a split's training rows, by the method that the settings name."""

from typing import Any

import torch

from gap_core.config.settings import ModelSettings
from gap_core.data.market import Market
from gap_core.data.splits import Split
from gap_core.data.tables import thinned
from gap_core.demand.choice_data import Predictor, popularity_predictor
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.constants import VALIDATION_ROWS
from gap_core.demand.lineup import Lineup
from gap_core.demand.protocol import tastes_of
from gap_core.demand.training_data import TrainingData
from gap_core.encoding import Encoders
from gap_core.model.constants import SCREENING_ERRORS, SCREENING_SUBSETS, SUBSET_BUYERS
from gap_core.model.gap_model import GapModel, Thresholds
from gap_core.model.methods import METHODS, Fit, Method
from gap_core.model.task_fitting import fit_to_tasks
from gap_core.networks.device import pick_device
from gap_core.networks.repeatability import seeded


def fit_model(
    market: Market,
    split: Split,
    encoders: Encoders,
    settings: ModelSettings,
    device: str | torch.device = "auto",
) -> GapModel:
    device, method = pick_device(device), METHODS[settings.method]
    if market.tasks:
        with seeded(settings.seed, device):
            return fit_to_tasks(market, split, encoders, settings, device)
    data = TrainingData.of(market, split, encoders, device)
    with seeded(settings.seed, device):
        fit = method.fit(data, settings)
        thresholds = _thresholds(data, method, fit)
        figures = _validation_figures(data, fit.validated) | fit.figures
    return GapModel(
        encoders,
        settings,
        data.designs,
        fit.demand,
        fit.hold_out_demand,
        fit.feasibility,
        thresholds,
        figures,
    )


def _thresholds(data: TrainingData, method: Method, fit: Fit) -> Thresholds:
    """Set `gamma_2` at the reference designs' median merit, and `gamma_s` a few sampling errors below it."""
    choices, rows = data.choices, thinned(data.every_row, VALIDATION_ROWS)
    population = choices.population(rows, tastes_of(fit.demand.tastes, choices.buyers, choices.device, rows))
    simulator = ChoiceSimulator(
        fit.demand.mixture().typed(population), Lineup.of(fit.demand.existing(), choices.offered)
    )
    merits = method.merit(simulator, fit.references)
    subsets = (simulator.sample(SUBSET_BUYERS, seed) for seed in range(SCREENING_SUBSETS))
    errors = torch.stack([method.merit(subset, fit.references) - merits for subset in subsets])
    gamma_2 = float(merits.median())
    return Thresholds(gamma_2, gamma_2 - SCREENING_ERRORS * float(errors.square().mean().sqrt()))


def _validation_figures(data: TrainingData, model: Predictor) -> dict[str, Any]:
    """Measure a model on the validation rows, which it must not have been fitted to."""
    choices, rows = data.choices, data.validation_rows
    fit = choices.fit_of(model, rows)
    popularity = choices.fit_of(popularity_predictor(choices.popularity(data.fit_rows)), rows)
    gain, error = fit.gain_over(popularity, choices.buyer_key[rows])
    return {
        "device": str(choices.device),
        "rows": len(data.every_row),
        "validation_log_loss": fit.log_loss,
        "popularity_log_loss": popularity.log_loss,
        "gain": gain,
        "gain_error": error,
        "top_1": fit.top(1),
        "top_5": fit.top(5),
    }

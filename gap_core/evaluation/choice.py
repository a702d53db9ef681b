"""Choices among existing designs by held-out buyers: log-loss against three baselines, and top-k."""

from typing import Any

import numpy as np

from gap_core.config.settings import ModelSettings
from gap_core.market import Market
from gap_core.model.device import seeded
from gap_core.model.fit_demand import LARGE_ROWS
from gap_core.model.fitting import TrainingData, fit_as_written
from gap_core.model.gap_model import GapModel
from gap_core.model.logistic import fit_logistic
from gap_core.model.logit import ChoiceFit
from gap_core.model.purchases import Purchases
from gap_core.model.training import Plan, best_strength, thinned
from gap_core.splits import Side, Split

TEST_ROWS = 200_000
_LOGISTIC_PRECISION = 30.0


def choice_backtest(model: GapModel, market: Market, split: Split) -> dict[str, Any] | None:
    """None where the split has no test purchases."""
    rows = split.rows(Side.TEST)
    rows = thinned(rows[market.weight[rows] > 0], TEST_ROWS)
    if not len(rows):
        return None
    test = Purchases.of(market, rows, split.designs(Side.FIT), model.encoders.buyers, model.device)
    data, every_row = TrainingData.of(market, split, model.encoders, model.device), np.arange(len(rows))
    fit, settings = model.choice.fit_of(test, every_row), ModelSettings("paper", model.settings.seed)
    with seeded(settings.seed, model.device):
        paper = (
            fit
            if model.settings.method == "paper"
            else fit_as_written(data, settings).choice.fit_of(test, every_row)
        )
        logistic = _logistic_fit(data, test, settings)
    popularity = test.popularity_fit(every_row, data.purchases.popularity())
    fits = {"model": fit, "popularity": popularity, "logistic": logistic, "paper": paper}
    return {
        "rows": len(rows),
        "chance_top_1": float(np.average(1 / test.offered.sum(1)[test.choice_set], weights=test.weight)),
        "models": {
            name: {"log_loss": each.log_loss, "top_1": each.top(1), "top_5": each.top(5)}
            | dict(zip(("gain", "gain_error"), fit.gain_over(each, test.buyer_key), strict=True))
            for name, each in fits.items()
        },
    }


def _logistic_fit(data: TrainingData, test: Purchases, settings: ModelSettings) -> ChoiceFit:
    """Its penalty is tuned on the validation rows; then it is refitted on all training rows, as the default is."""
    purchases, plan = data.purchases, Plan.suited_to(len(data.purchases), settings)

    def validation_loss(strength: float) -> float:
        curve = fit_logistic(
            purchases, data.fit_rows, data.validation_rows, strength * _LOGISTIC_PRECISION, plan
        )[1]
        return curve[-1]["validation_loss"]

    strength = best_strength(validation_loss) if len(purchases) <= LARGE_ROWS else 1.0
    (buyers, constants), _ = fit_logistic(
        purchases, np.arange(len(purchases)), None, strength * _LOGISTIC_PRECISION, plan
    )
    return test.fit_of(np.arange(len(test)), buyers.features(test.buyers), None, constants)

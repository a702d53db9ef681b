"""How well the choices of held-out buyers among existing designs are predicted, against three baselines."""

from typing import Any

import numpy as np

from gap_core.config.settings import ModelSettings
from gap_core.data.market import Market
from gap_core.data.splits import Side, Split
from gap_core.data.tables import thinned
from gap_core.demand.choice_data import ChoiceData, Predictor, popularity_predictor
from gap_core.demand.logistic import tuned_logistic
from gap_core.demand.protocol import predictor
from gap_core.demand.training_data import TrainingData
from gap_core.evaluation.constants import TEST_ROWS
from gap_core.evaluation.period_choices import PeriodChoices
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.methods import PAPER
from gap_core.networks.repeatability import seeded


def choice_backtest(fitted: FittedMarket, market: Market, split: Split) -> dict[str, Any] | None:
    """Return log-loss and top-k for each model, or None where the split has no test choices."""
    model, rows = (fitted.whole or fitted).model, split.rows(Side.TEST)
    rows = thinned(rows[market.purchase_weights(rows) > 0], TEST_ROWS)
    periods = PeriodChoices.of(fitted, market, split, rows) if market.history and len(rows) else None
    if not len(rows := periods.rows if periods else rows):
        return None
    test = ChoiceData.of(market, rows, split.designs(Side.FIT), model.encoders.buyers, model.device)
    data = TrainingData.of(market, split, model.encoders, model.device)
    settings = ModelSettings(seed=model.settings.seed)
    with seeded(settings.seed, model.device):
        paper = model.demand if model.method is PAPER else PAPER.fit(data, settings).demand
        predictors: dict[str, Predictor] = {
            "model": predictor(model.demand),
            "popularity": popularity_predictor(data.choices.popularity()),
            "logistic": tuned_logistic(data),
            "paper": predictor(paper),
        }
    fits = {
        name: periods.fit_of(test, each) if periods else test.fit_of(each, np.arange(len(rows)))
        for name, each in predictors.items()
    }
    return {
        "rows": len(rows),
        "chance_top_1": float(np.average(1 / test.offered.sum(1)[test.choice_set], weights=test.weight)),
        "models": {
            name: {"log_loss": each.log_loss, "top_1": each.top(1), "top_5": each.top(5)}
            | dict(zip(("gain", "gain_error"), fits["model"].gain_over(each, test.buyer_key), strict=True))
            for name, each in fits.items()
        },
    }

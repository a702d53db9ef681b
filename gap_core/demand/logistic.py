"""Multinomial logistic regression, as a baseline. Each design has its own weight on each of a buyer's attributes."""

import numpy as np
from torch import Tensor, nn

from gap_core.config.settings import ModelSettings
from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.choice_data import ChoiceData, Prediction
from gap_core.demand.constants import (
    LARGE_ROWS,
    LOGISTIC_FULL_RATE_INPUTS,
    LOGISTIC_PRECISION,
    QUICK_RATE,
    RATE,
)
from gap_core.demand.training import ChoiceNetwork, Schedule, best_strength, train
from gap_core.demand.training_data import TrainingData
from gap_core.networks.optimization import ParameterGroup, group


class LogisticRegression(ChoiceNetwork):
    """It starts from the designs' popularity. `precision` is its L2 penalty, which is scikit-learn's `1 / C`."""

    def __init__(self, choices: ChoiceData, popularity: Tensor, precision: float) -> None:
        super().__init__()
        self.buyer_tower = BuyerTower.untrained(choices.buyers, (), len(popularity), choices.device)
        self.precision, direct = precision, self.buyer_tower.tower.direct
        nn.init.zeros_(direct.weight)
        self.popularity = nn.Buffer(popularity)

    def forward(self, buyers: BuyerInputs) -> Prediction:
        return Prediction(self.buyer_tower(buyers).vectors + self.popularity)

    def parameter_groups(self, settings: ModelSettings, observations: float) -> list[ParameterGroup]:
        direct, embedding = self.buyer_tower.tower.direct, self.buyer_tower.embedding
        rate = RATE * min(1.0, (LOGISTIC_FULL_RATE_INPUTS / direct.in_features) ** 0.5)
        return [
            group([direct.weight, embedding.weight], rate, self.precision / observations),
            group([direct.bias], QUICK_RATE),
        ]


def fit_logistic(
    choices: ChoiceData, rows: np.ndarray, precision: float, schedule: Schedule
) -> LogisticRegression:
    network = LogisticRegression(choices, choices.popularity(rows), precision)
    groups = network.parameter_groups(ModelSettings(), choices.observations(rows))
    train(network, groups, choices, rows, None, schedule, "Fitting a baseline")
    return network


def tuned_logistic(data: TrainingData) -> LogisticRegression:
    """Tune the penalty on the validation rows, and then fit all training rows, as the default model does."""
    choices, schedule = data.choices, Schedule.suited_to(len(data.every_row), ModelSettings())

    def validation_loss(strength: float) -> float:
        network = fit_logistic(choices, data.fit_rows, strength * LOGISTIC_PRECISION, schedule)
        return choices.fit_of(network, data.validation_rows).log_loss

    strength = best_strength(validation_loss) if len(choices) <= LARGE_ROWS else 1.0
    return fit_logistic(choices, data.every_row, strength * LOGISTIC_PRECISION, schedule)

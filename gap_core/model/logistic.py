"""Multinomial logistic regression, as a baseline: a linear buyer tower against one-hot designs."""

import numpy as np
from torch import Tensor

from gap_core.model.buyers import BuyerTower
from gap_core.model.optimizer import Group
from gap_core.model.purchases import Purchases
from gap_core.model.state import freeze, parameters
from gap_core.model.training import Curve, Plan, train


def fit_logistic(
    purchases: Purchases, rows: np.ndarray, validation_rows: np.ndarray | None, precision: float, plan: Plan
) -> tuple[tuple[BuyerTower, Tensor], Curve]:
    """The tower and the constants. `precision` is the L2 penalty: scikit-learn's `1 / C`."""
    constants = purchases.popularity(rows)
    buyers = BuyerTower.create(purchases.buyers, (), len(constants), purchases.device)
    buyers.tower.linear.detach().zero_()
    rate = 0.01 * min(1.0, (30 / len(buyers.tower.centre)) ** 0.5)
    groups = [
        Group(parameters(buyers.tower.linear, buyers.embeddings), rate, precision / len(rows)),
        Group(buyers.tower.biases, 0.03),
    ]
    curve = train(
        buyers,
        lambda _: (None, constants, 0.0),
        groups,
        purchases,
        rows,
        validation_rows,
        plan,
        "Fitting a baseline",
    )
    freeze(buyers)
    return (buyers, constants), curve

"""How the buyers of a priced simulated market choose among the designs and buying nothing."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from gap_core.simulator import engineering
from gap_core.simulator.engineering import Cars

Form = Literal["logit", "random tastes", "nests"]
FORMS: tuple[Form, ...] = ("logit", "random tastes", "nests")

NESTING = 0.4  # the correlation of a buyer's whims among designs with the same body
BUYER_TYPES = 200
# The spreads of random tastes for buying at all, for size, for power and for a hybrid; and of the log price slope.
TASTE_SPREADS, SLOPE_SPREAD = np.array([1.0, 1.5, 1.5, 1.0]), 0.3
TYPICAL_PRICE = 30_000


@dataclass(frozen=True)
class Demand:
    """A nested logit for each of I equally common types of buyer. Each form uses a part of that."""

    slopes: np.ndarray  # [I]: the utility lost for each unit of `felt_price`
    quirks: np.ndarray  # [I, D]
    same_nest: np.ndarray  # [D, D]
    nesting: float = 0.0
    price_in_levels: bool = False

    @classmethod
    def draw(cls, form: Form, cars: Cars, elasticity: float, rng: np.random.Generator) -> Self:
        """Draw buyers for whom a small design at the typical price has about this own-price elasticity."""
        same_body, count = cars["body"][:, None] == cars["body"], len(cars["body"])
        if form != "random tastes":
            nesting = NESTING if form == "nests" else 0.0
            return cls(np.array([-elasticity * (1 - nesting)]), np.zeros((1, count)), same_body, nesting)
        features = np.column_stack([np.ones(count), engineering.position(cars), cars["hybrid"]])
        quirks = TASTE_SPREADS * rng.normal(size=(BUYER_TYPES, len(TASTE_SPREADS))) @ features.T
        slopes = -elasticity * np.exp(SLOPE_SPREAD * rng.normal(size=BUYER_TYPES))
        return cls(slopes, quirks, same_body, price_in_levels=True)

    def felt_price(self, price: np.ndarray) -> np.ndarray:
        return price / TYPICAL_PRICE - 1 if self.price_in_levels else np.log(price / TYPICAL_PRICE)

    def shares(self, appeal: np.ndarray, price: np.ndarray) -> np.ndarray:
        """Return shares of the potential buyers [..., D]. A design that is not on sale has an appeal of -inf."""
        utility = (
            appeal[..., None, :] + self.quirks - self.slopes[:, None] * self.felt_price(price)[..., None, :]
        )
        odds = np.exp(utility / (1 - self.nesting))
        if self.nesting:
            odds /= np.maximum(odds @ self.same_nest, np.finfo(float).tiny) ** self.nesting
        return (odds / (1 + odds.sum(-1, keepdims=True))).mean(-2)

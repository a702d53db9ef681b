"""One firm's designs before their buyers, with all else held fixed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.constants import CALIBRATION_ROUNDS
from gap_core.errors import InputError
from gap_core.ingest.segments import parse_value
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.changes import find_design
from gap_core.planning.constants import LEAST_BUYERS, LEAST_SOLD


@dataclass(frozen=True)
class Portfolio:
    """It holds only the columns of the firm's n designs, so that a change to them is quick to try."""

    weight: Tensor  # [C]: the volume that each buyer's purchase stands for
    odds: Tensor  # [C, n]
    rest: Tensor  # [C]: the odds of every rival, and of buying nothing
    price_slopes: Tensor  # [C]

    @classmethod
    def of(cls, simulator: ChoiceSimulator, places: np.ndarray, cells: int) -> Self:
        """Where there would be more than this many `cells`, a sample of buyers is matched to the volumes of all."""
        few = simulator.sample(max(LEAST_BUYERS, cells // len(places)))
        is_rival = torch.ones_like(simulator.lineup.designs.constants)
        is_rival[places] = 0
        parts = [(chances[:, places], chances @ is_rival) for _, chances in few.chances()]
        odds, rivals = (torch.cat(each).double() for each in zip(*parts, strict=True))
        weight, rest = few.purchase_weight.double(), (rivals + (1 - few.buying)).clamp(min=1e-30)
        wanted = simulator.current_volumes[places]
        for _ in range(CALIBRATION_ROUNDS):
            odds = odds * (wanted / ((weight / (rest + odds.sum(1))) @ odds)).nan_to_num(1, 1)
        return cls(weight, odds, rest, few.population.tastes.price_slopes.double())

    def chances(self, odds: Tensor) -> Tensor:
        return odds / (self.rest + odds.sum(1))[:, None]


def sold(fitted: FittedMarket) -> np.ndarray:
    """Bool [D]: the designs that these buyers can buy."""
    return (fitted.simulator.current_shares > LEAST_SOLD).cpu().numpy()


def sold_by(fitted: FittedMarket, brand: str) -> tuple[str, np.ndarray]:
    """Return a brand as the market spells it, and the places of its designs that are on sale."""
    if (column := fitted.roles.brand) is None:
        raise InputError(
            "A brand is named, but the market has none. Name its column as `brand` in the market file."
        )
    if fitted.rivals == "shown":
        raise InputError(
            "A brand's designs are unknown here. Name today's market as `designs` in the market file."
        )
    attribute = fitted.designs.attribute(column)
    code = int(parse_value(attribute, brand))
    if not len(places := np.flatnonzero((fitted.designs.columns[column] == code) & sold(fitted))):
        raise InputError(f"'{attribute.levels[code]}' has no design on sale to these buyers in this period.")
    return attribute.levels[code], places


def require_sold(fitted: FittedMarket, design: str) -> int:
    if not sold(fitted)[place := find_design(fitted.designs.ids, design)]:
        raise InputError(f"'{fitted.designs.ids[place]}' is not on sale to these buyers in this period.")
    return place

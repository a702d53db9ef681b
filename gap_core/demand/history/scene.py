"""One period's market, in some of its regions."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from gap_core.demand.population import Population


class Scene(NamedTuple):
    period: int  # counting the market's periods from zero
    regions: np.ndarray  # [R]
    region_weights: np.ndarray  # [R], summing to one
    designs: Tensor  # [D, W]: the fitted designs as they were then, encoded
    population: Population  # A buyer's choice set is the place of their region.
    buying: float  # the part of the potential buyers who bought, or NaN
    is_usual: bool  # whether designs have their shares at usual prices and conditions, in place of their actual ones

"""Choices in a history, where each design's standing differs by period and region."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.data.market import Market
from gap_core.data.splits import Side, Split
from gap_core.data.tables import thinned
from gap_core.demand.buyer_inputs import input_blocks
from gap_core.demand.choice_data import ChoiceData, Prediction, Predictor
from gap_core.demand.choice_fit import ChoiceFit
from gap_core.demand.choice_sets import ChoiceSets
from gap_core.evaluation.constants import MATCHED_BUYERS, TEST_PERIODS
from gap_core.model.constants import MATCHING_ROUNDS
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.forecast import forecast_offers


def in_few_periods(market: Market, split: Split, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return those of the choices that some periods' markets answer for, and which period answers for each."""
    origin = np.minimum(market.choices.period[rows], split.today(market))
    kept = np.isin(origin, thinned(np.unique(origin), TEST_PERIODS))
    return rows[kept], origin[kept]


@dataclass(frozen=True)
class PeriodChoices:
    """Every predictor is given the same forecast of each set's shares, and so is judged only on who buys what.

    A baseline that knew no periods would lose to the model even where buyers' attributes say nothing.
    """

    whole: FittedMarket
    rows: np.ndarray  # of the market's choices
    choice_set: np.ndarray  # [rows]: a row of `shares`
    shares: np.ndarray  # [S, D], among the fitted designs
    origins: np.ndarray  # [S, 2]: the period and the region whose buyers stand for each set's

    @classmethod
    def of(cls, fitted: FittedMarket, market: Market, split: Split, rows: np.ndarray) -> Self:
        assert market.history is not None
        rows = in_few_periods(market, split, rows)[0]
        sets, existing = np.unique(market.choices.choice_set[rows]), split.designs(Side.FIT)
        forecast, places = forecast_offers(fitted, market, split, sets), market.designs.places_among(existing)
        # The last column takes the held-out.
        shares = np.zeros((len(market.history.period), len(existing) + 1))
        shares[market.offers.choice_set[forecast.offers], places[market.offers.design[forecast.offers]]] = (
            forecast.share
        )
        rows = rows[shares[market.choices.choice_set[rows], places[market.choices.design[rows]]] > 0]
        sets, choice_set = np.unique(market.choices.choice_set[rows], return_inverse=True)
        origins = np.minimum(market.history.period[sets], split.today(market)), market.history.region[sets]
        shares = shares[sets, :-1] / shares[sets, :-1].sum(1, keepdims=True)
        return cls(fitted.whole or fitted, rows, choice_set, shares, np.column_stack(origins))

    @torch.no_grad()
    def fit_of(self, test: ChoiceData, predictor: Predictor) -> ChoiceFit:
        """`test` holds the choices in `rows`."""
        offsets = torch.zeros(self.shares.shape, device=test.device)
        for period, region in np.unique(self.origins, axis=0):
            own = np.flatnonzero((self.origins == (period, region)).all(1))
            offsets[own] = self._offsets(predictor, period, int(region), offsets.new_tensor(self.shares[own]))
        matched = replace(test, choice_set=self.choice_set)
        matched.choice_sets = ChoiceSets(offsets)
        return matched.fit_of(lambda buyers: Prediction(predictor(buyers).utilities), np.arange(len(test)))

    def _offsets(self, predictor: Predictor, period: float, region: int, wanted: Tensor) -> Tensor:
        """Return what to add to utilities [sets, D], for that period's buyers to give the `wanted` shares."""
        buyers, model = self.whole.buyers, self.whole.model
        rows = thinned(buyers.near(period, np.array([region])), MATCHED_BUYERS)
        encoded = model.encoders.buyers.encode(buyers.attributes, rows)
        blocks = input_blocks(encoded, np.arange(len(rows)), model.device)
        chances = torch.cat([predictor(each).utilities.softmax(1) for each in blocks])
        weight, boosts = wanted.new_tensor(buyers.weight[rows] / buyers.weight[rows].sum()), wanted
        for _ in range(MATCHING_ROUNDS):
            boosts = wanted / ((weight / (boosts @ chances.T)) @ chances).clamp(min=1e-30)
        return boosts.log()

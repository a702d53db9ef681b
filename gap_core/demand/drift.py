"""How far designs' sales stray from one line-up to the next, as fashions change and designs age."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gap_core.demand.choice_data import ChoiceData
from gap_core.demand.constants import MOST_LINE_UPS

_FITTING_ROUNDS = 20


@dataclass(frozen=True)
class SalesByLineUp:
    """The S choice sets with the most purchases."""

    offered: np.ndarray  # bool [S, D]
    purchases: np.ndarray  # [S, D]
    expected: np.ndarray  # [S, D]: under a plain logit with one constant for each design

    @classmethod
    def of(cls, choices: ChoiceData) -> Self:
        sets, designs = (
            np.argsort(-choices.set_sizes(), kind="stable")[:MOST_LINE_UPS],
            choices.offered.shape[1],
        )
        cells = choices.choice_set.astype(np.int64) * designs + choices.design
        purchases = np.bincount(cells, choices.purchase_weights(), choices.offered.size).reshape(-1, designs)[
            sets
        ]
        expected = choices.offered[sets] * 1.0
        for _ in range(_FITTING_ROUNDS):
            expected *= purchases.sum(0) / expected.sum(0).clip(1e-9)
            expected *= (purchases.sum(1) / expected.sum(1).clip(1e-9))[:, None]
        return cls(choices.offered[sets], purchases, expected)

    @property
    def dispersion(self) -> float:
        """How many times more the purchases vary than chance would have it, and at least one."""
        errors, expected = self._errors()
        return max(1.0, float(np.sum(errors / expected)) / max(1, len(errors)))

    @property
    def drift_variance(self) -> float:
        """The variance of a design's log share about its usual level, beyond chance. It is zero for one line-up."""
        errors, expected = self._errors()
        return float(np.log1p((self.dispersion - 1) * len(errors) / max(1.0, expected.sum())))

    def _errors(self) -> tuple[np.ndarray, np.ndarray]:
        usable = self.expected >= 1
        return (self.purchases - self.expected)[usable] ** 2, self.expected[usable]

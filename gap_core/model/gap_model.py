"""A fitted model: choice, feasibility and Algorithm 1's thresholds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gap_core.config.settings import ModelSettings
from gap_core.encoding import Encoders
from gap_core.encoding.buyers import BuyerLayout, EncodedBuyers
from gap_core.model.appeal import Appeal, Kernel, Warp
from gap_core.model.buyers import BuyerTower
from gap_core.model.contest import Contest
from gap_core.model.demand import Demand, DesignInputs, Offers, PaperDemand
from gap_core.model.device import pick_device
from gap_core.model.layout import DesignLayout
from gap_core.model.lineup import Lineup
from gap_core.model.logit import ChoiceFit
from gap_core.model.pairings import Pairings
from gap_core.model.purchases import Purchases
from gap_core.model.relations import Regressions, Relations
from gap_core.model.state import flatten, rebuild
from gap_core.model.towers import Tower
from gap_core.model.vae import DesignVae
from gap_core.schema import Table
from gap_core.storage import load_bundle, save_bundle

SUBSET_BUYERS = 512  # Algorithm 1's C_sub


@dataclass
class ChoiceModel:
    buyers: BuyerTower
    demand: Demand | PaperDemand

    def features(self, buyers: EncodedBuyers, rows: np.ndarray | None = None) -> Tensor:
        return self.demand.buyer_features(self.buyers.features(buyers, rows))

    def fit_of(self, purchases: Purchases, rows: np.ndarray) -> ChoiceFit:
        existing = self.demand.existing
        return purchases.fit_of(
            rows, self.features(purchases.buyers, rows), existing.vectors, existing.constants
        )

    def lineup(self, offered: np.ndarray) -> Lineup:
        """The existing designs, on offer as in `offered` [sets, D]."""
        existing = self.demand.existing
        return Lineup.as_fitted(existing, torch.as_tensor(offered).to(existing.constants))


@dataclass(frozen=True)
class DensityTest:
    """The paper's feasibility: `-log p(x_d)` is at most `gamma_1`."""

    vae: DesignVae
    threshold: float

    def judge(self, designs: Tensor) -> tuple[Tensor, Tensor]:
        nll = self.vae.nll(designs)
        return nll, nll <= self.threshold


@dataclass(frozen=True)
class Thresholds:
    gamma_2: float  # the least merit of an accepted concept
    gamma_s: float  # the least merit on a subset of buyers for a concept to be scored on them all
    ordinary_share: float  # the median design's, among the buyers who could choose it


@dataclass
class GapModel:
    encoders: Encoders
    settings: ModelSettings
    designs: Tensor  # [D, W]: the existing designs, encoded
    choice: ChoiceModel
    scout: ChoiceModel | None  # a separate fit that steers the search, so that it cannot flatter `choice`
    vae: DesignVae
    feasibility: Relations | DensityTest
    thresholds: Thresholds
    training: dict[str, Any]

    @property
    def device(self) -> torch.device:
        return self.designs.device

    def encode(self, designs: Table) -> Tensor:
        return torch.as_tensor(self.encoders.designs.encode(designs), device=self.device)

    def completed(self, designs: Tensor) -> Tensor:
        """The designs with their missing values filled in."""
        if isinstance(self.feasibility, Relations):
            return self.feasibility.regressions.complete(designs)
        return torch.where(designs.isnan(), self.vae.encoder.centre, designs)

    def save(self, folder: Path) -> None:
        arrays: dict[str, np.ndarray] = {}
        parts = {name: part for name, part in vars(self).items() if name not in ("encoders", "training")}
        fields = {"encoders": self.encoders.to_fields(), "training": self.training}
        save_bundle(folder, "model", fields | {"parts": flatten(parts, arrays, "model")}, arrays)

    @classmethod
    def load(cls, folder: Path, device: str | torch.device = "auto") -> Self:
        fields, arrays = load_bundle(folder, "model")
        parts = rebuild(fields["parts"], arrays, _STORED_TYPES, pick_device(device))
        return cls(encoders=Encoders.from_fields(fields["encoders"]), training=fields["training"], **parts)


def merit(method: str, contest: Contest, offers: Offers) -> Tensor:
    """What Algorithm 1 tests against `gamma_2`: rho-squared in the paper, and otherwise log share."""
    return (
        contest.scores(offers).rho_squared
        if method == "paper"
        else contest.shares(offers).clamp(min=1e-30).log()
    )


_STORED_TYPES = (
    *(
        Appeal,
        BuyerLayout,
        BuyerTower,
        ChoiceModel,
        Demand,
        DensityTest,
        DesignInputs,
        DesignLayout,
        DesignVae,
    ),
    *(Kernel, ModelSettings, Offers, Pairings, PaperDemand, Regressions, Relations, Thresholds, Tower, Warp),
)

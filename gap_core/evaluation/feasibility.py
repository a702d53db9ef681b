"""How well the feasibility model knows designs that it has not seen: the paper's Table 2, and an AUC."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from gap_core.market import Market
from gap_core.model.gap_model import GapModel
from gap_core.schema import Table
from gap_core.splits import Side, Split
from gap_core.storage import load_bundle, save_bundle

SWAP_CHANCE = 0.3
CORRUPTED_COPIES, _CORRUPTED_CELLS = 100, 1_000_000


def unseen_designs(model: GapModel, split: Split) -> np.ndarray:
    """The held-out designs that had no part in the fit. Only the paper's method uses the validation designs."""
    return (
        split.designs(Side.TEST)
        if model.settings.method == "paper"
        else split.designs(Side.TEST, Side.VALIDATION)
    )


@dataclass(frozen=True)
class FeasibilityScores:
    figures: dict[str, float | None]
    nll: np.ndarray  # [the market's designs]: `feasibility_nll`
    feasible: np.ndarray

    @classmethod
    def measure(cls, model: GapModel, market: Market, split: Split) -> Self:
        """With no design held out, the held-out figures are those of the fit's own inner hold-out."""
        designs, unseen = model.encode(market.designs), unseen_designs(model, split)
        nll, feasible = (each.cpu().numpy() for each in model.feasibility.judge(designs))
        figures: dict[str, float | None] = {
            "gamma_1": model.feasibility.threshold,
            "existing_nll": float(model.vae.nll(model.designs).mean()),
            "held_out_nll": model.training["unseen_nll"],
            "independent_nll": model.training["unseen_independent_nll"],
            "held_out_feasible": None,
            "auc": None,
        }
        if len(unseen):
            tested = designs[torch.as_tensor(split.designs(Side.TEST), device=model.device)]
            copies = np.clip(_CORRUPTED_CELLS // (len(unseen) * designs.shape[1]), 1, CORRUPTED_COPIES)
            fakes = corrupted(market.designs, np.tile(unseen, copies))
            fake_nll = model.feasibility.judge(model.encode(fakes))[0].cpu().numpy()
            figures |= {
                "held_out_nll": float(model.vae.nll(tested).mean()),
                "independent_nll": float(model.vae.independent_nll(model.designs, tested).mean()),
                "held_out_feasible": float(feasible[unseen].mean()),
                "auc": float((np.sign(fake_nll[:, None] - nll[unseen]).mean() + 1) / 2),
            }
        return cls(figures, nll, feasible)

    def save(self, folder: Path) -> None:
        save_bundle(folder, "feasibility", self.figures, {"nll": self.nll, "feasible": self.feasible})

    @classmethod
    def load(cls, folder: Path) -> Self:
        figures, arrays = load_bundle(folder, "feasibility")
        return cls(figures, **arrays)


def corrupted(designs: Table, rows: np.ndarray) -> Table:
    """Copies of these rows in which each attribute is, three times in ten, another design's."""
    rng, columns = np.random.default_rng(0), {}
    for attribute in designs.attributes:
        others = (rows + rng.integers(1, designs.rows, len(rows))) % designs.rows
        columns[attribute.name] = designs.columns[attribute.name][
            np.where(rng.random(len(rows)) < SWAP_CHANCE, others, rows)
        ]
    return Table(designs.attributes, columns, len(rows))

"""How well the feasibility model knows designs that it has not seen: the paper's Table 2, and an AUC."""

import numpy as np
import torch

from gap_core.data.market import Market
from gap_core.data.restating import restated
from gap_core.data.splits import Side, Split
from gap_core.data.tables import Table
from gap_core.evaluation.constants import CORRUPTED_CELLS, CORRUPTED_COPIES, SWAP_CHANCE
from gap_core.feasibility.scores import FeasibilityScores
from gap_core.model.gap_model import GapModel
from gap_core.networks.repeatability import repeatable

_FIGURES = ("gamma_1", "existing_nll", "held_out_nll", "independent_nll", "held_out_feasible", "auc")


def unseen_designs(model: GapModel, split: Split) -> np.ndarray:
    """Return the held-out designs that had no part in the fit."""
    return (
        split.designs(Side.TEST)
        if model.method.uses_validation_designs
        else split.designs(Side.TEST, Side.VALIDATION)
    )


def measure_feasibility(model: GapModel, market: Market, split: Split) -> FeasibilityScores:
    """Score the market's designs.

    Where none is held out, the held-out figures are those of the fit's own inner hold-out.
    """
    market = restated(market, split)
    designs, unseen = model.encode(market.designs), unseen_designs(model, split)
    with repeatable(model.device):
        nll, feasible = (each.cpu().numpy() for each in model.feasibility.judge(designs))
        if not len(market.choices):  # A survey's designs were drawn by lot, so there is no density to learn.
            return FeasibilityScores(dict.fromkeys(_FIGURES) | {"gamma_1": 0.0}, nll, feasible)
        vae = model.generative.vae
        figures: dict[str, float | None] = {
            "gamma_1": float(model.feasibility.threshold),
            "existing_nll": float(vae.nll(model.designs).mean()),
            "held_out_nll": model.figures["unseen_nll"],
            "independent_nll": model.figures["unseen_independent_nll"],
            "held_out_feasible": None,
            "auc": None,
        }
        if len(unseen):
            tested = designs[torch.as_tensor(split.designs(Side.TEST), device=model.device)]
            copies = np.clip(CORRUPTED_CELLS // (len(unseen) * designs.shape[1]), 1, CORRUPTED_COPIES)
            fakes = corrupted(market.designs, np.tile(unseen, copies))
            fake_nll = model.feasibility.judge(model.encode(fakes)).nll.cpu().numpy()
            figures |= {
                "held_out_nll": float(vae.nll(tested).mean()),
                "independent_nll": float(vae.independent_nll(model.designs, tested).mean()),
                "held_out_feasible": float(feasible[unseen].mean()),
                "auc": float((np.sign(fake_nll[:, None] - nll[unseen]).mean() + 1) / 2),
            }
    return FeasibilityScores(figures, nll, feasible)


def corrupted(designs: Table, rows: np.ndarray) -> Table:
    """Return copies of these rows in which some attributes, picked at random, are another design's."""
    rng, columns = np.random.default_rng(0), {}
    for attribute in designs.attributes:
        others = (rows + rng.integers(1, designs.rows, len(rows))) % designs.rows
        columns[attribute.name] = designs.columns[attribute.name][
            np.where(rng.random(len(rows)) < SWAP_CHANCE, others, rows)
        ]
    return Table(designs.attributes, columns, len(rows))

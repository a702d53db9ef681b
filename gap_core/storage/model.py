"""How a whole fitted model is stored. One that was fitted on any device loads on any other."""

from pathlib import Path

import torch

from gap_core.config.settings import ModelSettings
from gap_core.model.gap_model import GapModel, Thresholds
from gap_core.networks.device import pick_device
from gap_core.storage.bundle import load_bundle, save_bundle
from gap_core.storage.demand import DEMAND
from gap_core.storage.encoders import ENCODERS
from gap_core.storage.feasibility import FEASIBILITY
from gap_core.storage.networks import TENSOR
from gap_core.storage.schema import FIGURES, FLAG, INTEGER, NUMBER, TEXT, Stored, optional, schema, sequence

SETTINGS = schema(
    ModelSettings,
    method=("method", TEXT),
    seed=("seed", INTEGER),
    hidden=("hidden", optional(sequence(INTEGER))),
    features=("features", optional(INTEGER)),
    epochs=("epochs", optional(INTEGER)),
    batch_size=("batch_size", optional(INTEGER)),
    learning_rates=("learning_rates", Stored(dict, dict)),
    freeze=("freeze", sequence(TEXT)),
    kl_weight=("kl_weight", NUMBER),
    price_elasticity=("price_elasticity", optional(NUMBER)),
    hidden_tastes=("hidden_tastes", FLAG),
)
THRESHOLDS = schema(
    Thresholds,
    gamma_2=("gamma_2", NUMBER),
    gamma_s=("gamma_s", NUMBER),
)
MODEL = schema(
    GapModel,
    encoders=("encoders", ENCODERS),
    settings=("settings", SETTINGS),
    designs=("encoded_designs", TENSOR),
    demand=("demand", DEMAND),
    hold_out_demand=("hold_out_demand", optional(DEMAND)),
    feasibility=("feasibility", FEASIBILITY),
    thresholds=("thresholds", THRESHOLDS),
    figures=("training", FIGURES),
)


def save_model(model: GapModel, folder: Path) -> None:
    save_bundle(folder, "model", MODEL, model)


def load_model(folder: Path, device: str | torch.device = "auto") -> GapModel:
    device = pick_device(device)
    return load_bundle(folder, "model", MODEL).to(device)

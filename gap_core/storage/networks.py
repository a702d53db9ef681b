"""How tensors, and the networks that both demand and feasibility use, are stored. They are read onto the CPU."""

import torch
from torch import nn

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.regressions import Regressions
from gap_core.feasibility.vae import DesignVae
from gap_core.networks.tower import Tower
from gap_core.storage.schema import ARRAY, FLAG, INTEGER, Record, Stored, schema

TENSOR = Stored(lambda tensor: tensor.numpy(force=True), lambda array: torch.tensor(ARRAY.read(array)))


def _write_state(module: nn.Module) -> Record:
    """Only torch's own modules are stored by their `state_dict`, since its keys are the names of attributes."""
    return {key: TENSOR.write(tensor) for key, tensor in module.state_dict().items()}


def _read_state(module: nn.Module, record: Record) -> None:
    try:
        module.load_state_dict({key: TENSOR.read(array) for key, array in record.items()})
    except RuntimeError as error:  # A key or a shape is not that of the module.
        raise ValueError(error) from error


def _write_tower(tower: Tower) -> Record:
    return {
        "input_centre": TENSOR.write(tower.centre),
        "input_scale": TENSOR.write(tower.scale),
        "input_gate": TENSOR.write(tower.gate),
        "hidden_widths": [len(weight) for weight in tower.hidden_weights()[:-1]],
        "linear_path": _write_state(tower.direct),
        "hidden_path": _write_state(tower.layers),
    }


def _read_tower(record: Record) -> Tower:
    centre, scale = TENSOR.read(record["input_centre"]), TENSOR.read(record["input_scale"])
    with torch.random.fork_rng(
        []
    ):  # Building a layer draws random weights, which must not disturb the caller.
        tower = Tower(centre, scale, record["hidden_widths"], len(record["linear_path"]["bias"]))
    tower.gate = nn.Parameter(TENSOR.read(record["input_gate"]))
    _read_state(tower.direct, record["linear_path"])
    _read_state(tower.layers, record["hidden_path"])
    return tower


TOWER = Stored(_write_tower, _read_tower)
EMBEDDING = Stored(
    lambda embedding: TENSOR.write(embedding.weight),
    lambda array: nn.Embedding.from_pretrained(TENSOR.read(array)),
)
LAYOUT = schema(
    DesignLayout,
    reals=("reals", INTEGER),
    binaries=("binaries", INTEGER),
    owner=("column_attributes", TENSOR),
    subjective=("subjective", TENSOR),
)
VAE = schema(
    DesignVae,
    layout=("layout", LAYOUT),
    encoder=("encoder", TOWER),
    decoder=("decoder", TOWER),
    heavy_tails=("heavy_tails", FLAG),
)
REGRESSIONS = schema(
    Regressions,
    mean=("mean", TENSOR),
    pairs=("product_pairs", TENSOR),
    basis=("basis", TENSOR),
    loadings=("loadings", TENSOR),
    sparse_index=("sparse_indices", TENSOR),
    sparse_weight=("sparse_values", TENSOR),
    intercept=("intercept", TENSOR),
)

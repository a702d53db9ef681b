"""The simulated markets. As a program, writes one out as the dense arrays that the peers read."""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers.job import Size
from gap_core.data.splits import split_choices
from gap_core.demand.buyer_inputs import input_blocks
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.training_data import TrainingData
from gap_core.encoding import Encoders
from gap_core.networks.device import has_bfloat16
from gap_core.simulator.cars import SimulatedMarket, simulate_market

SEED = 1000


@cache
def simulated(size: Size, device: str) -> tuple[SimulatedMarket, TrainingData]:
    """A market and its encoded purchases. The validation rows serve as test rows: nothing is fitted to them."""
    world = simulate_market(
        size.rows,
        size.designs,
        SEED,
        buyer_attributes=size.buyer_attributes,
        design_attributes=size.design_attributes,
    )
    market = world.market
    split = split_choices(market, "all", np.zeros(size.designs, np.int8))
    return world, TrainingData.of(market, split, Encoders.fit(market, split), torch.device(device))


def size_in(folder: Path) -> Size:
    return Size(*json.loads((folder / "size.json").read_text()))


def export(folder: Path) -> None:
    """Buyers are written as our first layer sees them: expanded, centred and scaled."""
    world, data = simulated(size_in(folder), "cpu")
    encoded = data.choices.buyers
    tower = BuyerTower.untrained(encoded, (), 1, data.choices.device).tower
    for side, rows in (("fit", data.fit_rows), ("test", data.validation_rows)):
        buyers, top = np.empty((len(rows), encoded.layout.width), np.float32), 0
        for block in input_blocks(encoded, rows, data.choices.device):
            buyers[top : top + len(block.dense)] = block.dense.sub_(tower.centre).mul_(tower.scale).numpy()
            top += len(block.dense)
        np.save(folder / f"{side}_buyers.npy", buyers)
        np.save(folder / f"{side}_choices.npy", data.choices.design[rows])
    designs = data.designs - data.designs.mean(0)
    np.save(folder / "designs.npy", (designs / designs.square().sum(1).mean().sqrt()).numpy())
    np.save(folder / "true_log_loss.npy", world.true_log_loss(data.validation_rows))
    np.save(folder / "has_bfloat16.npy", has_bfloat16(data.choices.device))


if __name__ == "__main__":
    export(Path(sys.argv[1]))

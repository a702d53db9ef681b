"""The simulated markets. As a program, writes one out as the dense arrays that the peers read."""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers.job import Size
from gap_core.encoding import Encoders
from gap_core.model.buyers import BuyerTower, expand
from gap_core.model.device import has_bfloat16
from gap_core.model.fitting import TrainingData
from gap_core.simulator.cars import SimulatedMarket, simulate_market
from gap_core.splits import split_purchases

SEED = 1000
BLOCK_ROWS = 8192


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
    split = split_purchases(market, "all", np.zeros(size.designs, np.int8))
    return world, TrainingData.of(market, split, Encoders.fit(market, split), torch.device(device))


def size_in(folder: Path) -> Size:
    return Size(*json.loads((folder / "size.json").read_text()))


def export(folder: Path) -> None:
    """Buyers are written as our first layer sees them: expanded, centred and scaled."""
    world, data = simulated(size_in(folder), "cpu")
    encoded = data.purchases.buyers
    tower = BuyerTower.create(encoded, (), 1, torch.device("cpu"))
    buffer = tower.buffer(BLOCK_ROWS)
    for side, rows in (("fit", data.fit_rows), ("test", data.validation_rows)):
        buyers = np.empty((len(rows), encoded.layout.width), np.float32)
        for top in range(0, len(rows), BLOCK_ROWS):
            block = rows[top : top + BLOCK_ROWS]
            numbers, slots = torch.from_numpy(encoded.numbers[block]), torch.from_numpy(encoded.slots[block])
            inputs = expand(encoded.layout, numbers, slots, buffer)
            buyers[top : top + BLOCK_ROWS] = inputs.sub_(tower.tower.centre).mul_(tower.tower.scale).numpy()
        np.save(folder / f"{side}_buyers.npy", buyers)
        np.save(folder / f"{side}_choices.npy", data.purchases.choice[rows])
    designs = data.designs - data.designs.mean(0)
    np.save(folder / "designs.npy", (designs / designs.square().sum(1).mean().sqrt()).numpy())
    np.save(folder / "true_log_loss.npy", world.true_log_loss(data.validation_rows))
    np.save(folder / "has_bfloat16.npy", has_bfloat16(data.purchases.device))


if __name__ == "__main__":
    export(Path(sys.argv[1]))

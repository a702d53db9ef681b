"""Our own training: the bare loop on a given network, and the default model's first fit."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from benchmarks.peers.job import Job, Record, serve
from benchmarks.peers.markets import simulated, size_in
from gap_core.config.settings import ModelSettings
from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.choice_data import Prediction
from gap_core.demand.constants import LARGE_ROWS
from gap_core.demand.fit_default import DEEP, LARGE, train_towers
from gap_core.demand.price import HedonicPrice
from gap_core.demand.training import ChoiceNetwork, Schedule, train
from gap_core.demand.training_data import TrainingData
from gap_core.demand.utility import Valuations, utilities
from gap_core.feasibility.fit_regressions import fit_regressions
from gap_core.networks.optimization import group
from gap_core.networks.tower import Tower
from gap_core.progress import shown_with

WARM_UP_ROWS = 2048


@contextmanager
def recorded() -> Iterator[Record]:
    """Marks the end of each epoch, where the host has just waited for the device."""
    record = Record()

    def display(epochs: Iterable[Any], _: str) -> Iterator[Any]:
        for epoch in epochs:
            yield epoch
            record.mark()

    with shown_with(display):
        yield record


class GivenNetwork(ChoiceNetwork):
    def __init__(self, job: Job, data: TrainingData) -> None:
        super().__init__()
        choices, designs = data.choices, data.designs
        self.buyer_tower = BuyerTower.untrained(choices.buyers, job.hidden, job.features, choices.device)
        unit_length = torch.ones_like(designs[0]) / designs.var(0).sum().sqrt()
        self.design_tower = Tower(designs.mean(0), unit_length, job.design_hidden, job.features)
        self.constants = nn.Parameter(choices.popularity(data.fit_rows))
        self.designs = designs.to(self.design_tower.training_dtype(len(designs))) if job.bfloat16 else designs

    def forward(self, buyers: BuyerInputs) -> Prediction:
        designs = replace(Valuations.plain(self.design_tower(self.designs)), constants=self.constants)
        return Prediction(utilities(self.buyer_tower(buyers), designs))


def given_network(job: Job, data: TrainingData) -> Record:
    network, schedule = (
        GivenNetwork(job, data),
        Schedule(job.epochs, job.batch_size, allows_bfloat16=job.bfloat16),
    )
    with recorded() as record:
        train(network, [group(network.parameters(), job.rate)], data.choices, data.fit_rows, None, schedule)
    return record


def default_model(data: TrainingData) -> Record:
    regressions, _ = fit_regressions(data.layout, data.designs, data.layout.known(data.designs))
    designs = HedonicPrice.of(regressions, data)(data.designs)
    recipe = LARGE if len(data.fit_rows) > LARGE_ROWS else DEEP  # the first that tuning tries
    train_towers(data.choices, designs, recipe, ModelSettings(epochs=1), data.fit_rows[:WARM_UP_ROWS])
    with recorded() as record:
        _, curve = train_towers(
            data.choices, designs, recipe, ModelSettings(), data.fit_rows, data.validation_rows
        )
    record.losses = [point["validation_loss"] for point in curve]
    return record


def fit(job: Job) -> Record:
    _, data = simulated(size_in(Path(job.folder)), job.device)
    torch.manual_seed(0)
    return given_network(job, data) if job.speed_trial else default_model(data)


if __name__ == "__main__":
    serve(fit)

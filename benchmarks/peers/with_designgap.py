"""Our own training: the bare loop on a given network, and the default model's first fit."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from benchmarks.peers.job import Job, Record, serve
from benchmarks.peers.markets import simulated, size_in
from gap_core.config.settings import ModelSettings
from gap_core.market import Market
from gap_core.model.buyers import BuyerTower
from gap_core.model.fit_demand import DEEP, LARGE, LARGE_ROWS, DemandProblem
from gap_core.model.fit_relations import fit_relations
from gap_core.model.fitting import TrainingData, design_inputs
from gap_core.model.optimizer import Group
from gap_core.model.state import parameters
from gap_core.model.towers import Tower
from gap_core.model.training import Plan, precision, train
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


def given_network(job: Job, data: TrainingData) -> Record:
    purchases, designs = data.purchases, data.designs
    buyer_tower = BuyerTower.create(purchases.buyers, job.hidden, job.features, purchases.device)
    unit_length = torch.ones_like(designs[0]) / designs.var(0).sum().sqrt()
    design_tower = Tower.create(designs.mean(0), job.design_hidden, job.features, unit_length)
    constants = purchases.popularity(data.fit_rows).requires_grad_()
    inputs = designs.to(precision(design_tower)) if job.bfloat16 else designs
    with recorded() as record:
        train(
            buyer_tower,
            lambda _: (design_tower(inputs), constants, 0.0),
            [Group(parameters(buyer_tower, design_tower, constants), job.rate)],
            purchases,
            data.fit_rows,
            None,
            Plan(job.epochs, job.batch_size, bfloat16=job.bfloat16),
        )
    return record


def default_model(market: Market, data: TrainingData) -> Record:
    inputs = design_inputs(data, fit_relations(data.layout, data.designs).regressions, market.roles.price)
    problem = DemandProblem(data.purchases, data.designs, inputs, ModelSettings())
    recipe = LARGE if len(data.fit_rows) > LARGE_ROWS else DEEP  # the first that `tune` tries
    replace(problem, settings=ModelSettings(epochs=1)).train(recipe, data.fit_rows[:WARM_UP_ROWS])
    with recorded() as record:
        _, curve = problem.train(recipe, data.fit_rows, data.validation_rows)
    record.losses = [point["validation_loss"] for point in curve]
    return record


def fit(job: Job) -> Record:
    world, data = simulated(size_in(Path(job.folder)), job.device)
    torch.manual_seed(0)
    return given_network(job, data) if job.speed_trial else default_model(world.market, data)


if __name__ == "__main__":
    serve(fit)

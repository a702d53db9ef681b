"""The probability of each alternative in some given tasks."""

import logging
from typing import Any

import numpy as np
import polars as pl

from gap_core.data.tables import Table
from gap_core.demand.lineup import Lineup
from gap_core.demand.tasks.constants import PREDICTION_DRAWS
from gap_core.demand.tasks.demand import as_tastes
from gap_core.demand.tasks.effects import dense_inputs
from gap_core.demand.tasks.people import STRANGER
from gap_core.demand.utility import utilities
from gap_core.ingest.given_tasks import read_given_tasks
from gap_core.io.text import counted
from gap_core.model.fitted_market import FittedMarket
from gap_core.networks.device import blocks
from gap_core.planning.columns import with_results

_log = logging.getLogger(__name__)


def task_probabilities(fitted: FittedMarket, source: Any) -> pl.DataFrame:
    """Return the table's rows, in order, with `probability`. Picks that it holds are not used."""
    model, demand = fitted.model, fitted.model.part_worths
    assert demand is not None
    encoders, shown = model.encoders, model.figures["shown"]
    given = read_given_tasks(
        source,
        fitted.roles,
        [each for each in encoders.designs.table_attributes if each.name in shown],
        encoders.conditions.table_attributes if encoders.conditions else (),
        fitted.buyers.attributes.attributes,
        fitted.designs,
    )
    tasks = given.tasks
    for note in given.notes:
        _log.warning(note)
    if strangers := int(np.sum(demand.people.respondents.find(tasks.buyers.key) == STRANGER)):
        _log.warning(
            f"Not among those who answered, so given the whole population's tastes: {counted(strangers, 'buyer')}."
        )
    chances, has_row = demand.chances(tasks, encoders), given.nothing_rows >= 0
    probability = np.full(given.frame.height, np.nan)
    probability[given.offer_rows] = chances[tasks.task, tasks.places]
    probability[given.nothing_rows[has_row]] = chances[has_row, tasks.sizes[has_row]]
    return with_results(given.frame, {"probability": probability})


def design_probabilities(
    fitted: FittedMarket, buyers: Table, offered: np.ndarray, added: Table | None
) -> np.ndarray:
    """Return [designs, buyers]: what strangers with these attributes would buy, each from what is `offered` [C, D]."""
    model, demand = fitted.model, fitted.model.part_worths
    assert demand is not None
    lineup = Lineup.of(demand.existing(), np.ones((1, fitted.designs.rows)))
    lineup = lineup.joined_by(model.value(added)) if added else lineup
    strangers, designs = demand.people.strangers, lineup.designs
    shifts = strangers.shifts(dense_inputs(model.encoders.buyers.encode(buyers), model.device))
    offsets = np.pad(offered, ((0, 0), (0, len(lineup) - offered.shape[1])), constant_values=True)
    probabilities = np.empty((len(lineup), buyers.rows), np.float32)
    for block in blocks(buyers.rows, len(lineup) * PREDICTION_DRAWS // 16, model.device, 1):
        draws = (shifts[block, None] + strangers.draws[:PREDICTION_DRAWS]).flatten(0, 1)
        felt = utilities(as_tastes(demand.people, draws), designs)
        felt += felt.new_tensor(offsets[block]).log().repeat_interleave(PREDICTION_DRAWS, 0)
        chances = (lineup.choice_sets.nests.adjust_(felt) if lineup.choice_sets.nests else felt).softmax(1)
        probabilities[:, block] = chances.unflatten(0, (-1, PREDICTION_DRAWS)).mean(1).T.cpu().numpy()
    return probabilities

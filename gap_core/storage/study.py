"""How a study is stored: its model, and beside that its market and its gaps."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from gap_core.data.availability import Availability
from gap_core.data.tables import Table
from gap_core.demand.utility import Tastes
from gap_core.model.buyer_sample import BuyerSample
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.gap_model import GapModel
from gap_core.storage.bundle import load_bundle, save_bundle
from gap_core.storage.history import PAST_OFFERS
from gap_core.storage.model import load_model, save_model
from gap_core.storage.networks import TENSOR
from gap_core.storage.results_folder import MODEL_FOLDER, check_results_folder
from gap_core.storage.schema import ARRAY, COLUMN, FLAG, INTEGER, NUMBER, Stored, optional, schema, sequence
from gap_core.storage.tables import DESIGNS, ROLES, TABLE


class StudyParts(NamedTuple):
    fitted: FittedMarket
    gaps: Table
    gap_shares: Sequence[float]
    market_size: float | None
    searched: int


AVAILABILITY = schema(
    Availability,
    first=("first_periods", ARRAY),
    last=("last_periods", ARRAY),
    proven_period=("proven_periods", ARRAY),
    proven_design=("proven_designs", ARRAY),
)
TASTES = schema(Tastes, vectors=("vectors", TENSOR), price_slopes=("price_slopes", TENSOR))
BUYERS = schema(
    BuyerSample,
    attributes=("attributes", TABLE),
    weight=("weight", ARRAY),
    period=("period", ARRAY),
    region=("region", COLUMN),
    are_groups=("are_groups", FLAG),
    person=("person", optional(ARRAY)),
    tastes=("tastes", TASTES),
    hold_out_tastes=("hold_out_tastes", optional(TASTES)),
)


def _study_of(model: GapModel) -> Stored:
    fitted = schema(
        partial(FittedMarket, model),
        roles=("roles", ROLES),
        designs=("designs", DESIGNS),
        availability=("availability", AVAILABILITY),
        buyers=("buyers", Stored(BUYERS.write, lambda record: BUYERS.read(record).to(model.device))),
        rows=("counted_buyers", ARRAY),
        period=("period", optional(NUMBER)),
        segment_share=("segment_share", NUMBER),
        past=("past_offers", optional(PAST_OFFERS)),
        line_ups=("line_ups", optional(ARRAY)),
        outside_share=("outside_share", NUMBER),
    )
    return schema(
        StudyParts,
        fitted=("market", Stored(fitted.write, lambda record: fitted.read(record).at())),
        gaps=("gaps", TABLE),
        gap_shares=("gap_shares", sequence(NUMBER)),
        market_size=("market_size", optional(NUMBER)),
        searched=("distinct_concepts", INTEGER),
    )


def save_study(study: StudyParts, results: Path) -> None:
    """A history is kept whole, and opens at its latest period."""
    check_results_folder(results)
    study = study._replace(fitted=study.fitted.whole or study.fitted)
    save_model(study.fitted.model, results / MODEL_FOLDER)
    save_bundle(results / MODEL_FOLDER, "study", _study_of(study.fitted.model), study)


def load_study(results: Path, device: str | torch.device) -> StudyParts:
    return load_bundle(results / MODEL_FOLDER, "study", _study_of(load_model(results / MODEL_FOLDER, device)))

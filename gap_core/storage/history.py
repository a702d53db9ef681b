"""How what was learned from a history, and the offers that a study keeps of it, are stored."""

from gap_core.data.past_offers import PastOffers
from gap_core.demand.history.launches import Launches, Neighbourhood
from gap_core.demand.history.record import Record
from gap_core.demand.history.response import Response
from gap_core.storage.networks import TENSOR
from gap_core.storage.schema import ARRAY, COLUMN, INTEGER, NUMBER, TEXT, schema, sequence
from gap_core.storage.tables import TABLE

RECORD = schema(
    Record,
    period=("periods", ARRAY),
    region=("regions", ARRAY),
    design=("designs", ARRAY),
    shares=("shares", ARRAY),
    usual_shares=("usual_shares", ARRAY),
    regions=("region_count", INTEGER),
    designs=("design_count", INTEGER),
)
RESPONSE = schema(
    Response,
    usual=("usual_terms", TENSOR),
    shared=("shared_slopes", TENSOR),
    by_design=("design_slopes", TENSOR),
    by_region=("region_slopes", TENSOR),
    pairs=("pair_slopes", TENSOR),
    part_periods=("part_period_steps", TENSOR),
)
NEIGHBOURHOOD = schema(
    Neighbourhood,
    axes=("axes", TENSOR),
    brand_axes=("brand_axes", TENSOR),
    brands=("brands", TENSOR),
    scales=("share_scales", TENSOR),
)
LAUNCHES = schema(
    Launches,
    neighbourhood=("neighbourhood", NEIGHBOURHOOD),
    low=("least_terms", TENSOR),
    high=("greatest_terms", TENSOR),
    coefficients=("coefficients", TENSOR),
    foreseen=("foreseen_appeal", TENSOR),
    intercept=("intercept", NUMBER),
    widening=("interval_widening", NUMBER),
    shared_error=("shared_error", NUMBER),
)
PAST_OFFERS = schema(
    PastOffers,
    period=("periods", ARRAY),
    region=("regions", ARRAY),
    regions=("region_names", sequence(TEXT)),
    potential_buyers=("potential_buyers", ARRAY),
    indices=("indices", TABLE),
    choice_set=("choice_sets", ARRAY),
    design=("designs", ARRAY),
    sales=("sales", ARRAY),
    cost=("costs", COLUMN),
    versions=("versions", TABLE),
)

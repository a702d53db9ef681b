"""How each demand model is stored."""

from gap_core.demand.appeal import Appeal, Kernel, Warp
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.default import DefaultDemand, TasteCalibration
from gap_core.demand.hidden.openings import Openings
from gap_core.demand.hidden.tastes import HiddenTastes
from gap_core.demand.history.demand import HistoryDemand
from gap_core.demand.novelty import Novelty
from gap_core.demand.paper import PaperDemand
from gap_core.demand.price import HedonicPrice
from gap_core.demand.tasks.demand import PartWorthDemand
from gap_core.demand.tasks.sold import Sold, StatedShares
from gap_core.demand.tasks.valuer import PartWorthValuer
from gap_core.demand.utility import KeptValuations, Valuations
from gap_core.demand.valuer import DesignValuer
from gap_core.storage.history import LAUNCHES, RECORD, RESPONSE
from gap_core.storage.networks import EMBEDDING, LAYOUT, REGRESSIONS, TENSOR, TOWER, VAE
from gap_core.storage.schema import FLAG, INTEGER, NUMBER, Stored, one_of, optional, schema
from gap_core.storage.tasks import COLUMNS, PEOPLE, UNTRIED

VALUATIONS = schema(
    Valuations,
    vectors=("vectors", TENSOR),
    price_premiums=("price_premiums", TENSOR),
    constants=("constants", TENSOR),
    spread=("constant_spreads", TENSOR),
    signature=("copy_signatures", TENSOR),
    by_type=("hidden_utilities", TENSOR),
    luck=("luck_spreads", TENSOR),
    original=("originals", TENSOR),
    likeness=("likenesses", TENSOR),
)
KEPT_VALUATIONS = Stored(
    lambda kept: VALUATIONS.write(kept()), lambda record: KeptValuations(VALUATIONS.read(record))
)
BUYER_TOWER = schema(
    BuyerTower,
    embedding=("embeddings", EMBEDDING),
    tower=("tower", TOWER),
    learns_price=("has_price_output", FLAG),
)
KERNEL = schema(
    Kernel,
    owner=("column_attributes", TENSOR),
    base=("input_scale", TENSOR),
    log_relevance=("log_relevances", TENSOR),
    log_sizes=("log_sizes", TENSOR),
)
APPEAL = schema(
    Appeal,
    kernel=("kernel", KERNEL),
    warp=("warp", schema(Warp, level=("level", NUMBER), scale=("scale", NUMBER), shape=("shape", TENSOR))),
    known_attributes=("known_attributes", TENSOR),
    known_vectors=("known_vectors", TENSOR),
    axes=("components", optional(TENSOR)),
    whitening=("whitening", TENSOR),
    coefficients=("coefficients", TENSOR),
    opening_coefficients=("opening_coefficients", TENSOR),
    inverse_factor=("inverse_cholesky", TENSOR),
    widening=("interval_widening", NUMBER),
)
PRICE = schema(
    HedonicPrice,
    regressions=("regressions", REGRESSIONS),
    column=("column", optional(INTEGER)),
    log_scale=("log_price_per_unit", NUMBER),
    worth=("worth_of_better", TENSOR),
)
HIDDEN_TASTES = schema(
    HiddenTastes,
    axes=("axes", TENSOR),
    ideals=("ideals", TENSOR),
    weights=("weights", TENSOR),
    offsets=("offsets", TENSOR),
    anchors=("nest_anchors", TENSOR),
    nest_scale=("nest_scale", TENSOR),
    pull=("nest_pull", TENSOR),
    trend_scale=("trend_scale", TENSOR),
    trends=("trends", TENSOR),
)
OPENINGS = schema(
    Openings,
    tastes=("tastes", HIDDEN_TASTES),
    trust=("trust", NUMBER),
    remote_trust=("remote_trust", NUMBER),
    usual=("usual_variance", NUMBER),
    places=("places", TENSOR),
    near=("near", NUMBER),
    is_measured=("is_measured", FLAG),
)
NOVELTY = schema(
    Novelty,
    layout=("layout", LAYOUT),
    low=("least_values", TENSOR),
    high=("greatest_values", TENSOR),
    variances=("variances", TENSOR),
)
VALUER = schema(
    DesignValuer,
    layout=("layout", LAYOUT),
    price=("price", PRICE),
    tower=("tower", TOWER),
    appeal=("appeal", APPEAL),
    hidden=("hidden_tastes", optional(OPENINGS)),
    novelty=("novelty", optional(NOVELTY)),
    unknown_variance=("variance_if_unknown", TENSOR),
    drift_variance=("drift_variance", NUMBER),
    copy_distance=("copy_distance", NUMBER),
)
CALIBRATION = schema(
    TasteCalibration, vector_shift=("vector_shift", TENSOR), price_shift=("price_shift", NUMBER)
)
DEFAULT_DEMAND = schema(
    DefaultDemand,
    buyer_tower=("buyer_tower", BUYER_TOWER),
    calibration=("calibration", CALIBRATION),
    valuer=("new_designs", VALUER),
    fitted=("existing_designs", KEPT_VALUATIONS),
    explained=("existing_by_attributes", KEPT_VALUATIONS),
    log_exposure=("log_exposures", TENSOR),
    price_elasticity=("mean_price_slope", NUMBER),
    own_slopes=("own_price_slopes", TENSOR),
    usual_slope=("usual_own_price_slope", NUMBER),
    elasticity_spread=("mean_price_slope_spread", NUMBER),
)
HISTORY_DEMAND = schema(
    HistoryDemand,
    pooled=("pooled", DEFAULT_DEMAND),
    record=("record", RECORD),
    offer_response=("response", RESPONSE),
    launches=("launches", LAUNCHES),
    slopes=("log_odds_slopes", TENSOR),
    growth=("market_growth", NUMBER),
)
PAPER_DEMAND = schema(
    PaperDemand,
    buyer_tower=("buyer_tower", BUYER_TOWER),
    vae=("vae", VAE),
    fitted=("existing_designs", KEPT_VALUATIONS),
    spread=("utility_spread", NUMBER),
)
SOLD = schema(
    Sold,
    untried=("untried", UNTRIED),
    centre=("centre", TENSOR),
    counted=("counted_columns", TENSOR),
    appeal=("appeal", APPEAL),
    stated=("stated_shares", schema(StatedShares, buyers=("buyers", TENSOR), hedonic=("hedonic", TENSOR))),
    signal=("signal", NUMBER),
    markups=("markups", TENSOR),
    trust=("trust", NUMBER),
)
PART_WORTH_VALUER = schema(
    PartWorthValuer,
    columns=("columns", COLUMNS),
    covariance=("mean_covariance", TENSOR),
    rivals=("rivals", TENSOR),
    average=("average_design", TENSOR),
    novelty=("novelty", NOVELTY),
    luck=("luck_spread", NUMBER),
    has_copies=("has_copies", FLAG),
    sold=("purchases", optional(SOLD)),
)
PART_WORTH_DEMAND = schema(
    PartWorthDemand,
    people=("people", PEOPLE),
    valuer=("new_designs", PART_WORTH_VALUER),
    fitted=("existing_designs", KEPT_VALUATIONS),
    explained=("existing_by_attributes", KEPT_VALUATIONS),
    price_slope=("mean_price_slope", NUMBER),
    can_buy_nothing=("can_buy_nothing", FLAG),
)
DEMAND = one_of(
    default=(DefaultDemand, DEFAULT_DEMAND),
    history=(HistoryDemand, HISTORY_DEMAND),
    part_worths=(PartWorthDemand, PART_WORTH_DEMAND),
    paper=(PaperDemand, PAPER_DEMAND),
)

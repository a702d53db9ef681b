"""How the parts of a model that was fitted to tasks are stored."""

from gap_core.demand.price_curve import PriceCurve
from gap_core.demand.tasks.coding import Coding, Units
from gap_core.demand.tasks.columns import Columns
from gap_core.demand.tasks.people import People, Respondents, Strangers
from gap_core.encoding.untried import Untried
from gap_core.feasibility.shown import Levels, Prohibitions, ShownLevels
from gap_core.storage.networks import LAYOUT, TENSOR
from gap_core.storage.schema import ARRAY, FLAG, INTEGER, NUMBER, TEXT, optional, schema, sequence

CODING = schema(
    Coding,
    layout=("layout", LAYOUT),
    units=(
        "units",
        schema(Units, mean=("means", TENSOR), scale=("scales", TENSOR), logged=("logged", TENSOR)),
    ),
    ramp_real=("ramp_reals", TENSOR),
    ramp_ends=("ramp_ends", TENSOR),
    centre=("centre", TENSOR),
    mixing=("mixing", TENSOR),
    owner=("column_attributes", TENSOR),
)
PRICE_CURVE = schema(
    PriceCurve,
    logged=("logged", FLAG),
    knots=("knots", TENSOR),
    slopes=("slopes", TENSOR),
    rounding=("rounding", NUMBER),
    level=("level", NUMBER),
)
COLUMNS = schema(
    Columns,
    attributes=("attributes", CODING),
    conditions=("conditions", optional(CODING)),
    products=("products", INTEGER),
    price=("price", optional(INTEGER)),
    curve=("price_curve", PRICE_CURVE),
)
RESPONDENTS = schema(
    Respondents,
    keys=("keys", ARRAY),
    ids=("ids", sequence(TEXT)),
    weight=("weight", TENSOR),
    means=("means", TENSOR),
    roots=("covariance_roots", TENSOR),
    varying=("varying_columns", TENSOR),
)
STRANGERS = schema(Strangers, centre=("centre", TENSOR), effects=("effects", TENSOR), draws=("draws", TENSOR))
PEOPLE = schema(
    People,
    respondents=("respondents", RESPONDENTS),
    strangers=("strangers", STRANGERS),
    signs=("signs", TENSOR),
)
UNTRIED = schema(
    Untried, layout=("layout", LAYOUT), low=("least_values", TENSOR), high=("greatest_values", TENSOR)
)
PROHIBITIONS = schema(
    Prohibitions,
    levels=(
        "levels",
        schema(Levels, layout=("layout", LAYOUT), real=("reals", TENSOR), edges=("edges", TENSOR)),
    ),
    pairs=("pairs", TENSOR),
    triples=("triples", TENSOR),
)
SHOWN_LEVELS = schema(
    ShownLevels,
    layout=("layout", LAYOUT),
    prohibitions=("prohibitions", PROHIBITIONS),
    examples=("examples", TENSOR),
    ties=("ties", TENSOR),
    bounded=("bounded_sums", TENSOR),
    bounded_owner=("bounded_attributes", TENSOR),
    bounds=("bounds", TENSOR),
)

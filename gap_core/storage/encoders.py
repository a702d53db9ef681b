"""How the statistics that turn attributes into numbers are stored."""

from pathlib import Path

from gap_core.encoding import Encoders
from gap_core.encoding.buyers import BuyerEncoder, Number
from gap_core.encoding.designs import DesignEncoder, Real
from gap_core.storage.bundle import load_bundle, save_bundle
from gap_core.storage.schema import FLAG, INTEGER, NUMBER, TEXT, optional, schema, sequence
from gap_core.storage.tables import ATTRIBUTE, ATTRIBUTES

BUYER_NUMBER = schema(
    Number,
    attribute=("attribute", ATTRIBUTE),
    mean=("mean", NUMBER),
    scale=("scale", NUMBER),
    flags_missing=("flags_missing", FLAG),
    median=("median", NUMBER),
    knee=("knee", NUMBER),
)
DESIGN_REAL = schema(
    Real,
    attribute=("attribute", ATTRIBUTE),
    logged=("logged", FLAG),
    mean=("mean", NUMBER),
    scale=("scale", NUMBER),
    low=("low", NUMBER),
    high=("high", NUMBER),
    decimals=("decimals", INTEGER),
    allowed=("allowed", sequence(NUMBER)),
)
BUYER_ENCODER = schema(
    BuyerEncoder,
    numbers=("numbers", sequence(BUYER_NUMBER)),
    one_hot=("one_hot", ATTRIBUTES),
    embedded=("embedded", ATTRIBUTES),
)
DESIGN_ENCODER = schema(
    DesignEncoder,
    reals=("reals", sequence(DESIGN_REAL)),
    binaries=("binaries", ATTRIBUTES),
    categories=("categories", ATTRIBUTES),
    order=("order", sequence(TEXT)),
)
ENCODERS = schema(
    Encoders,
    buyers=("buyers", BUYER_ENCODER),
    designs=("designs", DESIGN_ENCODER),
    conditions=("conditions", optional(DESIGN_ENCODER)),
)


def save_encoders(encoders: Encoders, folder: Path) -> None:
    save_bundle(folder, "statistics", ENCODERS, encoders)


def load_encoders(folder: Path) -> Encoders:
    return load_bundle(folder, "statistics", ENCODERS)

"""What is presumed about the effect of a design's own price, before any change of price has been seen."""

from typing import NamedTuple

from gap_core.demand import constants


class Slope(NamedTuple):
    """The change in a design's log odds against its rivals, for a unit of its own log price."""

    mean: float
    spread: float
    source: str  # "instruments", "within designs", "given", "margin" or "prior"


def presumed_slope(
    elasticity: float | None, margin: float | None, own_share: float, brand_share: float
) -> Slope:
    """A firm that prices well faces minus one over its margin, counting only the buyers who would leave its brand.

    The shares are those of the average purchase's design and brand, among all who might buy.
    """
    if elasticity is not None:
        mean, source = elasticity / max(constants.LEAST_RIVALS, 1 - own_share), "given"
    elif margin is not None:
        mean, source = -1 / margin / max(constants.LEAST_RIVALS, 1 - brand_share), "margin"
    else:
        mean, source = constants.OWN_ELASTICITY / max(constants.LEAST_RIVALS, 1 - own_share), "prior"
    return Slope(mean, -mean * constants.OWN_ELASTICITY_DOUBT, source)


def reconciled(own: Slope, between: float) -> tuple[Slope, float]:
    """A price puts buyers off at least as much where it signals no quality. What is only presumed gives way."""
    if own.source in ("prior", "margin"):
        return own._replace(mean=min(own.mean, between)), between
    return own, max(own.mean, between)

"""A user's words for a search or a segment, checked against the market and put in the search's terms."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa

from gap_core.config.settings import SearchSettings, Value, usual_objective
from gap_core.data.restating import whole_number_scale
from gap_core.data.tables import Attribute
from gap_core.errors import InputError
from gap_core.ingest.column import Column
from gap_core.ingest.periods import read_times, show_period
from gap_core.ingest.piece import Piece
from gap_core.ingest.segments import find_attribute, matching_rows, parse_value
from gap_core.io.numerals import NumberStyle
from gap_core.io.text import fold, spell
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.constants import LEAST_SEGMENT_BUYERS
from gap_core.planning.sales import required_costs
from gap_core.search.concepts import Concepts
from gap_core.search.gaps import find_gaps
from gap_core.search.space import Constraints

_log = logging.getLogger(__name__)

Segment = Mapping[str, Value | list[Value]]
Period = float | date | str | None
Region = str | int | None


def usual_search(fitted: FittedMarket) -> SearchSettings:
    return SearchSettings(objective=usual_objective(fitted.rivals != "purchases", fitted.costs is not None))


def search_gaps(fitted: FittedMarket, settings: SearchSettings) -> Concepts:
    return find_gaps(fitted, settings, _constraints(fitted, settings))


def in_market(fitted: FittedMarket, period: Period, region: Region = None) -> FittedMarket:
    """Return the market of another period than the latest, or of one region.

    With the period "all", each buyer faces that of their own.
    """
    if period is None and region is None:
        return fitted
    chosen = fitted.period if period is None else _period(fitted, period)
    if chosen is None:
        return replace(fitted, period=None)
    number = None if region is None else _region(fitted, region)
    if fitted.past and not len(fitted.past.sets_of(chosen, number)):
        when = show_period(chosen, fitted.roles.period_is_date)
        raise InputError(
            f"The study knows of no sales in '{region}' by {when}. Give a later period, or another region."
        )
    return fitted.at(chosen, number)


def _region(fitted: FittedMarket, region: Region) -> int:
    if not (fitted.past and fitted.roles.region):
        raise InputError(
            "A region was asked for, but the market has none. Name its column as `region` in the market file."
        )
    return int(parse_value(Attribute(fitted.roles.region, "categorical", fitted.past.regions), spell(region)))


def _period(fitted: FittedMarket, period: Period) -> float | None:
    if not (name := fitted.roles.period):
        raise InputError(
            "A period was asked for, but the market has none. Name its column as `period` in the market file."
        )
    text = spell(period)
    if fold(text) == "all" and not fitted.past:
        return None
    if fold(text) == "all":
        raise InputError(
            "This market's prices and designs differ by period, so they cannot be pooled. Give one period."
        )
    column = Column(
        name, [Piece(pa.chunked_array([[text]]), NumberStyle())], lambda _: "The period asked for"
    )
    chosen = float(read_times(column, fitted.roles.period_is_date, end=True)[0])
    periods = fitted.past.period[fitted.past.set_sales > 0] if fitted.past else fitted.buyers.period
    if fitted.past:
        # A date stands for the period that it falls in.
        is_known = periods.min() <= chosen < periods.max() + np.diff(np.unique(periods)).max(initial=1)
    else:
        # A period far from the data's is a slip, such as 24 for 2024.
        is_near = periods.min() - np.ptp(periods) <= chosen <= periods.max() + max(1, np.ptp(periods))
        is_known = is_near and fitted.availability.choice_sets(np.array([chosen]))[1].any()
    if not is_known:
        first, last = (
            show_period(each, fitted.roles.period_is_date) for each in (periods.min(), periods.max())
        )
        other = "" if fitted.past else ", or 'all'"
        raise InputError(
            f"The study knows no market for the {name} '{text}'. Give one from {first} to {last}{other}."
        )
    return chosen


def within_segment(fitted: FittedMarket, segment: Segment | None) -> FittedMarket:
    if not segment:
        return fitted
    chosen = matching_rows(fitted.buyers.attributes, segment)
    scale = whole_number_scale((fitted.whole or fitted).buyers.weight) if fitted.roles.quantity else 1
    if (count := int(scale * fitted.buyers.people(fitted.rows[chosen[fitted.rows]]))) < LEAST_SEGMENT_BUYERS:
        conditions = ", ".join(f"{name} = {value}" for name, value in segment.items())
        raise InputError(
            f"Only {count} of the study's buyers have {conditions}: too few to judge by. Widen the segment."
        )
    region = fitted.roles.region
    if region and fitted.sets is not None and len(fitted.sets) > 1 and fold(region) in map(fold, segment):
        _log.warning(
            f"A segment by '{region}' is valued at prices and costs averaged over all regions. For one region's own, "
            "give `--region`."
        )
    return fitted.segment(chosen)


def _constraints(fitted: FittedMarket, settings: SearchSettings) -> Constraints:
    attributes, roles = fitted.model.encoders.designs.attributes, fitted.roles
    fixed = list(settings.fix.items())
    if settings.objective == "revenue" and roles.price is None:
        raise InputError(
            "The objective 'revenue' needs a price. Name its column as `price` in the market file."
        )
    if settings.objective == "brand_gain" and fitted.rivals == "shown":
        raise InputError(
            "The objective 'brand_gain' needs today's market. Name it as `designs` in the market file."
        )
    if settings.objective == "profit":
        required_costs(fitted, "The objective 'profit'")
    if settings.brand is not None:
        if roles.brand is None:
            raise InputError(
                "The search names a brand, but the market has none. Name its column as `brand` in the market file."
            )
        fixed.append((roles.brand, settings.brand))

    ranges: dict[str, tuple[float, float]] = {}
    levels: dict[str, int] = {}

    def narrow(name: str, low: float, high: float) -> None:
        earlier = ranges.get(name, (low, high))
        ranges[name] = max(low, earlier[0]), min(high, earlier[1])
        if ranges[name][0] > ranges[name][1]:
            raise InputError(f"The constraints on '{name}' contradict each other. Remove one of them.")

    for name, value in fixed:
        attribute = find_attribute(attributes, name)
        number = parse_value(attribute, value)
        if attribute.kind == "real":
            narrow(attribute.name, number, number)
        elif levels.setdefault(attribute.name, int(number)) != number:
            raise InputError(f"'{attribute.name}' is fixed at two different values. Remove one of them.")
    for name, (low, high) in settings.range.items():
        attribute = find_attribute(attributes, name)
        if attribute.kind != "real":
            raise InputError(f"'{attribute.name}' is not a number, so it has no range. Fix it at one level.")
        narrow(attribute.name, low, high)
    return Constraints(ranges, levels)

"""Learns from each design's first full period in each region, given only what was known before it came."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gap_core.data.groups import group_leaders, group_means, numbered
from gap_core.demand.constants import COVERAGE, INTERVAL_Z
from gap_core.demand.history import constants
from gap_core.demand.history.launches import Launches, Neighbourhood
from gap_core.demand.history.offers import OfferData, by_period
from gap_core.demand.history.record import Record
from gap_core.demand.price import PricedDesigns


class ByAttributes(NamedTuple):
    """What the model makes of the D designs from their attributes, without seeing each one's own sales."""

    attributes: Tensor
    appeal: Tensor
    spread: float  # typical
    price_slope: float


class _Sample(NamedTuple):
    """N entries of a design to a region."""

    terms: np.ndarray  # [N, P]
    surprise: np.ndarray  # its appeal, less what attributes alone gave it
    design: np.ndarray
    is_launch: np.ndarray  # false for a design that was there from the region's first period
    weight: np.ndarray


def fit_launches(
    neighbourhood: Neighbourhood,
    offers: OfferData,
    record: Record,
    log_shares: np.ndarray,
    versions: Callable[[np.ndarray], PricedDesigns],
    by_attributes: ByAttributes,
) -> tuple[Launches, dict[str, Any]]:
    """`log_shares` [M] are at usual conditions, and `versions` gives the designs as they were in some offers."""
    sample = _entries(neighbourhood, offers, record, log_shares, versions, by_attributes)
    centre, scale = sample.terms.mean(0), sample.terms.std(0)
    scale = np.where(scale > 1e-6, scale, np.inf)
    # Incumbents get a level of their own, unless there is nothing else to learn the level from.
    incumbent = ~sample.is_launch & sample.is_launch.any()
    terms = np.column_stack([(sample.terms - centre) / scale, incumbent, np.ones(len(incumbent))])
    # Until launches show otherwise, a newcomer is presumed to match its brand's record near it: the first term.
    sample = sample._replace(surprise=sample.surprise - sample.terms[:, 0])
    # A design whose errors agree in all its regions is little more than one piece of evidence.
    repeats = np.bincount(sample.design)[sample.design]
    shared = _shared_part(sample.surprise - sample.surprise.mean(), sample.design)
    sample = sample._replace(weight=sample.weight / (1 + shared * (repeats - 1)))
    errors = {each: _left_out_errors(terms, sample, each) for each in constants.LAUNCH_PRECISIONS}
    precision = _firmest_prior(errors, sample)
    *slopes, _, level = _student_ridge(terms, sample.surprise, sample.weight, precision)
    coefficients, designs = slopes / scale, len(np.unique(sample.design))
    level -= centre @ coefficients
    coefficients[0] += 1

    judged = (
        ~incumbent if len(np.unique(sample.design[~incumbent])) >= constants.SPREAD_DESIGNS else slice(None)
    )
    reach = _quantile(np.abs(errors[precision][judged]), sample.weight[judged], COVERAGE)
    measured = constants.LAUNCH_HINDSIGHT * reach / INTERVAL_Z / by_attributes.spread
    widening = (
        (designs * measured**2 + constants.SPREAD_DESIGNS) / (designs + constants.SPREAD_DESIGNS)
    ) ** 0.5
    low, high, coefficient = map(
        neighbourhood.axes.new_tensor, (sample.terms.min(0), sample.terms.max(0), coefficients)
    )
    launches = Launches(
        neighbourhood,
        low,
        high,
        coefficient,
        by_attributes.appeal,
        float(level),
        widening,
        _shared_part(errors[precision], sample.design),
    )
    return launches, {
        "launches": int(sample.is_launch.sum()),
        "launch_spread": widening * by_attributes.spread,
    }


def _entries(
    neighbourhood: Neighbourhood,
    offers: OfferData,
    record: Record,
    log_shares: np.ndarray,
    versions: Callable[[np.ndarray], PricedDesigns],
    by_attributes: ByAttributes,
) -> _Sample:
    """A launch is judged in its second period, by the market before its first. An incumbent is set among its peers."""
    first = group_leaders(offers.spell, -offers.period)
    full = group_leaders(offers.spell, ~offers.is_first, -offers.period)
    turn = numbered(offers.region, offers.period)  # A region's successive sets have successive numbers.
    is_second = turn[full] == turn[first] + offers.is_first[first]
    usable = np.flatnonzero(is_second & (offers.set_sales[full] > 0))
    usable = usable[np.argsort(full[usable])][-constants.MOST_LAUNCHES :]
    rows, is_launch = full[usable], offers.is_first[first[usable]]
    before, design, region = (
        offers.period[first[usable]] - is_launch,
        offers.design[rows],
        offers.region[rows],
    )
    # One period's share is noisy where sales are few or promoted, and for an incumbent nothing is special about it.
    log_shares = np.where(is_launch, log_shares[rows], np.log(record.usual_shares[rows]))
    attributes, premiums = versions(rows)
    own, appeal = premiums.new_tensor(design).long(), by_attributes.appeal[design]
    parts, order, then = [], [], by_attributes.attributes.clone()
    for period, (standing, offered) in enumerate(
        zip(record.standings(), by_period(offers.period), strict=True)
    ):
        if len(chosen := np.flatnonzero(before == period)):
            on_sale, firsts = np.unique(offers.design[offered], return_index=True)
            then[on_sale] = versions(offered.start + firsts).attributes
            rivals = neighbourhood.rivals(standing, then).in_regions(own.new_tensor(region[chosen, None]))
            leaving = premiums.new_tensor(_absent(offers, offers.choice_set[rows[chosen]], record.designs))
            parts.append(
                neighbourhood(attributes[chosen], appeal[chosen], rivals, leaving, own[chosen])[:, 0]
            )
            order.append(chosen)
    features = torch.cat(parts)[np.concatenate(order).argsort()]
    scales = neighbourhood.scales.log()
    expected = appeal + by_attributes.price_slope * premiums - (scales - scales.mean())[own]
    age = (offers.period.max() - offers.period[rows]) / (
        constants.LAUNCH_HALF_LIFE * (offers.period.max() + 1)
    )
    weight = 0.5**age * np.where(is_launch, 1, constants.INCUMBENT_WEIGHT if is_launch.any() else 1)
    return _Sample(
        torch.cat([features, attributes @ neighbourhood.axes], 1).double().cpu().numpy(),
        log_shares - expected.cpu().numpy(),
        design,
        is_launch,
        weight,
    )


def _absent(offers: OfferData, sets: np.ndarray, designs: int) -> np.ndarray:
    """Return which designs are not on offer in each of these sets [n, D]."""
    distinct, rows = np.unique(sets), np.isin(offers.choice_set, sets)
    absent = np.ones((len(distinct), designs), bool)
    absent[np.searchsorted(distinct, offers.choice_set[rows]), offers.design[rows]] = False
    return absent[np.searchsorted(distinct, sets)]


def _student_ridge(
    terms: np.ndarray, targets: np.ndarray, weight: np.ndarray, precision: float
) -> np.ndarray:
    """The last two terms are levels, which the prior hardly holds."""
    prior, errors = np.diag([precision] * (terms.shape[1] - 2) + [1.0, 1.0]), targets - np.median(targets)
    for _ in range(constants.LAUNCH_ROUNDS):
        # Half of Student's errors lie within 0.75 of its scale.
        scale = np.median(np.abs(errors)) / 0.75 + 0.05
        counted = (
            terms.T
            * weight
            * (constants.LAUNCH_DEGREES + 1)
            / (constants.LAUNCH_DEGREES * scale**2 + errors**2)
        )
        coefficients = np.linalg.solve(counted @ terms + prior, counted @ targets)
        errors = targets - terms @ coefficients
    return coefficients


def _left_out_errors(terms: np.ndarray, sample: _Sample, precision: float) -> np.ndarray:
    errors, fold = (
        sample.surprise.copy(),
        np.unique(sample.design, return_inverse=True)[1] % constants.LAUNCH_FOLDS,
    )
    for left_out in (fold == each for each in np.unique(fold) if fold.any()):
        fitted = _student_ridge(
            terms[~left_out], sample.surprise[~left_out], sample.weight[~left_out], precision
        )
        errors[left_out] -= terms[left_out] @ fitted
    return errors


def _firmest_prior(errors: dict[float, np.ndarray], sample: _Sample) -> float:
    """Return the highest precision whose errors are within chance of the least. Few designs can fit any pattern."""
    losses = {name: np.bincount(sample.design, np.abs(each) * sample.weight) for name, each in errors.items()}
    least = min(losses.values(), key=np.sum)
    return max(name for name, each in losses.items() if np.sum(each - least) <= np.linalg.norm(each - least))


def _quantile(values: np.ndarray, weight: np.ndarray, part: float) -> float:
    return float(np.quantile(values, part, weights=weight, method="inverted_cdf"))


def _shared_part(errors: np.ndarray, design: np.ndarray) -> float:
    """Return the correlation between two errors of one design, or one where no design has two."""
    counts = np.bincount(design)
    if not (spare := len(errors) - np.count_nonzero(counts)):
        return 1.0
    within = np.square(errors - group_means(design, errors)[design]).sum() / spare
    return float(np.clip(1 - within / (np.mean(errors**2) + 1e-12), constants.SHARED_ERROR, 1))

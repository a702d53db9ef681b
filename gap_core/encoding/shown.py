"""The encoder of designs in a market with tasks."""

from dataclasses import replace

import numpy as np

from gap_core.data.tables import Table
from gap_core.encoding.constants import MOST_SHOWN_LEVELS
from gap_core.encoding.designs import DesignEncoder, Real


def encoder_of_shown(shown: Table) -> DesignEncoder:
    """A concept may take only the values that were shown, unless a number had so many that they are no levels."""
    encoder = DesignEncoder.fit(shown)
    reals = [replace(real, allowed=_levels(shown.columns[real.attribute.name])) for real in encoder.reals]
    return replace(encoder, reals=reals)


def with_shown(designs: Table, shown: Table, price: str | None) -> DesignEncoder:
    """Return the encoder of some real designs, with room for the levels and numbers that a survey adds to them."""
    encoder, added = DesignEncoder.fit(designs), DesignEncoder.fit(shown)
    categories = [
        replace(each, levels=tuple(sorted({*each.levels, *added.attribute(each.name).levels})))
        if each.name in shown.columns
        else each
        for each in encoder.categories
    ]
    reals = [
        _widened(real, designs.columns[name], shown.columns[name])
        if (name := real.attribute.name) in shown.columns and name != price
        else real
        for real in encoder.reals
    ]
    return replace(encoder, reals=reals, categories=categories)


def _widened(real: Real, of_designs: np.ndarray, shown: np.ndarray) -> Real:
    both = np.concatenate([of_designs, shown])
    whole = Real.fit(real.attribute, both)
    if real.low == real.high or (real.logged and whole.low <= 0):
        return replace(whole, allowed=_levels(both))
    return replace(real, low=whole.low, high=whole.high, allowed=_levels(both) if real.allowed else ())


def _levels(values: np.ndarray) -> list[float]:
    distinct = np.unique(values[~np.isnan(values)])
    return distinct.tolist() if len(distinct) <= MOST_SHOWN_LEVELS else []

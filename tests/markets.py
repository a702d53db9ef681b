"""Small markets built by hand, and changed copies of them."""

from dataclasses import replace

import numpy as np

from gap_core import ModelSettings, make_split
from gap_core.encoding import Encoders
from gap_core.model.fitting import fit_model
from gap_core.schema import Attribute, Table

QUICK = {"best": ModelSettings(epochs=3), "paper": ModelSettings("paper", epochs=3, hidden=(32,), features=8)}


def table(**columns):
    """Reals from lists of numbers, and categories from lists of text. None is a missing value."""
    attributes, arrays = [], {}
    for name, values in columns.items():
        levels = tuple(sorted({value for value in values if isinstance(value, str)}))
        if levels:
            attributes.append(Attribute(name, "categorical", levels))
            arrays[name] = np.array([-1 if value is None else levels.index(value) for value in values])
        else:
            attributes.append(Attribute(name, "real"))
            arrays[name] = np.array(values, float)
    return Table(tuple(attributes), arrays, len(values))


def with_column(original, name, values):
    return replace(original, columns={**original.columns, name: np.asarray(values)})


def fit(market, split="all", settings=QUICK["best"], device="cpu"):
    split = make_split(market, split) if isinstance(split, str) else split
    return fit_model(market, split, Encoders.fit(market, split), settings, device)


def with_periods(market):
    """The market over three periods. Designs with even numbers leave after the second."""
    rng = np.random.default_rng(0)
    last = np.where(np.arange(market.designs.rows) % 2, 3.0, 2.0)
    period = np.ceil(rng.random(market.buyers.rows) * last[market.choice])
    roles = replace(market.roles, period="year")
    return replace(
        market, roles=roles, period=period, available_from=np.ones_like(last), available_until=last
    )

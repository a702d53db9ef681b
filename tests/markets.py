"""Small markets built by hand, and changed copies of them."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partialmethod

import numpy as np
import pytest
import torch

from gap_core import ModelSettings, make_split
from gap_core.data.market import Market
from gap_core.data.tables import Attribute, Table
from gap_core.demand import constants as demand
from gap_core.demand.hidden import constants as hidden
from gap_core.demand.training_data import TrainingData
from gap_core.encoding import Encoders
from gap_core.feasibility import constants as feasibility
from gap_core.model.fitting import fit_model
from gap_core.search.search import Search

QUICK = {"best": ModelSettings(epochs=3), "paper": ModelSettings("paper", epochs=3, hidden=(32,), features=8)}


@contextmanager
def hurried():
    """Cut short the loops that take most of a small study's time."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("VAE_MOST_STEPS", "VAE_CHECK_EVERY", "VAE_FINAL_STEPS"):
            patch.setattr(feasibility, name, 5)
        patch.setattr(Search, "climb", partialmethod(Search.climb, steps=3))
        for name in ("SCOUTING_STEPS", "STEPS"):
            patch.setattr(hidden, name, 20)
        patch.setattr(demand, "TUNING_STEPS", 10)
        yield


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


def changed(
    market, *, weight=None, key=None, bought=None, period=None, dates=None, buyers=None, designs=None
):
    """A market of purchases with other arrays, or with other tables of the same rows."""

    def with_table(old, new):
        return (
            old
            if new is None
            else replace(old, attributes=new.attributes, columns=new.columns, rows=new.rows)
        )

    def either(new, old):
        return old if new is None else new

    first, last = dates or (market.designs.available_from, market.designs.available_until)
    return Market.of_purchases(
        market.name,
        market.roles,
        replace(with_table(market.designs, designs), available_from=first, available_until=last),
        replace(
            with_table(market.buyers, buyers),
            weight=either(weight, market.buyers.weight),
            key=either(key, market.buyers.key),
        ),
        either(bought, market.choices.design),
        either(period, market.choices.period),
    )


def with_periods(market, launches=False):
    """The market over three periods. Even designs leave after the second. With `launches`, five come in the third."""
    rng, number = np.random.default_rng(0), np.arange(market.designs.rows)
    first, last = np.where(launches & (number % 10 == 1), 3.0, 1.0), np.where(number % 2, 3.0, 2.0)
    period = np.ceil(rng.random(market.buyers.rows) * last[market.choices.design])
    return changed(
        replace(market, roles=replace(market.roles, period="year")), period=period, dates=(first, last)
    )


def with_economics(study, *, margin=None, cost=None, **fields):
    """The same fitted study with a margin or each design's cost, and with other fields of its market."""
    fitted = study.fitted
    roles = replace(fitted.roles, margin=margin, cost=None if cost is None else "build_cost")
    designs = fitted.designs if cost is None else replace(fitted.designs, cost=cost)
    return replace(study, fitted=replace(fitted, roles=roles, designs=designs, **fields))


def training_data(market):
    split = make_split(market, "all")
    return TrainingData.of(market, split, Encoders.fit(market, split), torch.device("cpu"))

"""Tables of sales that follow a known logit, and quick studies of them."""

import numpy as np
import polars as pl

from gap_core import ModelSettings, SearchSettings, Study, make_split, run_study
from gap_core.model.fitted_market import FittedMarket
from tests.markets import fit, hurried
from tests.samples import market_of

SLOPE, GROWTH, ADVERTISING = -2.5, 0.7, 0.4
ATTRIBUTES = ["make", "power", "litres", "price"]
KEYS = {"quantity": "units", "period": "year", "region": "country", "price": "price", "brand": "make"}
COUNTRIES = ("Italy", "Spain", "Wales")
IN_SET = ("year", "country")


def offers(years=10, countries=2, designs=16, price_spread=0.1, seed=0):
    """Every design in every country and year, from 1. `appeal` is its utility at its `list_price`, unadvertised."""
    rng, shape = np.random.default_rng(seed), (years, countries, designs)
    year, country, design = np.indices(shape).reshape(3, -1)
    size = rng.normal(size=designs)
    power, litres, price = (
        typical * np.exp(0.2 * size + 0.08 * rng.normal(size=designs)) for typical in (100, 7, 20_000)
    )
    appeal = 0.4 * rng.normal(size=designs) + 0.3 * rng.normal(size=shape[1:])
    columns = {
        "year": year + 1,
        "country": np.array(COUNTRIES)[country],
        "model": [f"M{each:02}" for each in design],
        "make": np.array(["Aro", "Bex", "Cato", "Dune"])[design % 4],
        "power": power.round(1)[design],
        "litres": litres.round(2)[design],
        "price": (price[design] * np.exp(price_spread * rng.normal(size=len(year)))).round(),
        "advertised": rng.random(len(year)) < 0.2,
        "list_price": price[design],
        "appeal": appeal[country, design],
        "buyers": 1_000_000 * (1 + country),
    }
    return pl.DataFrame(columns)


def sold(table, growth=GROWTH):
    """Add the expected `units`. The log odds of buying at all move by `growth` times the inclusive value."""
    odds = (
        pl.col("appeal")
        + SLOPE * (pl.col("price") / pl.col("list_price")).log()
        + ADVERTISING * pl.col("advertised")
    ).exp()
    total = odds.sum().over(IN_SET)
    buying = (total / 16) ** growth / 4
    return table.with_columns(
        units=(pl.col("buyers") * buying / (1 + buying) * odds / total).round().cast(int)
    )


def totals(table, *others, **keys):
    """The market of the columns that the keys name, and of these others. A key of None is left out."""
    keys = KEYS | {"design_columns": ATTRIBUTES, "conditions": ["advertised"]} | keys
    named = {"model", *others, *(name for value in keys.values() for name in np.ravel(value).tolist())}
    return market_of(table.select(name for name in table.columns if name in named), **keys)


def _settings(**settings):
    return ModelSettings(**{"hidden_tastes": False, "epochs": 2} | settings)


def study_of(market, split="all", **settings):
    """A study that has searched for no gap."""
    split = make_split(market, split) if isinstance(split, str) else split
    with hurried():
        fitted = FittedMarket.of(fit(market, split, _settings(**settings)), market, split)
    return Study(fitted, market.designs.take(np.arange(0)), [])


def results_of(market, split="all", **settings):
    with hurried():
        return run_study(market, split, _settings(**settings), SearchSettings(2, 100), device="cpu")


def prices_of(fitted):
    """The price of each design that is on sale."""
    prices = zip(fitted.designs.ids, fitted.designs.columns["price"].tolist(), fitted.on_sale, strict=True)
    return {name: price for name, price, is_on_sale in prices if is_on_sale}


def shares_of(study, **where):
    """The share of each design that is on sale, as a scenario reports it."""
    table = study.simulate({"drop": study.fitted.designs.ids[5]}, **where).shares
    return dict(table.filter(pl.col("share_before") > 0).select("design", "share_before").rows())


def actual_shares(table, **where):
    units = table.filter(**where).group_by("model").agg(pl.sum("units"))
    return dict(units.with_columns(pl.col("units") / pl.sum("units")).rows())

"""A small market of purchases over four years, and a quick fit."""

import numpy as np
import polars as pl

from gap_core import ModelSettings, ingest, read_market_file
from gap_core.encoding import Encoders
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.fitting import fit_model

DESIGNS, YEARS, PURCHASES = 24, 4, 1000


def quickly_fitted(market, split, **settings):
    model = fit_model(
        market, split, Encoders.fit(market, split), ModelSettings(hidden_tastes=False, **settings), "cpu"
    )
    return FittedMarket.of(model, market, split)


def purchases_by_year(folder, keys=""):
    """Appeal is drawn anew each year, and no buyer's attribute matters. Two designs come in 2022, and two in 2023."""
    rng = np.random.default_rng(0)
    appeal = np.exp(rng.normal(size=(YEARS, DESIGNS)))
    appeal[:, :4] = 2
    appeal[:2, :2] = appeal[:3, 2:4] = 0
    design = np.concatenate([rng.choice(DESIGNS, PURCHASES, p=each / each.sum()) for each in appeal])
    columns = {
        "design": [f"d{each}" for each in design],
        "size": rng.uniform(10, 20, DESIGNS).round(1)[design],
        "power": rng.uniform(50, 90, DESIGNS).round(1)[design],
        "year": np.repeat(2020 + np.arange(YEARS), PURCHASES),
        "area": rng.choice(["North", "South"], len(design)),
        "age": rng.integers(20, 70, len(design)),
    }
    pl.DataFrame(columns).write_csv(folder / "purchases.csv")
    (folder / "market.toml").write_text(
        'name = "years"\npurchases = "purchases.csv"\ndesign_id = "design"\ndesign_columns = ["size", "power"]\n'
        f'period = "year"\n{keys}\n'
    )
    return ingest(read_market_file(folder / "market.toml"), folder / "typed")

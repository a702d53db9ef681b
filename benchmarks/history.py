"""How well real histories are forecast, with default settings: launches in europe, and later weeks of orange juice."""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.common import mean_and_spread, print_table, real_market_file, side_by_side
from gap_core import ModelSettings, ingest, make_split, read_market_file
from gap_core.config.settings import SplitRule
from gap_core.data.splits import launch_split_name
from gap_core.encoding import Encoders
from gap_core.evaluation.backtest_findings import of_lift
from gap_core.evaluation.launches import LAUNCH_FIGURES, launch_rows, pooled_launches
from gap_core.evaluation.metrics import share_parts
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.fitting import fit_model
from gap_core.storage.market import load_market

LAUNCH_YEARS = range(1989, 1999)  # the defaults were developed on earlier launches
FIRST_LATER_WEEK = 141  # and on earlier weeks


def _backtest(folder: str, name: str, rule: SplitRule | None = None) -> dict[str, Any]:
    market = load_market(Path(folder))
    split = make_split(market, name, rule)
    model = fit_model(market, split, Encoders.fit(market, split), ModelSettings())
    return share_parts(FittedMarket.of(model, market, split), market, split)


def launches(years: Iterable[int] = LAUNCH_YEARS) -> None:
    if not (path := real_market_file("europe")):
        return
    names = [launch_split_name(str(year)) for year in years]
    with tempfile.TemporaryDirectory() as folder:
        ingest(read_market_file(path), Path(folder))
        pooled = pooled_launches(side_by_side(partial(_backtest, folder), names))
    assert pooled is not None
    print_table(
        "europe's launches, each in its first full year",
        ["Split", *map(str.capitalize, LAUNCH_FIGURES.values())],
        (
            [
                each["split"],
                *(mean_and_spread([each[name]], 0 if name == "count" else 3) for name in LAUNCH_FIGURES),
            ]
            for each in launch_rows(pooled)
        ),
    )
    if pooled["lift_test"]:
        print(f"{of_lift(pooled['lift_test'])['text']}\n")


def later_weeks(first: int = FIRST_LATER_WEEK) -> None:
    if not (path := real_market_file("orange-juice")):
        return
    with tempfile.TemporaryDirectory() as folder:
        ingest(read_market_file(path), Path(folder))
        later = _backtest(folder, "later", SplitRule(launched_from=first))["later_periods"]
    print_table(
        f"orange-juice from week {first} on",
        ["Weeks", "Store-weeks", "Error", "That of stores' earlier mean shares"],
        [[later["periods"], later["sets"], f"{later['error']:.3f}", f"{later['plain_error']:.3f}"]],
    )

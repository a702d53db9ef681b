"""How right the answers are, with default settings: `python -m benchmarks.quality [PART]...`."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import REAL_MARKETS, mean_and_spread, print_table, real_market_file
from benchmarks.history import later_weeks, launches
from benchmarks.lifelike import lifelike, lifelike_totals
from benchmarks.new_trait import new_trait
from benchmarks.priced import priced
from benchmarks.surveys import surveys
from gap_core import Market, ModelSettings, ingest, make_split, read_market_file, run_study, simulate_market
from gap_core.config.market_file import MarketSpec
from gap_core.data.designs import Designs
from gap_core.data.splits import random_designs, split_choices
from gap_core.evaluation.summary import FIGURES
from gap_core.simulator.lifelike import simulate_lifelike_market

METHODS = {"default": ModelSettings(), "paper": ModelSettings("paper")}
SPLITS, HELD_OUT, SEEDS = 10, 30, 3
REFITS, BEST_SELLERS, BODIES = 5, 20, ("Minivan", "Pick-up truck", "SUV")
FIRST_SIMULATED_SEED = 2000  # the defaults were developed on lower seeds
BACKTEST_FIGURES, PAPER_FIGURES = list(FIGURES)[:13], list(FIGURES)[13:]
Headlines = list[dict[str, float]]


def real_markets(names: tuple[str, ...] = REAL_MARKETS) -> Iterator[tuple[MarketSpec, Market]]:
    for name in names:
        if path := real_market_file(name):
            with tempfile.TemporaryDirectory() as folder:
                spec = read_market_file(path)
                yield spec, ingest(spec, Path(folder))


def print_figures(title: str, names: list[str], columns: dict[str, Headlines]) -> None:
    rows = (
        [FIGURES[name][0], *(mean_and_spread(each.get(name) for each in runs) for runs in columns.values())]
        for name in names
    )
    print_table(title, ["Measure", *columns], rows)


def backtests() -> None:
    columns = {}
    for _, market in real_markets():
        designs = Designs.of(market.designs, market.designs.ids)
        buyers = replace(market.buyers, weight=np.ones_like(market.buyers.weight))
        bought, period = market.choices.design, market.choices.period
        market = Market.of_purchases(market.name, market.roles, designs, buyers, bought, period)
        names = [f"benchmark-{number}" for number in range(SPLITS)]
        splits = [split_choices(market, name, random_designs(market, name, HELD_OUT, 0)) for name in names]
        columns[market.name] = [run_study(market, split).metrics["headline"] for split in splits]
    print_figures(
        f"{SPLITS} splits of {HELD_OUT} held-out designs, without weights or availability",
        BACKTEST_FIGURES,
        columns,
    )


def simulated() -> None:
    measured: dict[str, list[list[float]]] = {method: [] for method in METHODS}
    for number in range(SPLITS):
        world = simulate_market(seed=FIRST_SIMULATED_SEED + number, at_edge=number % 2 == 1)
        for method, settings in METHODS.items():
            results = run_study(world.market, "all", settings)
            study, checks = results.study, results.metrics["checks"]
            failed = [not checks[name]["passed"] for name in ("gaps_are_feasible", "gaps_are_distinct")]
            rivals = world.segment_designs(2000, brand=str(study.gaps.label("brand", 0)))
            benchmark = np.percentile(world.true_shares(rivals), 95)
            truth = world.true_shares(study.gaps)[0]
            error = study.gap_shares[0] / truth
            broken = np.sum(~world.is_buildable(study.gaps))
            found = world.in_missing_segment(study.gaps)[0]
            measured[method].append(
                [found, truth / benchmark, max(error, 1 / error), error, broken, study.gaps.rows, *failed]
            )
    columns = []
    for runs in measured.values():
        found, quality, factor, error, broken, gaps, *failures = np.array(runs).T
        shares = [mean_and_spread(each, 2) for each in (quality, factor, error)]
        columns.append([f"{found.sum():.0f} of {SPLITS}", *shares, f"{broken.sum():.0f} of {gaps.sum():.0f}"])
        columns[-1] += [f"{each.sum():.0f} of {SPLITS}" for each in (broken > 0, *failures)]
    labels = (
        "Top gap lies in the missing segment",
        "Its true share, over the 95th percentile of its brand's designs in the segment",
        "Factor by which its predicted share is off",
        "Its predicted over its true share",
        "Gaps that break the engineering relations",
        "Markets with such a gap",
        "Markets that fail `gaps_are_feasible`",
        "Markets that fail `gaps_are_distinct`",
    )
    print_table(
        f"{SPLITS} simulated markets, half with the segment at the edge",
        ["Measure", *METHODS],
        zip(labels, *columns, strict=True),
    )


def shuffled() -> None:
    rows = []
    for market in chain(
        [simulate_market(seed=FIRST_SIMULATED_SEED).market], (each for _, each in real_markets())
    ):
        strangers = market.buyers.take(np.random.default_rng(0).permutation(market.buyers.rows))
        metrics = run_study(
            replace(market, buyers=replace(market.buyers, columns=strangers.columns)), "all"
        ).metrics
        said = any("carry no signal" in finding["text"] for finding in metrics["verdict"])
        rows.append([market.name, f"{metrics['training']['gain']:.3f}", "yes" if said else "no"])
    print_table(
        "Purchases shuffled among buyers", ["Market", "Gain over popularity", "Verdict says no signal"], rows
    )


def declared() -> None:
    for spec, market in real_markets(REAL_MARKETS[:1]):
        studies = {
            name: run_study(market, make_split(market, name, spec.split_rule(name))).metrics
            for name in spec.splits
        }
        print_figures(
            f"{market.name}'s declared splits",
            BACKTEST_FIGURES,
            {name: [each["headline"]] for name, each in studies.items()},
        )
        rows = []
        for name, metrics in studies.items():
            shares = metrics["backtest"]["shares"]
            totals = (f"{shares[key]:.2%}" for key in ("predicted_total", "actual_total"))
            rows.append([name, len(shares["designs"]), *totals, metrics["gaps"][0]["summary"]])
        print_table(
            "Their held-out designs together",
            ["Split", "Designs", "Predicted share", "Actual share", "Top gap"],
            rows,
        )


def substitution() -> None:
    """Drop or improve real designs, through the scenarios that a planner would write."""
    rows = []
    for _, market in real_markets():
        study, designs = run_study(market).study, market.designs
        today = study.simulate({"drop": designs.ids[0]}).shares["share_before"].to_numpy()
        for body in BODIES if "body" in designs.columns else ():
            is_alike = designs.columns["body"] == designs.attribute("body").levels.index(body)
            dropped = np.flatnonzero(is_alike & (today > 0))
            changes = (study.simulate({"drop": designs.ids[each]}).shares["share_change"] for each in dropped)
            kept = 1 + sum(each.filter(is_alike).sum() for each in changes) / today[dropped].sum()
            rows.append(
                [market.name, f"{body}: a dropped design's buyers who stay in that body", f"{kept:.0%}"]
            )
        if "power_hp" in designs.columns:
            losers = 0
            for each in np.argsort(-today)[:BEST_SELLERS].tolist():
                edit = {designs.ids[each]: {"power_hp": 1.1 * designs.columns["power_hp"][each]}}
                losers += study.simulate({"edit": edit}).shares["share_change"][each] < 0
            rows.append(
                [market.name, "Best sellers that lose by 10% more power", f"{losers} of {BEST_SELLERS}"]
            )
    print_table("Substitution in real markets", ["Market", "Measure", "Value"], rows)


def seeds() -> None:
    rows = []
    surveyed = simulate_lifelike_market(seed=FIRST_SIMULATED_SEED, second_choices=True).market
    first_choices = replace(
        simulate_lifelike_market(seed=FIRST_SIMULATED_SEED).market, name="lifelike, first choices"
    )
    for market in chain((each for _, each in real_markets()), [surveyed, first_choices]):
        runs = [run_study(market, model=ModelSettings(seed=seed)) for seed in range(REFITS)]
        fitted = runs[0].study.fitted
        tops = torch.cat([fitted.model.encode(each.study.gaps)[:1] for each in runs])
        is_same = fitted.distance.between(tops, tops) < fitted.distance.distinct_from
        claims = sum(each.gaps["beats_ordinary"][0] for each in runs)
        rows.append([market.name, f"{claims} of {REFITS}", f"{int(is_same.sum(1).max())} of {REFITS}"])
    print_table("The top gap under other seeds", ["Market", "It is claimed", "It is the same gap"], rows)


def paper_tables() -> None:
    columns = {
        f"{market.name}, {method}": [
            run_study(market, "random-0", replace(settings, seed=seed)).metrics["headline"]
            for seed in range(SEEDS)
        ]
        for _, market in real_markets()
        for method, settings in METHODS.items()
    }
    print_figures(f"The paper's three tables: random-0, {SEEDS} seeds", PAPER_FIGURES, columns)


PARTS: dict[str, Callable[[], None]] = {
    part.__name__: part
    for part in (
        backtests,
        launches,
        later_weeks,
        priced,
        lifelike,
        lifelike_totals,
        new_trait,
        surveys,
        simulated,
        shuffled,
        declared,
        substitution,
        seeds,
        paper_tables,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()

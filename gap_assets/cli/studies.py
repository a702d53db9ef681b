"""The commands that materialize studies: `run` and `backfill`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gap_assets.cli.imports import quick_imports
from gap_assets.cli.options import device_option, home_option
from gap_assets.cli.printing import print_study, print_summary
from gap_core.errors import DesignGapError, InputError

if TYPE_CHECKING:
    from gap_assets.home import Home
    from gap_assets.plan import Plan

MOST_SPLITS = 1000

_replace_option = click.option(
    "--replace",
    is_flag=True,
    help="Take the market's name from another file, and move that one's results to HOME/replaced.",
)


@click.command()
@click.argument("market_file", required=False, type=click.Path(path_type=Path))
@click.option(
    "--split",
    "splits",
    multiple=True,
    metavar="NAME",
    help="all, random-N, launches-PERIOD or a declared split. Repeat for several.  [default: all and random-0]",
)
@_replace_option
@device_option
@home_option
def run(market_file: Path | None, splits: Sequence[str], replace: bool, device: str, home: Path) -> None:
    """Find a market's gaps, and write its reports.

    Studies that are up to date are skipped. With no MARKET_FILE, runs the simulated demo market.
    """
    from gap_assets.home import Home
    from gap_assets.markets import DEFAULT_SPLITS

    layout = Home(home)
    plans = _prepare(layout, market_file, splits or DEFAULT_SPLITS, replace, device)
    done, errors = _materialize(layout, plans, device)
    for plan in done:
        print_study(layout, plan)
    _raise_first(errors)


@click.command()
@click.argument("market_file", type=click.Path(path_type=Path))
@click.option(
    "--random",
    "count",
    type=click.IntRange(1, MOST_SPLITS),
    metavar="N",
    help="Run random-0 to random-(N-1).",
)
@click.option(
    "--launches",
    "periods",
    metavar="FROM:TO",
    help="Backtest the real launches of each of these periods, which are written as in the data.",
)
@_replace_option
@device_option
@home_option
def backfill(
    market_file: Path, count: int | None, periods: str | None, replace: bool, device: str, home: Path
) -> None:
    """Backtest a market on its real launches or on random splits, and summarize them."""
    from gap_assets.home import Home

    if not (count or periods):
        raise click.UsageError("Give --launches FROM:TO, or --random N, or both.")
    layout, splits = Home(home), [f"random-{seed}" for seed in range(count or 0)]
    plans = _prepare(layout, market_file, splits, replace, device, periods)
    done, errors = _materialize(layout, plans, device)
    for plan in done:
        click.echo(f"{plan.key}: {layout.results(plan.key) / 'report.html'}")
    if done:
        print_summary(layout, plans[0].spec.name)
    _raise_first(errors)


def _prepare(
    home: Home,
    market_file: Path | None,
    splits: Sequence[str],
    replace: bool,
    device: str,
    periods: str | None = None,
) -> list[Plan]:
    """Refuse whatever can be refused before the market is registered; then plan its studies."""
    from gap_assets import markets
    from gap_core.config.market_file import read_market_file
    from gap_core.simulator.demo import write_demo

    if device not in ("auto", "cpu"):
        from gap_core.networks.device import pick_device

        pick_device(device)
    spec = read_market_file(market_file or write_demo(home.demo))
    spec.source_files()
    if periods and spec.choices:
        raise InputError(
            f"'{spec.name}' has choice tasks, which describe today's buyers, so it has no backtest on past launches. "
            "Use --random N, which holds out some people and the others' last tasks."
        )
    for split in splits:
        spec.split_rule(split)
    markets.register(home, spec, replace=replace)
    if periods:
        splits = [*splits, *_launch_splits(home, spec.name, periods)]
    snapshot = markets.snapshot(home, spec.name)
    return [snapshot.plan(split) for split in dict.fromkeys(splits)]


def _launch_splits(home: Home, market: str, periods: str) -> list[str]:
    from gap_assets import launches

    first, colon, last = periods.partition(":")
    splits = launches.between(home, market, first, last if colon else first)
    if len(splits) > MOST_SPLITS:
        raise InputError(
            f"--launches {periods} takes in {len(splits):,} periods. Give at most {MOST_SPLITS:,}."
        )
    return splits


def _materialize(home: Home, plans: list[Plan], device: str) -> tuple[list[Plan], list[DesignGapError]]:
    """Run what is out of date. Returns the studies that have results, and why the others have none."""
    from gap_assets import store, summary

    due = [plan for plan in plans if not plan.whole_results(home) or store.leftovers(home.results(plan.key))]
    for plan in plans:
        if plan not in due:
            _say(f"{plan.key} is up to date.")
    failed = (
        _launch(home, plans[0], due, device) if due or not summary.is_current(home, plans[0].snapshot) else {}
    )
    done = [plan for plan in plans if plan.key not in failed]
    stamps = filter(None, (home.published_stamp(plan.key) for plan in done))
    for note in dict.fromkeys(note for stamp in stamps for note in stamp.facts["notes"]):
        _say(f"Note: {note}")
    return done, list({str(error): error for error in failed.values()}.values())


def _launch(home: Home, any_plan: Plan, due: list[Plan], device: str) -> dict[str, DesignGapError]:
    with quick_imports():
        from gap_assets import launches, markets, summary
        from gap_assets.launch import Launcher, open_instance
        from gap_assets.steps import UnusableDataError

    spec, failed = any_plan.spec, {}
    with open_instance(home) as instance:
        launcher = Launcher(
            home, instance, device, lambda: _say("Waiting for another run in this home to end.")
        )
        launcher.offer(markets.study_keys(spec.name, *spec.splits))
        due = sorted(due, key=lambda each: each.split == "all")  # Its report cites the others.
        for plan in due:
            _say(f"Running {plan.key}.")
            try:
                launcher.study(plan, summarize=plan is due[-1])
            except UnusableDataError:
                raise
            except DesignGapError as error:
                failed[plan.key] = error
        launcher.offer(markets.study_keys(spec.name, *launches.offered(home, spec.name)))
        if (failed or not due) and not summary.is_current(home, any_plan.snapshot):
            launcher.summary(spec.name)
    return failed


def _raise_first(errors: list[DesignGapError]) -> None:
    for error in errors[1:]:
        _say(f"Error: {error}")
    if errors:
        raise errors[0]


def _say(text: str) -> None:
    click.echo(text, err=True)

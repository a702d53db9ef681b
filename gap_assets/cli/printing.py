"""What `run` and `backfill` print of a study and of a market's backtests."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from gap_assets.home import Home
    from gap_assets.plan import Plan

GAPS_SHOWN, ATTRIBUTES_SHOWN = 5, 5
_MARKS = {"good": "+", "warn": "?", "bad": "!"}


def print_study(home: Home, plan: Plan) -> None:
    from gap_core.report.framing import Framing
    from gap_core.storage.results_folder import read_metrics

    with home.reading(plan.key) as folder:
        metrics = read_metrics(folder)
    click.secho(f"\n{plan.key}", bold=True)
    _print_findings(metrics["verdict"])
    for name, check in metrics["checks"].items():
        if not check["passed"]:
            _print_item("  ! ", f"Failed check {name}: {check['description']}")
    framing = Framing.of(metrics["data"])
    if not metrics["gaps"]:
        click.echo(f"\n  No {framing.noun} was found.")
    elif framing.has_products:
        click.echo("\n  Top gaps, with predicted share (80% interval):")
    else:
        click.echo("\n  Best concepts, with predicted share of a typical task's purchases (80% interval):")
    for gap in metrics["gaps"][:GAPS_SHOWN]:
        share = "{predicted_share:.2%} ({predicted_share_low:.2%} to {predicted_share_high:.2%})".format(
            **gap
        )
        nearest = f", nearest to {gap['nearest_design']}" if framing.has_products else ""
        _print_item(f"  {gap['rank']}. ", f"{share}{nearest}: {gap['summary']}")
    if tasks := metrics["data"]["tasks"]:
        _print_tastes(tasks, metrics["tastes"], plan.key)
    click.echo(f"\n  Report: {folder / 'report.html'}")


def _print_tastes(tasks: Mapping[str, Any], tastes: Mapping[str, Any], key: str) -> None:
    from gap_core.report.wording import tasks_extent

    main = (
        f"{each['attribute']} {each['importance']:.0%}" for each in tastes["attributes"][:ATTRIBUTES_SHOWN]
    )
    click.echo()
    _print_item("  ", f"What matters most, in {tasks_extent(tasks)}: {', '.join(main)}.")
    click.echo(f"  For part-worths and segments: designgap tastes {key}")


def print_summary(home: Home, market: str) -> None:
    from gap_assets import summary
    from gap_core.evaluation.task_findings import of_held_out_tasks

    if not (stored := summary.stored(home, market)):
        return
    if stored["splits"]:
        click.secho(f"\n{market}, across {', '.join(stored['splits'])}", bold=True)
        click.echo(f"  {'mean':>9} {'sd':>9} {'splits':>6}")
        for figure in stored["figures"].values():
            mean, spread = (_figure_text(figure[name]) for name in ("mean", "sd"))
            click.echo(f"  {mean:>9} {spread:>9} {figure['n']:>6}  {figure['label']}")
    if stored["launches"]:
        _print_launches(market, stored["launches"])
    means = {name: figure["mean"] for name, figure in stored["figures"].items()}
    if of_tasks := list(of_held_out_tasks(means, len(stored["splits"]))):
        click.echo()
        _print_findings(of_tasks)
    click.echo(f"\n  Summary: {home.summary(market)}")


def _print_launches(market: str, pooled: Mapping[str, Any]) -> None:
    from gap_core.evaluation.backtest_findings import of_launches
    from gap_core.evaluation.launches import LAUNCH_FIGURES, launch_rows

    click.secho(f"\n{market}, on real launches", bold=True)
    click.echo(f"  {'  '.join(LAUNCH_FIGURES.values())}")
    for row in launch_rows(pooled):
        cells = (_figure_text(row[name]).rjust(len(label)) for name, label in LAUNCH_FIGURES.items())
        click.echo(f"  {'  '.join(cells)}  {row['split']}")
    click.echo()
    _print_findings(of_launches(pooled))


def _figure_text(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def _print_findings(findings: Iterable[Mapping[str, str]]) -> None:
    for finding in findings:
        _print_item(f"  {_MARKS[finding['tone']]} ", finding["text"])


def _print_item(bullet: str, text: str) -> None:
    click.echo(
        textwrap.fill(
            text, 110, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False
        )
    )

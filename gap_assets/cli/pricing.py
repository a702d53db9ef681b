"""The commands that ask a fitted study about prices: `price`, `worth`, `elasticities` and `retire`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gap_assets.cli.options import device_option, home_option
from gap_assets.cli.questions import (
    PATH,
    market_options,
    once_each,
    open_study,
    out_option,
    write_output,
)


def _question(command: Callable[..., None]) -> click.Command:
    """Make a command that takes a study, and may write its answer."""
    for option in (device_option, home_option, market_options, out_option(required=False)):
        command = option(command)
    return click.command()(click.argument("study")(command))


def _answer(text: str, *tables: tuple[Any, Path | None]) -> None:
    click.echo(text)
    for table, path in tables:
        if path:
            write_output(table, path)


@_question
@click.option("--brand", help="Price all this brand's designs together.")
@click.option("--design", metavar="ID", help="Price one design or gap, net of its brand's other designs.")
@click.option("--curve", type=PATH, help="Also write units, revenue and profit at each price.")
def price(study: str, out: Path | None, curve: Path | None, home: Path, device: str, **asked: Any) -> None:
    """The prices that maximize a brand's profit, with rivals' prices fixed."""
    pricing = open_study(home, study, device, out, curve).price(**asked)
    from gap_core.planning.price_prose import pricing_text

    _answer(pricing_text(pricing), (pricing.prices, out), (pricing.curve, curve))


@_question
@click.option(
    "--step",
    "steps",
    multiple=True,
    callback=once_each,
    metavar="COL=VALUE",
    help="The change in a number to value, or the level of a category to compare with.",
)
def worth(study: str, out: Path | None, home: Path, device: str, **asked: Any) -> None:
    """What buyers would pay for each attribute."""
    table = open_study(home, study, device, out).worth(**asked)
    from gap_core.planning.price_prose import worth_text

    _answer(worth_text(table), (table, out))


@_question
@click.option("--brand", help="Only this brand's prices.")
@click.option("--design", metavar="ID", help="Only this design's price.")
def elasticities(study: str, out: Path | None, home: Path, device: str, **asked: Any) -> None:
    """How each price moves each design's units, and where lost buyers go."""
    table = open_study(home, study, device, out).elasticities(**asked)
    from gap_core.planning.price_prose import elasticities_text

    _answer(elasticities_text(table), (table, out))


@_question
@click.option("--brand", required=True, help="The brand whose designs are compared.")
def retire(study: str, out: Path | None, home: Path, device: str, **asked: Any) -> None:
    """Which of a brand's designs costs least to retire."""
    table = open_study(home, study, device, out).retire(**asked)
    from gap_core.planning.price_prose import retirement_text

    _answer(retirement_text(table), (table, out))

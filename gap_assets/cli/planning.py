"""The commands that question a fitted study: `predict`, `score`, `simulate`, `search` and `explain`."""

import json
from math import inf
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
from gap_core.errors import InputError


@click.command()
@click.argument("study")
@click.argument("buyers", type=PATH)
@out_option()
@click.option(
    "--add", type=PATH, metavar="DESIGNS", help="New designs to put on sale beside the existing ones."
)
@home_option
@device_option
def predict(study: str, buyers: Path, out: Path, add: Path | None, home: Path, device: str) -> None:
    """Each buyer's probability of choosing each design. For a study of tasks, each row's in a table of tasks."""
    write_output(open_study(home, study, device, out, inputs=(buyers, add)).predict(buyers, add), out)


@click.command()
@click.argument("study")
@click.argument("designs", type=PATH)
@out_option()
@market_options
@home_option
@device_option
def score(study: str, designs: Path, out: Path, home: Path, device: str, **market: Any) -> None:
    """Each design's share and feasibility, were it to enter the market alone."""
    write_output(open_study(home, study, device, out, inputs=(designs,)).score(designs, **market), out)


@click.command()
@click.argument("study")
@click.argument("scenario_file", type=PATH)
@out_option(required=False)
@click.option("--sources", type=PATH, help="Also write what each newcomer takes from each other design.")
@click.option("--brands", type=PATH, help="Also write each brand's total before and after.")
@market_options
@home_option
@device_option
def simulate(
    study: str,
    scenario_file: Path,
    out: Path | None,
    sources: Path | None,
    brands: Path | None,
    home: Path,
    device: str,
    **market: Any,
) -> None:
    """Shares before and after adding, dropping or editing designs."""
    opened = open_study(home, study, device, out, sources, brands, inputs=(scenario_file,))
    from gap_core.planning.prose import simulation_text

    simulation = opened.simulate(scenario_file, **market)
    click.echo(simulation_text(simulation))
    for table, path in ((simulation.shares, out), (simulation.sources, sources), (simulation.brands, brands)):
        if path:
            write_output(table, path)


@click.command()
@click.argument("study")
@out_option()
@click.option(
    "--fix", multiple=True, callback=once_each, metavar="COL=VALUE", help="Hold an attribute at a value."
)
@click.option(
    "--range",
    "ranges",
    multiple=True,
    callback=once_each,
    metavar="COL=LOW:HIGH",
    help="Keep a number in a range; either end may be left out.",
)
@click.option(
    "--objective",
    type=click.Choice(["share", "revenue", "brand_gain", "profit"]),
    help="What to maximize. brand_gain is share net of the brand's own losses, and profit is net of them too. "
    "[default: share; profit for tasks with costs]",
)
@click.option("--brand", help="The brand that makes the gaps.")
@click.option(
    "--gaps", type=click.IntRange(1, 100), default=10, show_default=True, help="How many gaps to look for."
)
@click.option(
    "--lineup", type=click.IntRange(1, 100), metavar="K", help="Choose K gaps, each given the ones before it."
)
@market_options
@home_option
@device_option
def search(
    study: str,
    out: Path,
    ranges: dict[str, str],
    gaps: int,
    lineup: int | None,
    home: Path,
    device: str,
    **wishes: Any,
) -> None:
    """Find gaps under constraints, with no refit."""
    opened = open_study(home, study, device, out)
    from gap_core.ingest.segments import find_attribute, parse_value
    from gap_core.planning.prose import gaps_text

    bounds = {}
    for name, text in ranges.items():
        attribute = find_attribute(opened.fitted.designs.attributes, name)
        if text.count(":") != 1 or attribute.kind != "real":
            raise InputError(
                f"--range {name}={text} is not a range of numbers. Write COL=LOW:HIGH, or use --fix."
            )
        ends = zip(text.split(":"), (-inf, inf), strict=True)
        bounds[name] = tuple(
            parse_value(attribute, end) if end.strip() else open_end for end, open_end in ends
        )
    wishes = {name: value for name, value in wishes.items() if value is not None}
    found = opened.search(range=bounds, gaps=lineup or gaps, lineup=bool(lineup), **wishes)
    click.echo(gaps_text(found, len(opened.fitted.designs.attributes)))
    write_output(found, out)


@click.command()
@click.argument("study")
@click.argument("designs", type=PATH, required=False)
@click.option("--json", "as_json", is_flag=True, help="Print every figure, as JSON.")
@market_options
@home_option
@device_option
def explain(study: str, designs: Path | None, as_json: bool, home: Path, device: str, **market: Any) -> None:
    """Who buys each gap (or each of DESIGNS), whom it takes them from, and why it wins."""
    cards = open_study(home, study, device).explain(designs, **market)
    from gap_core.planning.prose import NO_GAP, card_text

    click.echo(json.dumps(cards, indent=1) if as_json else "\n\n".join(map(card_text, cards)) or NO_GAP)

"""The commands that question a fitted study: `predict`, `score`, `simulate`, `search` and `explain`."""

import json
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gap_assets.cli.imports import quick_imports
from gap_assets.cli.options import device_option, home_option
from gap_core.errors import InputError

if TYPE_CHECKING:
    from gap_core.study import Study

_PATH = click.Path(path_type=Path)


def _pairs(_context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    for text in texts:
        if not all(part.strip() for part in text.partition("=")):
            raise click.BadParameter(f"'{text}' is not of the form {option.metavar}.")
    return [(text.partition("=")[0].strip(), text.partition("=")[2].strip()) for text in texts]


def _segment(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for name, value in _pairs(context, option, texts):
        conditions.setdefault(name.casefold(), []).append(value)
    return conditions


def _once_each(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = _pairs(context, option, texts)
    if len(dict(pairs)) < len(set(pairs)):
        raise click.BadParameter("It names one column twice. Give each column once.")
    return dict(pairs)


_segment_option = click.option(
    "--segment",
    multiple=True,
    callback=_segment,
    metavar="COL=VALUE",
    help="Count only these buyers. A number's VALUE may be LOW:HIGH; repeat a column for any of several values.",
)

_period_option = click.option(
    "--period",
    metavar="PERIOD|all",
    help="Use this period's market, not the latest. With `all`, each buyer faces the market of their own period.",
)


def _out_option(required: bool = True) -> Callable[..., Any]:
    return click.option(
        "--out", type=_PATH, required=required, help="A .csv, .tsv, .xlsx or .parquet file to write."
    )


def _open(
    home: Path, key: str, device: str, *outputs: Path | None, inputs: tuple[Path | None, ...] = ()
) -> "Study":
    """Check the output paths, load the study, and say if it is out of date."""
    with quick_imports():
        from gap_assets import freshness
        from gap_assets.home import Home, published_study
        from gap_assets.outputs import check_outputs

    check_outputs(Home(home), list(filter(None, outputs)), list(filter(None, inputs)))
    with published_study(home, key) as folder:
        with quick_imports():
            from gap_core.study import Study

        study = Study.load(folder, device)
        if warning := freshness.warning(Home(home), key, folder):
            click.echo(f"Warning: {warning}", err=True)
        return study


def _write(frame: Any, path: Path) -> None:
    from gap_core.io.write import write_table

    write_table(frame, path)
    click.echo(f"Wrote {frame.height:,} rows to {path}", err=True)


@click.command()
@click.argument("study")
@click.argument("buyers", type=_PATH)
@_out_option()
@click.option(
    "--add", type=_PATH, metavar="DESIGNS", help="New designs to put on sale beside the existing ones."
)
@home_option
@device_option
def predict(study: str, buyers: Path, out: Path, add: Path | None, home: Path, device: str) -> None:
    """Each buyer's probability of choosing each design."""
    _write(_open(home, study, device, out, inputs=(buyers, add)).predict(buyers, add), out)


@click.command()
@click.argument("study")
@click.argument("designs", type=_PATH)
@_out_option()
@_segment_option
@_period_option
@home_option
@device_option
def score(
    study: str, designs: Path, out: Path, segment: dict[str, Any], period: str | None, home: Path, device: str
) -> None:
    """Each design's share and feasibility, were it to enter the market alone."""
    _write(_open(home, study, device, out, inputs=(designs,)).score(designs, segment, period), out)


@click.command()
@click.argument("study")
@click.argument("scenario_file", type=_PATH)
@_out_option(required=False)
@click.option("--sources", type=_PATH, help="Also write what each newcomer takes from each other design.")
@click.option("--brands", type=_PATH, help="Also write each brand's total before and after.")
@_segment_option
@_period_option
@home_option
@device_option
def simulate(
    study: str,
    scenario_file: Path,
    out: Path | None,
    sources: Path | None,
    brands: Path | None,
    segment: dict[str, Any],
    period: str | None,
    home: Path,
    device: str,
) -> None:
    """Shares before and after adding, dropping or editing designs."""
    opened = _open(home, study, device, out, sources, brands, inputs=(scenario_file,))
    from gap_core.planning.prose import simulation_text

    simulation = opened.simulate(scenario_file, segment, period)
    click.echo(simulation_text(simulation))
    for table, path in ((simulation.shares, out), (simulation.sources, sources), (simulation.brands, brands)):
        if path:
            _write(table, path)


@click.command()
@click.argument("study")
@_out_option()
@click.option(
    "--fix", multiple=True, callback=_once_each, metavar="COL=VALUE", help="Hold an attribute at a value."
)
@click.option(
    "--range",
    "ranges",
    multiple=True,
    callback=_once_each,
    metavar="COL=LOW:HIGH",
    help="Keep a number in a range; either end may be left out.",
)
@click.option(
    "--objective",
    type=click.Choice(["share", "revenue", "brand_gain"]),
    default="share",
    show_default=True,
    help="What to maximize. brand_gain is share net of the brand's own losses.",
)
@click.option("--brand", help="The brand that makes the gaps.")
@click.option(
    "--gaps", type=click.IntRange(1, 100), default=10, show_default=True, help="How many gaps to look for."
)
@click.option(
    "--lineup", type=click.IntRange(1, 100), metavar="K", help="Choose K gaps, each given the ones before it."
)
@_segment_option
@_period_option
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
    opened = _open(home, study, device, out)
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
    found = opened.search(range=bounds, gaps=lineup or gaps, lineup=bool(lineup), **wishes)
    click.echo(gaps_text(found, len(opened.fitted.designs.attributes)))
    _write(found, out)


@click.command()
@click.argument("study")
@click.argument("designs", type=_PATH, required=False)
@click.option("--json", "as_json", is_flag=True, help="Print every figure, as JSON.")
@_segment_option
@_period_option
@home_option
@device_option
def explain(
    study: str,
    designs: Path | None,
    as_json: bool,
    segment: dict[str, Any],
    period: str | None,
    home: Path,
    device: str,
) -> None:
    """Who buys each gap (or each of DESIGNS), whom it takes them from, and why it wins."""
    cards = _open(home, study, device).explain(designs, segment, period)
    from gap_core.planning.prose import NO_GAP, card_text

    click.echo(json.dumps(cards, indent=1) if as_json else "\n\n".join(map(card_text, cards)) or NO_GAP)

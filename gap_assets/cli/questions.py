"""What the commands that question a study share: their options, opening the study, and writing an answer."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gap_assets.cli.imports import quick_imports

if TYPE_CHECKING:
    from gap_core.study import Study

PATH = click.Path(path_type=Path)


def _pairs(_context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    for text in texts:
        if not all(part.strip() for part in text.partition("=")):
            raise click.BadParameter(f"'{text}' is not of the form {option.metavar}.")
    return [(text.partition("=")[0].strip(), text.partition("=")[2].strip()) for text in texts]


def by_column(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for name, value in _pairs(context, option, texts):
        values.setdefault(spellings.setdefault(name.casefold(), name), []).append(value)
    return values


def once_each(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = _pairs(context, option, texts)
    if len(dict(pairs)) < len(set(pairs)):
        raise click.BadParameter("It names one column twice. Give each column once.")
    return dict(pairs)


_segment_option = click.option(
    "--segment",
    multiple=True,
    callback=by_column,
    metavar="COL=VALUE",
    help="Count only these buyers. A number's VALUE may be LOW:HIGH; repeat a column for any of several values.",
)

_period_option = click.option(
    "--period",
    metavar="PERIOD|all",
    help="Use this period's market, not the latest. With `all`, each buyer faces the market of their own period.",
)

_region_option = click.option(
    "--region", metavar="NAME", help="Use this region's market, with its own prices."
)


def market_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `segment`, `period` and `region`, which say whose market a question is about."""
    return _segment_option(_period_option(_region_option(command)))


def out_option(required: bool = True) -> Callable[..., Any]:
    return click.option(
        "--out", type=PATH, required=required, help="A .csv, .tsv, .xlsx or .parquet file to write."
    )


def open_study(
    home: Path, key: str, device: str, *outputs: Path | None, inputs: tuple[Path | None, ...] = ()
) -> Study:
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


def write_output(frame: Any, path: Path) -> None:
    from gap_core.io.write import write_table

    write_table(frame, path)
    click.echo(f"Wrote {frame.height:,} rows to {path}", err=True)

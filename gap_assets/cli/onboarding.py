"""The commands that get a market ready: `init` and `example`."""

import shlex
from pathlib import Path

import click

from gap_assets.cli.options import home_option
from gap_core.errors import InputError


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name for value in values for name in value.split(",") if name.strip()]


def _announce(path: Path, home: Path) -> None:
    here = Path.cwd()
    shown, home_shown = (
        str(each.relative_to(here) if each.is_relative_to(here) else each) for each in (path, home)
    )
    given = click.get_current_context().get_parameter_source("home") is click.core.ParameterSource.COMMANDLINE
    command = ["designgap", "run", shown, *(["--home", home_shown] if given else [])]
    click.echo(f"Wrote {path}\nNext: {shlex.join(command)}")


@click.command()
@click.argument("purchases")
@click.argument("designs", required=False)
@click.argument("buyers", required=False)
@click.option(
    "--design-id",
    multiple=True,
    callback=_names,
    metavar="COL[,COL]",
    help="The key, if it is guessed wrong.",
)
@click.option(
    "--design-columns",
    multiple=True,
    callback=_names,
    metavar="COL[,COL]",
    help="In one flat table, the columns that describe the design.",
)
@click.option("--quantity", metavar="COL", help="In sales totals, the column that counts the sales.")
@click.option("--chosen", metavar="COL", help="In choice tasks, the column that marks or names the pick.")
@click.option("--name", help="The market's name. By default, that of the purchases' file or folder.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: HOME/markets/NAME/market.toml]",
)
@click.option("--force", is_flag=True, help="Overwrite a market file that is already there.")
@home_option
def init(
    purchases: str,
    designs: str | None,
    buyers: str | None,
    design_id: list[str],
    design_columns: list[str],
    quantity: str | None,
    chosen: str | None,
    name: str | None,
    out: Path | None,
    force: bool,
    home: Path,
) -> None:
    """Write a commented market file for your tables.

    PURCHASES and DESIGNS are CSV, TSV, xlsx, Parquet, SPSS or Stata files, or globs in quotes. Without
    DESIGNS, each purchase must also describe the design that was bought. PURCHASES may also hold
    sales totals, with a row or a column for each period.

    Or it may hold choice tasks, with a row for each alternative or for each task. Today's DESIGNS and a
    table of BUYERS are then both optional, and may come in either order.
    """
    from gap_assets.home import Home
    from gap_core.ingest.draft import default_name, draft_market

    name = name or default_name(purchases)
    path = (out or Home(home).markets / name / "market.toml").absolute()
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path} is not named like a market file. End it with .toml.")
    if path.exists() and not force:
        raise InputError(
            f"{path} is already there. Give another --name or --out, or overwrite it with --force."
        )
    draft = draft_market(name, purchases, designs, design_id, design_columns, quantity, chosen, buyers)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(draft.text(path.parent), encoding="utf-8")
    click.echo("\n".join(draft.findings()))
    if draft.problem:
        raise InputError(f"{draft.problem}\n{path} was written, and will run once that is put right.")
    _announce(path, home)


@click.command()
@click.argument("market", type=click.Choice(["french-cars", "sales"]))
@click.option(
    "--from",
    "source",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A copy of the publisher's file, in place of the download.",
)
@home_option
def example(market: str, source: Path | None, home: Path) -> None:
    """Write an example market and its market file.

    french-cars is a real public market, which is downloaded. sales is a simulated history of sales totals.
    """
    from gap_assets.home import Home
    from gap_core.examples.french_cars import CREDIT, write_french_cars
    from gap_core.simulator.demo import write_sales_demo

    folder = Home(home).markets / market
    if market == "sales":
        if source:
            raise InputError("The example 'sales' is simulated, so it has no file to copy. Leave out --from.")
        path = write_sales_demo(folder)
    else:
        path = write_french_cars(folder, source)
        click.echo(CREDIT)
    _announce(path, home)

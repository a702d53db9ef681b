"""The commands about choice tasks: `tastes` reads what they revealed, and `survey` writes new ones."""

from pathlib import Path
from typing import Any

import click

from gap_assets.cli.options import device_option, home_option
from gap_assets.cli.questions import by_column, open_study, out_option, write_output


@click.command()
@click.argument("study")
@out_option(required=False)
@home_option
@device_option
def tastes(study: str, out: Path | None, home: Path, device: str) -> None:
    """Importance, willingness to pay and taste segments. --out writes each person's part-worths."""
    opened = open_study(home, study, device, out)
    from gap_core.planning.taste_prose import tastes_text

    click.echo(tastes_text(opened.tastes()))
    if out:
        write_output(opened.part_worths(), out)


@click.command()
@click.argument("study")
@out_option()
@click.option(
    "--level",
    "levels",
    multiple=True,
    callback=by_column,
    metavar="COL=VALUE",
    help="A level to try that no design has. COL may be a new attribute.",
)
@click.option(
    "--attribute", "attributes", multiple=True, metavar="COL", help="Show these attributes, and no others."
)
@click.option("--respondents", type=int, default=300, show_default=True, help="How many people will answer.")
@click.option("--tasks", type=int, default=12, show_default=True, help="How many tasks each gets.")
@click.option("--alternatives", type=int, default=4, show_default=True, help="How many designs a task shows.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Another seed gives another set of tasks.")
@home_option
@device_option
def survey(study: str, out: Path, home: Path, device: str, **asked: Any) -> None:
    """Choice tasks that would test the study's gaps."""
    designed = open_study(home, study, device, out).survey(**asked)
    from gap_core.planning.taste_prose import survey_text

    write_output(designed.tasks, out)
    click.echo(survey_text(designed, out.name))

"""Options that several commands share."""

from pathlib import Path

import click

home_option = click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    default="data",
    envvar="DESIGNGAP_HOME",
    show_default=True,
    show_envvar=True,
    callback=lambda _context, _option, path: path.expanduser().resolve(),
    help="The folder that holds everything designgap writes.",
)

device_option = click.option(
    "--device",
    default="auto",
    envvar="DESIGNGAP_DEVICE",
    show_default=True,
    show_envvar=True,
    metavar="auto|cpu|cuda|cuda:N",
    help="Where to compute. `auto` takes CUDA where there is a card.",
)

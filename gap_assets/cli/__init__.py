"""The `designgap` command. Each command imports what it needs as it runs, so that help is instant."""

from collections.abc import Iterable
from typing import Any

import click

from gap_assets.cli import onboarding, planning, pricing, servers, studies, surveys
from gap_core.errors import DesignGapError, InputError
from gap_core.progress import shown_with


def _progress_bar(items: Iterable[Any], description: str) -> Iterable[Any]:
    from tqdm import tqdm

    return tqdm(items, description, leave=False, delay=0.5, disable=None)


class _Commands(click.Group):
    """Shows progress on standard error, and ends a foreseen failure with its message alone."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with shown_with(_progress_bar):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (DesignGapError, OSError) as error:
            failure = click.ClickException(str(error))
            failure.exit_code = 2 if isinstance(error, InputError) else 1  # type: ignore[misc]
            raise failure from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="designgap")
def main() -> None:
    """Find the products that do not exist yet, could be built, and would sell."""


for _module in (onboarding, planning, pricing, servers, studies, surveys):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)

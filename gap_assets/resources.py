"""What the assets are given: the home, and the device to compute on."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg
from pydantic import Field

from gap_assets.home import Home

if TYPE_CHECKING:
    import torch


def home_from_environment() -> Home:
    return Home(Path(os.environ.get("DESIGNGAP_HOME") or "data").expanduser().resolve())


class HomeResource(dg.ConfigurableResource):
    """The folder of markets, intermediate files and results."""

    path: str = Field(description="The home. On several machines, a folder that all of them mount.")

    @property
    def layout(self) -> Home:
        return Home(Path(self.path))


class ComputeResource(dg.ConfigurableResource):
    """Picks the device for fitting and search. The choice is no part of any fingerprint."""

    device: str = Field(
        default="auto", description="auto, cpu, cuda or cuda:N. `auto` takes CUDA where there is a card."
    )

    def pick(self) -> torch.device:
        from gap_core.networks.device import pick_device

        return pick_device(self.device)

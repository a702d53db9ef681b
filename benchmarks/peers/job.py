"""What a contender is asked to do, and what it answers. Imported in every environment, so NumPy only."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

Side = Literal["fit", "test"]


class Size(NamedTuple):
    rows: int
    buyer_attributes: int
    designs: int
    design_attributes: int

    def __str__(self) -> str:
        return f"{self.rows:,} x {self.buyer_attributes:,}"


@dataclass(frozen=True)
class Job:
    """One fit. A trial of speed runs all its epochs and is never tested."""

    folder: str = ""
    speed_trial: bool = False
    device: str = "cpu"
    bfloat16: bool = False
    resident: bool = True
    epochs: int = 1
    batch_size: int = 1024
    rate: float = 1e-3
    decay: float = 0.0  # the strength of the L2 penalty
    hidden: tuple[int, ...] = (256, 128)
    design_hidden: tuple[int, ...] = (128,)
    features: int = 32

    def array(self, name: str) -> np.ndarray:
        return np.load(Path(self.folder, f"{name}.npy"))

    def purchases(self, side: Side) -> tuple[np.ndarray, np.ndarray]:
        """The buyers, float32 [N, inputs], and their choices [N]."""
        return self.array(f"{side}_buyers"), self.array(f"{side}_choices")


@dataclass
class Record:
    """The seconds since fitting began, and the test log-loss, after each epoch."""

    seconds: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    began: float = field(default_factory=time.perf_counter)

    def mark(self) -> None:
        self.seconds.append(time.perf_counter() - self.began)

    def seconds_to(self, loss: float) -> float | None:
        return next((when for when, own in zip(self.seconds, self.losses, strict=True) if own <= loss), None)

    @property
    def epoch_seconds(self) -> float:
        """The median epoch but for the first, which warms up and compiles."""
        return float(np.median(np.diff(self.seconds)))


def serve(fit: Callable[[Job], Record]) -> None:
    """Replace the jobs in the JSON file that the command line names with their records."""
    path = Path(sys.argv[1])
    path.write_text(json.dumps([vars(fit(Job(**job))) for job in json.loads(path.read_text())]))

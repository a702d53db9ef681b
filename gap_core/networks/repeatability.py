"""The same seed gives the same answer, on a card as on the CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def sums_in_any_order(device: torch.device) -> bool:
    """On CUDA, `scatter_add`, `index_add_` and several backward passes add in whatever order threads arrive."""
    return device.type == "cuda"


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Use torch's deterministic kernels in the block, and leave the caller's choice of kernels as it was.

    A change in the last digit of a sum grows over a fit and a search, until the gaps are different ones.
    """
    if not sums_in_any_order(device) or torch.are_deterministic_algorithms_enabled():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS needs a fixed workspace to repeat.
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a repeatable block, and leave the caller's random state as it was."""
    with repeatable(device), torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield

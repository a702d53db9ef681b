"""Where tensors live, at what precision, and with which random numbers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gap_core.errors import InputError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """CUDA where there is a card and otherwise the CPU, or the device that is named."""
    name = str(name).strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise InputError(f"'{name}' is not a device. Choose from: auto, cpu, cuda, cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"The device '{name}' was asked for, but torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA devices here. Use 'cpu' or 'auto', or install a CUDA build of torch."
        )
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself: emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for the block, and leave the caller's random state as it was."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield

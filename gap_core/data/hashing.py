"""The hash behind a buyer's key."""

import numpy as np


def mix(keys: np.ndarray) -> np.ndarray:
    """Scatter 64-bit numbers (the finalizer of MurmurHash3)."""
    shift = np.uint64(33)
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        keys = (keys ^ (keys >> shift)) * np.uint64(factor)
    return keys ^ (keys >> shift)

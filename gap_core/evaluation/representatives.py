"""A few feasible concepts that stand for where demand is."""

import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from gap_core.evaluation.constants import CLUSTER_COUNTS, REPRESENTATIVES
from gap_core.model.gap_model import GapModel
from gap_core.search.space import Constraints, DesignSpace

_SWEEPS = 3


def cluster_centres(points: np.ndarray, weights: np.ndarray, count: int, attempts: int = 1) -> np.ndarray:
    with warnings.catch_warnings():
        # Repeated points leave fewer clusters, which is fine.
        warnings.simplefilter("ignore", ConvergenceWarning)
        clusters = KMeans(min(count, len(points)), n_init=attempts, random_state=count)
        return clusters.fit(points, sample_weight=weights).cluster_centers_


def representatives(model: GapModel, concepts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Round clusters' centres into feasible designs, and pick those that leave the wanted `concepts` nearest to one."""
    centres = np.concatenate([cluster_centres(concepts, shares, count) for count in CLUSTER_COUNTS])
    designs = DesignSpace(model, Constraints()).realize(torch.as_tensor(centres))[1]
    feasible = designs[model.feasibility.judge(designs).feasible].cpu().numpy()
    candidates = np.concatenate([feasible, concepts[np.argsort(-shares, kind="stable")[:REPRESENTATIVES]]])
    count = min(REPRESENTATIVES, len(concepts))
    distances = torch.cdist(torch.as_tensor(concepts).float(), torch.as_tensor(candidates).float()).numpy()
    return candidates[covering(distances, shares / shares.sum(), count)]


def covering(distances: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Return the columns with the least weighted distance from each row to its nearest.

    They are picked greedily, and then each in turn is picked again given the others.
    """
    chosen: list[int] = []
    for _ in range(_SWEEPS * count):
        if len(chosen) == count:
            chosen.pop(0)
        nearest = distances[:, chosen].min(1, keepdims=True, initial=np.inf)
        totals = weights.astype(distances.dtype) @ np.minimum(distances, nearest)
        totals[chosen] = np.inf
        chosen.append(int(totals.argmin()))
    return chosen

"""The conditional logit that xlogit and torch-choice both fit."""

import numpy as np

from benchmarks.peers.job import Job, Side


def interactions(job: Job, side: Side) -> tuple[np.ndarray, np.ndarray]:
    """Each buyer input times each of the designs' leading principal components, [N, D, K]; and the choices.

    One-hot blocks are collinear, so buyers are first reduced to the directions in which they vary.
    """
    _, spreads, directions = np.linalg.svd(job.array("fit_buyers"), full_matrices=False)
    buyers, choices = job.purchases(side)
    varied = buyers @ directions[spreads > 1e-3 * spreads[0]].T
    designs = job.array("designs")
    components = np.linalg.svd(designs, full_matrices=False).U[:, : job.features] * len(designs) ** 0.5
    products = varied[:, None, :, None] * components[None, :, None, :]
    return products.reshape(len(buyers), len(designs), -1), choices

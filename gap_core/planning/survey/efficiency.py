"""Picks the tasks that teach most about one person's part-worths: a Bayesian D-efficient design."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gap_core.planning.constants import SURVEY_SWAPS
from gap_core.progress import track


@dataclass(frozen=True)
class Information:
    """Of tasks that are made of n candidates. A task is the rows [..., J] of its alternatives."""

    columns: Tensor  # [n, F]
    utilities: Tensor  # [n, buyers]

    def weights(self, tasks: Tensor) -> Tensor:
        """Return W [..., J, J]. The average buyer's answer holds the information `X' W X`."""
        chances = self.utilities[tasks].softmax(-2)
        return chances.mean(-1).diag_embed() - chances @ chances.mT / chances.shape[-1]

    def of(self, tasks: Tensor) -> Tensor:
        return self.columns[tasks].mT @ self.weights(tasks) @ self.columns[tasks]

    def gains(self, tasks: Tensor, covariance: Tensor) -> Tensor:
        """Return what each of V versions' trial tasks [V, trials, J] adds to the log determinant of its information."""
        own = self.columns[tasks]
        spread = (own.flatten(1, 2) @ covariance).view(own.shape) @ own.mT
        return torch.linalg.slogdet(torch.eye(tasks.shape[-1]) + self.weights(tasks) @ spread).logabsdet

    def d_error(self, versions: Tensor) -> float:
        """Return the average doubt that a version [V, T, J] leaves of a part-worth whose prior variance is one."""
        width = self.columns.shape[1]
        return float((-torch.logdet(torch.eye(width) + self.of(versions).sum(1)) / width).exp().mean())


def efficient_tasks(
    information: Information,
    is_gap: np.ndarray,
    kinds: np.ndarray,
    shape: tuple[int, int, int],
    rng: np.random.Generator,
) -> Tensor:
    """Return [versions, tasks, alternatives]. Each task is built by swapping one alternative at a time.

    Every other task holds a gap, and none holds two candidates of one of the `kinds` [n].
    """
    (versions, tasks, alternatives), every = shape, np.arange(len(is_gap))
    precision, chosen = torch.eye(information.columns.shape[1]).repeat(versions, 1, 1), []
    kind, apart = torch.as_tensor(kinds), 1 - torch.eye(alternatives)
    for number in track(range(tasks), "Choosing tasks"):
        pools = [every[is_gap] if is_gap.any() and not number % 2 else every, *[every] * (alternatives - 1)]
        task = torch.as_tensor(np.stack([rng.choice(pool, versions) for pool in pools], 1))
        covariance = torch.linalg.inv(precision)
        for place, pool in enumerate(pools):
            trials = task[:, None].repeat(1, SURVEY_SWAPS, 1)
            trials[:, 1:, place] = torch.as_tensor(rng.choice(pool, (versions, SURVEY_SWAPS - 1)))
            twins = ((kind[trials][..., None] == kind[trials][..., None, :]) * apart).sum((2, 3))
            task = trials[range(versions), (information.gains(trials, covariance) - 100 * twins).argmax(1)]
        precision += information.of(task)
        chosen.append(task)
    # Shuffled, so that neither a task's place nor an alternative's says anything.
    return torch.as_tensor(rng.permuted(torch.stack(chosen, 1).numpy()[:, rng.permutation(tasks)], axis=2))

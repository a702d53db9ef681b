"""Picks the tasks that teach most about one person's part-worths: a Bayesian D-efficient design."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gap_core.planning import constants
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

    def rivals(self, kinds: np.ndarray) -> np.ndarray:
        """Return each candidate's closest [n, k]: the different ones that much the same buyers like."""
        liking, distinct = (
            self.utilities - self.utilities.mean(1, keepdim=True),
            np.unique(kinds, return_index=True)[1],
        )
        count = min(len(distinct), max(constants.LEAST_CLOSE, int(constants.CLOSE_RIVALS * len(distinct))))
        return distinct[torch.cdist(liking, liking[distinct]).topk(count, largest=False).indices.numpy()]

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

    Some tasks range over the market, to learn what kind of design a person wants. The rest set a design, which is
    mostly a gap, against its close rivals, where price and a new level decide. None holds two of the same `kinds` [n].
    """
    (versions, tasks, alternatives), every = shape, np.arange(len(is_gap))
    precision, chosen = torch.eye(information.columns.shape[1]).repeat(versions, 1, 1), []
    kind, apart, rivals = torch.as_tensor(kinds), 1 - torch.eye(alternatives), information.rivals(kinds)
    for number in track(range(tasks), "Choosing tasks"):
        is_close = number % constants.WIDE_TASK_EVERY != constants.WIDE_TASK_EVERY - 1
        leads = every[is_gap] if is_gap.any() and is_close and rng.random() < constants.GAP_LEADS else every
        task = torch.as_tensor(rng.choice(leads, (versions, 1)).repeat(alternatives, 1))
        covariance, pools = (
            torch.linalg.inv(precision),
            rivals[task[:, 0]] if is_close else every[None].repeat(versions, 0),
        )
        task[:, 1:] = _drawn(pools, alternatives - 1, rng)
        for place in range(1, alternatives):
            trials = task[:, None].repeat(1, constants.SURVEY_SWAPS, 1)
            trials[:, 1:, place] = _drawn(pools, constants.SURVEY_SWAPS - 1, rng)
            twins = ((kind[trials][..., None] == kind[trials][..., None, :]) * apart).sum((2, 3))
            task = trials[range(versions), (information.gains(trials, covariance) - 100 * twins).argmax(1)]
        precision += information.of(task)
        chosen.append(task)
    # Shuffled, so that neither a task's place nor an alternative's says anything.
    return torch.as_tensor(rng.permuted(torch.stack(chosen, 1).numpy()[:, rng.permutation(tasks)], axis=2))


def _drawn(pools: np.ndarray, count: int, rng: np.random.Generator) -> Tensor:
    return torch.as_tensor(
        np.take_along_axis(pools, rng.integers(pools.shape[1], size=(len(pools), count)), 1)
    )

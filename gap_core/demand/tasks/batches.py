"""Tasks as padded blocks of people, with what each had lately picked when they came to each task."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tasks import NOTHING, Tasks
from gap_core.demand.tasks.constants import BLOCK_CELLS, LEAST_FILLED

_ABSENT = -1e9  # stands in for minus infinity, which cannot be multiplied by zero
_ON_A_CARD = 256  # times as large a block


@dataclass(frozen=True)
class Batch:
    """n people with up to T tasks of up to J alternatives. Choosing nothing follows a task's offers, as a row of zeros.

    A task that is only padding has nothing but zeros, so it teaches nothing.
    """

    people: Tensor  # [n]: rows of the buyers
    tasks: Tensor  # [n, T]: -1 for padding
    columns: Tensor  # [n, T, J, F]
    offsets: Tensor  # [n, T, J]: far below zero where there is no such alternative
    picked: Tensor  # [n, T, J]: one or zero

    def with_habits(self, memories: Tensor, masks: Tensor) -> tuple[Self, Tensor]:
        """Add a column for each habit: how like an alternative is to what was lately picked over its rivals.

        A habit has a memory [H], and heeds the columns in its mask [H, F]. Also return them at the end [n, H, F].
        """
        is_there = (self.offsets == 0) * (self.tasks >= 0)[:, :, None]
        contrast = self.picked - is_there / is_there.sum(2, keepdim=True).clamp(min=1)
        lessons = (contrast[:, :, None] @ self.columns) * masks
        rates = (self.tasks >= 0)[:, :, None, None] * (1 - memories[:, None])
        states = [torch.zeros_like(lessons[:, 0])]
        for lesson, rate in zip(lessons.unbind(1), rates.unbind(1), strict=True):
            states.append(states[-1].lerp(lesson, rate))
        likeness = self.columns @ torch.stack(states[:-1], 1).mT
        return replace(self, columns=torch.cat([self.columns, likeness], 3)), states[-1]


def batches_of(tasks: Tasks, columns: Tensor, draws: int) -> Iterator[Batch]:
    """Yield everyone who has a task, given each offer's `columns` [M, F] and how many draws each will have."""
    counts, device = tasks.counts, columns.device
    order, firsts = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)], counts.cumsum() - counts
    widths, padded = (
        tasks.sizes + tasks.offers_nothing,
        torch.cat([columns, columns.new_zeros(1, columns.shape[1])]),
    )
    places = np.where(tasks.chosen == NOTHING, tasks.sizes, tasks.chosen)
    cells = BLOCK_CELLS * (1 if device.type == "cpu" else _ON_A_CARD) // (draws * widths.max(initial=1))
    while len(order):
        longest = counts[order[0]]
        people = order[: max(1, cells // longest)]
        people = people[counts[people] >= LEAST_FILLED * longest]
        order, steps = order[len(people) :], np.arange(longest)
        own = np.where(steps < counts[people, None], firsts[people, None] + steps, -1)
        place, is_real = np.arange(widths[own[own >= 0]].max()), (own >= 0)[:, :, None]
        offers = np.where(is_real & (place < tasks.sizes[own, None]), tasks.starts[own, None] + place, -1)
        is_absent, picked = is_real & (place >= widths[own, None]), is_real & (place == places[own, None])
        people, own, offers, is_absent, picked = (
            torch.as_tensor(each, device=device) for each in (people, own, offers, is_absent, picked)
        )
        yield Batch(people, own, padded[offers], _ABSENT * is_absent.float(), picked.float())


def even_normals(dimensions: int, count: int, device: torch.device) -> Tensor:
    """Return draws [dimensions, count] in opposite pairs, which cover a standard normal more evenly than chance."""
    uniform = torch.quasirandom.SobolEngine(max(1, dimensions), scramble=True, seed=0).draw(count // 2)
    half = torch.special.ndtri(uniform.clamp(1e-4, 1 - 1e-4)).T[:dimensions]
    if count >= 2 * dimensions:
        half = torch.linalg.solve_triangular(
            torch.linalg.cholesky(half @ half.T / half.shape[1]), half, upper=False
        )
    return torch.cat([half, -half], 1).to(device)

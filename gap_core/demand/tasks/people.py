"""What is known of each person's part-worths, and of a stranger's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gap_core.data.tasks import Tasks
from gap_core.demand.population import spaced_draws
from gap_core.demand.tasks.batches import batches_of, even_normals
from gap_core.demand.tasks.constants import PREDICTION_DRAWS, SIMULATED_BUYERS
from gap_core.networks.device import blocks

STRANGER = -1


class Respondents(nn.Module):
    """The posterior of each of N people who answered tasks. Their F part-worths include their latest habits."""

    def __init__(
        self,
        keys: np.ndarray,
        ids: Sequence[str],
        weight: Tensor,
        means: Tensor,
        roots: Tensor,
        varying: Tensor,
    ) -> None:
        super().__init__()
        self.keys, self.ids = keys, ids
        self.weight, self.means = nn.Buffer(weight), nn.Buffer(means)  # [N] summing to one, and [N, F]
        # [N, K, K]: a root of each covariance, in the columns [K] that differ between people
        self.roots, self.varying = nn.Buffer(roots), nn.Buffer(varying)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's row, or `STRANGER`."""
        order = np.argsort(self.keys)
        rows = order[np.searchsorted(self.keys, keys, sorter=order).clip(max=len(order) - 1)]
        return np.where(self.keys[rows] == keys, rows, STRANGER)

    def at(self, rows: Tensor, normals: Tensor) -> Tensor:
        """Return these people's part-worths [n, F, S] at standard normals [K, S], or [n, K, S]."""
        draws = self.means[rows, :, None].repeat(1, 1, normals.shape[-1])
        draws[:, self.varying] += self.roots[rows] @ normals
        return draws

    def sample(self, count: int = SIMULATED_BUYERS) -> tuple[Tensor, Tensor]:
        """Draw people by their weight. Return their rows, and part-worths [count, F] in opposite pairs."""
        device = self.means.device
        rows = torch.as_tensor(spaced_draws(self.weight.cpu().numpy(), count // 2), device=device)
        normals = torch.randn(len(rows), len(self.varying), 1, generator=torch.Generator().manual_seed(0))
        pairs = torch.cat([normals, -normals], 2).to(device)
        parts = [
            self.at(rows[each], pairs[each]) for each in blocks(len(rows), self.roots[0].numel(), device)
        ]
        return rows.repeat_interleave(2), torch.cat(parts).mT.flatten(0, 1)


class Strangers(nn.Module):
    """A stranger's part-worths are what their attributes suggest, plus what is left of some respondent's.

    So a population that falls into camps stays in camps, which a normal would blur.
    """

    def __init__(self, centre: Tensor, effects: Tensor, draws: Tensor) -> None:
        super().__init__()
        self.centre, self.effects = nn.Buffer(centre), nn.Buffer(effects)  # [inputs], [inputs, F]
        self.draws = nn.Buffer(draws)  # [R, F]: shuffled, so that any run of them is a sample

    def shifts(self, dense: Tensor) -> Tensor:
        return (dense - self.centre) @ self.effects


class People(nn.Module):
    def __init__(self, respondents: Respondents, strangers: Strangers, signs: Tensor) -> None:
        super().__init__()
        self.respondents, self.strangers = respondents, strangers
        self.signs = nn.Buffer(
            signs
        )  # [F]: 1 or -1 for a part-worth that nobody has on the other side of zero

    def signed(self, draws: Tensor) -> Tensor:
        """Move part-worths [n, F, ...] that lie on the wrong side of zero to zero."""
        signs = self.signs.view(-1, *[1] * (draws.dim() - 2))
        return draws.masked_fill(draws * signs < 0, 0)

    def chances(self, tasks: Tasks, columns: Tensor, dense: Tensor, knows: bool = True) -> np.ndarray:
        """Return each alternative's probability [T, places], given each offer's `columns` and each buyer's inputs.

        Choosing nothing has the place after a task's offers. Unless it `knows` them, everyone is a stranger.
        """
        known = self.respondents.find(tasks.buyers.key) if knows else np.full(tasks.buyers.rows, STRANGER)
        rows, shifts = torch.as_tensor(known, device=columns.device), self.strangers.shifts(dense)
        normals = even_normals(len(self.respondents.varying), PREDICTION_DRAWS, columns.device)
        chances = columns.new_zeros(len(tasks) + 1, tasks.sizes.max() + 1)
        for batch in batches_of(tasks, columns, PREDICTION_DRAWS):
            own = rows[batch.people]
            draws = self.strangers.draws[:PREDICTION_DRAWS].T + shifts[batch.people, :, None]
            draws[own != STRANGER] = self.respondents.at(own[own != STRANGER], normals)
            draws = self.signed(draws)
            for part in blocks(
                batch.tasks.shape[1], batch.picked[:, 0].numel() * PREDICTION_DRAWS // 4, own.device, 1
            ):
                offers = batch.columns[:, part]
                utilities = (offers.flatten(1, 2) @ draws).unflatten(1, offers.shape[1:3])
                utilities += batch.offsets[:, part, :, None]
                chances[batch.tasks[:, part], : offers.shape[2]] = utilities.softmax(2).mean(3)
        return chances[:-1].double().cpu().numpy()


def shuffled(draws: Tensor) -> Tensor:
    """Shuffle draws that come in opposite pairs, and keep each pair together."""
    order = torch.randperm(len(draws) // 2, generator=torch.Generator().manual_seed(0))
    return draws.unflatten(0, (-1, 2))[order].flatten(0, 1)

"""What hidden tastes say about a design that has no sales yet."""

from typing import NamedTuple, Self

from torch import Tensor, nn

from gap_core.demand.hidden import constants
from gap_core.demand.hidden.fitting import HiddenFit
from gap_core.demand.hidden.tastes import HiddenTastes
from gap_core.encoding.geometry import neighbour_distances, squared_distances
from gap_core.networks.buffers import number_buffer


class Opening(NamedTuple):
    mean: Tensor  # [n]: added to the design's constant
    by_type: Tensor  # [n, F, M], in which each member keeps its own difference from that mean
    variance: Tensor  # [n]


class Openings(nn.Module):
    """Among existing designs, their sales say more than an opening does, and it counts only as far as `trust`.

    Far from them all, the opening is the only evidence of hidden demand. It then counts for more, and the doubt grows.
    """

    def __init__(
        self,
        tastes: HiddenTastes,
        trust: float,
        remote_trust: float,
        usual: float,
        places: Tensor,
        near: float,
        is_measured: bool,
    ) -> None:
        super().__init__()
        self.tastes, self.trust = tastes, number_buffer(trust)
        self.remote_trust = number_buffer(remote_trust)  # what is added to `trust` at a fully remote place
        self.usual = number_buffer(usual)  # the variance among members for the average existing design
        self.places = nn.Buffer(places)  # of the existing designs, along the taste axes
        self.near, self.is_measured = number_buffer(near), is_measured

    @classmethod
    def of(cls, fit: HiddenFit, trust: float, existing: Tensor) -> Self:
        tastes, places = fit.tastes, existing @ fit.tastes.taste_axes
        near = float(neighbour_distances(places).quantile(constants.NOT_REMOTE))
        # Where tastes are mostly observed, the towers see an empty place for themselves, and it must not count twice.
        remote_trust = (1 - trust) * fit.hidden_part**2
        usual = trust**2 * float(tastes(existing)[1].var(1).mean())
        return cls(tastes, trust, remote_trust, usual, places, near, fit.is_measured)

    def forward(self, attributes: Tensor, foreseen: Tensor) -> Opening:
        """The `foreseen` part [n] of an opening is in the neighbours' sales, and so in predicted appeal already."""
        chances, openings = self.tastes(attributes)
        news = openings - foreseen[:, None]
        # First choices hint at buyers who wait, through their neighbours' sales. They cannot show that none do.
        news = news if self.is_measured else news.relu()
        weight = self.remote_trust * (self._remoteness(attributes) / constants.FULLY_REMOTE).clamp(max=1)
        openings = self.trust * openings + weight[:, None] * news
        mean = openings.mean(1)
        by_type = chances + (openings - mean[:, None])[:, :, None]
        hinted = 0 if self.is_measured else constants.HINT_SPREAD * weight * news.mean(1)
        return Opening(
            mean, by_type, self.disagreement(by_type) + self.remote_variance(attributes) + hinted**2
        )

    def remote_variance(self, attributes: Tensor) -> Tensor:
        spread = constants.MEASURED_REMOTE_SPREAD if self.is_measured else constants.PRESUMED_REMOTE_SPREAD
        return (spread * self._remoteness(attributes)) ** 2

    def disagreement(self, by_type: Tensor, is_change: bool = False) -> Tensor:
        """Return the variance [n] that the members add to a design's appeal, or to its change by an edit.

        A new design's fitted noise holds the usual disagreement already.
        """
        openings = by_type.logsumexp(2)
        variance = (openings - openings.mean(1, keepdim=True)).square().sum(1) / (openings.shape[1] - 1)
        return constants.MEMBER_OPTIMISM**2 * (variance - (0 if is_change else self.usual)).relu()

    def _remoteness(self, attributes: Tensor) -> Tensor:
        nearest = squared_distances(attributes @ self.tastes.taste_axes, self.places).amin(1)
        return ((nearest + 1e-9).sqrt() - self.near).relu()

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
    remote_variance: Tensor  # [n]: the doubt that comes with lying far from every design


class Openings(nn.Module):
    """Among existing designs, their sales say more than an opening does, and it counts only as far as `trust`.

    Far from them all, the opening is the only evidence. It then counts in full, and the doubt grows.
    """

    def __init__(
        self,
        tastes: HiddenTastes,
        trust: float,
        usual: float,
        places: Tensor,
        near: float,
        is_measured: bool,
    ) -> None:
        super().__init__()
        self.tastes, self.trust = tastes, number_buffer(trust)
        self.usual = number_buffer(usual)  # the variance among members for the average existing design
        self.places = nn.Buffer(places)  # of the existing designs, along the taste axes
        self.near, self.is_measured = number_buffer(near), is_measured

    @classmethod
    def of(cls, fit: HiddenFit, trust: float, existing: Tensor) -> Self:
        tastes, places = fit.tastes, existing @ fit.tastes.taste_axes
        near = float(neighbour_distances(places).quantile(constants.NOT_REMOTE))
        return cls(
            tastes, trust, trust**2 * float(tastes(existing)[1].var(1).mean()), places, near, fit.is_measured
        )

    def forward(self, attributes: Tensor) -> Opening:
        chances, openings = self.tastes(attributes)
        nearest = (squared_distances(attributes @ self.tastes.taste_axes, self.places).amin(1) + 1e-9).sqrt()
        remoteness = (nearest - self.near).relu()
        # First choices hint at buyers who wait, through their neighbours' sales. They cannot show that none do.
        remote = openings if self.is_measured else openings.relu()
        weight = (1 - self.trust) * (remoteness / constants.FULLY_REMOTE).clamp(max=1)
        openings = self.trust * openings + weight[:, None] * remote
        mean = openings.mean(1)
        spread = constants.MEASURED_REMOTE_SPREAD if self.is_measured else constants.PRESUMED_REMOTE_SPREAD
        return Opening(mean, chances + (openings - mean[:, None])[:, :, None], (spread * remoteness) ** 2)

    def disagreement(self, by_type: Tensor, is_change: bool = False) -> Tensor:
        """Return the variance [n] that the members add to a design's appeal, or to its change by an edit.

        A new design's fitted noise holds the usual disagreement already.
        """
        return (
            constants.MEMBER_OPTIMISM**2
            * (by_type.logsumexp(2).var(1) - (0 if is_change else self.usual)).relu()
        )

"""What purchases add to a survey's valuation of a new design."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from gap_core.demand.appeal import Appeal, Forecast
from gap_core.demand.fit_appeal import AppealFit, Evidence
from gap_core.demand.tasks.columns import Columns
from gap_core.demand.tasks.constants import CONSTANT_ROUNDS, LEAST_RESPONSE, STATED_DOUBT
from gap_core.encoding.untried import Untried
from gap_core.networks.buffers import number_buffer
from gap_core.networks.device import blocks

_LEAST_SHARE, _MOST_LOG_SHARE = 1e-12, -0.3
_NUDGE = 0.02


class Existing(NamedTuple):
    designs: Tensor  # [D, W]
    columns: Tensor  # [D, F]
    constants: Tensor  # [D]: at which they sell their shares
    counts: Tensor  # [D]: of purchases


class Inherited(NamedTuple):
    originals: Tensor  # [n]: existing designs
    part: Tensor  # [n]: how far each new design is a version of its original


class StatedShares(nn.Module):
    """The shares that the part-worths give newcomers, each at the price that its attributes imply."""

    def __init__(self, buyers: Tensor, hedonic: Tensor) -> None:
        super().__init__()
        self.buyers = nn.Buffer(
            buyers
        )  # [R, F + 1]: part-worths, and minus what today's market is worth to each
        self.hedonic = nn.Buffer(hedonic)  # [W + 1]: the price's column, from centred attributes and a one

    def forward(self, attributes: Tensor, columns: Tensor, constants: Tensor) -> Tensor:
        """Return log shares [n]."""
        return torch.cat(
            [_log_share(logits + constants[rows, None]) for rows, logits in self._logits(attributes, columns)]
        )

    def matching(
        self, attributes: Tensor, columns: Tensor, level: Tensor, trust: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the constants [n] that give log shares of `level + trust * stated`, and their slopes in those."""
        constants, slopes = [], []
        for rows, logits in self._logits(attributes, columns):
            stated = _log_share(logits)
            wanted = (level[rows] + trust * stated).clamp(max=_MOST_LOG_SHARE)
            found = (wanted - stated).detach()
            for _ in range(CONSTANT_ROUNDS):
                chances = (logits + found.detach()[:, None]).sigmoid()
                share = chances.mean(1) + _LEAST_SHARE
                slope = (1 - chances.detach().square().mean(1) / share.detach()).clamp(min=LEAST_RESPONSE)
                found = found.detach() + (wanted - share.log()) / slope
            constants.append(found)
            slopes.append(slope)
        return torch.cat(constants), torch.cat(slopes)

    def markups(self, attributes: Tensor, columns: Tensor, designs: Tensor, counted: Tensor) -> Tensor:
        """Return the price's column less the implied one [n], or zero where the price is missing."""
        return (columns[:, -1] - self._implied(attributes)) * ~designs[:, ~counted].isnan().any(1)

    def _implied(self, attributes: Tensor) -> Tensor:
        return attributes @ self.hedonic[:-1] + self.hedonic[-1]

    def _logits(self, attributes: Tensor, columns: Tensor) -> Iterator[tuple[slice, Tensor]]:
        premiums = self._implied(attributes)
        designs = torch.column_stack([columns[:, :-1], premiums, torch.ones_like(premiums)])
        for rows in blocks(len(designs), len(self.buyers), designs.device, 16):
            yield rows, designs[rows] @ self.buyers.T


def _log_share(logits: Tensor) -> Tensor:
    return (logits.sigmoid().mean(1) + _LEAST_SHARE).log()


class Sold(nn.Module):
    """Leaving its new traits and its price aside, a design sells as the designs like it do.

    Its stated share counts as far as such shares have foretold real ones, which is the `trust`. A price above what its
    attributes imply is a `signal` of quality that no table shows, in log share for a unit of the price's column.
    """

    def __init__(
        self,
        untried: Untried,
        centre: Tensor,
        counted: Tensor,
        stated: StatedShares,
        trust: float,
        signal: float,
        markups: Tensor,
        appeal: Appeal,
    ) -> None:
        super().__init__()
        self.untried, self.stated, self.appeal = untried, stated, appeal
        self.centre, self.counted = nn.Buffer(centre), nn.Buffer(counted)  # [W]. The price does not count.
        self.trust, self.signal = number_buffer(trust), number_buffer(signal)
        self.markups = nn.Buffer(markups)  # [D]: the existing designs' prices over the implied ones

    @classmethod
    def fit(
        cls, untried: Untried, counted: Tensor, existing: Existing, buyers: Tensor, per_log_price: float
    ) -> Self:
        """`per_log_price` is how far the price's column moves for a unit of log price."""
        designs, columns, constants, counts = existing
        centre, zeros = designs.nanmean(0).nan_to_num(), torch.zeros_like(constants)
        attributes, level = (designs - centre).nan_to_num() * counted, columns[:, -1].mean()
        gram = attributes.T @ attributes + torch.eye(len(centre)).to(centre)
        hedonic = torch.cat([torch.linalg.solve(gram, attributes.T @ (columns[:, -1] - level)), level[None]])
        stated = StatedShares(buyers, hedonic)
        said, sold = (stated(attributes, columns, each) for each in (zeros, constants))
        markups = stated.markups(attributes, columns, designs, counted)

        # Sales are compared at their own prices, as they are without a survey. What the survey's price effect would
        # cost a dear design, and does not, is the signal.
        dearer = StatedShares(
            buyers, hedonic + functional.pad(hedonic.new_full((1,), _NUDGE), (len(centre), 0))
        )
        own = float((dearer(attributes, columns, constants) - sold).mean()) / _NUDGE
        at_own_prices, varied = sold + own * markups, buyers[:, :-2].T.cov().reshape(columns.shape[1] - 1, -1)
        owner, premiums = untried.layout.owner, markups / per_log_price
        fit = AppealFit(
            Evidence(attributes, owner, columns[:, :-1], varied, at_own_prices, counts, premiums, said)
        )
        signal = max(0.0, fit.elasticity()[0] / per_log_price - own) if markups.any() else 0.0
        appeal = fit.finish(sold - signal * markups - fit.trust * said, zeros)[0]
        return cls(untried, centre, counted, stated, float(fit.trust), signal, markups, appeal)

    def forward(self, designs: Tensor, tried: Tensor, inherited: Inherited | None) -> Forecast:
        """Forecast the constants of designs, whose columns without their new traits are `tried`."""
        attributes = self.attributes(designs)
        level, spread, luck, foreseen = self.appeal(attributes, tried[:, :-1])
        markups = self.stated.markups(attributes, tried, designs, self.counted)
        if inherited:  # A version keeps its original's quality, whatever it is priced at.
            markups = markups.lerp(self.markups[inherited.originals], inherited.part)
        constants, slopes = self.stated.matching(attributes, tried, level + self.signal * markups, self.trust)
        return Forecast(constants, spread / slopes, luck / slopes, foreseen)

    def attributes(self, designs: Tensor) -> Tensor:
        return (self.untried.left_out(designs) - self.centre).nan_to_num() * self.counted

    def tried(self, designs: Tensor, columns: Columns) -> Tensor:
        return columns(self.untried.left_out(designs))

    def stated_variance(self, untried: Tensor) -> Tensor:
        """Return the doubt [n] about what people said of these new traits' columns [n, F]."""
        tastes = self.stated.buyers[::16, :-1]
        return STATED_DOUBT**2 * (untried @ tastes.T).square().mean(1)

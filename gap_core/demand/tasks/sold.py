"""What purchases add to a survey's valuation of a new design."""

from typing import Self

import torch
from torch import Tensor, nn

from gap_core.demand.appeal import Appeal, Forecast
from gap_core.demand.fit_appeal import AppealFit, Evidence
from gap_core.demand.tasks.columns import Columns
from gap_core.demand.tasks.constants import STATED_DOUBT
from gap_core.encoding.untried import Untried
from gap_core.networks.buffers import number_buffer
from gap_core.networks.device import blocks


class StatedShares(nn.Module):
    """The log share that the part-worths alone give a newcomer, at the price that its attributes imply."""

    def __init__(self, buyers: Tensor, hedonic: Tensor) -> None:
        super().__init__()
        self.buyers = nn.Buffer(
            buyers
        )  # [R, F + 1]: part-worths, and minus what today's market is worth to each
        self.hedonic = nn.Buffer(hedonic)  # [W + 1]: the price's column, from centred attributes and a one

    def forward(self, attributes: Tensor, columns: Tensor) -> Tensor:
        premiums = attributes @ self.hedonic[:-1] + self.hedonic[-1]
        designs = torch.column_stack([columns[:, :-1], premiums, torch.ones_like(premiums)])
        parts = (
            designs[each] @ self.buyers.T
            for each in blocks(len(designs), len(self.buyers), designs.device, 16)
        )
        return torch.cat([(each.sigmoid().mean(1) + 1e-12).log() for each in parts])


class Sold(nn.Module):
    """Leaving its new traits and its price aside, a design sells as the designs like it do.

    Its stated share counts as far as such shares have foretold real ones, which is the `trust`.
    """

    def __init__(
        self,
        untried: Untried,
        centre: Tensor,
        counted: Tensor,
        stated: StatedShares,
        trust: float,
        appeal: Appeal,
    ) -> None:
        super().__init__()
        self.untried, self.stated, self.trust, self.appeal = untried, stated, number_buffer(trust), appeal
        self.centre, self.counted = nn.Buffer(centre), nn.Buffer(counted)  # [W]. The price does not count.

    @classmethod
    def fit(
        cls,
        untried: Untried,
        designs: Tensor,
        counted: Tensor,
        columns: Tensor,
        buyers: Tensor,
        constants: Tensor,
        counts: Tensor,
    ) -> Self:
        """The existing `designs` have these `columns`, and sold so many `counts` with these `constants`."""
        centre, zeros = designs.nanmean(0).nan_to_num(), torch.zeros_like(constants)
        attributes, level = (designs - centre).nan_to_num() * counted, columns[:, -1].mean()
        gram = attributes.T @ attributes + torch.eye(len(centre)).to(centre)
        hedonic = torch.cat([torch.linalg.solve(gram, attributes.T @ (columns[:, -1] - level)), level[None]])
        stated = StatedShares(buyers, hedonic)
        log_shares, varied = (
            stated(attributes, columns),
            buyers[:, :-2].T.cov().reshape(columns.shape[1] - 1, -1),
        )
        owner = untried.layout.owner
        fit = AppealFit(
            Evidence(
                attributes, owner, columns[:, :-1], varied, constants + log_shares, counts, zeros, log_shares
            )
        )
        appeal = fit.finish(constants + (1 - fit.trust) * log_shares, zeros)[0]
        return cls(untried, centre, counted, stated, float(fit.trust), appeal)

    def forward(self, designs: Tensor, tried: Tensor) -> Forecast:
        """Forecast the constants of designs, whose columns without their new traits are `tried`."""
        attributes = self.attributes(designs)
        forecast = self.appeal(attributes, tried[:, :-1])
        return forecast._replace(median=forecast.median - (1 - self.trust) * self.stated(attributes, tried))

    def attributes(self, designs: Tensor) -> Tensor:
        return (self.untried.left_out(designs) - self.centre).nan_to_num() * self.counted

    def tried(self, designs: Tensor, columns: Columns) -> Tensor:
        return columns(self.untried.left_out(designs))

    def stated_variance(self, untried: Tensor) -> Tensor:
        """Return the doubt [n] about what people said of these new traits' columns [n, F]."""
        tastes = self.stated.buyers[::16, :-1]
        return STATED_DOUBT**2 * (untried @ tastes.T).square().mean(1)

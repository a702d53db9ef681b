"""The variational autoencoder over designs: `q(h_d | x_d)`, `p(x_d | h_d)` and the density `p(x_d)`."""

import math
from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from gap_core.config.settings import ModelSettings
from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.constants import IMPORTANCE_SAMPLES, OBJECTIVE_FLOOR, SUBJECTIVE_FLOOR
from gap_core.feasibility.student import student_nll
from gap_core.networks.device import blocks
from gap_core.networks.optimization import ParameterGroup, part_group
from gap_core.networks.tower import Tower


class DesignVae(nn.Module):
    """With `heavy_tails`, reals follow Student's t in place of the paper's normal, so one odd design costs little."""

    def __init__(self, layout: DesignLayout, encoder: Tower, decoder: Tower, heavy_tails: bool) -> None:
        super().__init__()
        self.layout, self.encoder, self.decoder, self.heavy_tails = layout, encoder, decoder, heavy_tails

    @classmethod
    def untrained(
        cls,
        layout: DesignLayout,
        designs: Tensor,
        hidden: Sequence[int],
        latent: int,
        heavy_tails: bool = False,
    ) -> Self:
        centre = designs.nanmean(0).nan_to_num()
        # Adam moves every weight alike, so a wide input would otherwise throw the code far at each step.
        scale = torch.full_like(centre, min(1.0, (100 / layout.width) ** 0.5))
        encoder = Tower(centre, scale, hidden, 2 * latent)
        decoder = Tower(
            centre.new_zeros(latent), centre.new_ones(latent), hidden[::-1], layout.width + layout.reals
        )
        return cls(layout, encoder, decoder, heavy_tails)

    @property
    def latent(self) -> int:
        return len(self.decoder.centre)

    def forward(self, designs: Tensor, kl_weight: float) -> tuple[Tensor, Tensor]:
        """Return one reparameterized code for each design, and its reconstruction loss plus `lambda_1` times KL."""
        mean, deviation = self.posterior(designs)
        codes = mean + deviation * torch.randn_like(mean)
        divergence = (0.5 * (mean**2 + deviation**2 - 1) - deviation.log()).sum(1)
        return codes, self._likelihood_nll(designs, *self.decode(codes)) + kl_weight * divergence

    def filled(self, designs: Tensor) -> Tensor:
        """Return the designs with the market's average in place of each missing value."""
        return torch.where(designs.isnan(), self.encoder.centre, designs)

    def posterior(self, designs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the standard deviation of each design's code [n, latent]."""
        mean, spread = self.encoder(self.filled(designs)).chunk(2, -1)
        return mean, functional.softplus(spread - 1) + 1e-3

    def decode(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the reals' means and the levels' logits [..., W], and the reals' standard deviations."""
        outputs, spread = self.decoder(codes).split([self.layout.width, self.layout.reals], -1)
        floor = torch.where(self.layout.subjective[: self.layout.reals], SUBJECTIVE_FLOOR, OBJECTIVE_FLOOR)
        return outputs, floor + functional.softplus(spread)

    def sample(self, codes: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        """Draw `x_d ~ p(x_d | h_d)` for each code. `confine` bounds the reals and the logits first."""
        outputs, deviation = self.decode(codes)
        outputs[:, : self.layout.reals] += deviation * torch.randn_like(deviation)
        return self.layout.sample(confine(outputs))

    def reconstruct(self, designs: Tensor) -> Tensor:
        return self.layout.probabilities(self.decode(self.posterior(designs)[0])[0])

    def nll(self, designs: Tensor, samples: int = IMPORTANCE_SAMPLES) -> Tensor:
        """Estimate `-log p(x_d)` by importance sampling. All designs share their draws, so none affects another."""
        generator = torch.Generator().manual_seed(0)
        draws = torch.randn(samples, 1, self.latent, generator=generator).to(designs.device)
        parts = []
        for block in blocks(len(designs), samples * self.layout.width // 4, designs.device, least=1):
            mean, deviation = self.posterior(designs[block])
            codes = mean + deviation * draws
            log_weights = (0.5 * (draws**2 - codes**2) + deviation.log()).sum(-1)
            log_weights = log_weights - self._likelihood_nll(designs[block], *self.decode(codes))
            parts.append(math.log(samples) - log_weights.logsumexp(0))
        return torch.cat(parts)

    def independent_nll(self, training: Tensor, designs: Tensor) -> Tensor:
        """Score a baseline density, which draws each attribute alone as it is among the `training` designs."""
        outputs = self.layout.marginal_logits(training).expand_as(designs)
        return self._likelihood_nll(designs, outputs, designs.new_ones(()))

    def parameter_groups(
        self, settings: ModelSettings, rate: float, decay: float = 0.0
    ) -> list[ParameterGroup]:
        return [
            part_group(settings, "encoder", self.encoder.parameters(), rate, decay),
            part_group(settings, "decoder", self.decoder.parameters(), rate, decay),
        ]

    def _likelihood_nll(self, designs: Tensor, outputs: Tensor, deviation: Tensor) -> Tensor:
        """Return `-log p(x_d | h_d)` over the known attributes, given the decoder's outputs for `h_d`."""
        known, values, reals = self.layout.known(designs), designs.nan_to_num(), self.layout.reals
        errors = (values[:, :reals] - outputs[..., :reals]) / deviation
        real = student_nll(errors) if self.heavy_tails else 0.5 * (errors**2 + math.log(2 * math.pi))
        by_attribute = torch.cat([real + deviation.log(), self.layout.discrete_nll(outputs, values)], -1)
        return (by_attribute * known).sum(-1)

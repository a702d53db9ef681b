"""Turns encoded designs into the columns that part-worths multiply."""

from collections.abc import Collection
from typing import Self

import torch
from torch import Tensor, nn

from gap_core.demand.tasks.constants import BEND_SPREAD, COLUMN_SPREAD, FEW_LEVELS, KNOTS
from gap_core.encoding.designs import DesignEncoder
from gap_core.encoding.layout import DesignLayout


class Units(nn.Module):
    """Undoes the encoding of the reals, differentiably. A missing value becomes the mean."""

    def __init__(self, mean: Tensor, scale: Tensor, logged: Tensor) -> None:
        super().__init__()
        self.mean, self.scale, self.logged = nn.Buffer(mean), nn.Buffer(scale), nn.Buffer(logged)

    @classmethod
    def of(cls, encoder: DesignEncoder, device: torch.device) -> Self:
        rows = [(real.mean, real.scale, real.logged) for real in encoder.reals]
        mean, scale, logged = (
            torch.tensor(rows, dtype=torch.float64, device=device).reshape(-1, 3).T.contiguous()
        )
        return cls(mean, scale, logged > 0)

    def forward(self, designs: Tensor) -> Tensor:
        """Return float64 [n, reals]."""
        values = designs[:, : len(self.mean)].double().nan_to_num() * self.scale + self.mean
        return torch.where(self.logged, (values * self.logged).exp(), values)


class Coding(nn.Module):
    """A number has a straight column and some that bend it, and any other attribute a column for each level.

    Every column is zero for the average offer, for a missing value, and for a level that was never shown.
    """

    def __init__(
        self,
        layout: DesignLayout,
        units: Units,
        ramp_real: Tensor,
        ramp_ends: Tensor,
        centre: Tensor,
        mixing: Tensor,
        owner: Tensor,
    ) -> None:
        super().__init__()
        self.layout, self.units = layout, units
        # A ramp follows one real [ramps] between two ends [2, ramps], and is flat outside them.
        self.ramp_real, self.ramp_ends = nn.Buffer(ramp_real), nn.Buffer(ramp_ends)
        # The inputs are the encoded columns, with the reals in their own units, and then the ramps.
        self.centre, self.mixing = nn.Buffer(centre), nn.Buffer(mixing)  # float64 [inputs], [inputs, C]
        self.owner = nn.Buffer(owner)  # [C]: each column's attribute

    def forward(self, designs: Tensor) -> Tensor:
        return ((self.inputs(designs) - self.centre) * self.known(designs) @ self.mixing).float()

    def inputs(self, designs: Tensor) -> Tensor:
        reals = self.units(designs)
        ramps = reals[:, self.ramp_real].clamp(*self.ramp_ends)
        return torch.cat([reals, designs[:, self.layout.reals :].nan_to_num().double(), ramps], 1)

    def known(self, designs: Tensor) -> Tensor:
        return ~torch.cat([designs, designs[:, self.ramp_real]], 1).isnan()

    @property
    def is_bend(self) -> Tensor:
        """Bool [C]."""
        return self.mixing[self.layout.width :].ne(0).any(0)


def fit_coding(
    encoder: DesignEncoder, offers: Tensor, straight: Collection[str] = (), left_out: str | None = None
) -> tuple[Coding, Tensor]:
    """Return the coding of these encoded offers, and how much each column [C] may tell people apart.

    That is zero for a column that they must all share.
    """
    layout, units = DesignLayout.of(encoder, offers.device), Units.of(encoder, offers.device)
    names, reals = [each.name for each in encoder.attributes], units(offers)
    ramps, has_few = [], {}
    for index, name in enumerate(names[: layout.reals]):
        knots, has_few[index] = knots_of(reals[~offers[:, index].isnan(), index])
        if name not in (*straight, left_out) and len(knots) > 2:
            ramps += [(index, *ends) for ends in zip(knots.tolist(), knots[1:].tolist(), strict=False)]
    table = reals.new_tensor(ramps).reshape(-1, 3).T.contiguous()
    nothing = reals.new_zeros(0)
    draft = Coding(layout, units, table[0].long(), table[1:], nothing, nothing, nothing)
    inputs, known = draft.inputs(offers), draft.known(offers)
    owners = torch.cat([layout.owner, draft.ramp_real])
    means = (inputs * known).sum(0) / known.sum(0).clamp(min=1)
    centred = (inputs - means) * known

    blocks, owner, variety = [], [], []
    for index, name in enumerate(names):
        own = (owners == index).nonzero()[:, 0]
        values = centred[known[:, own[0]]][:, own]
        if name == left_out or not len(values) or (values == values[0]).all():
            continue
        if index < layout.reals:
            block = _of_a_number(values)
            variety += [1.0] + [0.25 * has_few[index]] * (block.shape[1] - 1)
        else:
            block, shown = _of_levels(means[own], index < layout.reals + layout.binaries)
            variety += shown.tolist()
        blocks.append(inputs.new_zeros(len(owners), block.shape[1]).index_copy(0, own, block))
        owner += [index] * block.shape[1]
    is_level = (owners >= layout.reals + layout.binaries).to(means)
    mixing = torch.cat([inputs.new_zeros(len(owners), 0), *blocks], 1)
    parts = draft.ramp_real, draft.ramp_ends, means * (1 - is_level), mixing, owners.new_tensor(owner)
    return Coding(layout, units, *parts), offers.new_tensor(variety)


def knots_of(values: Tensor) -> tuple[Tensor, bool]:
    """Return a number's knots, with its least and greatest values, and whether those are all that it takes."""
    distinct = values.unique()
    if len(distinct) <= FEW_LEVELS:
        return distinct, True
    ranks = torch.linspace(0, len(values) - 1, KNOTS, device=values.device).long()
    return values.sort().values[ranks].unique(), False


def bends_of(straight: Tensor, others: Tensor, count: int) -> Tensor:
    """Return the mix [1 + k, count] of a centred column [n] and `others` [n, k] that is not straight at all."""
    apart = torch.cat(
        [-(straight @ others / (straight @ straight))[None], torch.eye(others.shape[1]).to(others)]
    )
    rest = torch.column_stack([straight, others]) @ apart
    variances, directions = torch.linalg.eigh(rest.T @ rest / len(rest))
    kept = slice(len(variances) - count, None)
    return apart @ (directions[:, kept] * BEND_SPREAD / variances[kept].sqrt())


def _of_a_number(values: Tensor) -> Tensor:
    """`values` hold the centred number and then its ramps, which add up to it."""
    straight, ramps = values[:, 0], values[:, 1:]
    line = torch.zeros_like(values[0])
    line[0] = COLUMN_SPREAD / straight.square().mean().sqrt()
    if not ramps.shape[1]:
        return line[:, None]
    # Beyond the values that were shown only the line goes on, so the bends are made of ramps alone.
    bends = bends_of(straight, ramps, ramps.shape[1] - 1)
    return torch.column_stack([line, torch.cat([torch.zeros_like(bends[:1]), bends[1:] + bends[:1]])])


def _of_levels(frequencies: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
    if is_binary:
        return torch.ones_like(frequencies)[:, None], torch.minimum(frequencies, 1 - frequencies) * 2
    shown = frequencies > 0
    centring = torch.eye(len(frequencies)).to(frequencies) - frequencies / frequencies.sum()
    return (centring * shown[:, None])[:, shown], frequencies[shown]

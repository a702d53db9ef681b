"""Turns trained towers into a demand model: matches sales, settles the price effect, and extends to new designs."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tables import thinned
from gap_core.demand.appeal import Appeal
from gap_core.demand.choice_sets import ChoiceSets
from gap_core.demand.constants import (
    CALIBRATION_ROUNDS,
    CALIBRATION_ROWS,
    COPY_REACH,
    KNOWN_POWER,
    PSEUDO_PURCHASES,
)
from gap_core.demand.default import DefaultDemand, DesignValuer, TasteCalibration
from gap_core.demand.fit_appeal import AppealFit, Evidence
from gap_core.demand.fit_default import TwoTowers
from gap_core.demand.population import Population
from gap_core.demand.price import HedonicPrice
from gap_core.demand.protocol import tastes_of
from gap_core.demand.training_data import TrainingData
from gap_core.demand.utility import KeptValuations, Valuations
from gap_core.encoding.geometry import neighbour_distances


def calibrated_demand(
    towers: TwoTowers, price: HedonicPrice, data: TrainingData, rows: np.ndarray
) -> DefaultDemand:
    """Freeze towers that were trained on these rows, and build the default model around them."""
    towers.requires_grad_(False)
    choices, sets, sample = data.choices, data.choices.choice_sets, thinned(rows, CALIBRATION_ROWS)
    attributes, premiums = price(data.designs)
    population = choices.population(
        sample, tastes_of(towers.buyer_tower, choices.buyers, choices.device, sample)
    )
    sales = torch.as_tensor(choices.sales(rows), device=choices.device)
    designs = _matching_sales(population, towers.valuations(attributes), sets, sales)

    # The average buyer's utility for each design is what the Gaussian process has to explain.
    weight, tastes, vectors = population.weight, population.tastes, towers.design_tower(attributes)
    mean_vector, mean_slope = weight @ tastes.vectors, float(weight @ tastes.price_slopes)
    utility = designs.constants + designs.vectors @ mean_vector + premiums * mean_slope
    centred, counts = tastes.vectors - mean_vector, torch.as_tensor(choices.purchase_counts(rows)).to(utility)
    fit = AppealFit(
        Evidence(
            attributes, data.layout.owner, vectors, (centred.T * weight) @ centred, utility, counts, premiums
        )
    )

    # Where a design's price differs between choice sets, the towers have measured the slope directly.
    slope, slope_spread = fit.elasticity(
        mean_slope, float(counts.sum()) * _price_information(population, designs, sets)
    )
    calibration = TasteCalibration(-mean_vector, slope - mean_slope)
    population = replace(population, tastes=calibration(tastes))
    elasticity = float(weight @ population.tastes.price_slopes)
    designs = _matching_sales(
        population, replace(designs, constants=utility - premiums * elasticity), sets, sales
    )

    appeal = fit.finish(designs.constants)
    copy_distance = COPY_REACH * float(neighbour_distances(attributes).median())
    unknown_variance = _unknown_variance(data, appeal, attributes, vectors)
    valuer = DesignValuer(data.layout, price, towers.design_tower, appeal, unknown_variance, copy_distance)
    fitted = replace(
        designs, spread=(counts + PSEUDO_PURCHASES).rsqrt(), signature=attributes / copy_distance
    )
    kept = KeptValuations(fitted), KeptValuations(valuer(data.designs))
    return DefaultDemand(towers.buyer_tower, calibration, valuer, *kept, elasticity, slope_spread)


def _matching_sales(
    population: Population, designs: Valuations, sets: ChoiceSets, sales: Tensor
) -> Valuations:
    """Adjust the constants until predicted shares are the actual ones. This is Berry's contraction."""
    for _ in range(CALIBRATION_ROUNDS):
        shares = population.shares(designs, sets)
        steps = torch.where(shares > 0, (sales / sales.sum() / shares).log(), 0).float()
        designs = replace(designs, constants=designs.constants + steps)
    return designs


def _price_information(population: Population, designs: Valuations, sets: ChoiceSets) -> float:
    """Return the Fisher information that one purchase holds about the average price slope.

    A design's constant takes up its usual price, so only the differences from that count. A change that all the
    designs in a set share moves no choice.
    """
    if sets.price_changes is None:
        return 0.0
    chances = torch.cat([utility.softmax(1) for _, utility in population.utilities(designs, sets)])
    cells, changes = population.weight[:, None] * chances, sets.price_changes[population.choice_set]
    for _ in range(CALIBRATION_ROUNDS):
        changes = changes - (cells * changes).sum(0) / cells.sum(0).clamp(min=1e-30)
        changes = changes - (chances * changes).sum(1, keepdim=True)
    return float((cells * changes**2).sum())


def _unknown_variance(data: TrainingData, appeal: Appeal, attributes: Tensor, vectors: Tensor) -> Tensor:
    """Share the variance of utility that attributes explain among them, by their relevance.

    A value that is often missing among the existing designs counts for less, as it is in the fitted noise already.
    """
    weight = appeal.kernel.weight.float() if appeal.axes is None else 1.0
    relevance = data.layout.by_attribute((attributes * weight).var(0))
    usually_known = data.layout.known(data.designs).float().mean(0) ** KNOWN_POWER
    return appeal(attributes, vectors)[0].var() * relevance / relevance.sum().clamp(min=1e-9) * usually_known

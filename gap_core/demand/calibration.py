"""Turns trained towers into a demand model: matches sales, settles the price effect, and extends to new designs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tables import thinned
from gap_core.demand import constants
from gap_core.demand.appeal import Appeal
from gap_core.demand.choice_sets import ChoiceSets
from gap_core.demand.constants import CALIBRATION_ROUNDS, CALIBRATION_ROWS, PSEUDO_PURCHASES
from gap_core.demand.default import DefaultDemand, TasteCalibration
from gap_core.demand.drift import SalesByLineUp
from gap_core.demand.fit_appeal import AppealFit, Evidence
from gap_core.demand.fit_default import TwoTowers
from gap_core.demand.hidden.evidence import Evidence as HiddenEvidence
from gap_core.demand.hidden.evidence import LineUps
from gap_core.demand.hidden.fitting import HiddenFit, fit_hidden_tastes
from gap_core.demand.hidden.openings import Openings
from gap_core.demand.mixture import Mixture
from gap_core.demand.novelty import Novelty
from gap_core.demand.own_price import Slope, presumed_slope, reconciled
from gap_core.demand.population import Population, matching_shares
from gap_core.demand.price import HedonicPrice
from gap_core.demand.protocol import tastes_of
from gap_core.demand.training_data import TrainingData
from gap_core.demand.utility import KeptValuations, Valuations
from gap_core.demand.valuer import DesignValuer
from gap_core.encoding.geometry import neighbour_distances


class Calibrated(NamedTuple):
    demand: DefaultDemand
    slope: Slope
    left_out: Tensor  # [D]: each design's constant, as the other designs predict it


class Calibration:
    """Towers that were trained on some rows, frozen, and with constants that match those rows' sales.

    A history gives its own `shares` [D], each design's while on sale. Appeal is then on the scale of their logs.
    """

    def __init__(
        self,
        towers: TwoTowers,
        price: HedonicPrice,
        data: TrainingData,
        rows: np.ndarray,
        shares: np.ndarray | None = None,
    ) -> None:
        self.towers, self.price, self.data = towers.requires_grad_(False), price, data
        choices, self.sample = data.choices, thinned(data.choices.purchases_among(rows), CALIBRATION_ROWS)
        self.priced = price(data.designs)
        self.sets = (
            choices.choice_sets if shares is None else ChoiceSets(data.designs.new_zeros(1, len(shares)))
        )
        self.population = choices.population(
            self.sample, tastes_of(towers.buyer_tower, choices.buyers, choices.device, self.sample)
        )
        self.sales = torch.as_tensor(choices.sales(rows) if shares is None else shares, device=choices.device)
        self.counts = torch.as_tensor(choices.purchase_counts(rows)).to(data.designs)
        self.designs = self._matching_sales(
            towers.valuations(self.priced.attributes), lambda _: self.population
        )
        weight, tastes = self.population.weight, self.population.tastes
        self.mean_vector, self.mean_slope = weight @ tastes.vectors, float(weight @ tastes.price_slopes)
        # The average buyer's utility for each design is what openings and the Gaussian process have to explain.
        self.utility = self.designs.factor @ (weight @ tastes.factor)
        if shares is not None:
            self.utility = self.utility + (self.sales.log() - self.utility).mean().float()

    def hidden_fit(self, line_ups: Callable[[Tensor], LineUps | None] | None = None) -> HiddenFit | None:
        evidence = HiddenEvidence.of(
            self.data.choices, self.sample, self.population, self.designs, self.utility, line_ups
        )
        return fit_hidden_tastes(self.data, self.priced, evidence)

    def presumed_slope(self, elasticity: float | None) -> Slope:
        shares = self._shares.cpu().numpy()
        of_brands = np.bincount(self.data.brands, shares)
        return presumed_slope(
            elasticity, self.data.margin, float(shares @ shares), float(of_brands @ of_brands)
        )

    def demand(self, hidden: HiddenFit | None, own: Slope) -> Calibrated:
        """`own` is what is known of a design's own price, apart from what the towers have measured."""
        data, (attributes, premiums), weight = self.data, self.priced, self.population.weight
        vectors = self.towers.design_tower(attributes)
        centred = self.population.tastes.vectors - self.mean_vector
        openings = hidden.unseen_openings if hidden else torch.zeros_like(premiums)
        covariance = (centred.T * weight) @ centred
        fit = AppealFit(
            Evidence(
                attributes,
                data.layout.owner,
                vectors,
                covariance,
                self.utility,
                self.counts,
                premiums,
                openings,
            )
        )

        # Where a design's price differs between choice sets, the towers have measured the slope directly.
        information = float(self.counts.sum()) * _price_information(self.population, self.designs, self.sets)
        slope, slope_spread = fit.elasticity(self.mean_slope, information)
        own, slope = self._own_slope(own, Slope(slope, slope_spread, "prior"), information)
        calibration = TasteCalibration(-self.mean_vector, slope - self.mean_slope)
        population = replace(self.population, tastes=calibration(self.population.tastes))
        elasticity = float(weight @ population.tastes.price_slopes)
        designs = replace(self.designs, constants=self.utility - premiums * elasticity)
        designs = self._matching_sales(designs, lambda _: population)

        log_exposure = torch.as_tensor(data.choices.exposure).to(premiums).log()
        if hidden:
            designs = replace(designs, by_type=hidden.tastes(attributes)[0])
            # With one line-up, hidden tastes leave every share as it is.
            if len(self.sets.offsets) > 1:
                designs = self._matching_sales(
                    designs, lambda each: Mixture(each, log_exposure).typed(population)
                )

        appeal, left_out = fit.finish(designs.constants - fit.trust * openings, data.launched)
        valuer = DesignValuer(
            data.layout,
            self.price,
            self.towers.design_tower,
            appeal,
            Openings.of(hidden, float(fit.trust), attributes) if hidden else None,
            Novelty.of(data, self.priced.attributes, designs.constants, hidden.tastes if hidden else None),
            _unknown_variance(data, appeal, attributes, vectors),
            0.0 if data.history else constants.LAUNCH_DRIFT * SalesByLineUp.of(data.choices).drift_variance,
            constants.COPY_REACH * float(neighbour_distances(attributes).median()),
        )
        fitted = replace(
            designs,
            spread=(self.counts + PSEUDO_PURCHASES).rsqrt(),
            signature=attributes / valuer.copy_distance,
        )
        kept = KeptValuations(fitted), KeptValuations(valuer(data.designs))
        own_slopes = own.mean * Mixture(fitted).crowding(self._shares[None], self._shares.new_ones(1))
        demand = DefaultDemand(
            self.towers.buyer_tower,
            calibration,
            valuer,
            *kept,
            log_exposure,
            elasticity,
            own_slopes,
            float(self._shares @ own_slopes),
            own.spread,
        )
        return Calibrated(demand, own, left_out + fit.trust.float() * openings)

    def price_figures(self, slope: Slope) -> dict[str, Any]:
        if self.data.price is None:
            return {}
        elasticity = slope.mean * (1 - float(self._shares @ self._shares))
        return {
            "price_elasticity": elasticity,
            "elasticity_spread": slope.spread,
            "price_source": slope.source,
        }

    @property
    def _shares(self) -> Tensor:
        return (self.sales / self.sales.sum()).float()

    def _own_slope(self, own: Slope, between: Slope, information: float) -> tuple[Slope, float]:
        """Return the slope in one design's own price, and that between designs, made to agree."""
        if self.data.price is None:
            return between, between.mean
        part = information / (information + own.spread**-2)
        mean, source = (
            own.mean + part * (self.mean_slope - own.mean),
            "within designs" if part > 0.5 else own.source,
        )
        return reconciled(Slope(mean, own.spread * (1 - part) ** 0.5, source), between.mean)

    def _matching_sales(self, designs: Valuations, buyers: Callable[[Valuations], Population]) -> Valuations:
        return matching_shares(
            lambda each: buyers(each).shares(each, self.sets), designs, self.sales / self.sales.sum()
        )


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
    usually_known = data.layout.known(data.designs).float().mean(0) ** constants.KNOWN_POWER
    return appeal(attributes, vectors)[0].var() * relevance / relevance.sum().clamp(min=1e-9) * usually_known

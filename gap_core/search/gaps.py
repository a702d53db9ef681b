"""Finds a market's gaps, by the search that suits its data."""

from gap_core.config.settings import SearchSettings
from gap_core.model.fitted_market import FittedMarket
from gap_core.networks.repeatability import seeded
from gap_core.search.concepts import Concepts
from gap_core.search.levels import LevelSearch
from gap_core.search.search import Search
from gap_core.search.space import Constraints, DesignSpace


def find_gaps(
    fitted: FittedMarket, settings: SearchSettings, constraints: Constraints | None = None
) -> Concepts:
    space = DesignSpace(fitted.model, constraints or Constraints())
    with seeded(fitted.model.settings.seed, fitted.model.device):
        return (LevelSearch if fitted.roles.tasks else Search)(fitted, settings, space).run()

import pytest

from gap_core import SearchSettings, make_split
from gap_core.evaluation.feasibility import measure_feasibility
from gap_core.model.fitted_market import FittedMarket
from gap_core.results import Results
from gap_core.search.gaps import find_gaps
from gap_core.storage.concepts import save_concepts
from gap_core.storage.encoders import save_encoders
from gap_core.storage.feasibility import save_feasibility_scores
from gap_core.storage.market import save_market, save_split
from tests.markets import QUICK, fit


@pytest.fixture(scope="package")
def stored(small_market, tmp_path_factory):
    """For each method, a results folder whose `model` folder also holds every other bundle."""
    folders, split, search = {}, make_split(small_market, "all"), SearchSettings(samples=200, gaps=2)
    for method, settings in QUICK.items():
        folder = folders[method] = tmp_path_factory.mktemp(method)
        model = fit(small_market, split, settings)
        fitted, scores = (
            FittedMarket.of(model, small_market, split),
            measure_feasibility(model, small_market, split),
        )
        concepts = find_gaps(fitted, search)
        Results.gather(fitted, small_market, split, scores, concepts, search).write(folder)
        save_market(small_market, folder / "model")
        save_split(split, folder / "model")
        save_encoders(model.encoders, folder / "model")
        save_feasibility_scores(scores, folder / "model")
        save_concepts(concepts, folder / "model")
    return folders

import numpy as np
import pytest
import torch
from scipy.special import expit, logsumexp

from gap_core.ingest.conform import to_frame
from gap_core.planning.buyers import buyer_profiles


def test_a_gaps_buyers_differ_from_the_market_as_they_truly_would(simulated, results_all):
    odds = simulated.utilities(results_all.study.gaps)[:, 0] - logsumexp(simulated.utilities(), 1)
    fitted = results_all.study.fitted
    truth = buyer_profiles(fitted, torch.tensor(expit(odds))[fitted.simulator.population.buyer, None])[0]
    true_differences = {trait["attribute"]: trait["difference"] for trait in truth}
    for trait in results_all.metrics["gaps"][0]["buyers"][:2]:
        assert trait["difference"] == pytest.approx(true_differences[trait["attribute"]], abs=0.2)
    assert results_all.metrics["gaps"][0]["buyers"][0]["attribute"] == truth[0]["attribute"]


def test_a_buyer_profile_matches_the_predicted_probabilities(simulated, results_all):
    buyers = to_frame(simulated.market.buyers)
    chances = results_all.study.predict(buyers, add=results_all.gaps[0])["new-1"].to_numpy()
    for trait in results_all.metrics["gaps"][0]["buyers"]:
        column = buyers[trait["attribute"]]
        values = column if trait["level"] is None else column.cast(str) == trait["level"]
        assert trait["buyers"] == pytest.approx(np.average(values, weights=chances), rel=0.03)
        assert trait["market"] == pytest.approx(values.mean(), rel=0.03)


def test_sensitivities_are_what_scoring_each_variant_gives(results_all):
    card, gap = results_all.metrics["gaps"][0], results_all.gaps[0]
    assert card["sensitivities"][0]["attribute"] == "price"
    assert card["neighbours"][0]["name"] == gap["nearest_design"][0]
    for curve in card["sensitivities"]:
        assert curve["value"] in [point["value"] for point in curve["points"]]
        point = curve["points"][-1]
        if curve["attribute"] == "price":
            # Only the price changes, so it is no sign of quality.
            elasticity = np.log(point["share"] / card["predicted_share"]) / np.log(
                point["value"] / curve["value"]
            )
            assert elasticity == pytest.approx(
                results_all.study.fitted.model.demand.price_slopes().usual, rel=0.25
            )
            continue
        variant = gap.to_pandas().assign(**{curve["attribute"]: point["value"]})
        assert results_all.study.score(variant)["predicted_share"][0] == pytest.approx(
            point["share"], rel=1e-3
        )

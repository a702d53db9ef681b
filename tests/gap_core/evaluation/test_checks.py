import numpy as np
import pytest

from gap_core import SearchSettings, run_study
from gap_core.encoding.designs import DesignEncoder
from gap_core.evaluation.audit import oddness, separation
from gap_core.evaluation.checks import gaps_are_distinct, gaps_are_feasible
from gap_core.evaluation.constants import AUDIT_RIDGE
from gap_core.feasibility.protocol import Judgement
from gap_core.feasibility.relations import RelationsTest
from gap_core.model import distance
from tests.markets import QUICK, table, with_column


def test_oddness_is_the_mahalanobis_distance_with_each_design_left_out():
    rng = np.random.default_rng(0)
    designs = table(
        **dict(zip("abc", (rng.normal(size=(40, 3)) @ rng.normal(size=(3, 3))).T.tolist(), strict=True))
    )
    encoder = DesignEncoder.fit(designs)
    vectors = encoder.encode(designs).astype(float)

    def plain(point, others):
        centred, offset = others - others.mean(0), point - others.mean(0)
        return 40 * (
            offset @ np.linalg.solve(centred.T @ centred + 40 * AUDIT_RIDGE * np.eye(3), offset)
            + 1 / len(others)
        )

    as_gaps, left_out = oddness(encoder, designs, designs)
    np.testing.assert_allclose(as_gaps, [plain(each, vectors) for each in vectors], rtol=1e-6)
    np.testing.assert_allclose(
        left_out, [plain(vectors[row], np.delete(vectors, row, 0)) for row in range(40)], rtol=1e-6
    )


def test_a_rare_level_is_not_odd_but_one_that_contradicts_another_is():
    sizes, brands = np.random.default_rng(0).normal(size=61).tolist(), ["Alder", "Birch"] * 30 + ["Cedar"]
    designs = table(size=sizes, brand=brands, country=["Italy", "Japan"] * 30 + ["Italy"])
    gaps = table(size=[0.0, 0.0], brand=["Cedar", "Alder"], country=["Italy", "Japan"])
    (rare, contradictory), real = oddness(DesignEncoder.fit(designs), designs, gaps)
    assert rare < real.quantile(0.9) and contradictory > 10 * real.max()


def test_separation_is_gowers_distance_over_the_usual_one():
    # A step in size is a quarter of its range, and another body counts 1. Each design is one step from another.
    designs = table(size=[-2, -1, 0, 1, 2], body=["a", "a", "a", "b", "b"], price=[5, 9, 2, 7, 1])
    gaps = table(size=[-1.5, 2, 1.75], body=["b", "a", "a"], price=[5, 5, 80])
    apart = separation(DesignEncoder.fit(designs), designs, gaps, ["price", None])
    assert apart.tolist() == pytest.approx([2.5, 2, 0.25])


def test_the_checks_pass_true_gaps_and_name_those_at_fault(simulated, results_all):
    fitted, gaps = results_all.study.fitted, results_all.study.gaps
    assert gaps_are_feasible(fitted, gaps)["passed"] and gaps_are_distinct(fitted, gaps)["passed"]
    too_light = with_column(
        gaps, "weight_kg", gaps.columns["weight_kg"] * np.where(np.arange(gaps.rows) == 2, 0.7, 1)
    )
    assert gaps_are_feasible(fitted, too_light)["description"].endswith("It fails for gap 3.")
    first_two = fitted.designs.take(np.arange(2))
    rebadged = with_column(first_two, "price", first_two.columns["price"] * 0.8)
    assert gaps_are_distinct(fitted, rebadged)["description"].endswith("It fails for gaps 1, 2.")
    none = gaps.take(np.arange(0))
    assert gaps_are_feasible(fitted, none)["passed"] and gaps_are_distinct(fitted, none)["passed"]


def test_a_search_whose_feasibility_test_is_blind_fails_the_check(small_market, monkeypatch):
    monkeypatch.setattr(
        RelationsTest, "judge", lambda _, designs: Judgement(designs[:, 0], designs[:, 0].isfinite())
    )
    monkeypatch.setattr(RelationsTest, "is_safe", lambda _, designs, fixed: designs[:, 0].isfinite())
    monkeypatch.setattr(RelationsTest, "strain", lambda _, designs, fixed: 0 * designs[:, 0])
    results = run_study(small_market, "all", QUICK["best"], SearchSettings(samples=300))
    assert results.gaps["feasible"].all()
    assert not results.metrics["checks"]["gaps_are_feasible"]["passed"]


def test_a_search_whose_distance_is_too_lax_fails_the_check(small_market, monkeypatch):
    measure = distance.View.__init__

    def lax(self, *arguments):
        measure(self, *arguments)
        self.new_from, self.usual, self.isolated = self.new_from / 10, self.usual / 10, self.isolated / 10

    monkeypatch.setattr(distance.View, "__init__", lax)
    results = run_study(small_market, "all", QUICK["best"], SearchSettings(samples=300))
    assert not results.metrics["checks"]["gaps_are_distinct"]["passed"]

"""The pooling of launches, the test of lift, and what the verdict says of a history."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import spearmanr

from gap_core.data.splits import is_launch_split, launch_split_name, launch_split_order
from gap_core.evaluation import shares
from gap_core.evaluation.backtest_findings import of_lift, of_summary
from gap_core.evaluation.lift import lift_test
from gap_core.evaluation.market_findings import of_market
from gap_core.evaluation.summary import summarize_splits


def launches(seed, effect=1.0, designs=60, regions=5):
    """A design's luck is nearly the same in every region, and big brands have both higher lifts and higher sales."""
    rng = np.random.default_rng(seed)
    brand = rng.integers(8, size=designs)
    lift, luck = rng.normal(size=(2, designs))
    sold = 1e-3 * np.exp(
        (brand / 2 + effect * lift + luck)[:, None] + 0.2 * rng.normal(size=(designs, regions))
    )
    predicted = 1e-3 * np.exp(brand / 2 + lift)
    return [
        shares.TestedShare(
            f"d{d}",
            p,
            p / 3,
            p * 3,
            sold[d, r],
            0.005,
            1e-9,
            f"r{r}",
            "1",
            f"b{brand[d]}",
            np.exp(lift[d] + brand[d]),
        )._asdict()
        for d, p in enumerate(predicted)
        for r in range(regions)
    ]


def summary_of(**by_period):
    backtests = {
        f"launches-{name[1:]}": {"shares": {"designs": each}, "later_periods": None}
        for name, each in by_period.items()
    }
    return summarize_splits({name: {"backtest": each} for name, each in backtests.items()})


def test_launches_are_pooled_as_one_set():
    every = launches(0)
    summary = summary_of(p10=every[40:], p9=every[:40], p11=[])
    pooled = summary["launches"]
    predicted, actual = (np.array([each[name] for each in every]) for name in ("predicted", "actual"))
    off = np.maximum(predicted / actual, actual / predicted)
    assert pooled["rank_correlation"] == pytest.approx(spearmanr(predicted, actual)[0])
    assert pooled["median_factor"] == pytest.approx(np.median(off), rel=1e-3)
    assert pooled["coverage"] == np.mean(off <= 3)
    assert [(each["split"], each["count"]) for each in pooled["by_split"]] == [
        ("launches-9", 40),
        ("launches-10", 260),
        ("launches-11", 0),
    ]
    assert summary["declared"] == []
    assert next(of_summary(summary))["text"].startswith("For 300 launches of 60 designs")


def test_lift_is_compared_within_brand_and_region():
    every = launches(1)
    pairs = [
        sorted(pair, key=lambda each: each["lift"])
        for pair in combinations(every, 2)
        if all(pair[0][name] == pair[1][name] for name in ("brand", "region"))
    ]
    ratios, test = np.array([high["actual"] / low["actual"] for low, high in pairs]), lift_test(every)
    assert (test["pairs"], test["right_order"]) == (len(pairs), pytest.approx(np.mean(ratios > 1)))
    assert test["ratio"] == pytest.approx(np.exp(np.log(ratios).mean()))
    assert of_lift(test)["tone"] == "good"
    assert of_lift(lift_test(launches(1, effect=-1)))["tone"] == "bad"


def test_a_lift_that_means_nothing_is_seldom_believed():
    tones = [of_lift(lift_test(launches(seed, effect=0, designs=30)))["tone"] for seed in range(200)]
    assert tones.count("warn") >= 190


def test_many_regions_do_not_make_up_for_few_designs():
    summary = summary_of(p1=launches(0, designs=8, regions=50))
    first, *_, lift = of_summary(summary)
    assert "too few designs to judge by" in first["text"]
    assert lift["tone"] == "warn" and "too few launches to tell" in lift["text"]


@pytest.mark.parametrize("periods", [["-10", "-2", "0", "2.5", "10", "1e+12"], ["1999-12-31", "2000-01-01"]])
def test_splits_are_named_and_ordered_by_their_periods(periods):
    names = [launch_split_name(each) for each in periods]
    assert all(is_launch_split(name) and "--" not in name for name in names)
    assert sorted(names, key=launch_split_order) == names


def test_a_history_with_no_backtest_is_told_of_launches():
    [advice] = of_summary(summarize_splits({}), {"launches": 12, "periods": 9, "span": ["2001", "2009"]})
    assert "--launches FROM:TO`, with periods from 2001 to 2009" in advice["text"]


@pytest.mark.parametrize(
    ("source", "instruments", "within", "tone", "words"),
    [
        (
            "instruments",
            "strong",
            -2,
            "good",
            "was measured from changes in price that the `instruments` caused",
        ),
        (
            "within designs",
            "weak",
            -2,
            "warn",
            "are weak: they explain too little of price (first-stage F of 3.0)",
        ),
        ("within designs", "invalid", -2, "warn", "by them dearer would sell more"),
        ("prior", None, 1, "warn", "Designs sold more when they were dearer"),
        ("margin", None, 0.1, "warn", "too uncertain to stand alone"),
        ("given", None, None, "warn", "No design's price changed"),
    ],
)
def test_the_verdict_says_where_the_price_effect_came_from(source, instruments, within, tone, words):
    estimates = {
        "within_designs": within and {"slope": within, "error": 0.2},
        "first_stage_f": 3.0,
        "instruments_are": instruments,
    }
    training = {
        "price_elasticity": -3,
        "elasticity_spread": 0.4,
        "price_source": source,
        "price_estimates": estimates,
    }
    [said] = of_market({"training": training})
    assert said["tone"] == tone and words in said["text"]
    assert ("was measured" in said["text"]) == (source in ("instruments", "within designs"))

"""What the verdict says, given figures made by hand."""

import pytest

from gap_core.evaluation.summary import summarize_splits
from gap_core.evaluation.verdict import verdict

RULES = {"vans": "where body is Van"}


def gap(rank, claimed, lift=2.0):
    shares = {"predicted_share": 0.04, "predicted_share_low": 0.02, "predicted_share_high": 0.07}
    lifts = {"lift": lift, "lift_low": lift and 1.2, "lift_high": lift and 3.5}
    return (
        {"rank": rank, "beats_ordinary": claimed, "summary": f"body Van, seats {rank + 6}"} | shares | lifts
    )


def backtest(factor=1.5, coverage=0.8, gain=0.2):
    shares = {
        "distinct_designs": 20,
        "median_factor": factor,
        "ordinary_median_factor": 1.8,
        "coverage": coverage,
    }
    return {
        "backtest": {"shares": shares, "choice": {"models": {"popularity": {"gain": gain}}}},
        "data": {"split": {"held_out": [f"Van {number}" for number in range(20)]}},
    }


def judged(gaps=None, splits=None, rules=None, substitution=None, brand="make"):
    return verdict(
        {
            "gaps": [gap(1, True)] if gaps is None else gaps,
            "search": {"why_none": None},
            "data": {"brand": brand, "knows_buyers": True, "history": None, "quantity": None, "tasks": None},
            "checks": {},
            "training": {"gain": 0.2, "gain_error": 0.01, "substitution": substitution},
            "backtest": None,
            "across_splits": summarize_splits({"random-0": backtest()} | (splits or {}), rules),
        }
    )


def test_a_claim_names_gap_1_and_its_lift():
    assert judged([gap(1, True), gap(2, False)])[0] == {
        "tone": "good",
        "text": "1 of 2 gaps clearly beats an ordinary new design of the same brand, allowing for how many concepts "
        "were searched. Gap 1 is this: body Van, seats 7. It would win about 4.00% (80% interval: 2.00% to 7.00%), "
        "which is 2.0 times the ordinary design's share (1.2 to 3.5).",
    }
    assert "brand" not in judged(brand=None)[0]["text"]


def test_gap_1_is_named_though_only_another_is_claimed():
    text = judged([gap(1, False), gap(2, True)])[0]["text"]
    assert "Gap 1 is this: body Van, seats 7." in text and text.endswith("the first that has one is gap 2.")


@pytest.mark.parametrize("gaps", [[], [gap(1, False)]])
def test_no_claim_is_a_sound_result(gaps):
    headline = judged(gaps)[0]
    assert headline["tone"] == "warn" and "a sound result, not an error" in headline["text"]
    assert all(each["summary"] in headline["text"] for each in gaps)


def test_a_card_with_no_lift_claims_no_comparison_within_the_brand():
    text = judged([gap(1, True, lift=None)])[0]["text"]
    assert "beats an ordinary new entrant." in text and text.endswith("2.00% to 7.00%).")


@pytest.mark.parametrize(
    ("figures", "tone", "words"),
    [
        ({}, "good", "'vans' passed. It held out 20 designs where body is Van. Predicted shares were"),
        ({"coverage": 0.65}, "warn", "may be chance"),
        ({"factor": 1.81}, "bad", "lost to the plain guess"),
        ({"coverage": 0.5}, "bad", "too narrow"),
        ({"gain": -0.1}, "bad", "lost to a popularity count"),
    ],
)
def test_a_declared_split_has_its_own_line_and_its_failure_is_never_green(figures, tone, words):
    headline, *others, last = judged(splits={"vans": backtest(**figures)}, rules=RULES)
    assert last["tone"] == tone and words in last["text"]
    assert others == judged()[1:]
    assert headline["tone"] == ("warn" if tone == "bad" else "good")


def test_a_declared_split_is_listed_without_its_figures_or_its_rule():
    assert judged(rules=RULES)[-1] == {
        "tone": "warn",
        "text": "The backtest 'vans', which holds out the designs where body is Van, has not been run on the market "
        "as it is now. Add `--split vans` to `designgap run`.",
    }
    assert (
        "20 designs ('Van 0', 'Van 1', 'Van 2' and 17 more)"
        in judged(splits={"vans": backtest()})[-1]["text"]
    )


@pytest.mark.parametrize(
    ("factor", "words"),
    [(1.9, "in 1 of the 2 random backtests: 'random-1'"), (2.5, "lost to the plain guess")],
)
def test_a_random_split_that_loses_to_the_guess_is_a_failure_whatever_the_mean(factor, words):
    [failure] = [each for each in judged(splits={"random-1": backtest(factor)}) if each["tone"] == "bad"]
    assert words in failure["text"]


@pytest.mark.parametrize(
    ("source", "line_ups", "tone", "words"),
    [
        ("second choices", 1, "good", "measured from 1,200 second choices"),
        ("prior", 1, "warn", "rests on a prior"),
        ("prior", 9, "warn", "rests mostly on a prior"),
    ],
)
def test_it_says_where_substitution_comes_from(source, line_ups, tone, words):
    *others, last = judged(substitution={"source": source, "second_choices": 1200, "line_ups": line_ups})
    assert last["tone"] == tone and words in last["text"]
    assert others == judged()

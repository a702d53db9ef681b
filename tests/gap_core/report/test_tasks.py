"""What the report says of a market with choice tasks."""

import json
import re
from functools import cache

import pytest

from gap_core import SearchSettings, run_study, simulate_survey
from gap_core.evaluation.summary import summarize_splits
from gap_core.report.page import render
from tests.gap_core.report.test_page import undefined, words


@cache
def stored(today, split):
    search = SearchSettings(samples=300, gaps=3, objective="profit" if today else "share")
    return json.dumps(run_study(simulate_survey(120, 10, today=today).market, split, search=search).metrics)


@pytest.fixture
def survey():
    """A backtest of a survey that names no designs."""
    return json.loads(stored(0, "random-0"))


@pytest.fixture
def with_designs():
    return json.loads(stored(8, "all"))


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def test_the_profiles_shown_are_not_taken_for_a_market(survey):
    page = render(survey)
    assert sections(page) == ["verdict", "gaps", "tastes", "backtest", "paper", "checks", "data"]
    assert "<h1>Best concepts: coffee</h1>" in page
    assert not re.search(r"shown-\d", page)
    assert "against the designs shown in a typical task, and against buying nothing" in words(
        page, "basis", "p"
    )
    assert f"Concept 1: {survey['gaps'][0]['predicted_share']:.2%}" in words(page, "gaps")
    assert not re.search("gap|Net gain|Nearest", words(page, "gaps"), re.IGNORECASE)
    assert "Table 1" in words(page, "paper") and not re.search(r"Table [23]\.|Figure 2", words(page, "paper"))


def test_todays_designs_bring_gaps_with_their_profit_and_a_map(with_designs):
    page, first = render(with_designs), with_designs["gaps"][0]
    assert "against today's 8 designs, whose own shares also come from the tasks" in words(page, "basis", "p")
    assert f"near {first['nearest_design']}" in words(page, "gaps")
    assert f"{float(f'{first["profit_per_1000"]:.3g}'):,g}" in words(page, "overview", "table")
    assert "sized by predicted share" in words(page, "map")


def test_the_data_used_counts_tasks_and_people(survey):
    text, sides = words(render(survey), "data"), survey["data"]["split"]["tasks"]
    assert "Tasks 1,200, by 120 people, each among 4 alternatives." in text
    assert f"{sides['test']} to test on known people; {sides['entrant']} to test on new people" in text
    assert "Purchases" not in text


def test_a_panel_has_trips_and_a_joint_market_keeps_its_sales(with_designs):
    data = with_designs["data"]
    data["outside_share"] = 0.0
    data["tasks"] |= {"rivals": "panel", "are_trips": True}
    page = render(with_designs)
    assert "From 1,200 shopping trips by 120 people" in page
    assert (
        words(page, "basis", "p")
        == "Shares are measured against the panel's 8 designs, at their usual prices."
    )
    data["tasks"] |= {"rivals": "purchases", "are_trips": False}
    data |= {"quantity": "units", "purchases": 5000}
    page = render(with_designs)
    assert "From the sales of 8 designs, and 1,200 choice tasks by 120 people" in page
    assert "Sales 5,000 units" in words(page, "data")


def test_tastes_give_part_worths_money_and_segments(survey):
    page, tastes = render(survey), survey["tastes"]
    table = words(page, "part-worths", "table")
    for each in tastes["attributes"]:
        assert f"{each['importance']:.0%} {each['attribute']}" in table
        assert all(
            "{worth:z.2f} {low:z.2f} to {high:z.2f}".format(**level) in table for level in each["levels"]
        )
    grinder = next(each for each in tastes["willingness_to_pay"] if each["attribute"] == "grinder")
    assert f"grinder yes, not no {grinder['worth']:.3g}" in words(page, "willingness", "table")
    assert len(tastes["segments"]) > 1
    for each in tastes["segments"]:
        assert f"Segment {each['segment']}: {each['share']:.0%} {each['people']} people" in words(
            page, "tastes"
        )


def test_tastes_say_why_a_part_is_missing_and_shorten_a_long_one(survey):
    levels = [{"value": f"L{n}", "worth": n, "low": n - 1, "high": n + 1, "spread": 1} for n in range(20)]
    survey["tastes"] |= {"willingness_to_pay": [], "segments": []}
    survey["tastes"]["attributes"][1]["levels"] = levels
    text = words(render(survey), "tastes")
    assert "no clear dislike of a higher price" in text and "no clear segments" in text
    assert "The most and least liked of 20 levels" in text
    assert re.findall(r"L(\d+)", text) == [str(n) for n in (*range(19, 13, -1), *range(5, -1, -1))]
    survey["data"]["price"] = None
    assert "names no price" in words(render(survey), "tastes")


def test_the_backtest_tells_a_loss_as_clearly_as_a_win(survey, with_designs):
    known, new = (survey["backtest"]["tasks"][who]["models"] for who in ("known_people", "new_people"))
    new["plain_logit"] |= {"gain": -0.3, "gain_error": 0.01}
    text = words(render(survey), "backtest")
    assert f"This model {known['model']['log_loss']:.3f} {known['model']['top_1']:.1%}" in text
    assert f"without their own picks ✓ Model wins {known['population']['log_loss']:.3f}" in text
    assert f"for all ✗ Model loses {new['plain_logit']['log_loss']:.3f} -0.300 ± 0.010" in text

    assert "designgap backfill --random N" in words(render(with_designs), "backtest")
    with_designs["across_splits"] = summarize_splits({"random-0": survey})
    cited = words(render(with_designs), "across-splits", "table")
    assert "plain logit, new people -0.300 \N{EN DASH} 1 ✗ Model loses" in cited


def test_undefined_figures_are_dashes(survey):
    page = render(undefined(survey))
    for section in ("gaps", "tastes", "backtest", "paper"):
        assert not re.search(r"\b(None|nan)\b", words(page, section))


def test_the_chart_is_to_scale_fits_a_phone_and_keeps_text_as_text(open_report, survey):
    awkward = "<b>x</b> &amp; {{ 7 * 7 }}"
    tastes = survey["tastes"]
    tastes["attributes"][1]["attribute"] = tastes["attributes"][1]["levels"][0]["value"] = awkward
    tastes["willingness_to_pay"][0]["change"] = tastes["segments"][0]["favours"][0] = awkward
    page = open_report(survey, width=390)
    assert page.locator("#tastes").inner_text().count(awkward) == 4
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    centres = "all => all.map(each => each.getBoundingClientRect()).map(box => box.x + box.width / 2)"
    dots, zeros = (page.locator(f"#part-worths .range {mark}").evaluate_all(centres) for mark in "bu")
    worths = [level["worth"] for each in tastes["attributes"] for level in each["levels"]]
    pixels = (dots[0] - zeros[0]) / worths[0]
    assert pixels > 10
    assert dots == pytest.approx([zeros[0] + pixels * worth for worth in worths], abs=1)

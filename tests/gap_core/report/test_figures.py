"""How figures are worded and charted."""

import pytest

from gap_core.report import marks, wording
from gap_core.report.charts import predicted_against_actual, rho_squared
from gap_core.report.map_chart import market_map, opening_axes


@pytest.mark.parametrize(
    ("value", "text"), [(0.05049, "5.05%"), (0.00085, "0.085%"), (1e-8, "<0.001%"), (0.0, "0%")]
)
def test_a_small_share_is_not_rounded_to_nothing(value, text):
    assert wording.share(value) == text


@pytest.mark.parametrize(
    ("value", "text"), [(25_225.2, "25,200"), (999_800.0, "1 million"), (1.234e9, "1.23 billion"), (7.0, "7")]
)
def test_amounts_have_three_digits(value, text):
    assert wording.amount(value) == text


def test_one_split_cannot_show_a_clear_gain():
    def tone(**figure):
        return marks.summary_tone("gain_over_logistic", {"gain_over_logistic": figure})

    assert tone(mean=0.02, sd=None, n=1) is None
    assert tone(mean=0.02, sd=0.03, n=4) == "warn"
    assert tone(mean=0.02, sd=0.01, n=4) == "good"


def points(shares=(0.4, 0.1, 0.3, 0.2), **named):
    layer = {"share": shares, "values": [range(len(shares))] * 2 + list(named.values())}
    return {
        "axes": [{"attribute": None, "mostly": ["body"]}] * 2 + [{"attribute": name} for name in named],
        "designs": layer | {"names": [f"d{row}" for row in range(len(shares))]},
        "demand": layer,
        "gaps": {"share": shares[:1], "values": [axis[:1] for axis in layer["values"]]},
    }


def test_the_map_opens_on_named_attributes_that_differ():
    price, power, length = [1, 2, 3, 4], [2, 4, 6, None], [5, 1, 1, 5]
    assert opening_axes(points(price=price, power=power, length=length)) == [2, 4]
    assert opening_axes(points(price=price, power=power)) == [2, 3]
    assert opening_axes(points(price=price)) == [2, 0]
    assert opening_axes(points()) == [0, 1]


def test_a_designs_area_is_its_sales():
    designs = market_map(points(price=[10, 20, 30, 40]))["data"][1]
    assert designs["labels"] == ["d0", "d2", "d3", "d1"]
    assert designs["values"][2] == [10, 30, 40, 20]
    largest = designs["marker"]["size"][0]
    assert [(size / largest) ** 2 for size in designs["marker"]["size"]] == pytest.approx(
        [1, 0.75, 0.5, 0.25], abs=0.01
    )


def test_the_first_view_holds_every_gap_but_not_an_extreme_design():
    prices = [150.0, *range(50, 100), *range(50, 100), 5000.0]
    low, high = market_map(points([0.01] * 101 + [0.0001], price=prices))["axes"][2]["layout"]["range"]
    assert low < 50 and 150 < high < 200


def test_held_out_designs_are_grouped_by_whether_their_interval_held():
    forecast = {"predicted": 0.02, "low": 0.01, "high": 0.05}
    designs = [forecast | {"name": "d", "actual": actual} for actual in (0.03, 0.06, 0.0)]
    within, outside, unsold, _ = predicted_against_actual(designs)["data"]
    assert (within["name"], within["x"], within["y"]) == ("Within its interval", [0.02], [0.03])
    assert within["error_x"]["arrayminus"] + within["error_x"]["array"] == pytest.approx([0.01, 0.03])
    assert outside["y"] == [0.06]
    assert unsold["name"] == "Nobody bought it" and 0 < unsold["y"][0] < 0.01


def test_each_group_of_the_histogram_sums_to_one():
    counts = {
        "edges": [0, 0.2, 0.4],
        "sampled": [30, 10],
        "held_out": [0, 2],
        "held_out_on_own_buyers": [0, 0],
    }
    traces = rho_squared(counts)["data"]
    assert [(each["x"], each["y"]) for each in traces] == [([0.1, 0.3], [0.75, 0.25]), ([0.1, 0.3], [0, 1])]

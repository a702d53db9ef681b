"""The report as a planner meets it: in a browser, with no network."""

import json

import pytest

from gap_core import SearchSettings, run_study
from gap_core.report.page import render
from tests.markets import QUICK, hurried

AWKWARD = ["<b>x</b>", "</script><!--", "%{x}", "=1+1", "A &amp; B", "{{ 7 * 7 }}"]


def plotted(page, trace, axis):
    return page.evaluate(f"document.getElementById('map-chart').data[{trace}].{axis}")


def fits_its_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_shows_the_gaps_and_charts_and_switches_the_maps_axes(open_report, metrics):
    page, gaps = open_report(metrics), metrics["gaps"]
    sections = page.locator("section").evaluate_all("all => all.map(each => each.id)")
    assert sections == ["verdict", "gaps", "map", "backtest", "paper", "checks", "data"]
    assert page.locator("#overview .share b").all_inner_texts() == [
        f"{gap['predicted_share']:.2%}" for gap in gaps
    ]
    assert page.locator(".card").count() == len(gaps)
    last = page.locator(f"#gap-{len(gaps)} .specification")
    assert not last.is_visible()
    page.locator("#overview a").last.click()
    assert last.is_visible()
    assert page.locator("#shares-chart .scatterlayer .point").count() == len(
        metrics["backtest"]["shares"]["designs"]
    )
    assert page.locator("#rho-chart .barlayer .trace").count() == 3
    assert page.locator("#map-chart .trace.scatter").last.locator(".point").count() == len(gaps)

    names = [axis["attribute"] for axis in metrics["map"]["axes"]]
    assert page.locator("#map-chart .xtitle").text_content() == "price"
    assert page.locator("#map-chart .ytitle").text_content() in set(names) - {None, "price"}
    page.select_option("#map-x", label=names[-1])
    page.select_option("#map-y", label="price")
    assert page.locator("#map-chart .xtitle").text_content() == names[-1]
    for axis, name in (("x", names[-1]), ("y", "price")):
        stated = [each["value"] for gap in gaps for each in gap["specification"] if each["attribute"] == name]
        assert plotted(page, 2, axis)[::-1] == pytest.approx(stated)


@hurried()
def test_a_report_with_no_gap_says_so_and_still_draws_the_market(open_report, small_market):
    impossible = SearchSettings(samples=300, range={"price": (1, 2)})
    page = open_report(run_study(small_market, "all", QUICK["best"], impossible).metrics)
    assert "found no gap" in page.locator(".headline").inner_text()
    assert page.locator("#gaps").count() == 0
    assert len(plotted(page, 1, "x")) == small_market.designs.rows


def test_prints_every_card_with_charts_that_fit_the_paper(open_report, metrics):
    page = open_report(metrics)
    state = """() => [document.querySelectorAll("details:not([open])").length,
        Math.max(...[...document.querySelectorAll(".main-svg")].map(svg => svg.width.baseVal.value))]"""
    on_screen = page.evaluate(state)
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = ({state})())")
    assert page.pdf(format="A4", page_ranges="1").startswith(b"%PDF")
    assert page.evaluate("window.printed") == [0, 680]
    assert on_screen[0] > 0
    assert page.evaluate(state) == on_screen


def test_users_text_stays_text(open_report, metrics):
    shares = metrics["map"]["designs"]["share"]
    best_seller = metrics["map"]["designs"]["names"][shares.index(max(shares))]
    awkward, text = " ".join(AWKWARD), json.dumps(metrics)
    names = [
        best_seller,
        metrics["gaps"][0]["nearest_design"],
        metrics["gaps"][0]["volume"]["own_brand"],
        metrics["gaps"][0]["buyers"][0]["attribute"],
        metrics["backtest"]["shares"]["designs"][0]["name"],
        "price",
    ]
    for name in names:
        text = text.replace(f'"{name}"', json.dumps(awkward))
    metrics = json.loads(text) | {"description": awkward}
    metrics["data"] |= {"price": awkward, "brand": awkward, "notes": [awkward]}
    metrics["settings"]["search"]["fix"] = {awkward: awkward}
    metrics["map"]["gaps"]["values"] = [[None] * len(metrics["gaps"])] * len(metrics["map"]["axes"])
    page = open_report(metrics)

    assert page.locator("b", has_text="x").filter(has_not_text=" ").count() == 0
    places = (
        "#description, #search, #notes, #gap-1 h3, #gap-1 .figures, #gap-1 ul, #map-x, #map-chart .xtitle"
    )
    texts = page.locator(places).all_text_contents()
    assert len(texts) == 8
    assert all(awkward in each for each in texts)
    assert awkward in page.locator("#map-chart .annotation-text").all_text_contents()

    def hover(chart, trace, point):
        page.evaluate(f"Plotly.Fx.hover('{chart}', [{{curveNumber: {trace}, pointNumber: {point}}}])")
        return page.locator(f"#{chart} .hovertext .line").all_text_contents()

    name, share, across, _ = hover("map-chart", 1, 0)
    assert (name, share) == (awkward, f"Share: {max(shares):.2%}")
    assert across.startswith(f"{awkward}: ")
    design = metrics["backtest"]["shares"]["designs"][0]
    outside = not design["low"] <= design["actual"] <= design["high"]
    assert hover("shares-chart", int(outside), 0)[0] == awkward


def test_a_wide_market_with_100_gaps_stays_small_and_fits_a_phone(open_report, metrics):
    data, gap, points = metrics["data"], metrics["gaps"][0], metrics["map"]
    for side, count in (("design", 2428), ("buyer", 1574)):
        names = [f"{side}_attribute_with_a_long_name_{number}" for number in range(count)]
        data[f"{side}_attributes"] = {"real": names, "binary": [], "categorical": []}
    gap["specification"] = [
        {"attribute": name, "value": 1234.5, "main": place < 8}
        for place, name in enumerate(data["design_attributes"]["real"][:30])
    ]
    metrics["gaps"] = [gap | {"rank": rank} for rank in range(1, 101)]
    for layer, count in (("gaps", 100), ("designs", 20_000)):
        points[layer] = {
            "share": (points[layer]["share"] * count)[:count],
            "values": [(axis * count)[:count] for axis in points[layer]["values"]],
            "names": [f"Design {number}" for number in range(count)],
        }
    assert len(render(metrics).encode()) < 10_000_000
    page = open_report(metrics, width=390)
    assert fits_its_window(page)
    assert (page.locator(".card").count(), page.locator(".card[open]").count()) == (100, 3)
    assert "The 30 attributes that matter most, of 2,428" in page.locator("#gap-1").text_content()
    assert "and 1,534 more" in page.locator("#data").text_content()
    assert "17,000 designs with the lowest sales" in page.locator("#map").text_content()


def test_a_market_of_categories_alone_is_mapped_on_blends(open_report, metrics):
    metrics["data"] |= {"price": None, "brand": None}
    metrics["data"]["design_attributes"]["real"] = []
    metrics["settings"]["market_size"] = None
    metrics["map"]["axes"] = metrics["map"]["axes"][:2]
    for layer in ("designs", "demand", "gaps"):
        del metrics["map"][layer]["values"][2:]
    for gap in metrics["gaps"]:
        gap |= {"units": None, "revenue": None, "buyers": []}
        gap["volume"] |= {"own_brand": None, "net_gain": None, "brands": []}
    page = open_report(metrics, width=390)
    assert fits_its_window(page)
    assert page.locator("#gap-1 dt").all_inner_texts() == [
        "Share, with 80% interval",
        "Lift over an ordinary new design",
    ]
    assert page.locator("#map-chart .xtitle").text_content().startswith("Blend 1: mostly ")
    assert plotted(page, 2, "y")[::-1] == metrics["map"]["gaps"]["values"][1]

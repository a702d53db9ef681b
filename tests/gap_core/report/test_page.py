"""What the report says."""

import json
import re
import subprocess
import sys
from html import unescape

import pytest

from gap_core.evaluation.summary import summarize_splits
from gap_core.report import cite_summary, write_report
from gap_core.report.page import render


def words(page, id, tag="section"):
    """The text of one element of the page."""
    inside = re.search(rf'<{tag}[^>]* id="{id}"[^>]*>(.*?)</{tag}>', page, re.DOTALL)[1]
    spaced = re.sub(r"</(td|th|dt|dd|span)>", " ", inside)
    return " ".join(unescape(re.sub("<[^>]*>", "", spaced)).split())


def undefined(node):
    if isinstance(node, dict):
        return {key: undefined(value) for key, value in node.items()}
    if isinstance(node, list):
        return [undefined(value) for value in node]
    return None if isinstance(node, float) else node


def test_stored_metrics_give_the_same_page_without_torch_or_polars(results, tmp_path):
    write_report(tmp_path, results.metrics)
    written = (tmp_path / "report.html").read_bytes()
    (tmp_path / "report.html").unlink()
    script = (
        "import pathlib, sys; from gap_core.report import cite_summary; "
        "cite_summary(pathlib.Path(sys.argv[1]), None); assert not {'torch', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert (tmp_path / "report.html").read_bytes() == written


def test_a_backtest_points_to_the_study_to_act_on(metrics):
    text = words(render(metrics), "verdict")
    assert "This study is a backtest" in text
    assert f"Act on the study {metrics['market']}--all" in text
    assert all(finding["text"].replace("`", "") in text for finding in metrics["verdict"])


def test_the_all_study_cites_the_summary_once_there_is_one(results, results_all, tmp_path):
    write_report(tmp_path, results_all.metrics)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "This study is a backtest" not in words(page, "verdict")
    assert "No backtest of this market is cited yet" in words(page, "backtest")

    summary = summarize_splits({"random-0": results.metrics, "random-1": results.metrics})
    summary["figures"]["gain_over_logistic"] |= {"mean": -0.25, "sd": 0.01}
    cite_summary(tmp_path, summary)
    text = words((tmp_path / "report.html").read_text(encoding="utf-8"), "backtest")
    assert "Across 2 backtests The splits: random-0, random-1." in text
    assert "over logistic regression -0.250 0.010 2 ✗ Model loses" in text
    assert json.loads((tmp_path / "metrics.json").read_text())["across_splits"] == summary


def test_a_failed_declared_split_is_listed_and_the_headline_is_not_green(metrics, results_all, tmp_path):
    metrics["backtest"]["shares"] |= {"median_factor": 1.505, "ordinary_median_factor": 1.5, "coverage": 0.75}
    assert "median share: 1.50 ✗ Model loses" in words(render(metrics), "backtest")
    write_report(tmp_path, results_all.metrics)
    rules = {"vans": "where body is Van", "late": "launched from 2008 on"}
    cite_summary(tmp_path, summarize_splits({"vans": metrics}, rules))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "late ! Not run Designs launched from 2008 on" in words(page, "backtest")
    assert "vans ✗ Failed 12 designs where body is Van 1.50 1.50 75%" in words(page, "backtest")
    assert "✗ Failed The backtest 'vans' failed." in words(page, "verdict")
    assert 'class="headline warn"' in page


def test_a_card_gives_units_revenue_and_volume(metrics):
    gap = metrics["gaps"][0]
    gap |= {"predicted_share": 0.04, "predicted_share_low": 0.02, "predicted_share_high": 0.07}
    gap |= {"units": 20_000.0, "revenue": 5e8, "beats_ordinary": False, "feasible": False}
    gap["volume"] = {
        "gain": 0.04,
        "own_brand": "Elan",
        "net_gain": 0.03,
        "designs": [{"name": "Elan 1", "loss": 0.004}],
        "brands": [{"name": "Alder", "loss": 0.03}, {"name": "Elan", "loss": 0.01}],
    }
    text = words(render(metrics), "gap-1", "details")
    for expected in (
        "4.00% 2.00% to 7.00%",
        "Units 20,000 10,000 to 35,000",
        "Revenue 500 million 250 million to 875 million",
        "Net gain for Elan 3.00%",
        "Elan 1 10% All other designs 90%",
        "Alder 75% Elan (its own brand) 25%",
        "It does not clearly beat an ordinary new design",
        "Does not look buildable",
    ):
        assert expected in text
    assert "All other brands" not in text


def test_losses_are_as_plain_as_wins(metrics):
    models, sets = metrics["backtest"]["choice"]["models"], metrics["backtest"]["nearness"]["sets"]
    for name, gain in (("popularity", 0.2), ("logistic", -0.2), ("paper", 0.015)):
        models[name] |= {"gain": gain, "gain_error": 0.01}
    for name, ratio in (("representatives", 0.9), ("k_means", 0.8), ("highest_share", 1.1)):
        sets[name]["nearest_ratio"] = ratio
    metrics["checks"]["gaps_are_feasible"]["passed"] = False
    page = render(metrics)
    for expected in (
        "Popularity count ✓ Model wins",
        "Logistic regression ✗ Model loses",
        "The paper's method ! No clear difference",
        "Random buildable concepts ✓ Model wins",
        "(k-means) ✗ Model loses",
        "highest shares only ✗ Loses to random",
    ):
        assert expected in words(page, "backtest")
    assert "✗ Failed Gaps are feasible." in words(page, "checks")
    assert "“Gaps are feasible” did not pass" in words(page, "verdict")
    assert 'class="headline good"' not in page


def test_the_search_is_stated(metrics):
    metrics["settings"]["search"] |= {
        "objective": "brand_gain",
        "brand": "Elan",
        "lineup": True,
        "fix": {"hybrid": True},
        "range": {"price": [None, 25000.0], "seats": [5, 7]},
    }
    metrics["gaps"][0]["share_in_lineup"] = 0.0123
    page = render(metrics)
    assert words(page, "search", "p") == (
        "The search looked for the highest gain for Elan, net of that brand's own losses, as a line-up "
        "in which each gap is chosen given those before it, where hybrid is yes; price is at most 25,000; "
        "seats is at least 5 and at most 7."
    )
    assert "Share in the line-up 1.23%" in words(page, "gap-1", "details")


def test_says_how_the_gaps_moved(metrics):
    metrics["movement"] = {
        "comparable": True,
        "gaps": [
            {"rank": 1, "share": 0.05, "previous_rank": 2, "previous_share": 0.03},
            {"rank": 2, "share": 0.04, "previous_rank": None, "previous_share": None},
        ],
        "gone": [{"previous_rank": 1, "previous_share": 0.06}],
    }
    text = words(render(metrics), "movement")
    for expected in ("1 still here, 1 new, 1 gone", "Up from 2 3.00% 5.00%", "Gap 2 New", "Was gap 1 6.00%"):
        assert expected in text
    metrics["movement"] = {"comparable": False, "gaps": [], "gone": []}
    assert "cannot be compared" in words(render(metrics), "movement")


def test_the_papers_method_is_not_compared_with_itself(metrics):
    metrics["settings"]["model"]["method"] = "paper"
    page = render(metrics)
    assert "uses the paper's method as written" in words(page, "verdict")
    assert "The paper's method" not in words(page, "log-loss", "table")


@pytest.mark.parametrize(
    ("path", "gone"),
    [
        ("backtest", 'id="log-loss"'),
        ("backtest.choice", 'id="log-loss"'),
        ("backtest.shares", 'id="shares-chart"'),
        ("backtest.nearness", 'id="nearness"'),
        ("map", 'id="map-chart"'),
        ("paper", 'id="table-1"'),
        ("paper.table_1.held_out", "each entering alone"),
        ("paper.table_3", 'id="table-3"'),
        ("paper.figure_2", 'id="rho-chart"'),
        ("feasibility", "scrambled copies"),
        ("checks", 'id="checks"'),
        ("gaps", 'id="overview"'),
    ],
)
def test_a_missing_part_is_left_out(metrics, path, gone):
    assert gone in render(metrics)
    *parents, key = path.split(".")
    node = metrics
    for parent in parents:
        node = node[parent]
    node[key] = None
    assert gone not in render(metrics)


def test_undefined_figures_are_dashes(metrics):
    metrics["across_splits"] = summarize_splits({"random-0": metrics})
    page = render(undefined(metrics))
    assert "Gap 1: \N{EN DASH}" in words(page, "gaps")
    for section in ("verdict", "gaps", "backtest", "paper", "checks"):
        assert not re.search(r"\b(None|nan)\b", words(page, section))

import json
import shutil
import statistics

import pytest

from gap_assets import summary
from gap_assets.launch import open_instance
from gap_core.evaluation.summary import summarize_splits
from tests.gap_assets.project import Project

RESULT_FILES = {"report.html", "gaps.csv", "concepts.parquet", "metrics.json"}


def test_a_copied_home_is_up_to_date_and_prints_its_results(studied, work_done):
    shutil.rmtree(studied.root / "work")
    result = studied.run()
    assert work_done == []
    assert "tiny--all is up to date." in result.stderr
    printed = " ".join(result.stdout.split())
    for split in ("all", "random-0"):
        metrics = studied.metrics(split)
        assert studied.published(split).keys() >= RESULT_FILES
        assert f"Report: {studied.results(split) / 'report.html'}" in printed
        assert " ".join(metrics["verdict"][0]["text"].split()) in printed
        assert all(f"{gap['predicted_share']:.2%}" in printed for gap in metrics["gaps"])


def test_new_purchases_replace_the_results_and_leave_nothing_behind(studied):
    paths, before = studied.stored_paths(), studied.metrics("all")
    studied.add_sales()
    result = studied.run("all")
    assert "DEBUG" not in result.stderr
    assert "Running" not in result.stdout
    assert studied.metrics("all")["fingerprints"] != before["fingerprints"]
    assert studied.stored_paths() == paths
    assert before["movement"] is None
    assert studied.metrics("all")["movement"]
    assert studied.metrics("all")["across_splits"] is None, "random-0 is of the old data"


def test_a_damaged_result_is_rebuilt_without_a_refit(studied, work_done):
    before = studied.published("random-0")
    weights = next(studied.results("random-0").rglob("*.safetensors"))
    weights.write_bytes(bytes(weights.stat().st_size))
    studied.run("random-0")
    assert work_done == ["msqe_report"]
    assert studied.published("random-0")["metrics.json"] == before["metrics.json"]
    assert weights.read_bytes() == before[str(weights.relative_to(studied.results("random-0")))]


def test_backfill_ends_in_a_summary_that_the_all_report_cites(studied, work_done):
    report = studied.published("all")["report.html"]
    result = studied.command("backfill", studied.market_file, "--random", 2)
    assert result.exit_code == 0
    assert (work_done.count("raw_purchases"), work_done.count("trained_model")) == (0, 1)

    by_split = {split: studied.metrics(split) for split in ("random-0", "random-1")}
    alone = [summarize_splits({split: metrics})["figures"] for split, metrics in by_split.items()]
    stored = summary.stored(studied.home, "tiny")
    name, figure = next((name, each) for name, each in stored["figures"].items() if each["n"] == 2)
    assert figure["mean"] == pytest.approx(statistics.mean(each[name]["mean"] for each in alone))
    assert f"{figure['mean']:.4g}" in result.stdout
    assert studied.metrics("all")["across_splits"] == json.loads(json.dumps(summarize_splits(by_split)))
    assert studied.published("all")["report.html"] != report
    assert studied.plan("all").whole_results(studied.home)


@pytest.mark.parametrize(
    ("change", "split", "message"),
    [
        (("", ""), "radnom-1", "radnom-1"),
        (("", ""), "../x", "../x"),
        (("epochs", "epoch"), "all", "epoch"),
        (("sales/*.csv", "sails/*.csv"), "all", "sails"),
    ],
)
def test_a_bad_split_or_market_file_is_refused_before_anything_is_stored(unrun, change, split, message):
    unrun.edit(*change)
    result = unrun.try_run("all", split)
    assert result.exit_code == 2
    assert message in result.stderr
    assert list(unrun.root.iterdir()) == [unrun.folder]


def test_bad_new_data_exits_2_and_keeps_the_results(studied, work_done):
    before = studied.published("all")
    header, row = studied.later_sales().splitlines()[:2]
    (studied.sales / "2.csv").write_text(f"{header}\nNo such car,{row.partition(',')[2]}\n")
    result = studied.try_run()
    assert result.exit_code == 2
    assert "No such car" in result.stderr
    assert "Traceback" not in result.stderr
    assert work_done == ["raw_purchases"]
    assert studied.published("all") == before

    (studied.sales / "2.csv").unlink()
    studied.run()
    assert work_done == ["raw_purchases"]


def test_one_impossible_split_does_not_hold_up_the_others(studied):
    studied.append('\n[splits.dear]\nhold_out = { price = "9000000:" }\n')
    result = studied.try_run("dear", "all")
    assert result.exit_code == 2
    assert "dear" in result.stderr.partition("Error:")[2]
    assert "tiny--all/report.html" in result.stdout
    with open_instance(studied.home) as instance:
        # The last run adds the new split to the summary, as one that has no result.
        assert [run.is_failure for run in instance.get_runs(limit=2)] == [False, True]


def test_another_market_of_the_same_name_is_refused_until_it_replaces_the_first(studied, tmp_path):
    other, before = Project(tmp_path / "other").write(seed=1), studied.published("all")
    refused = studied.command("run", other.market_file)
    assert refused.exit_code == 2
    assert f"belongs to {studied.market_file}" in refused.stderr
    assert studied.published("all") == before

    assert studied.command("run", other.market_file, "--split=all", "--replace").exit_code == 0
    assert studied.published("all")["gaps.csv"] != before["gaps.csv"]
    assert studied.home.published_keys() == ["tiny--all"]
    assert next(studied.root.glob("replaced/*/tiny--all/gaps.csv")).read_bytes() == before["gaps.csv"]


def test_a_moved_market_file_keeps_its_results(studied, tmp_path, work_done):
    moved = studied.folder.rename(tmp_path / "moved") / "market.toml"
    assert studied.command("run", moved).exit_code == 0
    assert work_done == []
    assert studied.plan("all").spec.path == moved


def test_with_no_file_the_demo_in_the_home_is_run(studied_template, tmp_path, short_quiet_time):
    demo = Project(tmp_path, "demo")
    (tmp_path / "demo").mkdir()
    settings = studied_template.market_file.read_text().replace('"tiny"', '"demo"')
    (tmp_path / "demo/market.toml").write_text(settings.replace("sales/*.csv", "purchases.parquet"))
    result = demo.command("run", "--split=all")
    assert result.exit_code == 0
    assert str(tmp_path / "studies/demo--all/report.html") in result.stdout

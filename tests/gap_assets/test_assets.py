import dataclasses
import shutil

import dagster as dg
import numpy as np
import pytest
import torch

from gap_assets import assets, steps
from gap_assets.launch import open_instance
from gap_core import results
from gap_core.data.splits import Side
from gap_core.errors import InputError
from gap_core.evaluation import constants
from gap_core.ingest import purchases, segments
from gap_core.storage.market import load_split
from tests.gap_assets.project import FIRST_PURCHASES


def shown(project, asset, split):
    with open_instance(project.home) as instance:
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[project.key(split)])
        [record] = instance.fetch_materializations(wanted, limit=1).records
    return {name: entry.value for name, entry in record.asset_materialization.metadata.items()}


def checks_of(result):
    return {check.check_name: check for check in result.get_asset_check_evaluations()}


def test_materializations_show_what_a_person_looks_for(studied):
    purchases, metrics = shown(studied, "raw_purchases", "all"), studied.metrics("random-0")
    assert (purchases["dagster/partition_row_count"], purchases["designs"]) == (FIRST_PURCHASES, 60)
    assert ("price", "real") in [
        (each.name, each.type) for each in purchases["dagster/column_schema"].columns
    ]
    split = shown(studied, "typed_splits", "random-0")
    assert sum(count for name, count in split.items() if name.endswith("_rows")) == FIRST_PURCHASES
    model = shown(studied, "trained_model", "all")
    assert model["device"].startswith("cuda" if torch.cuda.is_available() else "cpu")
    assert model["training_curve"].startswith("![Loss by epoch]")
    report = shown(studied, "msqe_report", "random-0")
    assert report["report"].endswith("studies/tiny--random-0/report.html")
    assert {name: report[name] for name in metrics["headline"]} == metrics["headline"]
    assert [row.data["summary"] for row in report["top_gaps"].records] == [
        gap["summary"] for gap in metrics["gaps"]
    ]


def test_a_whole_chain_that_stands_does_no_work_and_reports_every_check(studied, work_done):
    result = studied.materialize(assets.CHAIN, "random-0", device="cpu")
    assert work_done == []
    assert len(result.get_asset_materialization_events()) == len(assets.CHAIN)
    expected = studied.metrics("random-0")["checks"]
    assert checks_of(result).keys() == expected.keys()
    for name, check in checks_of(result).items():
        reported = (check.passed, check.metadata["value"].value, check.metadata["threshold"].value)
        assert reported == (expected[name]["passed"], expected[name]["value"], expected[name]["threshold"])


def test_a_declared_split_is_cited_before_it_is_run_and_its_failure_fails_the_check(studied, monkeypatch):
    def cited():
        return [each for each in studied.metrics("all")["verdict"] if "'hybrids'" in each["text"]]

    studied.append("\n[splits.hybrids]\nhold_out = { hybrid = true }\n")
    studied.run("all")
    assert "where hybrid is true, has not been run" in cited()[0]["text"]

    monkeypatch.setattr(constants, "UNRELIABLE_FACTOR", 1)
    result = studied.materialize([*assets.CHAIN, assets.backtest_summary], "hybrids", device="cpu")
    assert [each["tone"] for each in cited()] == ["bad"]
    check = checks_of(result)[assets.BACKTEST_CHECK]
    assert not check.passed
    assert cited()[0]["text"] in [row.data["text"] for row in check.metadata["failed"].records]


def test_a_further_split_reuses_the_typed_copy(studied, work_done):
    studied.materialize(assets.CHAIN[:4], "random-7")
    assert work_done == ["typed_splits", "normalization_stats"]
    assert len(list(studied.root.rglob("market.safetensors"))) == 1


def test_search_settings_do_not_refit(studied, work_done):
    studied.edit("gaps = 3", "gaps = 1")
    studied.run("all")
    assert work_done == ["sampled_concepts", "msqe_report"]
    assert len(studied.metrics("all")["gaps"]) == 1


def test_a_chosen_asset_first_rebuilds_its_stale_inputs(studied, work_done):
    before = load_split(studied.home.work("tiny--random-0") / "typed_splits")
    studied.add_sales()
    studied.materialize([assets.normalization_stats], "random-0")
    assert work_done == ["raw_purchases", "typed_splits", "normalization_stats"]
    assert shown(studied, "raw_purchases", "random-0")["purchases"] == 3000

    after = load_split(studied.home.work("tiny--random-0") / "typed_splits")
    np.testing.assert_array_equal(after.design_side, before.design_side)
    np.testing.assert_array_equal(after.row_side[:FIRST_PURCHASES], before.row_side)


def test_data_that_changes_in_mid_run_is_never_mixed(studied, work_done, monkeypatch):
    encode = steps.STEPS["normalization_stats"]

    def encode_while_sales_arrive(inputs, draft):
        if not (studied.sales / "2.csv").exists():
            studied.add_sales()
        return encode(inputs, draft)

    monkeypatch.setitem(steps.STEPS, "normalization_stats", encode_while_sales_arrive)
    studied.materialize(assets.CHAIN[:5], "random-1")
    assert work_done == ["typed_splits", "normalization_stats", *list(steps.STEPS)[:4]]


def test_a_file_that_changes_while_it_is_read_is_read_again(studied, monkeypatch):
    read, later = purchases.ingest, studied.later_sales()
    (studied.sales / "2.csv").write_text("".join(later.splitlines(keepends=True)[:100]))

    def read_while_it_grows(spec, folder):
        market = read(spec, folder)
        if market.buyers.rows < 3000:
            studied.add_sales()
        return market

    monkeypatch.setattr(purchases, "ingest", read_while_it_grows)
    studied.materialize([assets.raw_purchases], "all")
    assert shown(studied, "raw_purchases", "all")["purchases"] == 3000


def test_a_leak_fails_its_check_and_stops_the_study(studied, monkeypatch):
    make_split = segments.make_split

    def leaking_split(market, name, rule=None):
        split = make_split(market, name, rule)
        sides = np.where(split.row_side == Side.ENTRANT, Side.FIT, split.row_side).astype(np.int8)
        return dataclasses.replace(split, row_side=sides)

    monkeypatch.setattr(segments, "make_split", leaking_split)
    result = studied.try_run("random-1")
    assert result.exit_code == 1
    assert "both fitted and tested on" in result.stderr
    assert not studied.results("random-1").exists()
    with open_instance(studied.home) as instance:
        key = dg.AssetCheckKey(dg.AssetKey("typed_splits"), assets.LEAK_CHECK)
        check = instance.get_latest_asset_check_evaluation_record(key).evaluation
    assert not check.passed
    assert check.metadata["value"].value > 0


def test_a_failed_quality_check_is_shown_and_the_results_are_published(studied, monkeypatch):
    checks = results.checks

    def losing_checks(*parts):
        found = checks(*parts)
        found["beats_popularity"]["passed"] = False
        return found

    monkeypatch.setattr(results, "checks", losing_checks)
    shutil.rmtree(studied.results("random-0"))
    result = studied.materialize([assets.msqe_report], "random-0")
    assert result.success
    assert not checks_of(result)["beats_popularity"].passed
    assert "Failed check beats_popularity" in studied.run("random-0").stdout


@pytest.mark.skipif(torch.cuda.is_available(), reason="This machine has a CUDA card")
def test_cuda_where_there_is_none_is_a_clear_error(studied):
    with pytest.raises(InputError, match="CUDA"):
        studied.materialize([assets.trained_model], "random-1", device="cuda")
    result = studied.command("run", studied.market_file, "--device", "cuda")
    assert result.exit_code == 2
    assert "CUDA" in result.stderr


@pytest.mark.parametrize(
    ("name", "split", "message"),
    [
        ("tiny", "../../x", "split name"),
        ("tiny", "radnom-1", "radnom-1"),
        ("tyni", "all", "no market 'tyni'"),
    ],
)
def test_a_mistyped_partition_fails_with_its_cause_and_stores_nothing(studied, name, split, message):
    before = studied.stored_paths()
    with pytest.raises(InputError, match=message):
        dataclasses.replace(studied, name=name).materialize([assets.typed_splits], split)
    assert studied.stored_paths() == before

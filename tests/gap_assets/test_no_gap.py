"""A search that finds nothing is an answer, and is published with its fit."""

import numpy as np
import polars as pl
import pytest

from gap_core import ModelSettings, SearchSettings, market_from_tables, run_study

IMPOSSIBLE = "range = { price = [1, 2] }\n"


def test_a_run_that_finds_nothing_publishes_and_the_next_one_follows_on(studied, tmp_path):
    studied.use_default_method()
    studied.append(IMPOSSIBLE)
    assert "No gap was found" in studied.run().stdout
    metrics, key = studied.metrics("all"), studied.key("all")
    assert "binds is price" in metrics["verdict"][0]["text"]
    assert (metrics["gaps"], len(metrics["movement"]["gone"])) == ([], 3)
    assert "found no gap" in (studied.results("all") / "report.html").read_text()
    gaps = pl.read_csv(studied.results("all") / "gaps.csv")
    assert gaps.is_empty() and "predicted_share" in gaps.columns
    assert studied.command("explain", key).stdout == "No gap was found.\n"
    assert (
        studied.command("score", key, studied.folder / "designs.csv", "--out", tmp_path / "s.csv").exit_code
        == 0
    )

    studied.edit(IMPOSSIBLE, "")
    studied.run("all")
    assert [gap["previous_rank"] for gap in studied.metrics("all")["movement"]["gaps"]] == [None] * 3


@pytest.mark.parametrize("method", ["best", "paper"])
@pytest.mark.parametrize("lineup", [False, True])
def test_a_market_that_has_every_combination(tmp_path, method, lineup):
    rng = np.random.default_rng(0)
    grid = [(f"{colour} {size}", colour, size) for colour in ("red", "green", "blue") for size in "SML"]
    designs = pl.DataFrame(grid, ["model", "colour", "size"], orient="row")
    purchases = pl.DataFrame({"model": rng.choice(designs["model"], 900), "age": rng.normal(40, 9, 900)})
    market = market_from_tables(purchases, designs, design_id="model")
    results = run_study(
        market, "all", ModelSettings(method, epochs=3), SearchSettings(samples=300, lineup=lineup)
    )
    results.write(tmp_path)
    assert "no gap" in results.metrics["verdict"][0]["text"]
    assert results.gaps.is_empty() and results.study.search(samples=300).is_empty()
    assert results.study.simulate({"drop": ["red S"]}).shares["share_after"].sum() == pytest.approx(1)

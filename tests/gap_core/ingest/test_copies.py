"""Copies of a row stay together, and buyers who are alike by chance do not."""

import numpy as np
import polars as pl
import pytest

from gap_core import ModelSettings, make_split, simulate_market
from gap_core.data.hashing import mix
from gap_core.data.splits import Side
from gap_core.data.tables import Attribute
from gap_core.evaluation.verdict import needed_gain
from gap_core.ingest.conform import to_frame
from gap_core.ingest.copies import RowHasher
from gap_core.ingest.keys import hash_labels
from tests.markets import fit, hurried
from tests.samples import as_text, contents, ingested, market_of, noted, sample_tables

PURCHASES, DESIGNS = sample_tables(1000, 24)


@pytest.mark.parametrize("again", [slice(None), slice(300), slice(1)], ids=["all", "an overlap", "one"])
@pytest.mark.parametrize("split", ["all", "random-0"])
def test_copies_share_a_side(again, split):
    copies = PURCHASES[again]
    market = market_of(pl.concat([PURCHASES, copies]).with_row_index("row"), DESIGNS)
    sides = make_split(market, split).row_side
    np.testing.assert_array_equal(sides[1000:], sides[again][: len(copies)])
    assert f"Copies of another row: {len(copies):,} row" in noted(market)


def test_the_row_hash_is_the_plain_sum_of_its_columns_terms():
    rng, hasher = np.random.default_rng(0), RowHasher(np.ones(500, bool))
    expected = np.zeros(500, np.uint64)
    for number, count in enumerate([2] * 20 + [5, 127, 3000, 5000, 7]):
        attribute = Attribute(f"c{number}", "categorical", tuple(map(str, range(count))))
        codes = rng.integers(-1, count, 500).astype(np.min_scalar_type(-count - 1))
        terms = hash_labels(attribute.levels) * (hash_labels([attribute.name]) | np.uint64(1))
        expected += np.where(codes < 0, np.uint64(0), terms[codes])
        if count != 7:
            hasher.add(attribute, codes)
    np.testing.assert_array_equal(hasher.keys(attribute, codes)[0], mix(expected))


def test_copies_that_were_given_new_ids_share_a_side_too():
    market = market_of(
        pl.concat([PURCHASES, PURCHASES[:300]]).with_row_index("order"), DESIGNS, buyer_id="order"
    )
    np.testing.assert_array_equal(market.buyers.key[1000:], market.buyers.key[:300])
    assert len(set(market.buyers.key)) == 1000 and "another row: 300 rows" in noted(market)
    coarse = market_of(
        PURCHASES.select("model", "age", "region").with_row_index("order"), DESIGNS, buyer_id="order"
    )
    assert len(set(coarse.buyers.key)) == 1000


@hurried()
def test_shuffled_rows_listed_twice_carry_no_signal():
    market = simulate_market(1000, 40, seed=0).market
    ids = pl.Series("model", market.designs.ids)
    shuffled = to_frame(market.buyers).with_columns(ids.gather(market.choices.design).shuffle(1))
    twice = market_of(pl.concat([shuffled] * 2), to_frame(market.designs).with_columns(ids))
    training = fit(twice, settings=ModelSettings()).figures
    assert training["gain"] < needed_gain(training["gain_error"])


@pytest.mark.parametrize("columns", [["region", "urban"], ["age", "region"]])
def test_buyers_who_are_alike_by_chance_are_told_apart(columns):
    purchases, designs = sample_tables(20_000, 12)
    coarse = purchases.select("model", *columns)
    market = market_of(coarse, designs)
    assert len(set(market.buyers.key)) == 20_000 and not market.notes
    assert (make_split(market, "all").row_side == Side.VALIDATION).mean() == pytest.approx(0.15, abs=0.01)
    twice = market_of(pl.concat([coarse] * 2), designs)
    assert set(np.unique(twice.buyers.key, return_counts=True)[1]) == {2}


def test_an_identical_file_is_named_and_counted_once(tmp_path):
    DESIGNS.write_csv(tmp_path / "designs.csv")
    for name, rows in (("may", PURCHASES[:500]), ("june", PURCHASES[500:]), ("may (1)", PURCHASES[:500])):
        rows.write_csv(tmp_path / f"sales {name}.csv")
    market = ingested(tmp_path, purchases="sales*.csv")
    assert contents(market) == contents(market_of(pl.concat([PURCHASES[500:], PURCHASES[:500]]), DESIGNS))
    assert list(market.notes) == ["sales may (1).csv is identical to sales may.csv, so it was counted once."]


@pytest.mark.parametrize("keys", [{}, {"buyer_id": "income"}])
def test_the_same_rows_in_another_form_are_named(tmp_path, keys):
    DESIGNS.write_csv(tmp_path / "designs.csv")
    PURCHASES.write_parquet(tmp_path / "sales.parquet")
    (tmp_path / "sales.tsv").write_text(as_text(PURCHASES.reverse(), "\t"), encoding="utf-8")
    notes = noted(ingested(tmp_path, purchases="sales.*", **keys))
    assert "sales.parquet and sales.tsv hold the same purchases" in notes

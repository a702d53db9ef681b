"""Tasks to predict are typed as the study's were, and each offer knows its row."""

import numpy as np
import polars as pl
import pytest

from gap_core import InputError
from gap_core.data.choices import NO_DESIGN
from gap_core.data.tasks import NOTHING
from gap_core.ingest.conform import to_frame
from gap_core.ingest.given_tasks import holds_tasks, read_given_tasks
from tests.surveys import read, survey, with_none_rows

ROW = pl.int_range(pl.len())
TABLE = with_none_rows(survey()).with_columns(age=20 + pl.col("respondent") * 2, ad=ROW % 3 == 0)
MARKET = read(TABLE, none={"brand": "none"}, conditions=["ad"])


def given(table, market=MARKET):
    parts = market.tasks.shown, market.tasks.conditions, market.tasks.buyers
    return read_given_tasks(table, market.roles, *(each.attributes for each in parts), market.designs)


@pytest.mark.parametrize("form", ["polars", "pandas", "parquet", "csv"])
def test_each_offer_knows_its_row(form, tmp_path):
    table = TABLE.sample(fraction=1, shuffle=True, seed=0).with_columns(remark=pl.lit(" as it Was"))
    source = {"polars": table, "pandas": table.to_pandas()}.get(form, tmp_path / f"tasks.{form}")
    if form in ("parquet", "csv"):
        getattr(table, f"write_{form}")(source)
    found, fitted = given(source), MARKET.tasks
    assert found.frame["price"].cast(pl.Int64).equals(table["price"])
    assert form == "csv" or found.frame.equals(table)
    for part in ("shown", "conditions", "buyers"):
        assert to_frame(getattr(found.tasks, part)).equals(to_frame(getattr(fitted, part)))
    assert table[found.offer_rows].drop("remark").equals(TABLE.filter(pl.col("brand") != "none"))
    assert table[found.nothing_rows].drop("remark").equals(TABLE.filter(brand="none"))
    assert (found.tasks.chosen == NOTHING).all() and found.tasks.offers_nothing.all()
    assert holds_tasks(source, MARKET.roles) and not found.notes


@pytest.mark.parametrize("written", [7, "7", 7.0, "7.0"])
def test_a_known_buyer_has_the_same_key(written):
    found = given(TABLE[:4].with_columns(respondent=pl.lit(written)))
    assert found.tasks.buyers.key.tolist() == [MARKET.tasks.buyers.key[6]]


def test_what_a_table_lacks_is_unknown():
    found = given(
        TABLE[:7]
        .drop("respondent", "chosen", "age", "ad")
        .with_columns(pl.col("brand").replace("Core", "Dyna"))
    )
    tasks = found.tasks
    assert tasks.buyer.tolist() == [0, 1] and not np.isin(tasks.buyers.key, MARKET.tasks.buyers.key).any()
    assert np.isnan(tasks.buyers.columns["age"]).all() and (tasks.conditions.columns["ad"] < 0).all()
    assert (found.nothing_rows.tolist(), tasks.offers_nothing.tolist()) == ([3, -1], [True, False])
    assert tasks.shown.attribute("brand").levels == ("Acme", "Bolt", "Core", "Dyna")
    assert "does not know" in found.notes[0] and "lacks them: 'ad', 'age'" in found.notes[1]
    assert not holds_tasks(TABLE.drop("task"), MARKET.roles)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE[3:], "row 1: this task has only a row for choosing nothing"),
        (TABLE.drop("zoom"), "no column 'zoom'"),
    ],
)
def test_a_fault_is_named(table, message):
    with pytest.raises(InputError, match=message):
        given(table)


def test_a_panels_products_are_looked_up():
    panel = survey().select("respondent", "task", "chosen", "price", sku=pl.format("p{}", "alternative"))
    products = pl.DataFrame({"sku": ["p1", "p2", "p3"], "fat": [0.1, 1.5, 3.5]})
    market = read(panel, designs=products, design_id="sku", brand=None)
    tasks = given(
        pl.DataFrame({"task": 1, "sku": ["P3", "new", "p1"], "price": [90, 100, 110]}), market
    ).tasks
    assert tasks.design.tolist() == [2, NO_DESIGN, 0]
    assert to_frame(tasks.shown).rows() == [(90, 3.5), (100, None), (110, 0.1)]

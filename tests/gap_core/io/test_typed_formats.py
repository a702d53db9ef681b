"""Formats that carry types of their own: Parquet's rarer ones, and the labels of SPSS and Stata."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from gap_core.errors import InputError
from gap_core.ingest.conform import to_frame
from gap_core.io.dates import days
from tests.samples import market_of, sample_tables

PURCHASES, DESIGNS = sample_tables()


@pytest.mark.parametrize(("zone", "day"), [("+05:30", 2), ("-03:00", 1), ("Asia/Kolkata", 2), (None, 1)])
@pytest.mark.parametrize("as_file", [True, False])
def test_a_time_counts_as_the_day_on_its_own_clock(tmp_path, zone, day, as_file):
    sold = pa.array([datetime(2024, 3, 1, 20, tzinfo=UTC)] * 300, pa.timestamp("us", zone))
    table = PURCHASES.to_arrow().append_column("sold", sold)
    pq.write_table(table, tmp_path / "p.parquet")
    market = market_of(tmp_path / "p.parquet" if as_file else table.to_pandas(), DESIGNS, period="sold")
    assert set(market.choices.period) == {days(date(2024, 3, day))}
    assert to_frame(market.buyers)["age"].equals(PURCHASES["age"])


@pytest.mark.parametrize(
    "kind", [pa.decimal256(50, 3), pa.decimal256(9, 3), pa.decimal128(9, 3), pa.float16()]
)
def test_rare_number_types(tmp_path, kind):
    values = [Decimal(n) / 8 for n in range(300)]
    column = pa.array(np.array(values, np.float16)) if kind == pa.float16() else pa.array(values, kind)
    pq.write_table(PURCHASES.to_arrow().append_column("x", column), tmp_path / "p.parquet")
    assert market_of(tmp_path / "p.parquet", DESIGNS).buyers.columns["x"].tolist() == list(map(float, values))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels(tmp_path, suffix):
    survey = PURCHASES.select("model", "income").to_pandas()
    survey["area"], survey["liking"] = [1.0, 2, 3] * 100, [1.0, 2, 3, 4, 5, 99] * 50
    labels = {
        "area": {1: "City", 2: "Town", 3: "Farm"},
        "liking": {1: "Not at all", 5: "A lot", 99: "Don't know"},
    }
    getattr(pyreadstat, f"write_{suffix}")(survey, tmp_path / f"p.{suffix}", variable_value_labels=labels)
    buyers = to_frame(market_of(tmp_path / f"p.{suffix}", DESIGNS).buyers)
    assert buyers["area"].head(3).to_list() == ["City", "Town", "Farm"]
    assert buyers["liking"].head(6).to_list() == [1, 2, 3, 4, 5, None]
    assert buyers["income"].equals(PURCHASES["income"])


def test_spss_codes_for_missing_are_blanks_and_other_odd_codes_are_named(tmp_path):
    survey = PURCHASES.select("model").to_pandas().assign(trips=[*range(20, 49), -1] * 10)
    pyreadstat.write_sav(survey, tmp_path / "p.sav", missing_ranges={"trips": [-1]})
    assert np.isnan(market_of(tmp_path / "p.sav", DESIGNS).buyers.columns["trips"]).sum() == 10
    pyreadstat.write_sav(survey, tmp_path / "p.sav", variable_value_labels={"trips": {-1: "Abroad"}})
    with pytest.raises(InputError, match="row 30, column 'trips': 'Abroad'"):
        market_of(tmp_path / "p.sav", DESIGNS)


@pytest.mark.parametrize("name", ["p.sav", "p.dta"])
def test_damaged(tmp_path, name):
    (tmp_path / name).write_text("model,age")
    with pytest.raises(InputError, match="not a readable SPSS or Stata file"):
        market_of(tmp_path / name, DESIGNS)

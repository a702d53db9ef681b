import tomllib

import numpy as np
import polars as pl
import pytest

from gap_core.errors import InputError
from gap_core.simulator.demo import write_sales_demo
from gap_core.simulator.files import write_sales_market
from gap_core.simulator.priced import simulate_priced_market


@pytest.mark.parametrize("regions", [1, 3])
def test_the_sales_table_holds_each_offer_and_the_market_file_names_every_column(tmp_path, regions):
    world = simulate_priced_market(periods=5, regions=regions, inflation=0.02, progress=0.02)
    keys = tomllib.loads(write_sales_market(world, tmp_path).read_text())
    market, sales = world.market, pl.read_csv(tmp_path / keys.pop("purchases"))
    assert keys.pop("name") == "simulated-sales" and "simulated" in keys.pop("description")
    assert set(np.hstack(list(keys.values()))) == set(sales.columns)
    assert ("region" in keys) == (regions > 1)
    assert sales["model"].to_list() == [market.designs.ids[each] for each in market.offers.design]
    expected = {
        "period": market.choices.period,
        "units": market.choices.count,
        "price": market.offers.price,
        "cost": market.history.cost,
        **market.history.specifications.columns,
        **market.history.conditions.columns,
        **market.history.instruments.columns,
    }
    for name, values in expected.items():
        assert np.array_equal(sales[name], values), name


def test_a_users_own_sales_table_is_never_replaced(tmp_path):
    (tmp_path / "sales.csv").write_text("mine")
    with pytest.raises(InputError, match="already there"):
        write_sales_market(simulate_priced_market(periods=2), tmp_path)
    assert tomllib.loads(write_sales_demo(tmp_path).read_text())["name"] == "sales-demo"
    assert (tmp_path / "sales.csv").read_text() == "mine"

import numpy as np

from gap_core.data.tables import Attribute, Table
from gap_core.simulator.engineering import ATTRIBUTES
from gap_core.simulator.totals import last_lineup, market_of_totals

SIZE = Attribute("size", "real")


def test_offers_are_in_order_and_designs_are_their_latest_versions():
    cars = Table((ATTRIBUTES[0], SIZE, Attribute("price", "real")), {"brand": np.array([0, 1, 1])}, 3)
    on_sale = np.array([[True, True, False], [False, True, True]])[:, None]
    units = np.arange(12.0).reshape(2, 2, 3)
    market = market_of_totals(
        "small",
        cars,
        on_sale,
        units,
        100 + units,
        regions=["East", "West"],
        potential_buyers=np.array([50, 70]),
        cost=units / 2,
        specifications={SIZE: np.array([4.0, 5.0])[:, None, None]},
    )
    history, designs = market.history, market.designs
    assert market.offers.choice_set.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert market.offers.design.tolist() == [0, 1, 0, 1, 1, 2, 1, 2]
    assert market.offer_sales().tolist() == (market.offers.price - 100).tolist() == [0, 1, 3, 4, 7, 8, 10, 11]
    assert history.period.tolist() == [1, 1, 2, 2]
    assert history.potential_buyers.tolist() == [50, 70, 50, 70]
    assert np.array_equal(market.buyers.columns["region"], history.region[market.choices.choice_set])
    assert market.buyers.people() == 8
    assert designs.columns["price"].tolist() == [101.5, 108.5, 109.5]
    assert designs.columns["size"].tolist() == [4, 5, 5]
    assert designs.cost.tolist() == [0.75, 4.25, 4.75]
    assert (designs.available_from.tolist(), designs.available_until.tolist()) == ([1, 1, 2], [1, 2, 2])
    assert last_lineup(market).tolist() == [1, 2]

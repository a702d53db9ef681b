"""Nothing that singles out a buyer gets into the model or a result."""

from datetime import date, timedelta
from itertools import combinations

import numpy as np
import polars as pl
import pytest
import torch

from gap_core import InputError, SearchSettings, run_study
from gap_core.planning.buyers import buyer_profiles
from tests.markets import QUICK, hurried
from tests.samples import drafted, market_of, names, noted, sample_tables

PEOPLE, DESIGNS = sample_tables(120, 20)
HONEST = ["age", "income", "region", "saves", "urban"]
WHO = np.random.default_rng(0).permutation(np.repeat(np.arange(120), 8))
DETAILS = {
    "email": "person{}@example.org",
    "q7": "person{}@example.org",
    "Customer Name": "Ann Other{}",
    "surname": "Smith{}",
    "Phone": "5550{}17",
    "contact": "+33 6 12 34 5{}",
    "q8": "(555) 010-1{}",
    "Billing Address": "Flat {}",
    "q9": "{} Mill Road",
    "loyalty_card_no": "88{}00",
    "IPAddress": "10.0.0.{}",
    "latitude": "48.1{}",
    "ref": "K-{}",
}


def repeat_customers(**details):
    """120 loyal buyers with eight purchases each."""
    numbers = pl.int_range(100, 220, eager=True)
    columns = {name: pl.Series([form.format(n) for n in numbers]) for name, form in details.items()}
    return PEOPLE.with_columns(**columns)[WHO]


@pytest.mark.parametrize("name", DETAILS)
@pytest.mark.parametrize("keys", [{}, {"buyer_id": "who"}], ids=["without ids", "with ids"])
def test_a_detail_is_set_aside_even_with_a_declared_type(name, keys):
    purchases = repeat_customers(**{name: DETAILS[name]}, **({"who": "{}"} if keys else {}))
    market = market_of(purchases, DESIGNS, types={name: "categorical"}, **keys)
    assert names(market.buyers) == HONEST
    assert f"personal details: '{name}'" in noted(market)
    assert len(set(zip(WHO, market.buyers.key, strict=True))) == len(set(market.buyers.key)) == 120


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("phone", ["iPhone", "Pixel", "Galaxy", "Xperia", "Moto", "Nokia", "Other"]),
        ("email", ["yes", "no"]),
        ("address", ["Urban", "Rural", "Suburban"]),
        ("dealer_name", [f"Dealer {n}" for n in range(20)]),
        ("mobile", [12.5, 30, 45]),
    ],
)
def test_a_name_alone_does_not_make_a_column_personal(name, values):
    purchases, designs = sample_tables(420)
    column = pl.Series(name, values * 420, strict=False)[:420]
    assert name in names(market_of(purchases.with_columns(column), designs).buyers)


def test_an_e_mail_address_is_a_buyer_even_where_nothing_else_stays_the_same():
    purchases = sample_tables(len(WHO), 20)[0].with_columns(repeat_customers(email=DETAILS["email"])["email"])
    assert len(set(market_of(purchases, DESIGNS).buyers.key)) == 120


@pytest.mark.parametrize("people", [[(0,), (1,)], [*combinations(range(6), 2)]], ids=["two labels", "lists"])
def test_details_are_set_aside_whatever_type_they_would_take(people):
    cells = ["; ".join(f"p{number}@example.org" for number in each) for each in people]
    market = market_of(PEOPLE.with_columns(q7=pl.Series((cells * 60)[:120])), DESIGNS)
    assert names(market.buyers) == HONEST and "personal details: 'q7'" in noted(market)


def test_keep_overrides_and_a_date_of_birth_becomes_a_year():
    births = pl.Series("birth_date", [date(1960, 1, 1) + timedelta(97 * n) for n in range(120)])
    market = market_of(
        repeat_customers(latitude="48.1{}").with_columns(births[WHO]), DESIGNS, keep="latitude"
    )
    assert "latitude" in names(market.buyers)
    np.testing.assert_array_equal(market.buyers.columns["birth_date"], births[WHO].dt.year())


@pytest.mark.parametrize("flat", [False, True])
@hurried()
def test_no_result_file_holds_a_detail(tmp_path, flat):
    purchases = repeat_customers(email=DETAILS["email"], name="Ann Other{}", street="{} Mill Road")
    purchases = purchases.with_columns(
        club=pl.Series(np.where(WHO < 3, "Tiny club", np.where(WHO % 2, "A", "B")))
    )
    tables = [purchases.join(DESIGNS, on="model")] if flat else [purchases, DESIGNS]
    market, spec = drafted(tmp_path, *tables)
    assert spec.buyer_id[0] in ("email", "name", "street")
    assert "example.org" not in spec.path.read_text()
    run_study(market, "all", QUICK["best"], SearchSettings(samples=300)).write(tmp_path / "results")
    stored = b"".join(path.read_bytes() for path in (tmp_path / "results").rglob("*.*"))
    assert b"North" in stored
    assert [
        text for text in (b"example.org", b"Ann Other", b"Mill Road", b"Tiny club") if text in stored
    ] == []


@hurried()
def test_a_trait_or_a_segment_needs_many_people_not_many_rows():
    """One fleet buyer has nine in ten of the rows of a club that twelve people belong to."""
    purchases, designs = sample_tables(1000, 20)
    row = np.arange(1000)
    club = np.where(row < 111, "Fleet", np.where(row % 2, "A", "B"))
    purchases = purchases.with_columns(who=row * (row >= 100), club=club)
    studies = {}
    for keys in ({"buyer_id": "who"}, {"ignore": "who"}):
        study = run_study(
            market_of(purchases, designs, **keys), "all", QUICK["best"], SearchSettings(samples=300)
        ).study
        chances = torch.tensor(np.where(club == "Fleet", 0.9, 0.1))[study.fitted.simulator.population.buyer]
        traits = buyer_profiles(study.fitted, chances[:, None])[0]
        studies[next(iter(keys))] = study, [trait["level"] for trait in traits]
    assert "Fleet" in studies["ignore"][1] and "Fleet" not in studies["buyer_id"][1]
    with pytest.raises(InputError, match="too few to judge by"):
        studies["buyer_id"][0].score(designs, {"club": "Fleet"})

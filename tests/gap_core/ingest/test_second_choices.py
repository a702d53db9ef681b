"""The column that says what each buyer would otherwise have bought."""

import numpy as np
import polars as pl
import pytest

from gap_core.config.market_file import read_market_file
from gap_core.errors import InputError
from gap_core.ingest.purchases import ingest
from gap_core.simulator.files import write_market
from gap_core.simulator.lifelike import simulate_lifelike_market
from tests.samples import drafted, ingested, market_of, names, noted, sample_tables

PURCHASES, DESIGNS = sample_tables()
IDS = DESIGNS["model"].to_list()
BOUGHT = np.array([IDS.index(each) for each in PURCHASES["model"]])
SECOND = (BOUGHT + np.random.default_rng(0).integers(1, len(IDS), len(BOUGHT))) % len(IDS)
ANSWERS = DESIGNS["model"].gather(SECOND).to_list()
FLAT = ["make", "body", "price", "litres", "hybrid"]


def answered(answers=ANSWERS, name="runner_up"):
    return PURCHASES.with_columns(pl.Series(name, answers))


def second_choices(market):
    """Each buyer's second choice as an id, or None."""
    rows = market.choices.rank == 2
    given = dict(zip(market.choices.buyer[rows], market.choices.design[rows], strict=True))
    return [market.designs.ids[given[row]] if row in given else None for row in range(market.buyers.rows)]


def in_two_columns():
    return answered(name="second_model").with_columns(
        make=DESIGNS["make"].gather(BOUGHT), second_make=DESIGNS["make"].gather(SECOND)
    )


def test_they_change_neither_the_purchases_nor_the_buyers():
    plain, market = market_of(PURCHASES, DESIGNS), market_of(answered(), DESIGNS, second_choice="Runner_Up")
    assert second_choices(market) == ANSWERS
    assert (names(market.buyers), market.notes) == (names(plain.buyers), plain.notes)
    assert market.buyers.key.tolist() == plain.buyers.key.tolist()
    assert market.sales().tolist() == plain.sales().tolist()


def test_ids_match_whatever_their_case_and_padding_in_a_flat_table_with_unnamed_rows():
    flat = answered([f" {each.upper()} " for each in ANSWERS]).join(DESIGNS, "model", maintain_order="left")
    flat = flat.with_columns(flat["model"].scatter(20, None))
    market = market_of(flat, design_columns=FLAT, second_choice="runner_up")
    assert second_choices(market) == ANSWERS[:20] + ANSWERS[21:]


def test_numbers_match_padded_ids_across_files_and_a_code_can_mean_none(tmp_path):
    DESIGNS.with_columns(model=pl.Series([f"{n:03d}" for n in range(12)])).write_csv(tmp_path / "designs.csv")
    table = answered(np.append(SECOND[:-1], -99).astype(float)).with_columns(model=BOUGHT)
    table[:100].with_columns(runner_up=None).write_parquet(tmp_path / "1.parquet")
    table[100:].write_csv(tmp_path / "2.csv")
    keys = {"purchases": ["1.parquet", "2.csv"], "second_choice": "runner_up", "missing.runner_up": -99}
    market = ingested(tmp_path, **keys)
    assert second_choices(market) == [None] * 100 + [f"{n:03d}" for n in SECOND[100:-1]] + [None]
    assert "second choice" not in noted(market)


@pytest.mark.parametrize("separator", [None, " ", " / "])
def test_a_composite_id_is_given_in_parts_or_joined(separator):
    table, columns = in_two_columns(), ["second_make", "second_model"]
    if separator:
        table, columns = (
            table.with_columns(both=pl.concat_str(columns, separator=separator)).drop(columns),
            "both",
        )
    market = market_of(table, DESIGNS, design_id=["make", "model"], second_choice=columns)
    assert second_choices(market) == [f"{DESIGNS['make'][int(n)]} {IDS[n]}" for n in SECOND]


def test_placeholders_mean_none_unless_a_design_has_that_name():
    blanks = [None, "", "N/A", "-", "Don't know", "don\u2019t know", "No second choice", "nothing", "None"]
    table = answered(blanks + ANSWERS[9:])
    market = market_of(table, DESIGNS, second_choice="runner_up")
    assert second_choices(market) == [None] * 9 + ANSWERS[9:]
    assert "second choice" not in noted(market)
    designs = pl.concat([DESIGNS, DESIGNS[:1].with_columns(model=pl.lit("None"))])
    assert second_choices(market_of(table, designs, second_choice="runner_up"))[7:9] == [None, "None"]


def test_strangers_and_repeats_are_left_out_and_counted():
    answers = ["Trabant", "Lada", "Lada", PURCHASES["model"][3], *ANSWERS[4:]]
    market = market_of(answered(answers), DESIGNS, second_choice="runner_up")
    assert second_choices(market) == [None] * 4 + ANSWERS[4:]
    assert "not in the market, such as 'Lada': 3 second choices" in noted(market)
    assert "the design that was bought: 1 second choice." in noted(market)


def test_an_empty_column_is_pointed_out():
    market = market_of(answered([None] * 300), DESIGNS, second_choice="runner_up")
    assert len(market.choices) == 300 and "No row has a second choice under 'runner_up'" in noted(market)


def test_one_that_was_not_on_sale_is_left_out_unless_a_purchase_proves_that_it_was():
    year = np.where(BOUGHT == 0, 2021, 2019 + np.arange(300) % 3)
    year[0] = 2020
    designs = DESIGNS.with_columns(launch=pl.Series([2021] + [2019] * 11))
    keys = {"second_choice": "runner_up", "period": "year", "available_from": "launch"}
    market = market_of(answered().with_columns(year=year), designs, **keys)
    early = (year == 2019) & (SECOND == 0)
    assert [each is None for each in second_choices(market)] == early.tolist()
    assert f"not on offer in that period: {early.sum()} second choices" in noted(market)


@pytest.mark.parametrize(
    ("answers", "key", "message"),
    [
        (
            [each[6:] for each in ANSWERS],
            "runner_up",
            r"row \d+, column 'runner_up'.*300 of the 300.*\[missing\]",
        ),
        (ANSWERS, "runnerup", "`second_choice` names. Did you mean 'runner_up'"),
        (ANSWERS, "model", "'model' has two roles"),
        (ANSWERS, ["runner_up", "region"], "names 2 columns, and `design_id` 1"),
    ],
)
def test_refusals(answers, key, message):
    with pytest.raises(InputError, match=message):
        market_of(answered(answers), DESIGNS, second_choice=key)


@pytest.mark.parametrize("name", ["Second choice", "2nd_model", "model_also_considered", "Q17"])
@pytest.mark.parametrize("flat", [False, True])
def test_init_finds_the_column_and_does_not_take_it_for_the_id(tmp_path, name, flat):
    table = answered(name=name).select(name, pl.exclude(name))
    tables = [table.join(DESIGNS, "model", maintain_order="left").rename({"model": "car"})]
    market, spec = drafted(tmp_path, *(tables if flat else [table, DESIGNS]))
    assert (spec.design_id, spec.second_choice) == (("car" if flat else "model",), (name,))
    assert second_choices(market) == ANSWERS


def test_init_finds_the_parts_of_a_composite_id(tmp_path):
    shared = {model: f"Series {index // 3}" for index, model in enumerate(IDS)}
    table = in_two_columns().with_columns(pl.col("model", "second_model").replace(shared))
    _, spec = drafted(tmp_path, table, DESIGNS.with_columns(pl.col("model").replace(shared)))
    assert (spec.design_id, spec.second_choice) == (("make", "model"), ("second_make", "second_model"))


def test_other_columns_of_ids_stay_attributes(tmp_path):
    rng = np.random.default_rng(1)
    table = answered(name="previous_model").with_columns(second_car=rng.choice(IDS, 300))
    market, spec = drafted(tmp_path, table, DESIGNS)
    assert not spec.second_choice and {"previous_model", "second_car"} <= set(names(market.buyers))
    numbered = PURCHASES.with_columns(model=BOUGHT, models_considered=rng.integers(1, 4, 300))
    assert "models_considered" in names(market_of(numbered, DESIGNS.with_columns(model=np.arange(12))).buyers)


def test_a_column_that_the_market_file_overlooks_is_left_out_with_a_pointer_to_the_key():
    market = market_of(answered(), DESIGNS)
    assert "runner_up" not in names(market.buyers) and len(market.choices) == 300
    assert "name 'runner_up' as `second_choice`" in noted(market)
    assert "runner_up" in names(market_of(answered(), DESIGNS, keep="runner_up").buyers)
    assert "second_choice" not in noted(market_of(answered(), DESIGNS, ignore="runner_up"))


@pytest.mark.parametrize("asked", [False, True])
def test_a_lifelike_market_is_read_back_from_its_files(tmp_path, asked):
    simulated = simulate_lifelike_market(second_choices=asked, rows=600, designs=28)
    market = ingest(read_market_file(write_market(simulated, tmp_path)), tmp_path / "typed")
    assert second_choices(market) == second_choices(simulated.market)
    assert len(market.choices) == 600 * (1 + asked)

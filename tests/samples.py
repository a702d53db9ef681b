"""A small clean market, and ways to save it and compare what is read back."""

import csv
import io
import json

import numpy as np
import polars as pl

from gap_core.config.market_file import read_market_file
from gap_core.ingest.conform import to_frame
from gap_core.ingest.draft import draft_market
from gap_core.ingest.purchases import ingest, market_from_tables


def sample_tables(rows=300, count=12, seed=0):
    rng = np.random.default_rng(seed)
    designs = pl.DataFrame(
        {
            "model": [f"Model {chr(65 + index % 26)}{index:03d}" for index in range(count)],
            "make": [["Citroën", "Opel", "Fiat"][index % 3] for index in range(count)],
            "body": [["Van", "Sedan", "SUV", "Coupé"][index % 4] for index in range(count)],
            "price": 12_500 + 1_750 * rng.permutation(count),
            "litres": (1 + 3 * rng.random(count)).round(1) + 0.05,
            "hybrid": [index % 5 == 0 for index in range(count)],
        }
    ).with_columns(pl.col("litres").round(2))
    purchases = pl.DataFrame(
        {
            "model": designs["model"].gather(
                np.append(np.arange(count), rng.integers(0, count, rows - count))
            ),
            "age": rng.integers(18, 90, rows),
            "income": (1000 + 90_000 * rng.random(rows)).round(2),
            "saves": rng.integers(0, 60, rows) / 100,
            "urban": rng.random(rows) < 0.4,
            "region": rng.choice(["North", "South, coast", "Île-de-France"], rows),
        }
    ).with_columns(pl.when(pl.int_range(rows) % 17 != 3).then(pl.col("age")))
    return purchases, designs


def sample_sales(periods=(2021, 2022, 2023, 2024)):
    """Sales totals of six designs in two countries. Prices rise by 100 a period, and are 10 higher in Spain."""
    designs = sample_tables(count=6)[1].select("model", "make", "price", "litres")
    times = pl.DataFrame({"year": periods}).with_row_index("step")
    sales = times.join(pl.DataFrame({"country": ["Italy", "Spain"]}), how="cross").join(designs, how="cross")
    return sales.with_columns(
        price=pl.col("price") + 100 * pl.col("step").cast(int) + 10 * (pl.col("country") == "Spain"),
        units=np.random.default_rng(0).permutation(len(sales)) * 7 + 50,
    ).drop("step")


SALES_KEYS = {
    "design_columns": ["make", "price", "litres"],
    "quantity": "units",
    "period": "year",
    "region": "country",
    "price": "price",
}


def offers_of(market):
    """A row for each offer of a market with a history, with all that is known of it."""
    offers, history = market.offers, market.history
    tables = market.offered_designs(np.arange(len(offers.design))), history.conditions, history.instruments
    return pl.DataFrame(
        {
            "year": history.period[offers.choice_set],
            "country": np.array(history.regions)[history.region[offers.choice_set]],
            "model": np.array(market.designs.ids)[offers.design],
            "units": market.offer_sales(),
            "cost": history.cost,
        },
        nan_to_null=True,
    ).with_columns(column for table in tables for column in to_frame(table))


def market_of(purchases, designs=None, **keys):
    return market_from_tables(purchases, designs, **{"design_id": "model"} | keys)


def as_text(frame, delimiter=",", cell=None, **options):
    """CSV text, with `cell(name, value)` choosing how each value is typed."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, **{"lineterminator": "\n"} | options)
    writer.writerow(frame.columns)
    for row in frame.iter_rows(named=True):
        writer.writerow([cell(name, value) if cell else value for name, value in row.items()])
    return text.getvalue()


def ingested(folder, **keys):
    keys = {
        "name": "cars",
        "purchases": "purchases.csv",
        "designs": "designs.csv",
        "design_id": "model",
    } | keys
    (folder / "market.toml").write_text(
        "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())
    )
    return ingest(read_market_file(folder / "market.toml"), folder / "typed")


def drafted(folder, purchases, designs=None):
    """The market that `init` and then `run` would read from these paths or tables, and its market file."""
    paths = []
    for name, table in (("purchases", purchases), ("designs", designs)):
        if isinstance(table, pl.DataFrame):
            table.write_csv(folder / f"{name}.csv")
            paths.append(str(folder / f"{name}.csv"))
        elif table:
            paths.append(str(table))
    (folder / "market.toml").write_text(draft_market("cars", *paths).text(folder), encoding="utf-8")
    spec = read_market_file(folder / "market.toml")
    return ingest(spec, folder / "typed"), spec


def noted(market):
    return " ".join(market.notes)


def with_cell(frame, name, row, text):
    return frame.with_columns(frame[name].cast(pl.String).scatter(row, text))


def names(table):
    return [each.name for each in table.attributes]


def contents(market):
    """All that a market says, with the letter case of column names left aside."""

    def columns(table):
        frame = to_frame(table)
        return {a.name.lower(): (a.kind, a.levels, frame[a.name].to_list()) for a in table.attributes}

    arrays = {
        "(bought)": market.choices.design.tolist(),
        "(period)": market.choices.period.tolist(),
        "(weight)": market.buyers.weight.tolist(),
        "(buyer)": market.buyers.key.tolist(),
        "(dates)": [market.designs.available_from.tolist(), market.designs.available_until.tolist()],
    }
    return arrays | {"ids": list(market.designs.ids)} | columns(market.buyers) | columns(market.designs)

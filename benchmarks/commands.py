"""Every other command as a whole process, on small and large inputs: `python -m benchmarks.commands`."""

import csv
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import gap_core
from benchmarks.common import DESIGNGAP, command_cost, print_table, real_market_file
from benchmarks.scale import Size, in_child

SIZES = {"small": Size(5000, 12, 60, 14), "large": Size(300_000, 200, 600, 100)}
SHEET_ROWS, SCORED_DESIGNS = 20_000, 5000


def write_market(size: Size, folder: Path) -> Path:
    from gap_core.simulator.files import write_market

    return write_market(size.world(), folder)


def write_inputs(market_file: Path, folder: Path) -> None:
    """The market's purchases in other formats, and as many designs to score as the market has, up to a limit."""
    import polars as pl

    from gap_core.io.write import write_table

    purchases = pl.read_parquet(market_file.with_name("purchases.parquet"))
    write_table(purchases, folder / "buyers.csv")
    write_table(purchases.head(SHEET_ROWS), folder / "buyers.xlsx")
    designs, price = (
        pl.read_csv(market_file.with_name("designs.csv")),
        gap_core.read_market_file(market_file).price,
    )
    variants = designs.sample(min(SCORED_DESIGNS, 10 * designs.height), with_replacement=True, seed=0)
    write_table(variants.with_columns(pl.col(price).shuffle(seed=0)), folder / "variants.csv")


def commands(market_file: Path, folder: Path) -> Iterator[tuple[str, list[object]]]:
    spec, home = gap_core.read_market_file(market_file), ["--home", folder / "home"]
    study, out = f"{spec.name}--all", ["--out", folder / "out.parquet", *home]
    purchases, designs = market_file.with_name("purchases.parquet"), market_file.with_name("designs.csv")
    with designs.open() as file:
        first = next(csv.DictReader(file))
    name, price = json.dumps(first[spec.design_id[0]]), float(first[str(spec.price)])
    (folder / "scenario.toml").write_text(
        f'[add.New]\nbased_on = "gap-1"\n[edit.{name}]\n{spec.price} = {price * 0.9}\n'
    )
    yield "`init`, CSV", ["init", folder / "buyers.csv", designs, "--out", folder / "from-csv.toml", *home]
    yield "`init`, xlsx", ["init", folder / "buyers.xlsx", designs, "--out", folder / "from-xlsx.toml", *home]
    yield "`run --split all`", ["run", market_file, "--split", "all", *home]
    yield "`backfill --random 2`", ["backfill", market_file, "--random", 2, *home]
    yield "`predict`, Parquet", ["predict", study, purchases, *out]
    yield "`predict`, CSV", ["predict", study, folder / "buyers.csv", "--out", folder / "out.csv", *home]
    yield "`predict`, from xlsx", ["predict", study, folder / "buyers.xlsx", *out]
    yield "`score`", ["score", study, folder / "variants.csv", *out]
    yield "`simulate`", ["simulate", study, folder / "scenario.toml", *home]
    yield "`search`", ["search", study, "--range", f"{spec.price}=:25000", *out]
    yield "`explain`", ["explain", study, *home]


if __name__ == "__main__":
    columns: dict[str, dict[str, object]] = {}
    for name in ("small", "france", "large"):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if (
                path := in_child(write_market, SIZES[name], folder)
                if name in SIZES
                else real_market_file(name)
            ):
                in_child(write_inputs, path, folder)
                columns[name] = {
                    label: command_cost(DESIGNGAP, *words) for label, words in commands(path, folder)
                }
    rows = ([label, *(costs[label] for costs in columns.values())] for label in columns["small"])
    print_table("Commands, start-up included", ["Command", *columns], rows)

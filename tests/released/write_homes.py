"""Write the archive of homes for a released format: `python tests/released/write_homes.py ARCHIVE.tar.xz`.

Run it once for each format version, with that release's `designgap` on the path. It uses only the command
line, so it works with any release. The markets are simulated.
"""

import csv
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

ROWS, DESIGNS = 1500, 36
MARKET_FILE = """\
name = "kites"
description = "A simulated market."
purchases = "purchases.csv"
designs = "designs.csv"
design_id = "model"
price = "price"
brand = "brand"
subjective = ["looks"]
market_size = 80_000
{keys}
[missing]
income = [-99]

[model]
method = "{method}"
hidden = [24]

[search]
samples = 400
gaps = 4
"""
PERIOD_KEYS = """\
buyer_id = "household"
weight = "weight"
period = "sold"
available_from = "launched"
available_until = "retired"

[splits.late]
launched_from = 2023
"""
SCENARIO = """\
drop = ["Kite 3"]

[add.Nova]
based_on = "gap-1"
brand = "Arno"

[edit."Kite 5"]
price = 480
"""
# The name of each home, then its method and how it writes a period.
HOMES = {
    "default": ("best", None),
    "paper": ("paper", None),
    "default-periods": ("best", "{}"),
    "paper-periods": ("paper", "{}-06-15"),
}
QUESTIONS = {
    "predict.csv": "predict kites--all files/buyers.csv --add files/new.csv",
    "score.csv": "score kites--all files/new.csv",
    "score-segment.csv": "score kites--all files/new.csv --segment area=City",
    "score-backtest.csv": "score kites--random-0 files/new.csv",
    "simulate.csv": "simulate kites--all files/plan.toml",
}


def write_csv(path, columns, rows=slice(None)):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *list(zip(*columns.values(), strict=True))[rows]])


def draw_designs(rng, count, prefix):
    span = rng.uniform(80, 300, count).round()
    return {
        "model": [f"{prefix} {number}" for number in range(count)],
        "brand": rng.choice(["Arno", "Belda", "Cusp"], count),
        "shape": rng.choice(["Box", "Delta", "Foil"], count),
        "span_cm": span,
        "mass_g": (span * rng.normal(2.2, 0.15, count)).round(),
        "lines": rng.choice([1, 2, 4], count),
        "folds": rng.random(count) < 0.5,
        "looks": np.where(rng.random(count) < 0.1, "", rng.uniform(3, 9, count).round(1)),
        "price": (120 + 2 * span * rng.normal(1, 0.1, count)).round(-1),
    }


def write_files(folder, method, period):
    rng = np.random.default_rng(11)
    designs = draw_designs(rng, DESIGNS, "Kite")
    age, income = rng.integers(18, 80, ROWS), rng.lognormal(10.6, 0.5, ROWS).round()
    area, year = rng.choice(["City", "Coast", "Rural"], ROWS), rng.integers(2020, 2025, ROWS)
    utility = -(((designs["span_cm"] - 340 + 3 * age[:, None]) / 60) ** 2)
    utility += 1.2 * (area == "Coast")[:, None] * (designs["shape"] == "Foil")
    utility -= 100 * designs["price"] / income[:, None]
    buyers = {
        "age": age,
        "income": np.where(rng.random(ROWS) < 0.05, -99, income),
        "area": area,
        "club_member": rng.choice(["yes", "no", ""], ROWS),
        "postcode": np.char.add("P", rng.integers(0, 140, ROWS).astype(str)),  # enough levels to be embedded
    }
    if period:
        launched, retired = rng.choice([2020] * 5 + [2023], DESIGNS), rng.choice([2024] * 5 + [2023], DESIGNS)
        designs |= {"launched": launched, "retired": retired}
        utility[(year[:, None] < launched) | (year[:, None] > retired)] = -np.inf
        buyers |= {"sold": list(map(period.format, year))}
    chosen = (utility + rng.gumbel(size=utility.shape)).argmax(1)
    purchases = {"model": np.array(designs["model"])[chosen], **buyers}
    if period:
        purchases |= {"household": np.arange(ROWS) * 5 // 6, "weight": rng.uniform(0.5, 2, ROWS).round(2)}
    folder.mkdir(parents=True)
    write_csv(folder / "purchases.csv", purchases)
    write_csv(folder / "designs.csv", designs)
    write_csv(folder / "buyers.csv", buyers, slice(12))
    write_csv(folder / "new.csv", draw_designs(rng, 5, "Idea"))
    (folder / "plan.toml").write_text(SCENARIO)
    (folder / "market.toml").write_text(MARKET_FILE.format(method=method, keys=PERIOD_KEYS if period else ""))


def write_home(home, method, period):
    write_files(home / "files", method, period)
    (home / "answers").mkdir()
    lines = [f"{question} --out answers/{name}" for name, question in QUESTIONS.items()]
    lines[-1] += " --sources answers/sources.csv"
    for line in ["run files/market.toml", *lines]:
        subprocess.run(["designgap", *line.split(), "--home", ".", "--device", "cpu"], cwd=home, check=True)


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    # The largest window lets the reports, which all hold the same chart library, share one copy of it.
    with TemporaryDirectory() as folder, tarfile.open(sys.argv[1], "x:xz", preset=9) as archive:
        for name, (method, period) in HOMES.items():
            write_home(Path(folder) / name, method, period)
            archive.add(Path(folder) / name, name, filter=without_owner)

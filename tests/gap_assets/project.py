"""A tiny simulated market inside its own home, and the means to run and to change it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from click.testing import CliRunner

from gap_assets import markets
from gap_assets.cli import main
from gap_assets.home import Home
from gap_assets.launch import Launcher, open_instance
from gap_core.config.market_file import read_market_file
from gap_core.simulator.cars import simulate_market
from gap_core.simulator.files import write_market
from gap_core.storage.results_folder import read_metrics

PAPER = 'method = "paper"\n'  # Several times quicker on a tiny market.
FAST = f"\n[model]\n{PAPER}epochs = 3\n\n[search]\nsamples = 300\ngaps = 3\n"
FIRST_PURCHASES = 2400


@dataclass(frozen=True)
class Project:
    root: Path
    name: str = "tiny"

    @property
    def home(self):
        return Home(self.root)

    @property
    def folder(self):
        return self.root / f"{self.name}-files"

    @property
    def market_file(self):
        return self.folder / "market.toml"

    @property
    def sales(self):
        return self.folder / "sales"

    def write(self, seed=0):
        write_market(simulate_market(rows=3000, designs=60, seed=seed), self.folder, name=self.name)
        self.sales.mkdir()
        self.purchases().head(FIRST_PURCHASES).write_csv(self.sales / "1.csv")
        self.edit('"purchases.parquet"', '"sales/*.csv"')
        self.append(FAST)
        return self

    def copy_to(self, root):
        shutil.copytree(self.root, root)
        return Project(root, self.name)

    def purchases(self):
        return pl.read_parquet(self.folder / "purchases.parquet")

    def later_sales(self):
        return self.purchases().slice(FIRST_PURCHASES).write_csv()

    def add_sales(self):
        (self.sales / "2.csv").write_text(self.later_sales())

    def use_default_method(self):
        self.edit(PAPER, "")

    def edit(self, old, new):
        text = self.market_file.read_text()
        assert old in text
        self.market_file.write_text(text.replace(old, new))

    def append(self, text):
        self.market_file.write_text(self.market_file.read_text() + text)

    def command(self, *words):
        return CliRunner().invoke(main, [*map(str, words), "--home", str(self.root)], catch_exceptions=False)

    def register(self):
        markets.register(self.home, read_market_file(self.market_file))

    def try_run(self, *splits):
        return self.command("run", self.market_file, *(f"--split={split}" for split in splits))

    def run(self, *splits):
        result = self.try_run(*splits)
        assert result.exit_code == 0, result.stderr
        return result

    def materialize(self, assets, split, device="auto"):
        """Chosen assets, as a backfill from the UI would run them."""
        with open_instance(self.home) as instance:
            launcher = Launcher(self.home, instance, device)
            launcher.offer([self.key(split)])
            return launcher.materialize("chosen", assets, self.key(split), {})

    def key(self, split):
        return f"{self.name}--{split}"

    def plan(self, split):
        return markets.snapshot(self.home, self.name).plan(split)

    def results(self, split):
        return self.home.results(self.key(split))

    def metrics(self, split):
        return read_metrics(self.results(split))

    def published(self, split):
        """Every published file's bytes."""
        folder = self.results(split)
        return {
            str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()
        }

    def stored_paths(self):
        return {
            path.relative_to(self.root)
            for part in ("work", "studies")
            for path in (self.root / part).rglob("*")
        }

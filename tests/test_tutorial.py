import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"


def test_the_tutorial_runs_as_typed(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment.pop("DESIGNGAP_HOME", None)
    printed = ""
    for language, text in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if language == "toml":
            (tmp_path / "plan.toml").write_text(text)
            continue
        command = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language]
        done = subprocess.run([*command, text], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed += done.stdout

    ideas = pl.read_csv(tmp_path / "ideas.csv")
    assert ideas.select("brand", "hybrid", "feasible").unique().rows() == [("Corvo", True, True)]
    assert ideas["price"].max() <= 32_000
    assert "Nova wins" in printed
    assert "does not look buildable" not in printed
    assert (tmp_path / "shares.xlsx").exists()
    assert "was measured with instruments" in printed
    assert (
        pl.read_csv(tmp_path / "prices.csv")
        .select(pl.col("supported_price") > pl.col("cost"))
        .to_series()
        .all()
    )

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from gap_core import simulate_market
from gap_core.simulator.files import write_market

ROOT = Path(__file__).parents[1]


def test_the_wheel_alone_runs_a_study_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for package in ("gap_core", "gap_assets"):
        shutil.copytree(ROOT / package, source / package)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)

    market_file = write_market(simulate_market(rows=1500, designs=40), tmp_path / "market")
    program = f"import gap_assets.cli as cli; assert cli.__file__.startswith({str(site)!r}); cli.main()"
    command = [
        sys.executable,
        "-c",
        program,
        "run",
        market_file,
        "--split",
        "all",
        "--home",
        tmp_path / "home",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "home/studies/simulated--all/report.html").stat().st_size > 1_000_000

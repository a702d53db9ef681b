"""The benchmarks take too long to run here, but a moved name must not break them unseen."""

from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OURS = [path for path in sorted((ROOT / "benchmarks").rglob("*.py")) if "gap_core" in path.read_text()]


@pytest.mark.parametrize("path", OURS, ids=lambda path: path.stem)
def test_a_benchmark_that_uses_the_package_loads(path):
    module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    assert Path(module.__file__) == path

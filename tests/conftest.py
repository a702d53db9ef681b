import os
from pathlib import Path

import pytest

import gap_core

pytest_plugins = ["tests.browser"]


def outside_folder(variable, content):
    if not (folder := os.environ.get(variable)):
        pytest.skip(f"{variable} does not name the folder of {content}")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def real_markets():
    return outside_folder("DESIGNGAP_TEST_MARKETS", "real markets")


@pytest.fixture(scope="session")
def cases():
    return outside_folder("DESIGNGAP_TEST_CASES", "sample files")


@pytest.fixture(scope="session")
def simulated():
    return gap_core.simulate_market(rows=12_000, designs=120, seed=7)


@pytest.fixture(scope="session")
def results(simulated):
    """A backtest of the simulated market."""
    return gap_core.run_study(simulated.market, "random-0", market_size=500_000, device="cpu")


@pytest.fixture(scope="session")
def results_all(simulated):
    return gap_core.run_study(simulated.market, "all", market_size=500_000, device="cpu")


@pytest.fixture(scope="session")
def small_market():
    return gap_core.simulate_market(rows=2500, designs=50, seed=3).market

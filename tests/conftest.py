import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_markets():
    folder = os.environ.get("DESIGNGAP_TEST_MARKETS")
    if not folder:
        pytest.skip("DESIGNGAP_TEST_MARKETS does not name the folder of real markets")
    return Path(folder).resolve()

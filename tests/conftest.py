import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real measurements, which are not part of the repository."""
    if "SHMKIT_DATA" not in os.environ:
        pytest.skip("SHMKIT_DATA is not set")
    return Path(os.environ["SHMKIT_DATA"])

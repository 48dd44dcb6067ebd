import pytest

from shmkit import StarGANTranslator
from shmkit.datasets import make_grandstand


@pytest.fixture(scope="session")
def rattling():
    """Training recordings of a healthy and a rattling frame, then new ones."""
    return [
        make_grandstand(4, 16_384, states=[0, 2], rattle=True, random_state=seed).recordings
        for seed in (0, 1)
    ]


@pytest.fixture(scope="session")
def trained(rattling):
    return StarGANTranslator(fs=1024, max_epochs=4, random_state=0).fit(rattling[0], [0, 2])


@pytest.fixture(scope="session")
def tiny():
    """``X, y`` of three linear states, and settings that train on them in a moment."""
    data = make_grandstand(2, 256, random_state=0)
    settings = {"window": 64, "width": 2, "batch_size": 8, "max_epochs": 1, "random_state": 0}
    return data.recordings, data.states, settings

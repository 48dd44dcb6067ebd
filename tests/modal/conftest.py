import numpy as np
import pytest
from scipy.signal import lfilter

from shmkit import FDD, SSI, Modes


@pytest.fixture(params=[SSI, FDD])
def method(request):
    return request.param


@pytest.fixture(scope="session")
def simulate():
    """Displacements of modes under independent forces, apart from the package's own simulator."""

    def simulate(frequency, damping, n_sensors=4, *, n_times=32768, fs=200, noise=0.05, seed=0):
        rng = np.random.default_rng(seed)
        size = (n_sensors, len(frequency))
        modes = Modes(frequency, damping, rng.uniform(0.4, 1, size) * rng.choice([-1, 1], size))
        omega = 2 * np.pi * modes.frequency
        poles = np.exp(omega * (-modes.damping + 1j * np.sqrt(1 - modes.damping**2)) / fs)
        motion = np.array(
            [lfilter([1], np.poly([p, p.conj()]), rng.normal(size=n_times + 4000)) for p in poles]
        )[:, 4000:].T
        x = motion / motion.std(axis=0) @ modes.shapes.T
        return x + noise * x.std(axis=0) * rng.normal(size=x.shape), modes

    return simulate

import numpy as np
import pytest
from scipy import signal, stats
from scipy.integrate import solve_ivp

from shmkit.datasets import make_grandstand
from shmkit.datasets._frame import RAYLEIGH, accelerations, design_frame
from shmkit.datasets._grandstand import loose_bolt


def test_linear_motion_equals_scipys_state_space_simulation():
    data = make_grandstand(6, 4096, states=[4], noise=0, dtype=np.float64, random_state=0)
    restoring = -np.hstack([data.stiffness[0], data.damping[0]]) / data.masses[:, None]
    drive = (np.eye(6)[data.shaker] / data.masses)[:, None]
    system = (np.vstack([np.eye(6, 12, 6), restoring]), np.vstack([0 * drive, drive]))
    time = np.arange(4096) / data.fs
    expected = signal.lsim((*system, restoring, drive), data.force[0], time, interp=False)[1]
    # SciPy starts from rest, so compare once that is forgotten.
    np.testing.assert_allclose(data.recordings[0, 3500:], expected[3500:], atol=1e-6)

    poles = np.linalg.eigvals(system[0])
    poles = poles[poles.imag > 0][np.argsort(np.abs(poles[poles.imag > 0]))]
    np.testing.assert_allclose(data.modes[0].frequency, np.abs(poles) / (2 * np.pi))
    np.testing.assert_allclose(data.modes[0].damping, -poles.real / np.abs(poles))


def test_rattling_motion_equals_runge_kutta():
    frame = design_frame(6).loosened(3, 0.2)
    contact, stiffness = loose_bolt(frame, 3, 0), frame.stiffness()
    damping = RAYLEIGH[0] * np.diag(frame.masses) + RAYLEIGH[1] * stiffness
    force = np.random.default_rng(0).normal(0, 80, 120)

    def rate(_, state, held):
        x, v = state[:6], state[6:]
        stop = contact.direction * contact.stiffness * max(contact.direction @ x - contact.gap, 0)
        return np.r_[v, (np.eye(6)[0] * held - stiffness @ x - damping @ v - stop) / frame.masses]

    state, expected = np.zeros(12), []
    for held in force:
        expected.append(rate(0, state, held)[6:])
        state = solve_ivp(rate, (0, 1 / 1024), state, args=(held,), rtol=1e-8, atol=1e-14).y[:, -1]
    rattling, linear = np.empty((2, 120, 6))
    accelerations(frame.modes(), 0, force, 1024.0, contact, rattling)
    accelerations(frame.modes(), 0, force, 1024.0, None, linear)
    assert np.std(rattling - expected) < 0.01 * np.std(expected)
    assert np.std(linear - expected) > 0.3 * np.std(expected)


def test_the_default_frame_is_like_the_papers():
    data = make_grandstand(n_times=64)
    assert data.recordings.shape == (31, 64, 30)
    modes = data.modes[0]
    np.testing.assert_allclose(modes.frequency[[0, 7]], [17, 115], rtol=0.05)
    np.testing.assert_allclose([modes.damping.min(), modes.damping.max()], [0.007, 0.05], rtol=0.05)
    assert data.band[0] < modes.frequency[0] < modes.frequency[-1] < data.band[1]
    for state in range(1, 31):
        change = np.diag(data.stiffness[0] - data.stiffness[state])
        assert change.argmax() == state - 1


def test_only_a_loose_joint_rattles():
    healthy, loose = make_grandstand(12, states=[0, 5], rattle=True, random_state=0).recordings
    assert np.abs(stats.kurtosis(healthy)).max() < 0.7
    assert stats.kurtosis(loose)[4] > 3
    assert stats.skew(loose)[4] < -1


def test_noise_is_the_stated_share_of_each_channel():
    clean, noisy = (
        make_grandstand(6, 65536, states=[0], noise=noise, random_state=0).recordings[0]
        for noise in (0, 0.05)
    )
    np.testing.assert_allclose((noisy - clean).std(axis=0) / clean.std(axis=0), 0.05, rtol=0.08)


def test_seeds_and_excitation():
    def make(**options):
        return make_grandstand(6, 256, **{"states": [0, 2, 2], "random_state": 0} | options)

    data = make()
    assert np.array_equal(data.recordings[1], make(states=[2]).recordings[0])
    assert len(np.unique(data.force, axis=0)) == 3
    assert len(np.unique(make(excitation="shared").force, axis=0)) == 1
    assert np.array_equal(data.stiffness, make(random_state=1).stiffness)
    assert not np.allclose(data.recordings, make(random_state=1).recordings)
    assert not np.allclose(data.masses, make(structure_seed=1).masses)
    np.testing.assert_allclose(data.recordings, make(dtype=float).recordings, atol=1e-5)


def test_a_sister_is_off_by_the_stated_fraction():
    frame, sister = (make_grandstand(100, 1, states=[0], mismatch=off) for off in (0, 0.03))
    assert np.std(sister.masses / frame.masses) == pytest.approx(0.03, rel=0.2)


@pytest.mark.parametrize(
    "options", [{"states": [31]}, {"states": []}, {"dtype": int}, {"n_times": 10**10}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_grandstand(**options)

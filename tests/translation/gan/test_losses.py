import numpy as np
import pytest
import torch
from scipy.signal import welch

from shmkit.translation._gan import losses
from shmkit.translation._gan.schedules import LossWeights, Schedule


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def test_adversarial_terms_are_the_log_loss():
    real, fake = noise(2, 9)
    generator = -fake.sigmoid().log().mean()
    critic = -real.sigmoid().log().mean() - (1 - fake.sigmoid()).log().mean()
    torch.testing.assert_close(losses.generator_adversarial_loss(fake), generator)
    torch.testing.assert_close(losses.discriminator_adversarial_loss(real, fake), critic)


def test_svd_loss_sees_a_scale_but_not_a_rotation_of_the_sensors():
    x, rotation = noise(1, 3, 64), torch.linalg.qr(noise(3, 3, seed=1))[0]
    assert losses.svd_loss(x, rotation @ x) < 1e-5
    torch.testing.assert_close(losses.svd_loss(x, 3 * x), 2 * x.square().mean().sqrt())


def test_frequency_loss_is_the_distance_of_welch_spectra():
    real, fake = noise(2, 3, 2, 256)
    first, second = (
        welch(x.numpy(), nperseg=64, detrend=False, return_onesided=False)[1][..., :33]
        for x in (real, fake)
    )
    expected = np.linalg.norm(first - second, axis=2).mean()
    assert losses.frequency_loss(real, fake).item() == pytest.approx(expected, rel=1e-4)


def test_mean_spectrum_loss_of_a_doubled_signal():
    x = noise(64, 1, 256)
    assert losses.mean_spectrum_loss(x, x, 2) == 0
    # Powers of 1 and 4 differ by 3 / 2.5 of their mean.
    assert losses.mean_spectrum_loss(x, 2 * x, 2).item() == pytest.approx(1.2**2, rel=1e-3)


def test_mean_spectrum_loss_does_not_pull_a_right_spectrum_toward_the_start():
    start, other = noise(2, 512, 2, 64)
    angle = torch.tensor(0.8, requires_grad=True)
    loss = losses.mean_spectrum_loss(start, angle.cos() * start + angle.sin() * other, 64)
    loss.backward()
    # A plain square grows as sin², so its slope would be about twice its value.
    assert abs(angle.grad) < 0.4 * loss


def test_gradient_penalty_of_a_linear_critic():
    real, fake = noise(2, 5, 2, 8)
    penalty = losses.gradient_penalty(lambda x: 0.75 * x.sum(dim=(1, 2)), real, fake)
    assert penalty.item() == pytest.approx((3 - 1) ** 2)


def test_only_a_shortfall_of_diversity_is_punished():
    real = noise(64, 2, 256)
    assert losses.diversity_loss(real, 2 * real, 2) == 0
    assert losses.diversity_loss(real, 0 * real, 2).item() == pytest.approx(2, rel=0.03)


def test_shape_loss_sees_impacts_that_have_the_same_spectrum():
    first, second = noise(2, 32, 1, 256)
    spiky = (second**2 - 1) / 2**0.5
    assert losses.shape_loss(first, spiky, 2) > 100 * abs(losses.shape_loss(first, second, 2))


def run_schedule(schedule, initial, n_steps, **terms):
    weights, rows = LossWeights(initial, schedule), []
    for _ in range(n_steps):
        weights.update({name: torch.tensor(loss) for name, loss in terms.items()})
        rows.append(weights.values.tolist())
    return dict(zip(weights.initial, np.transpose(rows), strict=True))


def test_threshold_rule_waits_then_raises_the_failing_term_within_bounds():
    schedule = Schedule("threshold", warmup=3, factor=2.0, cooldown=2, bounds=(1, 20))
    initial = {"freq": 4, "svd": 4, "rec": 4, "cycle": 4, "adv": 0.5}
    found = run_schedule(schedule, initial, 8, freq=0.2, svd=0.05)
    assert found["freq"].tolist() == [4, 4, 8, 8, 16, 16, 20, 20]
    assert found["rec"].tolist() == [4, 4, 2, 2, 1, 1, 1, 1]
    assert set(found["svd"]) == set(found["cycle"]) == {4}
    assert set(found["adv"]) == {0.5}


def test_proportional_rule_is_eq_11():
    initial = {"adv": 1, "freq": 15, "gp": 10, "div": 0}
    found = run_schedule(Schedule("proportional"), initial, 1, adv=3.0, freq=1.0)
    assert {name: row[0] for name, row in found.items()} == {"adv": 0.75, "freq": 0.25, "gp": 10}

"""The loss terms, by the paper's equation numbers.

Windows are ``(n_windows, n_channels, n_times)``. Where a term compares groups of windows, window
``k`` belongs to group ``k % n_groups``.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

_TINY = 1e-12


def generator_adversarial_loss(fake_logit: Tensor) -> Tensor:
    """Eq. 1."""
    return functional.softplus(-fake_logit).mean()


def discriminator_adversarial_loss(real_logit: Tensor, fake_logit: Tensor) -> Tensor:
    """Eq. 2."""
    return functional.softplus(-real_logit).mean() + functional.softplus(fake_logit).mean()


def classification_loss(state_logits: Tensor, state: Tensor) -> Tensor:
    """Eq. 3."""
    return functional.cross_entropy(state_logits, state)


def reconstruction_loss(x: Tensor, restored: Tensor) -> Tensor:
    """Eqs. 4 and 5, and the identity loss: the mean absolute difference."""
    return (x - restored).abs().mean()


def svd_loss(x: Tensor, cycled: Tensor) -> Tensor:
    """Eq. 6, over the root of a window's size, so that it is on the scale of the signal."""
    # A NaN would make the decomposition raise before the term that caused it is named.
    difference = torch.linalg.svdvals(x) - torch.linalg.svdvals(cycled.nan_to_num(0.0, 0.0, 0.0))
    return torch.linalg.vector_norm(difference, dim=1).mean() / x[0].numel() ** 0.5


def frequency_loss(real: Tensor, fake: Tensor) -> Tensor:
    """Eq. 7: the distance between the Welch spectra of single windows."""
    spectra = [_power(_segments(windows)).mean(dim=2) for windows in (real, fake)]
    return torch.linalg.vector_norm(spectra[0] - spectra[1], dim=2).mean()


def mean_spectrum_loss(start: Tensor, fake: Tensor, n_groups: int) -> Tensor:
    """The fast form of Eq. 7: each group's mean cross-spectra against the closed-form ones.

    Those are the target's, and share the sampling noise of ``fake``. The difference is relative to
    the channels' power, so that valleys count as much as peaks.
    """
    expected, found = (_cross_spectra(windows, 2 * n_groups) for windows in (start, fake))
    power = (expected + found.detach()).diagonal(dim1=2, dim2=3).real
    power = power.unflatten(0, (2, -1)).mean(dim=0).repeat(2, 1, 1) / 2
    scale = (power + 1e-6 * power.mean() + _TINY).rsqrt()
    difference = (found - expected) * (scale[..., None] * scale[..., None, :])
    return 2 * fake.shape[1] * _systematic_square(torch.view_as_real(difference))


def gradient_penalty(realness: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """Eq. 8, between real and generated windows."""
    share = torch.rand(len(real), 1, 1, device=real.device)
    between = torch.lerp(real, fake, share).requires_grad_()
    (slope,) = torch.autograd.grad(realness(between).sum(), between, create_graph=True)
    return (torch.linalg.vector_norm(slope, dim=(1, 2)) - 1).square().mean()


def diversity(windows: Tensor) -> Tensor:
    """Eqs. 12 and 13: the mean RMS difference of neighbours along the first axis."""
    return (windows.diff(dim=0).square().mean(dim=(-2, -1)) + _TINY).sqrt().mean(dim=0)


def diversity_loss(real: Tensor, fake: Tensor, n_groups: int) -> Tensor:
    """Eq. 14 for the shortfall only, with the real windows' diversity as δ."""
    least, found = (diversity(windows.unflatten(0, (-1, n_groups))) for windows in (real, fake))
    return (least - found).relu().square().mean()


def shape_loss(real: Tensor, fake: Tensor, n_groups: int) -> Tensor:
    """Not in the paper: how far each channel's values are from being distributed as the real ones.

    It sees the one-sided, heavy tails of impacts, which no spectrum shows: the squared differences
    of sorted values (a Wasserstein distance), and of skewness and log kurtosis.
    """
    first, second = (_grouped(x, 2 * n_groups).transpose(1, 2).flatten(2) for x in (real, fake))
    quantiles = _systematic_square(first.sort().values - second.sort().values)
    return quantiles + _systematic_square(_moments(first) - _moments(second)) / 3


def _systematic_square(difference: Tensor) -> Tensor:
    """The mean square of a difference that was measured twice, in the halves of the first axis.

    Its gradient is that of the two measurements' product, in which their scatter averages out.
    A plain square would also reward the generator for scattering less, which impacts do not.
    """
    first, second = difference.chunk(2)
    product = (first * second).mean()
    return product + ((first - second).square().mean() / 4).detach()


def _moments(values: Tensor) -> Tensor:
    squares = values.square()
    variance = squares.mean(dim=2) + 1e-6
    kurtosis = squares.square().mean(dim=2) / variance**2
    return torch.stack([(squares * values).mean(dim=2) / variance**1.5, (kurtosis + 1e-3).log()], 1)


def _grouped(windows: Tensor, n_groups: int) -> Tensor:
    return windows.unflatten(0, (-1, n_groups)).transpose(0, 1)


def _segments(windows: Tensor) -> Tensor:
    """Welch's transforms, ``(n_windows, n_channels, n_segments, n_frequencies)``."""
    length = windows.shape[2] // 4
    taper = torch.hann_window(length, device=windows.device)
    return torch.fft.rfft(windows.unfold(2, length, length // 2) * (taper / taper.norm()))


def _power(transform: Tensor) -> Tensor:
    return torch.view_as_real(transform).square().sum(dim=-1)


def _cross_spectra(windows: Tensor, n_groups: int) -> Tensor:
    """``(n_groups, n_frequencies, n_channels, n_channels)``."""
    segments = _grouped(_segments(windows), n_groups).permute(0, 4, 2, 1, 3).flatten(3)
    return segments @ segments.mH / segments.shape[3]

"""The building blocks of every generator and discriminator.

Features are ``(n_windows, n_features, n_times)`` with sensors as channels (``dims=1``), or
``(n_windows, n_features, n_times, n_sensors)`` as in the paper (``dims=2``).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

EMBEDDING_SIZE = 8
N_HEADS = 8


def convolution(dims: int, n_in: int, n_out: int, size: int, stride: int = 1) -> nn.Module:
    layer = nn.Conv1d if dims == 1 else nn.Conv2d
    return layer(n_in, n_out, size, stride, padding=size // 2)


def broadcast(values: Tensor, features: Tensor) -> Tensor:
    """Shape ``(n_windows, n_features)`` so that it applies to every time and sensor (Eq. 18)."""
    return values.reshape(*values.shape, *[1] * (features.ndim - 2))


def instance_norm(features: Tensor) -> Tensor:
    return functional.group_norm(features, features.shape[1])


def label_embedding(n_states: int) -> nn.Module:
    """Eq. 17."""
    return nn.Sequential(
        nn.Embedding(n_states, EMBEDDING_SIZE), nn.Linear(EMBEDDING_SIZE, EMBEDDING_SIZE)
    )


class ConditionalInstanceNorm(nn.Module):
    """Eq. 20: normalise each feature, then scale and shift it as the condition says."""

    def __init__(self, n_features: int, n_conditions: int) -> None:
        super().__init__()
        self.affine = nn.Linear(n_conditions, 2 * n_features)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        gamma, beta = broadcast(self.affine(condition), features).chunk(2, dim=1)
        return torch.addcmul(beta, 1 + gamma, instance_norm(features))


class ConditionalConvolution(nn.Module):
    """A convolution and its conditional instance norm."""

    def __init__(
        self, dims: int, n_in: int, n_out: int, n_conditions: int, size: int = 3, stride: int = 1
    ) -> None:
        super().__init__()
        self.convolution = convolution(dims, n_in, n_out, size, stride)
        self.norm = ConditionalInstanceNorm(n_out, n_conditions)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        return self.norm(self.convolution(features), condition)


class ResidualBlock(nn.Module):
    def __init__(self, dims: int, n_features: int, n_conditions: int) -> None:
        super().__init__()
        self.first = ConditionalConvolution(dims, n_features, n_features, n_conditions)
        self.second = ConditionalConvolution(dims, n_features, n_features, n_conditions)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        return features + self.second(self.first(features, condition).relu(), condition)


class SelfAttention(nn.Module):
    """Eight-head self-attention over ``(n_windows, n_times, n_features)``."""

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.project = nn.Linear(n_features, 3 * n_features)
        self.merge = nn.Linear(n_features, n_features)

    def forward(self, sequence: Tensor) -> Tensor:
        # Written out, as the fused kernels lack the second derivative that Eq. 8 needs.
        heads = self.project(sequence).unflatten(2, (3, N_HEADS, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.unbind()
        weights = ((query / query.shape[-1] ** 0.5) @ key.mT).softmax(dim=-1)
        return self.merge((weights @ value).transpose(1, 2).flatten(2))


class TemporalAttention(nn.Module):
    """Adds ``gain`` times what each time step finds at the others."""

    def __init__(self, n_features: int, gain: float) -> None:
        super().__init__()
        self.gain = gain
        self.attention = SelfAttention(n_features)

    def forward(self, features: Tensor) -> Tensor:
        if not self.gain:
            return features
        sequence = features if features.ndim == 3 else features.mean(dim=3)
        found = self.attention(sequence.mT).mT
        return features + self.gain * (found if features.ndim == 3 else found[..., None])


class ChannelAttention(nn.Module):
    """Adds ``gain`` times each feature, weighted by the mean of all (squeeze and excitation)."""

    def __init__(self, n_features: int, gain: float) -> None:
        super().__init__()
        self.gain = gain
        narrow = n_features // 4
        self.excite = nn.Sequential(
            nn.Linear(n_features, narrow), nn.SiLU(), nn.Linear(narrow, n_features), nn.Tanh()
        )

    def forward(self, features: Tensor) -> Tensor:
        if not self.gain:
            return features
        weights = self.excite(features.flatten(2).mean(dim=2))
        return features * broadcast(1 + self.gain * weights, features)

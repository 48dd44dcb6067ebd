"""The generators and discriminators. Windows are ``(n_windows, n_channels, n_times)``."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .blocks import (
    EMBEDDING_SIZE,
    ChannelAttention,
    ConditionalConvolution,
    ResidualBlock,
    SelfAttention,
    TemporalAttention,
    broadcast,
    convolution,
    instance_norm,
    label_embedding,
)

_N_RESIDUAL_BLOCKS = 6
# The fast generator: rows on each side that its local path reads, and steps that its body sees.
_LOCAL_REACH, _N_PATCHES = 4, 32


class EncoderDecoder(nn.Module):
    """Figure 4 up to its output layer: ``width``, twice and four times that, and back."""

    def __init__(
        self, dims: int, n_in: int, width: int, n_conditions: int, attention: tuple[float, float]
    ) -> None:
        super().__init__()

        def layer(n_in: int, n_out: int, size: int = 3, stride: int = 1) -> nn.Module:
            return ConditionalConvolution(dims, n_in, n_out, n_conditions, size, stride)

        self.first = layer(n_in + n_conditions, width, size=7)
        self.down = nn.ModuleList(layer(n, 2 * n, stride=2) for n in (width, 2 * width))
        self.residual = nn.ModuleList(
            ResidualBlock(dims, 4 * width, n_conditions) for _ in range(_N_RESIDUAL_BLOCKS)
        )
        self.attention = nn.Sequential(
            TemporalAttention(4 * width, attention[0]), ChannelAttention(4 * width, attention[1])
        )
        self.up = nn.ModuleList(layer(2 * n, n) for n in (2 * width, width))

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        # Only these normalised layers run in half precision: the output and losses never do.
        mixed = self.training and x.is_cuda and torch.cuda.is_bf16_supported(False)
        with torch.autocast(x.device.type, torch.bfloat16, enabled=mixed):
            planes = broadcast(condition, x).expand(-1, -1, *x.shape[2:])
            features = self.first(torch.cat([x, planes], dim=1), condition).relu()  # Eq. 19
            skips = []
            for down in self.down:
                skips.append(features)
                features = down(features, condition).relu()
            for block in self.residual:
                features = block(features, condition)
            features = self.attention(features)
            for up, skip in zip(self.up, reversed(skips), strict=True):
                features = functional.interpolate(features, skip.shape[2:])
                features = up(features, condition).relu() + skip
        return features.float()


class SignalGenerator(nn.Module):
    """The paper's generator, which makes the whole signal from the input and the target's label."""

    def __init__(
        self, dims: int, n_sensors: int, n_states: int, width: int, attention: tuple[float, float]
    ) -> None:
        super().__init__()
        self.dims = dims
        n_planes = n_sensors if dims == 1 else 1
        self.embedding = label_embedding(n_states)
        self.body = EncoderDecoder(dims, n_planes, width, EMBEDDING_SIZE, attention)
        self.last = convolution(dims, width, n_planes, 7)
        # Instance normalisation discards the amplitude, so it is carried round the network.
        self.gain = nn.Embedding.from_pretrained(torch.zeros(n_states, 1), freeze=False)

    def forward(self, x: Tensor, source: Tensor, target: Tensor, lens: Tensor) -> Tensor:
        level = window_level(x)
        planes = as_planes(x / level, self.dims)
        made = self.last(self.body(planes, self.embedding(target)))
        made = made if self.dims == 1 else made[:, 0].mT
        return made * level * (self.gain(target) - self.gain(source)).exp()[..., None]


class ResidualGenerator(nn.Module):
    """The fast generator, which adds to the closed-form translation what that cannot express.

    Its windows are views (see ``lenses``): some innovations, then as many sensors. A shallow path
    places each impact to the row. The encoder-decoder reads the window in patches, and gives that
    path its context. It starts as the identity. For training, ``responses`` holds how each lens's
    view answers to a request.
    """

    responses: Tensor

    def __init__(
        self,
        n_components: int,
        n_states: int,
        window: int,
        width: int,
        attention: tuple[float, float],
    ) -> None:
        super().__init__()
        n_in, n_conditions, n_local = 2 * n_components, 2 * EMBEDDING_SIZE, 4 * width
        n_taps = n_in * (2 * _LOCAL_REACH + 1)
        self.n_components, self.patch = n_components, -(-window // _N_PATCHES)
        self.embedding = label_embedding(n_states)
        self.body = EncoderDecoder(1, n_in * self.patch, width, n_conditions, attention)
        self.context = nn.Linear(width, n_local)
        # Whether a bolt strikes depends on the amplitude, which this unnormalised path keeps.
        self.local = nn.Linear(n_taps, n_local)
        self.modulation = nn.Linear(n_conditions, 2 * n_local)
        self.merge = nn.Linear(n_local, n_local)
        self.last = nn.Linear(n_local, n_in)
        self.linear = nn.Linear(n_taps, n_components)
        for parameter in (*self.last.parameters(), *self.linear.parameters()):
            nn.init.zeros_(parameter)
        self.register_buffer("responses", torch.empty(0), persistent=False)

    def request(self, view: Tensor, source: Tensor, target: Tensor) -> Tensor:
        """The change that is wanted at the view's sensors. It doubles when the view does."""
        n_times = view.shape[2]
        level = window_level(view[:, : self.n_components]).maximum(window_level(view) / 4)
        # With time before channels, these narrow convolutions are single matrix products.
        rows = functional.pad((view / level).mT, (0, 0, 0, -n_times % self.patch)).contiguous()
        padded = functional.pad(rows, (0, 0, _LOCAL_REACH, _LOCAL_REACH))
        taps = padded.unfold(1, 2 * _LOCAL_REACH + 1, 1).mT.flatten(2).contiguous()
        condition = torch.cat([self.embedding(source), self.embedding(target)], dim=1)
        scale, shift = self.modulation(condition)[:, None].chunk(2, dim=2)
        local = self.merge(torch.addcmul(shift, 1 + scale, self.local(taps)).relu())
        patches = rows.unflatten(1, (-1, self.patch)).flatten(2)
        context = self.context(self.body(patches.mT, condition).mT)
        features = (local.unflatten(1, (-1, self.patch)) + context[:, :, None]).flatten(1, 2)
        added, gate = self.last(features.relu()).chunk(2, dim=2)
        wanted = (added + gate * rows[..., : self.n_components] + self.linear(taps)).mT
        wanted = wanted[..., :n_times]
        return (wanted - wanted.mean(dim=2, keepdim=True)) * level

    def forward(self, view: Tensor, source: Tensor, target: Tensor, lens: Tensor) -> Tensor:
        n_times = view.shape[2]
        wanted = torch.fft.rfft(self.request(view, source, target), 2 * n_times)
        change = torch.fft.irfft((self.responses[lens] * wanted[:, None]).sum(dim=2))
        return view + change[..., :n_times]


class OnePerState(nn.Module):
    """CycleGAN's two unconditional networks as one. Half of each batch is for each of them."""

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.networks = nn.ModuleList([first, second])

    def _split(self, x: Tensor, state: Tensor, n_labels: int) -> tuple[list[Any], Tensor]:
        """Each network's output, and the order that puts their rows back."""
        order = state.argsort(stable=True)
        labels = [torch.zeros_like(state[::2])] * n_labels
        halves = zip(self.networks, x[order].chunk(2), strict=True)
        return [network(half, *labels) for network, half in halves], order.argsort()


class GeneratorPair(OnePerState):
    def forward(self, x: Tensor, source: Tensor, target: Tensor, lens: Tensor) -> Tensor:
        made, back = self._split(x, target, 3)
        return torch.cat(made)[back]


class DiscriminatorPair(OnePerState):
    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        verdicts, back = self._split(x, state, 1)
        return tuple(torch.cat(head)[back] for head in zip(*verdicts, strict=True))


class Discriminator(nn.Module):
    """Figure 3: a CNN beside an LSTM with attention, then a realness head and a state head.

    The LSTM reads ``patch`` rows at each step.
    """

    def __init__(self, dims: int, n_channels: int, n_states: int, width: int, patch: int) -> None:
        super().__init__()
        self.dims, self.patch = dims, patch
        sizes = [n_channels if dims == 1 else 1, width, 2 * width, 4 * width]
        self.convolutions = nn.ModuleList(
            convolution(dims, sizes[k], sizes[k + 1], 5 if dims == 1 else 3, 2) for k in range(3)
        )
        self.lstm = nn.LSTM(n_channels * patch, 4 * width, batch_first=True)
        self.attention = SelfAttention(4 * width)
        self.fuse = nn.Linear(8 * width, 8 * width)
        self.realness = nn.Linear(8 * width, 1)
        self.state = nn.Linear(8 * width, n_states)

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        features = as_planes(x, self.dims)
        for layer in self.convolutions:
            features = functional.leaky_relu(instance_norm(layer(features)), 0.2)
        steps = x.unfold(2, self.patch, self.patch).transpose(1, 2).flatten(2)
        # cuDNN's LSTM lacks the second derivative that the gradient penalty needs.
        with torch.backends.cudnn.flags(enabled=False):
            sequence = self.lstm(steps)[0]
        sequence = sequence + self.attention(sequence)
        both = torch.cat([features.flatten(2).mean(dim=2), sequence.mean(dim=1)], dim=1)
        fused = functional.leaky_relu(self.fuse(both), 0.2)
        return self.realness(fused)[:, 0], self.state(fused)


def window_level(x: Tensor) -> Tensor:
    """The RMS of each window, kept off zero."""
    return (x.square().mean(dim=(1, 2), keepdim=True) + 1e-24).sqrt()


def as_planes(x: Tensor, dims: int) -> Tensor:
    """For two-dimensional convolutions, one image of times by sensors."""
    return x if dims == 1 else x.mT[:, None]

import numpy as np
import pytest
import torch

from shmkit.translation._gan.batches import Route, WindowSampler
from shmkit.translation._gan.blocks import ConditionalInstanceNorm, SelfAttention
from shmkit.translation._gan.course import Design, hold_out
from shmkit.translation._gan.tiling import cross_fade

CPU = torch.device("cpu")


def test_attention_equals_torchs():
    ours, theirs = SelfAttention(16), torch.nn.MultiheadAttention(16, 8, batch_first=True)
    theirs.in_proj_weight, theirs.in_proj_bias = ours.project.weight, ours.project.bias
    theirs.out_proj.load_state_dict(ours.merge.state_dict())
    x = torch.randn(3, 5, 16)
    torch.testing.assert_close(ours(x), theirs(x, x, x)[0])


@torch.no_grad()
def test_conditional_instance_norm_sets_each_features_mean_and_spread():
    norm, condition = ConditionalInstanceNorm(3, 2), torch.randn(4, 2)
    out = norm(5 * torch.randn(4, 3, 50, 6) + 7, condition)
    gamma, beta = norm.affine(condition).chunk(2, dim=1)
    torch.testing.assert_close(out.mean(dim=(2, 3)), beta)
    torch.testing.assert_close(out.std(dim=(2, 3), correction=0), (1 + gamma).abs())


def test_the_paper_architecture_has_the_published_sizes():
    design = Design("paper", 30, 31, 256, 64, (1.0, 1.0))
    generator, critic = design.generator(), design.discriminator()
    assert generator.body.first.convolution.weight.shape[:2] == (64, 1 + 8)
    blocks = [block.first.convolution.weight.shape for block in generator.body.residual]
    assert blocks == [(256, 256, 3, 3)] * 6
    assert [layer.out_channels for layer in critic.convolutions] == [64, 128, 256]
    assert (critic.realness.weight.shape, critic.state.weight.shape) == ((1, 512), (31, 512))


@pytest.mark.parametrize("n_times", [1, 31, 32, 33, 500])
def test_cross_fading_the_identity_returns_the_signal(n_times):
    signals = np.random.default_rng(0).normal(size=(2, n_times, 3)).astype(np.float32)
    out = cross_fade(lambda x, owner: x * (owner + 1)[:, None, None], signals, 32, 5, CPU)
    np.testing.assert_allclose(out, signals * [[[1]], [[2]]], atol=1e-6)


def test_windows_that_disagree_are_joined_without_a_step():
    ramp = np.arange(400, dtype=np.float32)[None, :, None]
    out = cross_fade(lambda x, _: x[..., :1].expand_as(x), ramp, 64, 99, CPU)
    assert np.diff(out[0, :, 0]).max() < 48 / 8


def test_windows_come_from_their_stream_and_never_straddle_two_pieces():
    pieces = [np.arange(start, start + 20.0)[:, None] for start in (0, 100, 200)]
    settings = {"window": 16, "per_group": 50, "n_steps": 1, "device": CPU}
    streams, routes = [pieces[:2], pieces[2:]], [Route(0, 1, 0, 1)]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        (batch,) = WindowSampler(streams, routes, np.ones((2, 1)), **settings)
    assert (batch.x.diff() == 1).all()
    assert set(batch.x[:, 0, 0].tolist()) == {*range(5), *range(100, 105)}
    assert set(batch.real[:, 0, 0].tolist()) == {*range(200, 205)}


def test_the_last_fifth_is_held_out():
    kept, held = hold_out([np.arange(600), np.arange(600, 1000)], 64, None, 4096)
    assert np.concatenate(kept).tolist() == list(range(800))
    assert np.concatenate(held).tolist() == list(range(800, 1000))

import numpy as np
import pytest

from shmkit.metrics import mac


def test_complex_shapes_equal_the_definition_at_any_scale():
    a, b = np.random.default_rng(0).normal(size=(2, 5, 3, 2)) @ [1, 1j]
    expected = [[abs(np.vdot(x, y)) ** 2 / np.vdot(x, x) / np.vdot(y, y) for y in b.T] for x in a.T]
    np.testing.assert_allclose(mac(a * 1e-20j, b * [1, -3, 1e9]), np.real(expected))
    assert mac(a[:, 0], b).shape == (3,)


@pytest.mark.parametrize("b", [[0, 0], [1, np.nan], [1, 2, 3], ["x", "y"]])
def test_bad_shapes_are_refused(b):
    with pytest.raises(ValueError, match=r"b (has|must)"):
        mac([1, 2], b)

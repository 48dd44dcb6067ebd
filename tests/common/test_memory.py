"""Settings that would need absurd memory are refused before any is taken."""

import tracemalloc

import pytest

from tests.common.cases import CASES, output

HUGE, TINY = 10**12, 1e-9
ABSURD = {
    "n_states": [HUGE],
    "time_step": [TINY],
    "window": [HUGE, TINY],
    "step": [HUGE],
    "nperseg": [HUGE],
    "order": [HUGE],
    "reach": [HUGE],
    "width": [HUGE],
    "n_units": [HUGE],
    "n_lags": [HUGE],
    "n_draws": [HUGE],
    "n_components": [HUGE],
    "conditions": [HUGE],
    "healthy": [HUGE, TINY],
    "k": [HUGE],
}
SETTINGS = [
    pytest.param(case, name, value, id=f"{case.name}-{name}={value:g}")
    for case in CASES
    for name in case.estimator.get_params(deep=False)
    for value in ABSURD.get(name, ())
]


@pytest.mark.parametrize(("case", "name", "value"), SETTINGS)
def test_an_absurd_size_is_refused_or_costs_nothing(case, name, value):
    assert case.expected  # so that loading the kernels is not counted
    tracemalloc.start()
    try:
        output(case.new(**{name: value}).fit(case.X, case.y), case.X[:1])
    except ValueError as error:
        assert name in str(error) or str(value) in str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 200e6

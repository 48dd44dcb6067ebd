"""Hand a wrapper's seed to the estimator inside it."""

from typing import Any

from sklearn.base import clone
from sklearn.utils import check_random_state


def seeded_clone(estimator: Any, random_state: Any) -> Any:
    """A clone in which each ``random_state`` left at ``None`` is drawn from ``random_state``."""
    estimator = clone(estimator)
    if random_state is None:
        return estimator
    rng = check_random_state(random_state)
    seeds = {
        name: int(rng.randint(2**31 - 1))
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    }
    return estimator.set_params(**seeds)

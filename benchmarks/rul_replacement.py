"""Back-tests of both replacement rules with the recommended pipeline, on two folds."""

import histories
from common import show
from rul_cmapss import recommended
from rul_models import engines, shuffled

from shmkit import backtest_replacement

if __name__ == "__main__":
    for name, (X, y) in {"FD001": (engines("FD001"), None), "Virkler": histories.virkler()}.items():
        for rule in ({"reliability": 0.95}, {"cost_ratio": 10}):
            table = backtest_replacement(recommended(), X, y, cv=shuffled(2), **rule)
            show(f"{name}, {rule}", table)

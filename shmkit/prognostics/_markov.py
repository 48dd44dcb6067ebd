"""What the hidden Markov and semi-Markov regressors share."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from .._base import COUNT, N_JOBS, NON_NEGATIVE, POSITIVE, VERBOSE, Interval, StrOptions
from .._distribution import RULDistribution
from .._lifetimes import Lifetimes
from .._progress import progress
from .._samples import Sample, object_array
from ._base import RULRegressor
from ._calibration import Calibration, fit_calibration, specimen_folds
from ._hsmm._em import Iterate
from ._hsmm._emissions import Scaling
from ._hsmm._filter import Chain, Filtered, run_filter, to_distribution
from ._hsmm._grid import Specimens, choose_step, lay_out

_MAX_STATES = 50
# Remaining life is tabulated up to this many times the longest training life.
_HORIZON = 5


class MarkovRegressor(RULRegressor):
    """Damage states in a row, each emitting a Gaussian. Subclasses say how long states last."""

    _parameter_constraints = {
        "n_states": [Interval(Integral, 1, _MAX_STATES, closed="both"), StrOptions({"auto"})],
        "calibrate": ["boolean"],
        "time_step": [POSITIVE, StrOptions({"auto"})],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE],
        "random_state": ["random_state"],
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
    }
    n_states: Any
    calibrate: bool
    time_step: Any
    max_iter: int
    tol: float
    verbose: Any

    @abstractmethod
    def _iterations(self, specimens: Specimens) -> Iterator[Iterate]:
        """The endless iterates of EM."""

    @abstractmethod
    def _make_chain(self, specimens: Specimens, fitted: Iterate, horizon: int) -> Chain:
        """Keep the fitted sojourns, and build the filter's chain from them."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each history, the probability of each damage state at every row."""
        names = [f"state_{state}" for state in range(self.n_states_)]
        return object_array(h.like(self._filter(h).states, names) for h in self._samples(X))

    def _fit(self, histories: list[Sample], lifetimes: Lifetimes) -> None:
        n_states = 10 if self.n_states == "auto" else self.n_states
        self._fit_states(histories, lifetimes, n_states)
        if self.calibrate:
            left_out: dict[int, RULDistribution] = {}
            for train, test in specimen_folds(lifetimes):
                model = clone(self)
                model._fit_states([histories[i] for i in train], lifetimes.take(train), n_states)
                left_out |= {i: model._predict_one(histories[i]) for i in test}
            self.calibration_ = fit_calibration([*left_out.values()], lifetimes.take([*left_out]))
        if not self.converged_ and self.tol > 0:
            warnings.warn(
                f"EM stopped at max_iter={self.max_iter} before it converged; raise max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _fit_states(self, histories: list[Sample], lifetimes: Lifetimes, n_states: int) -> None:
        self.n_states_ = n_states
        is_auto = self.time_step == "auto"
        self.time_step_ = choose_step(lifetimes, n_states) if is_auto else float(self.time_step)
        self._life = float(np.median(lifetimes.time[lifetimes.failed]))
        signals = [self._signal(history) for history in histories]
        self._scaling = Scaling.fit(signals)
        specimens = lay_out(
            [self._scaling.apply(signal) for signal in signals],
            [history.time for history in histories],
            lifetimes,
            self.time_step_,
            n_states,
        )
        self._weight = self._row_weight(specimens)
        objective, self.converged_ = [-np.inf], False
        iterations = islice(self._iterations(specimens), self.max_iter)
        for fitted in progress(iterations, "EM", self.verbose, self.max_iter):
            objective.append(fitted.objective)
            if abs(objective[-1] - objective[-2]) < self.tol * len(specimens.cell) * self._weight:
                self.converged_ = True
                break
        self.n_iter_, self.log_likelihood_ = len(objective) - 1, np.array(objective[1:])
        self._emissions = fitted.emissions
        self._chain = self._make_chain(specimens, fitted, int(_HORIZON * specimens.lengths.max()))
        self.calibration_ = Calibration()

    def _row_weight(self, specimens: Specimens) -> float:
        return min(1.0, 30 * len(specimens.failed) / len(specimens.cell))

    def _signal(self, history: Sample) -> np.ndarray:
        return history.values.astype(np.float64)

    def _filter(self, history: Sample, chain: Chain | None = None) -> Filtered:
        log_density, _ = self._emissions.evaluate(self._scaling.apply(self._signal(history)))
        time = history.time / self.time_step_
        return run_filter(chain or self._chain, self._weight * log_density.T, time)

    def _remaining_cells(self, history: Sample) -> np.ndarray:
        """Each row's cumulative distribution at the chain's knots."""
        return self._filter(history).cdf

    def _predict_one(self, history: Sample) -> RULDistribution:
        cdf = self._remaining_cells(history)
        rul = to_distribution(cdf, self._chain.knots, history.time, self.time_step_)
        return self.calibration_.apply(rul)

"""The adaptive hidden semi-Markov model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from .._base import StrOptions
from .._samples import Sample
from ._hsmm import _paper
from ._hsmm._em import Iterate, equal_shares, hmm_iterations, hsmm_iterations
from ._hsmm._filter import Chain, make_chain, weibull_hazards
from ._hsmm._grid import Specimens, cell_of
from ._hsmm._paces import STEADY, at_each_pace, make_paces, shared_spread
from ._hsmm._sojourns import Sojourns
from ._markov import MarkovRegressor


class AHSMMRegressor(MarkovRegressor):
    """Remaining useful life from an adaptive hidden semi-Markov model."""

    _parameter_constraints = {
        **MarkovRegressor._parameter_constraints,
        "adaptation": [StrOptions({"bayes", "paper"}), None],
        "measure": [StrOptions({"exact", "paper"})],
    }
    _persistence = 0.9
    _change = 0.2

    def __init__(
        self,
        n_states: int | str = 10,
        *,
        adaptation: str | None = "bayes",
        measure: str = "exact",
        calibrate: bool = True,
        time_step: float | str = "auto",
        max_iter: int = 200,
        tol: float = 1e-3,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int | str = "auto",
    ) -> None:
        self.n_states = n_states
        self.adaptation = adaptation
        self.measure = measure
        self.calibrate = calibrate
        self.time_step = time_step
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _iterations(self, specimens: Specimens) -> Iterator[Iterate]:
        start = equal_shares(specimens, self.n_states_)
        *_, start = islice(hmm_iterations(specimens, start, self._weight), 2)
        start = start._replace(sojourns=replace(start.sojourns, shape=np.full(self.n_states_, 1.5)))
        return hsmm_iterations(specimens, start, self._weight)

    def _make_chain(self, specimens: Specimens, fitted: Iterate, horizon: int) -> Chain:
        self._sojourns, self._paces, spread = fitted.sojourns, STEADY, 0.0
        if self.adaptation == "bayes":
            durations = np.add.reduceat(fitted.occupancy, specimens.bounds[:-1], axis=1).T
            self._spread = spread = shared_spread(durations[specimens.failed], fitted.sojourns)
            self._paces = make_paces(spread, self._persistence, self._change, self.n_states_)
        hazards = weibull_hazards(at_each_pace(self._sojourns, spread, self._paces), horizon // 4)
        return make_chain(hazards, self._paces.first, self._paces.next, horizon)

    def _remaining_cells(self, history: Sample) -> np.ndarray:
        filtered = self._filter(history)
        if "paper" not in (self.adaptation, self.measure):
            return filtered.cdf
        cell, knots = cell_of(history.time, self.time_step_), self._chain.knots
        for stage in _paper.stages(filtered.states, cell):
            sojourns = self._adapted(stage, filtered.paces[stage.rows.start])
            if self.measure == "paper":
                elapsed, same = np.unique(cell[stage.rows] - stage.entered, return_inverse=True)
                pmf = _paper.prognostic_measure(sojourns, stage.state, elapsed, knots[-1])
                filtered.cdf[stage.rows] = pmf.cumsum(axis=1)[:, knots][same]
            elif stage.state:
                hazards = weibull_hazards(sojourns, knots[-1] // 4)
                chain = make_chain(hazards, STEADY.first, STEADY.next, knots[-1])
                so_far = history.take_rows(slice(stage.rows.stop))
                filtered.cdf[stage.rows] = self._filter(so_far, chain).cdf[stage.rows]
        return filtered.cdf

    def _adapted(self, stage: _paper.Stage, pace: np.ndarray) -> Sojourns:
        if self.adaptation == "paper" and stage.state:
            return _paper.adapt_next_scale(self._sojourns, stage.state - 1, stage.previous_sojourn)
        return replace(self._sojourns, scale=self._sojourns.scale * (pace @ self._paces.stretch))

"""The numerical parts of the hidden Markov and semi-Markov RUL models.

Time is counted in cells of a grid that is fixed at ``fit``. A specimen passes through every damage
state in order, stays at least one cell in each, and fails when it leaves the last.
"""

"""Acoustic emission hit tables."""

from os import PathLike

import numpy as np
import pandas as pd


def read_hits(path: str | PathLike[str], load_frequency: float | None = None) -> pd.DataFrame:
    """Read a Vallen file, indexed by seconds or, given the load frequency, by load cycles."""
    import vallenae

    with vallenae.io.PriDatabase(str(path)) as database:
        hits = database.read_hits(show_progress=False).set_index("time").astype(float)
    for column in ("amplitude", "threshold"):
        hits[column] = 20 * np.log10(hits[column] / 1e-6)
    if load_frequency is not None:
        hits.index = (hits.index * load_frequency).rename("cycles")
    return hits.dropna(axis="columns").sort_index(kind="stable")

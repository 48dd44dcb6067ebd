"""The package as a whole: what importing it costs, and whether its docs hold."""

import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.base import BaseEstimator

import shmkit

ROOT = Path(__file__).parents[1]
PACKAGES = (shmkit, shmkit.datasets, shmkit.io, shmkit.metrics, shmkit.plot)


def public(package):
    objects = {name: getattr(package, name) for name in package.__all__}
    return {name: value for name, value in objects.items() if callable(value)}


def words_of(*path):
    return set(re.findall(r"\w+", ROOT.joinpath(*path).read_text("utf-8")))


def test_importing_loads_neither_torch_nor_matplotlib():
    code = """
import sys
import shmkit
assert not {"torch", "matplotlib", "numba"} & set(sys.modules)
for name in shmkit.__all__:
    if "GAN" not in name and "LSTM" not in name:
        getattr(shmkit, name)
        assert not {"torch", "matplotlib"} & set(sys.modules), name
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_every_public_name_is_in_the_api_reference():
    names = {name for package in PACKAGES for name in public(package)}
    assert names - words_of("docs", "api", "index.rst") == set()


def test_every_estimator_metric_and_reader_is_in_the_breadth_benchmark():
    classes = {name: value for name, value in public(shmkit).items() if isinstance(value, type)}
    names = {name for name, value in classes.items() if issubclass(value, BaseEstimator)}
    names |= {*public(shmkit.metrics), *public(shmkit.io)}
    assert names - words_of("benchmarks", "breadth_cases.py") == set()


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_the_first_pages_run_as_written(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    plt.close("all")
    assert isinstance(names["rul"], shmkit.RULDistribution)
    assert names["synthetic"].ndim == 2

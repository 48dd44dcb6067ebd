"""Time every public estimator, metric and reader at three sizes, on one thread.

python benchmarks/breadth.py [part of a name ...]
"""

import subprocess
import sys
import warnings

import pandas as pd
from breadth_cases import CASES, SIZES
from common import cpu_time, peak_memory, show
from threadpoolctl import threadpool_limits


def milliseconds(work):
    """Quick work is repeated, and its best time taken."""
    first = cpu_time(work, 1)
    return 1000 * (min(first, cpu_time(work, 4)) if first < 0.6 else first)


def measure(case):
    row = {}
    for size in SIZES:
        work = case(size)
        if size == "small":
            work.alone()  # imports and compiles
        alone = row["alone (ms)", size] = milliseconds(work.alone)
        if work.in_pipeline:
            row["Pipeline (ms)", size] = milliseconds(work.in_pipeline)
        if work.peer:
            row["peer / alone", size] = milliseconds(work.peer) / alone
        if size != "small":
            row["peak (MB)", size] = peak_memory(work.alone) / 1e6
    return row


def import_times():
    """Milliseconds in a new process, after sklearn and pandas have been imported."""

    def once(statement):
        code = (
            "import time, pandas, sklearn.base; start = time.process_time();"
            f"{statement}; print(1000 * (time.process_time() - start))"
        )
        return float(subprocess.check_output([sys.executable, "-c", code]))

    names = ("AHSMMRegressor", "SpectralTranslator", "SSI", "StarGANTranslator")
    statements = ["import shmkit", *(f"from shmkit import {name}" for name in names)]
    return {statement: min(once(statement) for _ in range(3)) for statement in statements}


if __name__ == "__main__":
    wanted = sys.argv[1:]
    warnings.simplefilter("ignore")  # the smallest sizes are too small to identify every mode
    rows = {}
    for name, case in CASES.items():
        if not wanted or any(part in name for part in wanted):
            print(name, file=sys.stderr)
            with threadpool_limits(1):
                rows[name] = measure(case)
    table = pd.DataFrame(rows).T
    groups = ["alone (ms)", "Pipeline (ms)", "peak (MB)", "peer / alone"]
    columns = [(group, size) for group in groups for size in SIZES if (group, size) in table]
    show("Processor time", table[columns])
    if not wanted:
        show("Imports", {"ms": import_times()})

"""What the benchmarks share: real data, timing and printing."""

import os
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd


def data_path(*parts):
    if "SHMKIT_DATA" not in os.environ:
        sys.exit("Set SHMKIT_DATA to the folder of real data; see docs/benchmarks.md.")
    return Path(os.environ["SHMKIT_DATA"]).joinpath(*parts)


def best_time(work, repeats=3, clock=time.perf_counter):
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def cpu_time(work, repeats=3):
    """As best_time, for one-thread work: processor time is less disturbed by other programs."""
    return best_time(work, repeats, time.process_time)


def peak_memory(work):
    """The most that Python, NumPy and numba hold at once during the work, in bytes."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def show(title, table):
    def three_digits(value):
        if abs(value) >= 1000:
            return f"{value:,.0f}"
        return np.format_float_positional(value, 3, fractional=False, trim="-")

    print(f"\n{title}\n{pd.DataFrame(table).to_string(float_format=three_digits)}", flush=True)

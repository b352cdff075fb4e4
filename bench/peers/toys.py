"""A toy study in iminuit. Each core takes whole toys, with a likelihood by numba, and fits from the true values."""

import functools
import multiprocessing.util
import os
from concurrent.futures import ProcessPoolExecutor

import numba
import numpy as np

from peers import peaks
from peers.peaks import HIGH, LOW, MEAN, SIGMA, Floats

# Threads within so small a likelihood only cost time.
likelihood = numba.njit(fastmath=True, error_model="numpy")(peaks.gaussian_on_line.py_func)


def toy(rows: int, share: float, seed: int) -> float:
    rng = np.random.default_rng(seed)
    signal = rng.normal(MEAN, SIGMA, rng.poisson(share * rows))
    x = np.append(signal, rng.uniform(LOW, HIGH, rng.poisson((1 - share) * rows)))
    return peaks.minimise(lambda *parameters: likelihood(x, *parameters), rows, share, 0.0)


@functools.cache
def workers() -> ProcessPoolExecutor:
    """They are kept, so that a timed run pays neither for their start nor for compiling."""
    pool = ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn"))
    # A group runs in a child process, which waits for its own children and never calls `atexit`.
    multiprocessing.util.Finalize(pool, pool.shutdown, exitpriority=100)
    return pool


def study(toys: int, rows: int, share: float) -> Floats:
    """Each toy's fitted yield."""
    return np.array(list(workers().map(functools.partial(toy, rows, share), range(toys), chunksize=25)))

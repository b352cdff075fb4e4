"""Fits of a peak in iminuit. The likelihoods are numba's, on all cores, and the fits start from the true values."""

import math
from collections.abc import Callable

import boost_histogram as bh
import numba
import numpy as np
import numpy.typing as npt
from iminuit import Minuit
from iminuit.cost import ExtendedBinnedNLL
from scipy.special import ndtr

Floats = npt.NDArray[np.float64]
LOW, HIGH, MEAN, SIGMA, SLOPE = 0.42, 0.58, 0.498, 0.005, -8.0
ALPHA, N = 1.2, 4.0
SECOND_MEAN, C1 = 0.545, -0.3


@numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
def gaussian_on_line(x: Floats, signal: float, background: float, mean: float, sigma: float, c1: float) -> float:
    inside = 0.5 * (math.erf((HIGH - mean) / sigma / 2**0.5) - math.erf((LOW - mean) / sigma / 2**0.5))
    height, level, total = signal / (sigma * (2 * math.pi) ** 0.5 * inside), background / (HIGH - LOW), 0.0
    for i in numba.prange(len(x)):
        line = level * (1 + c1 * (2 * x[i] - LOW - HIGH) / (HIGH - LOW))
        total += math.log(height * math.exp(-0.5 * ((x[i] - mean) / sigma) ** 2) + line)
    return signal + background - total


@numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
def crystal_ball_on_exponential(
    x: Floats, signal: float, background: float, mean: float, sigma: float, slope: float
) -> float:
    """The tail is fixed, as it is from simulation."""
    joint, reach = math.exp(-0.5 * ALPHA**2), 1 + ALPHA / N * ((mean - LOW) / sigma - ALPHA)
    core = (math.pi / 2) ** 0.5 * (math.erf((HIGH - mean) / sigma / 2**0.5) + math.erf(ALPHA / 2**0.5))
    height = signal / (sigma * (core + joint * N / (ALPHA * (N - 1)) * (1 - reach ** (1 - N))))
    level, total = background * slope / (math.exp(slope * HIGH) - math.exp(slope * LOW)), 0.0
    for i in numba.prange(len(x)):
        t = (x[i] - mean) / sigma
        peak = math.exp(-0.5 * t * t) if t > -ALPHA else joint * (1 - ALPHA / N * (t + ALPHA)) ** -N
        total += math.log(height * peak + level * math.exp(slope * x[i]))
    return signal + background - total


@numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
def two_peaks(x: Floats, shared: Floats, own: Floats) -> float:
    """A Crystal Ball and a Gaussian on a Chebyshev polynomial of degree two."""
    mean, sigma, alpha, mean2, sigma2 = shared
    first, second, background, c1, c2 = own
    joint, reach = math.exp(-0.5 * alpha**2), 1 + alpha / N * ((mean - LOW) / sigma - alpha)
    core = (math.pi / 2) ** 0.5 * (math.erf((HIGH - mean) / sigma / 2**0.5) + math.erf(alpha / 2**0.5))
    height = first / (sigma * (core + joint * N / (alpha * (N - 1)) * (1 - reach ** (1 - N))))
    inside = 0.5 * (math.erf((HIGH - mean2) / sigma2 / 2**0.5) - math.erf((LOW - mean2) / sigma2 / 2**0.5))
    height2 = second / (sigma2 * (2 * math.pi) ** 0.5 * inside)
    level, total = background / ((HIGH - LOW) * (1 - c2 / 3)), 0.0
    for i in numba.prange(len(x)):
        t, u = (x[i] - mean) / sigma, (2 * x[i] - LOW - HIGH) / (HIGH - LOW)
        peak = math.exp(-0.5 * t * t) if t > -alpha else joint * (1 - alpha / N * (t + alpha)) ** -N
        other = math.exp(-0.5 * ((x[i] - mean2) / sigma2) ** 2)
        total += math.log(height * peak + height2 * other + level * (1 + c1 * u + c2 * (2 * u * u - 1)))
    return first + second + background - total


def fit_simultaneous(x: Floats, category: npt.NDArray[np.int32]) -> float:
    """The first yield of the first of two categories. The first steps are about the errors."""
    samples, rows = [x[category == 0], x[category == 1]], len(x) / 2
    own = [0.2 * rows, 0.1 * rows, 0.7 * rows, C1, 0]
    minuit = Minuit(
        lambda p: two_peaks(samples[0], p[:5], p[5:10]) + two_peaks(samples[1], p[:5], p[10:]),
        np.array([MEAN, SIGMA, ALPHA, SECOND_MEAN, SIGMA, *own, *own]),
    )
    minuit.errordef, minuit.strategy = Minuit.LIKELIHOOD, 0
    minuit.errors = np.array([0.02, 0.02, 10, 0.02, 0.02] + 2 * [rows, rows, rows, 2, 2]) / rows**0.5
    minuit.migrad().hesse()
    assert minuit.valid
    return float(minuit.values[5])


def minimise(cost: Callable[..., float], rows: int, share: float, shape: float) -> float:
    """The signal's yield. The first steps are about the errors."""
    names = ["signal", "background", "mean", "sigma", "shape"]
    minuit = Minuit(cost, share * rows, (1 - share) * rows, MEAN, SIGMA, shape, name=names)
    if not isinstance(cost, ExtendedBinnedNLL):
        minuit.errordef = Minuit.LIKELIHOOD
    minuit.errors = np.array([rows, rows, 0.003 / share, 0.003 / share, 20 if shape else 2]) / rows**0.5
    minuit.limits = [(0, None), (0, None), (0.48, 0.52), (0.001, 0.02), None]
    minuit.strategy = 0
    minuit.migrad().hesse()
    assert minuit.valid
    return float(minuit.values["signal"])


def fit_gaussian(x: Floats, share: float) -> float:
    return minimise(lambda *parameters: gaussian_on_line(x, *parameters), len(x), share, 0.0)


def fit_crystal_ball(x: Floats, share: float) -> float:
    return minimise(lambda *parameters: crystal_ball_on_exponential(x, *parameters), len(x), share, SLOPE)


def fit_binned(x: Floats, share: float) -> float:
    def integral(edges: Floats, signal: float, background: float, mean: float, sigma: float, c1: float) -> Floats:
        u = (2 * edges - LOW - HIGH) / (HIGH - LOW)
        return signal * ndtr((edges - mean) / sigma) + background * (u + 0.5 * c1 * u * u) / 2

    counts = bh.Histogram(bh.axis.Regular(100, LOW, HIGH)).fill(x, threads=2)
    return minimise(ExtendedBinnedNLL(counts.values(), counts.axes[0].edges, integral), len(x), share, 0.0)

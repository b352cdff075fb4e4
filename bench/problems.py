"""Toy problems of classification. Each draws features, a row for each candidate, and labels."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Problem: TypeAlias = Callable[[np.random.Generator, int], tuple[Array, Array]]


def decays(rng: np.random.Generator, rows: int, true_share: float = 1 / 12) -> tuple[Array, Array]:
    """The seven variables of V0 candidates, with the long tails and the correlations of real ones."""
    label = rng.random(rows) < true_share
    d = 1 + rng.exponential(np.where(label, 8.0, 3.0))
    blur = 0.3 * np.sqrt(1 + d / 10) * rng.lognormal(0, 0.4, rows)
    dca_pos = np.hypot(np.where(label, 0.08 * d * rng.rayleigh(1, rows), 0), blur * rng.rayleigh(1, rows))
    dca_neg = np.hypot(np.where(label, 3 * dca_pos * rng.random(rows), 0), 2 * blur * rng.rayleigh(1, rows))
    dr = np.abs(rng.normal(0, blur * np.where(label, 0.5, 1.0)))
    b = np.where(label, blur * rng.rayleigh(1, rows), np.abs(dca_pos + 0.3 * dca_neg * rng.normal(0, 1, rows)))
    d_pair = np.abs(dca_neg + dca_pos * np.where(label, 1, rng.uniform(-1, 1, rows))) + blur * rng.random(rows)
    chi2_ndof = (2 * dr / blur) ** 2 * rng.lognormal(0, 0.3, rows)
    return np.stack([d, b, dr, d_pair, dca_pos, dca_neg, chi2_ndof]).T, label


def haystack(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """The variables of V0 candidates among many that mean nothing."""
    x, label = decays(rng, rows, 0.5)
    return np.vstack([x.T, rng.lognormal(size=(features - x.shape[1], rows))]).T, label


def shells(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """The classes differ only in their spread."""
    label = rng.random(rows) < 0.5
    return rng.normal(size=(rows, features)) * np.where(label, 1.0, 1.3)[:, None], label


def resonance(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """A rare peak in a mass that no feature shows alone, among skewed spectators."""
    label, x = rng.random(rows) < 0.03, rng.lognormal(0, 0.7, (rows, features))
    x[:, 2] = np.where(label, rng.normal(1, 0.15, rows), rng.exponential(2, rows)) / np.sqrt(x[:, 0] * x[:, 1])
    return x, label


def rules(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """Counts and flags, under rules of three conditions each."""
    x = rng.poisson(np.geomspace(0.5, 20, features), (rows, features)).astype(float)
    high = x > np.median(x, axis=0)
    odds = sum(rng.normal(0, 2) * high[:, rng.choice(features, 3, replace=False)].all(axis=1) for _ in range(20))
    return x, odds - np.mean(odds) + rng.logistic(size=rows) > 0


def teacher(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """A random network's verdict on correlated features with long tails."""
    x = rng.standard_t(3, (rows, features)) @ (np.eye(features) + rng.normal(0, 0.2, (features, features)))
    odds = np.tanh(x @ rng.normal(0, features**-0.5, (features, 12))) @ rng.normal(0, 1.5, 12)
    return x, odds + rng.logistic(size=rows) > 1


def spiral(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """Fine structure in two features, and noise in the rest."""
    x = rng.normal(size=(rows, features))
    return x, 3 * np.sin(np.arctan2(x[:, 0], x[:, 1]) + 5 * np.hypot(x[:, 0], x[:, 1])) + rng.logistic(size=rows) > 0


def species(rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
    """Pions, kaons, protons and electrons, by their energy loss and a time of flight that a third of them lack."""
    label, momentum = rng.choice(4, rows, p=[0.7, 0.15, 0.1, 0.05]), rng.lognormal(0, 0.6, rows)
    boost = momentum / np.array([0.14, 0.494, 0.938, 0.0005])[label]
    beta2 = boost**2 / (1 + boost**2)
    loss = (8 + 2 * np.log(np.minimum(boost, 100)) - beta2) / beta2 * rng.normal(1, 0.07, rows)
    flight = np.where(rng.random(rows) < 1 / 3, np.nan, beta2**-0.5 + rng.normal(0, 0.01, rows))
    return np.column_stack([momentum, loss, flight, rng.normal(size=(rows, 2))]), label


def committee(rng: np.random.Generator, rows: int, features: int, classes: int) -> tuple[Array, Array]:
    """A random network's choice among several classes."""
    x = rng.standard_t(4, (rows, features))
    odds = np.tanh(x @ rng.normal(0, features**-0.5, (features, 12))) @ rng.normal(0, 2, (12, classes))
    return x, (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)


PEAK, PEAK_WIDTH = 0.45, 0.03


def sculpting(rng: np.random.Generator, rows: int, true_share: float = 0.25) -> tuple[Array, Array]:
    """Two momenta and an angle, from which a classifier can work out the mass. That is the last column, from 0 to 1."""
    label = rng.random(rows) < true_share
    falling = -np.log1p(rng.random(rows) * np.expm1(-1.5)) / 1.5
    mass = np.where(label, rng.normal(PEAK, PEAK_WIDTH, rows), falling)
    first, second = rng.lognormal(0.3 * label, 0.4, (2, rows))
    angle = (mass + 0.5) / np.sqrt(first * second) * rng.lognormal(0, 0.02, rows)
    return np.stack([first, second, angle, rng.exponential(1 + 1.5 * label), rng.normal(0.6 * label), mass]).T, label


def kinematics(rng: np.random.Generator, rows: int, is_data: bool) -> Array:
    """Five variables whose spectra and correlations differ between simulation and data."""
    pt, (noise, shape) = rng.gamma(3, 1 + 0.25 * is_data, rows), rng.normal(size=(2, rows))
    eta = rng.normal(0.1 * pt, 1 - 0.1 * is_data)
    tracks = rng.negative_binomial(5, 0.1 - 0.025 * is_data, rows)
    return np.stack([pt, eta, tracks, np.exp(0.5 * noise + 0.1 * is_data * shape), shape]).T

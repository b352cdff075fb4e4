"""The shapes of `fit` against scipy's densities, and its values and errors against iminuit."""

import numpy as np
import polars as pl
import pytest
from iminuit import Minuit
from scipy import integrate, special, stats

LOW, HIGH = 1.0, 3.0
GRID = np.linspace(LOW, HIGH, 40_001)


def argus(x, end, c):
    u = np.maximum(1 - (x / end) ** 2, 0)
    return x * np.sqrt(u) * np.exp(c * u)


def dstar(x, threshold, c, a, b):
    ratio = x / threshold
    return np.where(x > threshold, (1 - np.exp(-(x - threshold) / c)) * ratio**a + b * (ratio - 1), 0)


def bernstein(x, c1, c2):
    return sum(c * stats.binom.pmf(k, 2, (x - LOW) / (HIGH - LOW)) for k, c in enumerate([1, c1, c2]))


def decay(x, lifetime, resolution, bias):
    return stats.exponnorm.pdf(x, lifetime / resolution, bias, resolution)


SHAPES = {
    "shape: voigtian": (
        lambda x, mean, sigma, width: special.voigt_profile(x - mean, sigma, width / 2),
        {"mean": 2, "sigma": 0.05, "width": 0.06},
    ),
    "shape: breit_wigner": (lambda x, mean, width: stats.cauchy.pdf(x, mean, width / 2), {"mean": 2.2, "width": 0.02}),
    "shape: relativistic_breit_wigner": (
        lambda x, mean, width: stats.rel_breitwigner.pdf(x, mean / width, scale=width),
        {"mean": 1.7, "width": 0.15},
    ),
    "shape: johnson": (
        lambda x, mu, scale, gamma, delta: stats.johnsonsu.pdf(x, gamma, delta, mu, scale),
        {"mu": 2, "lambda": 0.1, "gamma": 0.5, "delta": 1.2},
    ),
    "shape: argus": (argus, {"end": 3.05, "c": -2}),
    "shape: dstar": (dstar, {"threshold": 0.95, "c": 0.3, "a": -1, "b": 0.2}),
    "shape: chebyshev, degree: 3": (
        lambda x, *c: np.polynomial.chebyshev.chebval(x - 2, [1, *c]),
        {"c1": -0.4, "c2": 0.2, "c3": 0.1},
    ),
    "shape: bernstein, degree: 2": (bernstein, {"c1": 3, "c2": 0.5}),
    "shape: decay": (decay, {"lifetime": 0.4, "resolution": 0.05, "bias": 1.3}),
    "shape: decay, acceptance: 1 - exp(-k * (x - 1))": (
        lambda x, *p: decay(x, *p[:3]) * (1 - np.exp(-p[3] * (x - 1))),
        {"lifetime": 0.4, "resolution": 0.1, "bias": 1.2, "k": 3},
    ),
}
# The others are too correlated for Minuit's differences to give their errors to 1%.
FIXED = {"threshold", "b", "k", "end"}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_agrees_with_scipy_and_iminuit(run, tmp_path, shape):
    function, truth = SHAPES[shape]

    def density(x, values):
        return function(x, *values) / integrate.simpson(function(GRID, *values), x=GRID)

    below = integrate.cumulative_trapezoid(density(GRID, truth.values()), GRID, initial=0)
    x = np.interp(np.random.default_rng(1).random(5000), below, GRID)
    pl.DataFrame({"x": x}).write_parquet(tmp_path / "data.parquet")
    fixed = ", ".join(f"s.{name}: {value}" for name, value in truth.items() if name in FIXED)
    start = "s.resolution: 0.08, s.bias: 1.25" if "decay" in shape else ""
    results = run(f"""
stages:
  data: {{uses: read, with: {{path: data.parquet}}}}
  fit:
    uses: fit
    in: data
    with: {{observables: {{x: [{LOW}, {HIGH}]}}, components: {{s: {{{shape}}}}}, fix: {{{fixed}}}, start: {{{start}}}}}
publish: {{fit.parquet: fit, curves.parquet: fit.curves}}
""")
    ours = pl.read_parquet(results / "fit.parquet").row(0, named=True)
    curves = pl.read_parquet(results / "curves.parquet")
    fitted = [ours[f"s.{name}"] for name in truth]
    assert curves["total"].to_numpy() == pytest.approx(len(x) * density(curves["x"].to_numpy(), fitted), rel=1e-5)

    minuit = Minuit(lambda values: -np.log(density(x, values)).sum(), list(truth.values()))
    minuit.errordef, minuit.strategy, minuit.tol = Minuit.LIKELIHOOD, 2, 1e-3
    minuit.fixed = [name in FIXED for name in truth]
    minuit.migrad().hesse()
    assert minuit.valid and ours["held"] == ""
    for name, value, error in zip(truth, minuit.values, minuit.errors, strict=True):
        if name not in FIXED:
            assert ours[f"s.{name}"] == pytest.approx(value, abs=0.01 * error), name
            assert ours[f"s.{name}_error"] == pytest.approx(error, rel=0.01), name

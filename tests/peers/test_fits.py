"""`fit_mass` against iminuit, `fit_curve` against scipy, and `histogram` against numpy."""

import numpy as np
import polars as pl
import pytest
from iminuit import Minuit
from iminuit.cost import ExtendedUnbinnedNLL
from scipy import optimize, stats

READ = "stages:\n  data: {uses: read, with: {path: data.parquet}}\n"


def result(run, kind, settings):
    folder = run(f"{READ}  out: {{uses: {kind}, in: data, with: {{{settings}}}}}\npublish: {{out.parquet: out}}")
    return pl.read_parquet(folder / "out.parquet")


def within(distribution, x, ends):
    return distribution.pdf(x) / np.diff(distribution.cdf(ends))


def assert_agrees_with_minuit(ours, masses, density, start, errors_within):
    minuit = Minuit(ExtendedUnbinnedNLL(masses, density), **start)
    minuit.strategy, minuit.tol = 2, 1e-4
    minuit.migrad().hesse()
    assert minuit.valid and ours["status"][0] == "converged"
    for name in start:
        assert ours[name][0] == pytest.approx(minuit.values[name], abs=0.005 * minuit.errors[name])
        assert ours[f"{name}_error"][0] == pytest.approx(minuit.errors[name], rel=errors_within)


def test_the_alice_k0s_peak(run, tmp_path, data):
    table = pl.read_parquet(data / "alice-v0s" / "v0s.parquet", columns=["mass_k0s"])
    table.write_parquet(tmp_path / "data.parquet")
    masses, ends = table["mass_k0s"].to_numpy().astype(float), [0.45, 0.55]

    def density(x, signal, mean, sigma, background, c1):
        line = (1 + c1 * (x - 0.5) / 0.05) / 0.1
        return signal + background, signal * within(stats.norm(mean, sigma), x, ends) + background * line

    ours = result(run, "fit_mass", f"column: mass_k0s, range: {ends}")
    start = {"signal": 800, "mean": 0.498, "sigma": 0.005, "background": 800, "c1": 0.1}
    assert_agrees_with_minuit(ours, masses[(masses >= 0.45) & (masses <= 0.55)], density, start, 0.002)


def test_a_crystal_ball_on_an_exponential(run, tmp_path):
    rng, ends = np.random.default_rng(1), [5000, 5600]
    peak = stats.crystalball(1.3, 3, 5280, 15).rvs(15_000, random_state=rng)
    masses = np.concatenate([peak, 5000 + rng.exponential(300, 8000)])
    pl.DataFrame({"m": masses}).write_parquet(tmp_path / "data.parquet")

    def density(x, signal, mean, sigma, alpha, n, background, slope):
        shapes = stats.crystalball(alpha, n, mean, sigma), stats.expon(5000, -1 / slope)
        return signal + background, signal * within(shapes[0], x, ends) + background * within(shapes[1], x, ends)

    ours = result(run, "fit_mass", f"column: m, range: {ends}, signal: crystal_ball, background: exponential")
    start = {"signal": 15e3, "mean": 5280, "sigma": 15, "alpha": 1.3, "n": 3, "background": 7e3, "slope": -1 / 300}
    # The second derivative jumps where the tail begins, so a Hessian depends a little on the length of its steps.
    assert_agrees_with_minuit(ours, masses[(masses >= 5000) & (masses <= 5600)], density, start, 0.03)


@pytest.mark.parametrize("has_errors", [True, False])
def test_a_beta_function(run, tmp_path, has_errors):
    def model(x, n, u1, u2):
        return n * x ** (u1 - 1) * (1 - x) ** (u2 - 1)

    x = np.linspace(0.01, 0.99, 50)
    y = np.random.default_rng(2).poisson(model(x, 3000, 0.63, 0.86)).astype(float)
    errors = {"y_error": np.sqrt(y)} if has_errors else {}
    pl.DataFrame({"p": x, "y": y, **errors}).write_parquet(tmp_path / "data.parquet")
    ours = result(run, "fit_curve", "x: p, y: y, model: n * p**(u1-1) * (1-p)**(u2-1), start: {n: 1, u1: 1, u2: 1}")
    values, covariance = optimize.curve_fit(model, x, y, [3000, 0.6, 0.9], errors.get("y_error"), has_errors)
    assert ours.select("n", "u1", "u2").row(0) == pytest.approx(values, rel=1e-5)
    assert ours.select("n_error", "u1_error", "u2_error").row(0) == pytest.approx(np.diag(covariance) ** 0.5, rel=1e-4)


def test_a_weighted_histogram_of_several_parts(run, tmp_path):
    x, w = np.random.default_rng(3).normal(size=(2, 200_000))
    pl.DataFrame({"x": x, "w": w}).write_parquet(tmp_path / "data.parquet")
    ours = result(run, "histogram", "column: x, bins: 37, range: [-2, 3], weight: w")
    assert ours["count"].to_numpy() == pytest.approx(np.histogram(x, 37, (-2, 3), weights=w)[0])
    assert ours["count_error"].to_numpy() ** 2 == pytest.approx(np.histogram(x, 37, (-2, 3), weights=w * w)[0])

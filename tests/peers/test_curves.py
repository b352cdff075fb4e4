"""`fit_curve` against SciPy and NumPy: a blast wave with its integrals, errors in x, and ill-conditioned lines."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate, optimize, special

BLAST_WAVE = """
      model: >-
        norm * x * hypot(x, 0.938) * r * TMath::BesselI0(x * sinh(atanh(beta * r**n)) / t)
        * TMath::BesselK1(hypot(x, 0.938) * cosh(atanh(beta * r**n)) / t)
      over: {r: [0, 1]}
      start: {norm: 1e6, beta: 0.8, n: 1, t: 0.12}
      bounds: {beta: [0, 0.99]}
      integrals: {total: {range: [0, .inf]}, moment: {range: [0, .inf], times: x}}
      derive: {mean: moment / total}"""


def fit(run, folder, settings, **columns):
    pl.DataFrame(columns).write_parquet(folder / "data.parquet")
    results = run(f"""stages:
  data: {{uses: read, with: {{path: data.parquet}}}}
  out:
    uses: fit_curve
    in: data
    with:
      x: x
      y: y{settings}
publish: {{out.parquet: out, covariance.parquet: out.covariance}}""")
    return pl.read_parquet(results / "out.parquet").row(0, named=True), pl.read_parquet(results / "covariance.parquet")


def blast_wave(pt, norm, beta, n, t):
    def ring(r):
        rho, mt = np.arctanh(beta * r**n), np.hypot(pt, 0.938)
        return r * pt * mt * special.i0(pt * np.sinh(rho) / t) * special.k1(mt * np.cosh(rho) / t)

    return norm * integrate.quad_vec(ring, 0, 1, epsrel=1e-11)[0]


def test_a_blast_wave_with_its_yield_and_mean(run, tmp_path):
    x, truth = np.linspace(0.3, 3, 28), [3e6, 0.88, 0.72, 0.095]
    errors = 0.02 * blast_wave(x, *truth)
    y = np.random.default_rng(1).normal(blast_wave(x, *truth), errors)
    ours, covariance = fit(run, tmp_path, BLAST_WAVE, x=x, y=y, y_error=errors)
    values, theirs = optimize.curve_fit(blast_wave, x, y, truth, errors, True, ftol=1e-13, xtol=1e-13)
    names = ["norm", "beta", "n", "t"]
    assert [ours[name] for name in names] == pytest.approx(values, rel=1e-3)
    assert covariance.filter(pl.col.parameter.is_in(names)).select(names).to_numpy() == pytest.approx(theirs, rel=5e-3)

    nodes, weights = special.roots_legendre(200)

    def summary(at):
        spectrum = 10 * weights * blast_wave(10 * (nodes + 1), *at)
        return np.array([spectrum.sum(), (10 * (nodes + 1) * spectrum).sum() / spectrum.sum()])

    slopes = np.array(
        [(summary(values + step) - summary(values - step)) / (2 * step.sum()) for step in np.diag(1e-6 * values)]
    )
    assert [ours["total"], ours["mean"]] == pytest.approx(summary(values), rel=1e-5)
    assert [ours["total_error"], ours["mean_error"]] == pytest.approx(
        np.diag(slopes.T @ theirs @ slopes) ** 0.5, rel=5e-3
    )


def test_errors_in_x_give_the_effective_variance(run, tmp_path):
    rng, true_x = np.random.default_rng(2), np.linspace(0, 4, 40)
    x, y = rng.normal(true_x, 0.05), rng.normal(9 * np.exp(-true_x / 1.5), 0.1)
    settings = "\n      x_error: 0.05\n      y_error: 0.1\n      model: a * exp(-x / tau)\n      start: {a: 1, tau: 1}"
    ours, _ = fit(run, tmp_path, settings, x=x, y=y)

    def residuals(at):
        model = at[0] * np.exp(-x / at[1])
        return (model - y) / np.hypot(0.1, 0.05 * model / at[1])

    theirs = optimize.least_squares(residuals, [9, 1.5], ftol=1e-14)
    assert [ours["a"], ours["tau"], ours["chi2"]] == pytest.approx([*theirs.x, 2 * theirs.cost], rel=1e-6)
    errors = np.diag(np.linalg.inv(theirs.jac.T @ theirs.jac)) ** 0.5
    assert [ours["a_error"], ours["tau_error"]] == pytest.approx(errors, rel=1e-5)
    assert ours["p_value"] == pytest.approx(special.chdtrc(38, ours["chi2"]))


@pytest.mark.parametrize(("degree", "span"), [(1, 3e4), (1, 100), (2, 1e5)])
def test_a_polynomial_in_unix_time(run, tmp_path, degree, span):
    since = np.linspace(0, span, 500)
    y = np.random.default_rng(3).normal(3 + since / span + (since / span) ** 2 * (degree - 1), 0.05)
    model = " + ".join(f"c{power} * x**{power}" for power in range(degree + 1))
    start = ", ".join(f"c{power}: 0" for power in range(degree + 1))
    ours, _ = fit(run, tmp_path, f"\n      model: {model}\n      start: {{{start}}}", x=1.6e9 + since, y=y)
    values, covariance = np.polyfit(since, y, degree, cov=True)
    assert ours[f"c{degree}"] == pytest.approx(values[0], abs=0.01 * covariance[0, 0] ** 0.5)
    assert ours[f"c{degree}_error"] == pytest.approx(covariance[0, 0] ** 0.5, rel=1e-3)

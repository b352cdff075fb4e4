"""`fit_v0` against SciPy: a general least-squares fit of a vertex and two momenta, and the closest approach."""

import numpy as np
import polars as pl
from scipy.linalg import expm
from scipy.optimize import least_squares

NAMES = ["x", "y", "z", "px", "py", "pz"]
MASSES = [0.93827209, 0.13957039]
FIELD = np.array([0.3, 1.3, -0.4])

PIPELINE = """
stages:
  tracks: {uses: read, with: {path: tracks.parquet}}
  v0:
    uses: fit_v0
    in: tracks
    with: {decay: lambda, field: [0.3, 1.3, -0.4], primary_vertex: [0, 0, 0], extra: "*"}
publish: {v0.parquet: v0}
"""


def moved(state, charge, t):
    """Solves the equations of motion, in which t is the path over the momentum."""
    motion = np.zeros((6, 6))
    motion[:3, 3:] = np.eye(3)
    motion[3:, 3:] = 0.00299792458 * charge * np.cross(np.eye(3), FIELD).T
    return expm(motion * t) @ state


def mass(momenta):
    energy = sum(np.sqrt(p @ p + m * m) for p, m in zip(momenta.reshape(2, 3), MASSES, strict=True))
    return np.sqrt(energy**2 - np.sum((momenta[:3] + momenta[3:]) ** 2))


def states(fit):
    """The tracks at their given points, from the vertex, two momenta and two values of t."""
    return [moved(np.r_[fit[:3], fit[3 + 3 * i : 6 + 3 * i]], (1, -1)[i], fit[9 + i]) for i in range(2)]


def test_the_fit_is_the_least_squares_solution(run, tmp_path):
    rng, rows, expected = np.random.default_rng(1), [], []
    for event in range(25):
        truth = np.r_[rng.normal(0, 3, 3), rng.normal([0, 0, 1.5, 0, 0, 0.3], 0.15), rng.uniform(-10, 20, 2)]
        roots = [rng.normal(size=(6, 6)) * np.c_[[0.01] * 3 + [0.0005] * 3] for _ in range(2)]
        measured = [state + root @ rng.normal(size=6) for state, root in zip(states(truth), roots, strict=True)]
        for charge, state, root in zip((1, -1), measured, roots, strict=True):
            upper = {f"cov_{NAMES[i]}_{NAMES[j]}": root[i] @ root[j] for i in range(6) for j in range(i, 6)}
            rows.append({"event": event, "charge": charge, **dict(zip(NAMES, state, strict=True)), **upper})

        def pulls(fit, measured=measured, roots=roots):
            return np.concatenate(
                [np.linalg.solve(r, s - m) for r, s, m in zip(roots, states(fit), measured, strict=True)]
            )

        def gap(t, measured=measured):
            return (moved(measured[0], 1, t[0]) - moved(measured[1], -1, t[1]))[:3]

        fit = least_squares(pulls, truth, "3-point", x_scale="jac", ftol=1e-14, xtol=1e-14)
        covariance = np.linalg.inv(fit.jac.T @ fit.jac)
        gradient = np.array([(mass(fit.x[3:9] + h) - mass(fit.x[3:9] - h)) / 2e-6 for h in 1e-6 * np.eye(6)])
        errors = np.sqrt([*np.diag(covariance)[:3], gradient @ covariance[3:9, 3:9] @ gradient])
        dr = np.linalg.norm(least_squares(gap, -truth[9:], "3-point", ftol=1e-14, xtol=1e-14, gtol=1e-14).fun)
        expected.append([*fit.x[:3], mass(fit.x[3:9]), *errors, 2 * fit.cost, dr])
    pl.DataFrame(rows).write_parquet(tmp_path / "tracks.parquet")

    found, expected = pl.read_parquet(run(PIPELINE) / "v0.parquet"), np.array(expected)
    values, errors = found.select("x", "y", "z", "mass"), found.select("x_error", "y_error", "z_error", "mass_error")
    misses = np.abs((values.to_numpy() - expected[:, :4]) / expected[:, 4:8])
    assert misses.max() < 0.05 and np.median(misses) < 0.002
    np.testing.assert_allclose(errors.to_numpy(), expected[:, 4:8], rtol=0.01)
    np.testing.assert_allclose(found["chi2_ndof"], expected[:, 8], rtol=0.02, atol=0.002)
    np.testing.assert_allclose(found["dr"], expected[:, 9], atol=2e-6)

"""`fit_decay` against general least-squares fits in SciPy, of all the tracks of a chain at once."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import least_squares

NAMES = ["x", "y", "z", "px", "py", "pz"]
PION, KAON, PROTON, LAMBDA = 0.13957039, 0.493677, 0.93827209, 1.115683
FIELD = np.array([0.3, -0.4, 1.3])
RIGIDITY = 0.00299792458
VERTEX_ERROR = 0.005
# A constraint is a measurement that is this much better than any other.
STIFF = 1e-7


def moved(position, momentum, charge, t):
    """Solves the equations of motion, in which t is the path over the momentum."""
    motion = np.zeros((6, 6))
    motion[:3, 3:] = np.eye(3)
    motion[3:, 3:] = RIGIDITY * charge * np.cross(np.eye(3), FIELD).T
    return expm(motion * t) @ np.r_[position, momentum]


def mass(momenta, masses):
    energy = sum(np.sqrt(p @ p + m * m) for p, m in zip(momenta, masses, strict=True))
    return np.sqrt(energy**2 - np.sum(np.sum(momenta, axis=0) ** 2))


class ThreeProngs:
    """The parameters are the vertex, three momenta and three values of t."""

    charges = (-1, 1, 1)
    settings = ({"products": {"k": {"particle": "K-"}, "pi1": {"particle": "pi+"}, "pi2": {"particle": "pi+"}}},)

    def draw(self, rng):
        return np.r_[rng.normal(0, 3, 3), rng.normal([1, 0, 0.5] * 3, 0.3), rng.uniform(-10, 20, 3)]

    def states(self, fit):
        return [moved(fit[:3], fit[3 + 3 * i : 6 + 3 * i], self.charges[i], fit[12 + i]) for i in range(3)]

    def constraints(self, fit, primary):
        return []

    def results(self, fit):
        momenta = fit[3:12].reshape(3, 3)
        return np.r_[fit[:3], momenta.sum(axis=0), mass(momenta, [KAON, PION, PION])]


class Conversion(ThreeProngs):
    """The parameters are the vertex, the first momentum, the second's size over the first's, and two values of t."""

    charges = (1, -1)
    settings = ({"products": {"pos": {"particle": "e+"}, "neg": {"particle": "e-"}}, "collinear": True},)

    def draw(self, rng):
        return np.r_[rng.normal(0, 3, 3), rng.normal([0.6, 0, 0], 0.1), rng.uniform(0.3, 0.7), rng.uniform(5, 20, 2)]

    def states(self, fit):
        return [moved(fit[:3], fit[3:6], 1, fit[7]), moved(fit[:3], fit[3:6] * fit[6], -1, fit[8])]

    def results(self, fit):
        return np.r_[fit[:3], fit[3:6] * (1 + fit[6]), 0.000510999 * (1 + fit[6]) / np.sqrt(fit[6])]


class Cascade:
    """The parameters are the Xi's vertex, three momenta, and t for the three tracks, the Lambda and the Xi."""

    charges = (1, -1, -1)
    settings = (
        {"products": {"p": {"particle": "p+"}, "pi": {"particle": "pi-", "cuts": ["track == 1"]}}},
        {
            "products": {
                "lambda": {"from": "fit0", "particle": "Lambda", "constrain_mass": True},
                "bachelor": {"particle": "pi-"},
            },
            "constrain_pointing": True,
        },
    )

    def draw(self, rng):
        # The Lambda's products have 0.1006 GeV across its flight, and no momentum along it in its own frame.
        flight = rng.normal([1.5, 0, 0.5], 0.2)
        across = np.cross(flight, rng.normal(size=3))
        share = (LAMBDA**2 + PROTON**2 - PION**2) / (2 * LAMBDA**2)
        proton = share * flight + np.sqrt((share * LAMBDA) ** 2 - PROTON**2) * across / np.linalg.norm(across)
        bachelor = rng.normal([0.3, 0.15, 0], 0.05)
        t = rng.uniform(2, 8, 5)
        xi = moved(np.zeros(3), flight + bachelor, -1, -t[4])
        return np.r_[-xi[:3], proton, flight - proton, bachelor, t]

    def states(self, fit):
        proton, pion, bachelor = fit[3:12].reshape(3, 3)
        decay = fit[:3] + (proton + pion) * fit[15]
        return [
            moved(decay, proton, 1, fit[12]),
            moved(decay, pion, -1, fit[13]),
            moved(fit[:3], bachelor, -1, fit[14]),
        ]

    def constraints(self, fit, primary):
        momenta = fit[3:12].reshape(3, 3)
        origin = moved(fit[:3], momenta.sum(axis=0), -1, -fit[16])[:3]
        return np.r_[(mass(momenta[:2], [PROTON, PION]) - LAMBDA) / STIFF, (origin - primary) / VERTEX_ERROR]

    def results(self, fit):
        momenta = fit[3:12].reshape(3, 3)
        return np.r_[fit[:3], momenta.sum(axis=0), mass([momenta[0] + momenta[1], momenta[2]], [LAMBDA, PION])]


def varying_field(position):
    x, _, z = position
    return np.array([0.002 * z, 0.5 + 0.01 * z, 0.1 + 0.002 * x])


class InFieldMap(ThreeProngs):
    def draw(self, rng):
        return np.r_[rng.normal(0, 3, 3), rng.normal([0, 0, 2] * 3, 0.3), rng.uniform(20, 40, 3)]

    def states(self, fit):
        def state(i):
            def force(_, s):
                return np.r_[s[3:], RIGIDITY * self.charges[i] * np.cross(s[3:], varying_field(s[:3]))] * fit[12 + i]

            start = np.r_[fit[:3], fit[3 + 3 * i : 6 + 3 * i]]
            return solve_ivp(force, (0, 1), start, "DOP853", first_step=1, rtol=1e-7, atol=1e-7).y[:, -1]

        return [state(i) for i in range(3)]


@pytest.mark.parametrize(
    "model", [ThreeProngs(), Conversion(), Cascade(), InFieldMap()], ids=lambda m: type(m).__name__
)
def test_the_fit_is_the_least_squares_solution(run, tmp_path, model):
    rng, tracks, vertices, expected = np.random.default_rng(1), [], [], []
    for event in range(2 if isinstance(model, InFieldMap) else 4):
        truth, primary = model.draw(rng), rng.normal(0, VERTEX_ERROR, 3)
        roots = [rng.normal(size=(6, 6)) * np.c_[[0.003] * 3 + [0.0003] * 3] for _ in model.charges]
        measured = [state + root @ rng.normal(size=6) for state, root in zip(model.states(truth), roots, strict=True)]
        for track, (charge, state, root) in enumerate(zip(model.charges, measured, roots, strict=True)):
            upper = {f"cov_{NAMES[i]}_{NAMES[j]}": root[i] @ root[j] for i in range(6) for j in range(i, 6)}
            tracks.append(
                {"event": event, "track": track, "charge": charge} | dict(zip(NAMES, state, strict=True)) | upper
            )
        variances = {f"cov_{name}_{name}": VERTEX_ERROR**2 for name in "xyz"}
        vertices.append({"event": event} | dict(zip("xyz", primary, strict=True)) | variances)

        def pulls(fit, measured=measured, roots=roots, primary=primary):
            misses = [np.linalg.solve(r, s - m) for r, s, m in zip(roots, model.states(fit), measured, strict=True)]
            return np.concatenate([*misses, model.constraints(fit, primary)])

        fit = least_squares(pulls, truth, "3-point", method="lm", x_scale="jac", ftol=1e-11, xtol=1e-11)
        steps = 1e-6 * np.eye(len(truth))
        gradient = np.array([(model.results(fit.x + h) - model.results(fit.x - h)) / 2e-6 for h in steps]).T
        root = gradient @ np.linalg.pinv(fit.jac)
        expected.append((model.results(fit.x), root @ root.T, 2 * fit.cost))
    pl.DataFrame(tracks).write_parquet(tmp_path / "tracks.parquet")
    pl.DataFrame(vertices).write_parquet(tmp_path / "vertices.parquet")

    inputs, common = {"tracks": "tracks", "vertices": "vertices"}, {"field": list(FIELD)}
    if isinstance(model, InFieldMap):
        grid = [(x, z, *varying_field((x, 0, z))) for z in (200.0, -50.0, 30.0) for x in (-100.0, 100.0)]
        pl.DataFrame(grid, ["x", "z", "bx", "by", "bz"], orient="row").write_parquet(tmp_path / "field_map.parquet")
        inputs, common = inputs | {"field_map": "field_map"}, {}
    stages = {name: {"uses": "read", "with": {"path": f"{name}.parquet"}} for name in inputs}
    for step, settings in enumerate(model.settings):
        stages[f"fit{step}"] = {"uses": "fit_decay", "in": inputs, "with": common | settings | {"daughters": ["c*"]}}
        inputs = inputs | {f"fit{step}": f"fit{step}"}
    found = pl.read_parquet(run(json.dumps({"stages": stages, "publish": {"a.parquet": f"fit{step}"}})) / "a.parquet")

    names = [*NAMES, "mass"]
    for row, (values, covariance, chi2) in zip(found.iter_rows(named=True), expected, strict=True):
        row["cov_mass_mass"] = row["mass_error"] ** 2
        ours = np.array([[row[f"cov_{names[min(i, j)]}_{names[max(i, j)]}"] for j in range(7)] for i in range(7)])
        errors = np.sqrt(np.diag(covariance))
        misses = np.abs([row[name] for name in names] - values) / errors
        differences = np.abs(ours - covariance) / np.outer(errors, errors)
        # In a map, the covariance is carried without the field's gradient, which is steep in this one.
        assert misses.max() < 0.05 and differences.max() < (0.15 if isinstance(model, InFieldMap) else 0.01)
        assert row["chi2"] + row.get("chi2_lambda", 0) == pytest.approx(chi2, rel=0.02, abs=0.02)

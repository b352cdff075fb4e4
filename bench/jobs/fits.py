"""`fit`, `fit_mass` and `fit_curve`, each from a file to its numbers."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import uproot
from harness import NUMERICAL, Case, Job, Peer, cutflow
from numpy.typing import NDArray
from peers import peaks
from peers.peaks import HIGH, LOW, MEAN, SIGMA, Floats
from peers.root import compiled
from scipy.optimize import curve_fit
from scipy.stats import crystalball, truncexpon

SLICE = 10_000
MASS = f"column: mass, range: [{LOW}, {HIGH}]"


def masses(rows: int, rng: np.random.Generator, share: float = 0.2) -> Floats:
    return np.where(rng.random(rows) < share, rng.normal(MEAN, SIGMA, rows), rng.uniform(LOW, HIGH, rows))


def write(folder: Path, stage: str, name: str = "data.parquet", **columns: NDArray[Any]) -> Path:
    """The file, and a pipeline that takes it through one stage."""
    if name.endswith(".root"):
        with uproot.recreate(folder / name, compression=None) as file:
            tree = file.mktree("tree", {name: values.dtype for name, values in columns.items()})
            for start in range(0, len(columns["mass"]), 100_000):
                tree.extend({name: values[start : start + 100_000] for name, values in columns.items()})
    else:
        pl.DataFrame(columns).write_parquet(folder / name)
    (folder / "pipeline.yaml").write_text(f"stages:\n  data: {{uses: read, with: {{path: {name}}}}}\n  {stage}\n")
    return folder / name


def load(file: Path) -> Floats:
    if file.suffix == ".root":
        return uproot.open(file)["tree"]["mass"].array(library="np")
    return pl.read_parquet(file)["mass"].to_numpy()


def ours(folder: Path, output: str = "result") -> pl.DataFrame:
    cutflow(f"show pipeline.yaml {output} -o ours.parquet", folder)
    return pl.read_parquet(folder / "ours.parquet")


def same_yield(folder: Path, signal: float | list[float] | str, output: str = "result") -> bool:
    peak = ours(folder, output)
    return bool(
        np.all(np.abs(peak["signal"].to_numpy() - np.array(signal, float)) < 0.25 * peak["signal_error"].to_numpy())
    )


def roofit(folder: Path, shape: str, share: float) -> Peer:
    program = compiled("roofit.cpp", "RooFitCore", "RooFit")
    return Peer("RooFit in C++", [program, shape, str(share)], partial(same_yield, folder))


def gaussian_peak(folder: Path, rows: int, rng: np.random.Generator, name: str = "data.root") -> Case:
    file = write(folder, f"result: {{uses: fit_mass, in: data, with: {{{MASS}}}}}", name, mass=masses(rows, rng))
    iminuit = Peer("iminuit and numba", lambda: peaks.fit_gaussian(load(file), 0.2), partial(same_yield, folder))
    return Case([iminuit, roofit(folder, "gaussian", 0.2)] if file.suffix == ".root" else [iminuit])


def faint_peak(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    signal = crystalball.rvs(peaks.ALPHA, peaks.N, MEAN, SIGMA, rows // 100, random_state=rng)
    background = truncexpon.rvs((LOW - HIGH) * peaks.SLOPE, LOW, -1 / peaks.SLOPE, rows - len(signal), random_state=rng)
    shapes = f"signal: crystal_ball, background: exponential, fix: {{alpha: {peaks.ALPHA}, n: {peaks.N}}}"
    mass = rng.permutation(np.append(signal[signal > LOW], background))
    file = write(folder, f"result: {{uses: fit_mass, in: data, with: {{{MASS}, {shapes}}}}}", "data.root", mass=mass)
    iminuit = Peer("iminuit and numba", lambda: peaks.fit_crystal_ball(load(file), 0.01), partial(same_yield, folder))
    return Case([iminuit, roofit(folder, "crystal_ball", 0.01)])


def simultaneous(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    first = crystalball.rvs(peaks.ALPHA, peaks.N, MEAN, SIGMA, rows // 5, random_state=rng)
    second = rng.normal(peaks.SECOND_MEAN, SIGMA, rows // 10)
    u = rng.uniform(-1, 1, rows - len(first) - len(second))
    background = (LOW + HIGH + (HIGH - LOW) * np.where(rng.uniform(-1, 1, len(u)) < peaks.C1 * u, u, -u)) / 2
    mass = rng.permutation(np.concatenate([first[first > LOW], second, background]))
    stage = f"""result:
    uses: fit
    in: data
    with:
      observables: {{mass: [{LOW}, {HIGH}]}}
      components:
        first: {{shape: crystal_ball, n: {peaks.N}}}
        second: {{shape: gaussian}}
        background: {{shape: chebyshev, degree: 2}}
      by: category
      shared: ['*.mean', '*.sigma', first.alpha]"""
    file = write(folder, stage, "data.root", mass=mass, category=rng.integers(2, size=len(mass), dtype=np.int32))

    def with_iminuit() -> float:
        columns = uproot.open(file)["tree"].arrays(library="np")
        return peaks.fit_simultaneous(columns["mass"], columns["category"])

    def agree(size: float | str) -> bool:
        fit = ours(folder).row(0, named=True)
        return bool(abs(fit["first.yield"] - float(size)) < 0.25 * fit["first.yield_error"])

    program = compiled("roofit_simultaneous.cpp", "RooFitCore", "RooFit")
    return Case([Peer("iminuit and numba", with_iminuit, agree), Peer("RooFit in C++", [program], agree)])


def binned_peak(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    file = write(
        folder, f"result: {{uses: fit_mass, in: data, with: {{{MASS}, binned: true}}}}", mass=masses(rows, rng)
    )
    peer = Peer("iminuit and boost-histogram", lambda: peaks.fit_binned(load(file), 0.2), partial(same_yield, folder))
    return Case([peer], is_table_work=True)


def many_peaks(folder: Path, count: int, rng: np.random.Generator) -> Case:
    stages = f"""slice: {{uses: select, in: data, foreach: {{bin: {list(range(count))}}}, with: {{cuts: pt == $item.bin}}}}
  result: {{uses: fit_mass, in: slice, with: {{{MASS}}}}}"""
    file = write(folder, stages, mass=masses(count * SLICE, rng), pt=rng.integers(count, size=count * SLICE))

    def with_iminuit() -> list[float]:
        slices = pl.read_parquet(file).partition_by("pt", as_dict=True)
        return [peaks.fit_gaussian(slices[(pt,)]["mass"].to_numpy(), 0.2) for pt in range(count)]

    return Case([Peer("iminuit and numba", with_iminuit, partial(same_yield, folder, output="result@*"))])


def curve(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    def model(x: Floats, a: float, b: float, c: float) -> Floats:
        return a + np.exp(b * x - c)

    def jacobian(x: Floats, _: float, b: float, c: float) -> Floats:
        rise = np.exp(b * x - c)
        return np.array([np.ones_like(x), x * rise, -rise]).T

    settings = "x: x, y: y, model: a + exp(b * x - c), start: {a: 0.5, b: 4, c: 9}"
    x, errors = rng.uniform(0, 2.5, rows), rng.uniform(0.02, 0.05, rows)
    y = rng.normal(model(x, 0.261, 5.1, 11.87), errors)
    file = write(folder, f"result: {{uses: fit_curve, in: data, with: {{{settings}}}}}", x=x, y=y, y_error=errors)

    def with_scipy() -> Floats:
        x, y, errors = (column.to_numpy() for column in pl.read_parquet(file))
        return curve_fit(model, x, y, [0.5, 4, 9], errors, absolute_sigma=True, jac=jacobian, check_finite=False)[0]

    def agree(values: Floats) -> bool:
        fit = ours(folder).row(0, named=True)
        return all(
            abs(fit[name] - value) < 0.01 * fit[f"{name}_error"] for name, value in zip("abc", values, strict=True)
        )

    return Case([Peer("SciPy, with the Jacobian", with_scipy, agree)])


JOBS = [
    Job("`fit`, simultaneous, 15 parameters", simultaneous, (1_000_000, "rows"), 5, heavy=True),
    Job("`fit_mass`, a Gaussian on a line", gaussian_peak, (3_000_000, "rows"), NUMERICAL, heavy=True),
    Job("`fit_mass`, a 1% Crystal Ball on an exponential", faint_peak, (3_000_000, "rows"), NUMERICAL),
    Job("`fit_mass`, one small fit", partial(gaussian_peak, name="data.parquet"), (SLICE, "rows"), NUMERICAL),
    Job(f"`select` and `fit_mass`, {SLICE:,} rows each", many_peaks, (50, "bins"), NUMERICAL, heavy=True),
    Job("`fit_mass`, binned", binned_peak, (10_000_000, "rows")),
    Job("`fit_curve`", curve, (1_000_000, "points"), NUMERICAL, heavy=True),
]

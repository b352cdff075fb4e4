"""Toys of `fit`, and blast waves in `fit_curve`."""

from pathlib import Path

import numpy as np
import polars as pl
from harness import NUMERICAL, Case, Job, Peer
from peers import toys
from peers.peaks import HIGH, LOW, MEAN, SIGMA, Floats
from peers.root import compiled
from scipy import special
from scipy.optimize import curve_fit

from jobs.fits import masses, ours, write

TOYS = 1000
SHARE = 0.2
PROTON = 0.938


def toy_study(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    """Every side draws its own toys, so they agree if the fitted yields scatter alike about the same truth."""
    stage = f"""result:
    uses: fit
    in: data
    with:
      observables: {{mass: [{LOW}, {HIGH}]}}
      components: {{signal: {{shape: gaussian}}, background: {{shape: linear}}}}
      toys: {TOYS}
      inject: {{signal.yield: {SHARE * rows}, background.yield: {(1 - SHARE) * rows}, signal.mean: {MEAN}, signal.sigma: {SIGMA}, background.c1: 0}}
publish: {{toys.parquet: result.toys}}"""
    write(folder, stage, mass=masses(rows, rng, SHARE))

    def agree(found: Floats | str) -> bool:
        theirs = np.array(found.split() if isinstance(found, str) else found, float)
        signal = ours(folder, "result.toys")["signal.yield"].drop_nulls().to_numpy()
        is_centred = abs(signal.mean() - theirs.mean()) < 6 * signal.std() / TOYS**0.5
        return bool(len(signal) == len(theirs) == TOYS and is_centred and abs(signal.std() / theirs.std() - 1) < 0.14)

    program = compiled("roofit_toys.cpp", "RooFitCore", "RooFit")
    return Case(
        [
            Peer("iminuit and numba, on all cores", lambda: toys.study(TOYS, rows, SHARE), agree),
            Peer("RooFit in C++, on all cores", [program, str(TOYS), str(rows), str(SHARE)], agree),
        ]
    )


def blast_wave(folder: Path, count: int, rng: np.random.Generator) -> Case:
    nodes, weights = special.roots_legendre(48)
    r = 0.5 * (nodes + 1)

    def model(pt: Floats, norm: float, beta: float, n: float, t: float) -> Floats:
        rho, pt = np.arctanh(beta * r**n), pt[:, None]
        mt = np.hypot(pt, PROTON)
        rings = r * pt * mt * special.i0(pt * np.sinh(rho) / t) * special.k1(mt * np.cosh(rho) / t)
        return 0.5 * norm * rings @ weights

    x = np.linspace(0.3, 3, 40)
    truth = model(x, 3e6, 0.88, 0.72, 0.095)
    stages = f"""spectrum: {{uses: select, in: data, foreach: {{bin: {list(range(count))}}}, with: {{cuts: bin == $item.bin, keep: [x, y, y_error]}}}}
  result:
    uses: fit_curve
    in: spectrum
    with:
      x: x
      y: y
      model: norm * x * hypot(x, {PROTON}) * r * bessel_i0(x * sinh(atanh(beta * r**n)) / t) * bessel_k1(hypot(x, {PROTON}) * cosh(atanh(beta * r**n)) / t)
      over: {{r: [0, 1]}}
      start: {{norm: 1e6, beta: 0.8, n: 1, t: 0.12}}"""
    y = np.tile(truth, count)
    columns = {"x": np.tile(x, count), "y": rng.normal(y, 0.02 * y), "y_error": 0.02 * y}
    file = write(folder, stages, "data.parquet", bin=np.repeat(np.arange(count), len(x)), **columns)

    @np.errstate(invalid="ignore")
    def with_scipy() -> Floats:
        spectra = pl.read_parquet(file).partition_by("bin", include_key=False)
        points = [[column.to_numpy() for column in spectrum] for spectrum in spectra]
        return np.array([curve_fit(model, x, y, [1e6, 0.8, 1, 0.12], errors, True)[0][3] for x, y, errors in points])

    def agree(temperatures: Floats) -> bool:
        fits = ours(folder, "result@*")
        return bool(np.all(np.abs(fits["t"].to_numpy() - temperatures) < 0.05 * fits["t_error"].to_numpy()))

    return Case([Peer("SciPy", with_scipy, agree)])


JOBS = [
    Job(f"`fit`, {TOYS:,} toys of a Gaussian on a line", toy_study, (5000, "rows each"), 5.0),
    Job("`fit_curve`, blast waves of 40 points", blast_wave, (30, "spectra"), NUMERICAL),
]

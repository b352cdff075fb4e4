"""`fit_mass` beside iminuit and RooFit, and `histogram` beside numpy and Polars, each from a Parquet file to its table.

cutflow's time is the whole program's from an empty cache, and includes the figure, and for a fit the sWeights. A peer's
is a warm call's, with no import or compilation. iminuit gets a parallel numba likelihood and the true values as its start.
"""

import json
import math
import shutil
import subprocess
from pathlib import Path

import numba
import numpy as np
import polars as pl
from harness import Timing, compare, scratch, time_cutflow, time_function
from iminuit import Minuit
from numpy.typing import NDArray

LOW, HIGH, BINS = 0.42, 0.58, 100
PIPELINE = f"""
stages:
  data: {{uses: read, with: {{path: data.parquet}}}}
  peak: {{uses: fit_mass, in: data, with: {{column: mass, range: [{LOW}, {HIGH}]}}}}
  spectrum: {{uses: histogram, in: data, with: {{column: mass, range: [{LOW}, {HIGH}], bins: {BINS}}}}}
publish: {{peak.csv: peak, spectrum.csv: spectrum}}
"""


@numba.njit(parallel=True, fastmath=True)
def nll(x: NDArray[np.float64], signal: float, mean: float, sigma: float, background: float, c1: float) -> float:
    inside = 0.5 * (math.erf((HIGH - mean) / sigma / 2**0.5) - math.erf((LOW - mean) / sigma / 2**0.5))
    height, level, total = signal / (sigma * (2 * math.pi) ** 0.5 * inside), background / (HIGH - LOW), 0.0
    for i in numba.prange(len(x)):
        line = level * (1 + c1 * (2 * x[i] - LOW - HIGH) / (HIGH - LOW))
        total += math.log(height * math.exp(-0.5 * ((x[i] - mean) / sigma) ** 2) + line)
    return signal + background - total


def with_iminuit(file: Path) -> float:
    x = pl.read_parquet(file)["mass"].to_numpy()
    names = ["signal", "mean", "sigma", "background", "c1"]
    minuit = Minuit(lambda *p: nll(x, *p), 0.2 * len(x), 0.498, 0.005, 0.8 * len(x), 0.0, name=names)
    minuit.errordef = Minuit.LIKELIHOOD
    minuit.errors = np.array([len(x), 0.01, 0.01, len(x), 2]) / len(x) ** 0.5
    minuit.migrad().hesse()
    assert minuit.valid
    return float(minuit.values["signal"])


def with_numpy(file: Path) -> NDArray[np.int64]:
    return np.histogram(pl.read_parquet(file)["mass"].to_numpy(), BINS, (LOW, HIGH))[0]


def with_polars(file: Path) -> pl.DataFrame:
    bin_number = ((pl.col("mass") - LOW) * (BINS / (HIGH - LOW))).cast(pl.Int32)
    inside = pl.scan_parquet(file).filter(pl.col("mass").is_between(LOW, HIGH))
    return inside.group_by(bin_number).len().collect(engine="streaming")


def measure(rows: int) -> None:
    rng = np.random.default_rng(1)
    mass = np.where(rng.random(rows) < 0.2, rng.normal(0.498, 0.005, rows), rng.uniform(LOW, HIGH, rows))
    with scratch() as folder:
        file, results = folder / "data.parquet", folder / "results" / "pipeline"
        pl.DataFrame({"mass": mass}).write_parquet(file)
        (folder / "pipeline.yaml").write_text(PIPELINE)

        ours, theirs = time_cutflow("run peak", folder), time_function(lambda: with_iminuit(file))
        peak = pl.read_csv(results / "peak.csv")
        assert abs(peak["signal"][0] - with_iminuit(file)) < 0.1 * peak["signal_error"][0]
        compare(f"`fit_mass`, {rows:,} rows", ours, "iminuit and numba", theirs)

        ours = time_cutflow("run spectrum", folder)
        assert (pl.read_csv(results / "spectrum.csv")["count"].to_numpy() == with_numpy(file)).all()
        compare(f"`histogram`, {rows:,} rows", ours, "numpy", time_function(lambda: with_numpy(file)))
        compare(f"`histogram`, {rows:,} rows", ours, "Polars", time_function(lambda: with_polars(file)))


def beside_roofit(root: Path, rows: int) -> None:
    """RooFit's time is that of `fitTo` alone, on its vectorised CPU backend."""
    rng = np.random.default_rng(1)
    falling = 5 - 0.5 * np.log1p(-rng.random(rows) * -math.expm1(-0.6 / 0.5))
    mass = np.where(rng.random(rows) < 0.2, rng.normal(5.28, 0.02, rows), falling)
    with scratch() as folder:
        pl.DataFrame({"mass": mass}).write_parquet(folder / "data.parquet")
        np.save(folder / "rows.npy", [mass, np.ones(rows)])
        (folder / "pipeline.yaml").write_text(
            PIPELINE.replace(f"[{LOW}, {HIGH}]", "[5, 5.6], background: exponential", 1)
        )
        command = [root.with_name("python3"), Path(__file__).with_name("roofit.py"), folder / "rows.npy"]
        theirs = json.loads(
            subprocess.run([*command, "plain"], capture_output=True, check=True).stdout.splitlines()[-1]
        )
        ours, (signal, error) = time_cutflow("run peak", folder), theirs["signal"]
        assert abs(pl.read_csv(folder / "results/pipeline/peak.csv")["signal"][0] - signal) < 0.1 * error
        compare(f"`fit_mass` on an exponential, {rows:,} rows", ours, "RooFit", Timing(*theirs["seconds"]))


if __name__ == "__main__":
    for size in (10_000, 1_000_000, 10_000_000):
        measure(size)
    if program := shutil.which("root"):
        beside_roofit(Path(program), 1_000_000)

"""`fit_mass` against RooFit. They run if `root` is on the PATH, with the Python that lies beside it."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest

ROOT = shutil.which("root")
pytestmark = pytest.mark.skipif(ROOT is None, reason="needs ROOT")
SCRIPT = Path(__file__).with_name("roofit.py")
SETTINGS = {"sweights": "", "weighted": "weight: w", "binned": "binned: true, bins: 60"}


@pytest.mark.parametrize("mode", SETTINGS)
def test_values_errors_and_sweights_agree_with_roofit(run, tmp_path, mode):
    rng = np.random.default_rng(0)
    masses = np.concatenate([rng.normal(5.28, 0.02, 2000), 5 + rng.exponential(0.5, 12_000)])
    masses = masses[masses < 5.6]
    weights = rng.uniform(-0.3, 2, len(masses))
    np.save(tmp_path / "rows.npy", [masses, weights])
    pl.DataFrame({"mass": masses, "w": weights}).write_parquet(tmp_path / "rows.parquet")
    results = run(f"""
stages:
  rows: {{uses: read, with: {{path: rows.parquet}}}}
  peak: {{uses: fit_mass, in: rows, with: {{column: mass, range: [5, 5.6], background: exponential, {SETTINGS[mode]}}}}}
publish: {{peak.json: peak, weights.parquet: peak.weights}}
""")
    ours = json.loads((results / "peak.json").read_text())[0]
    command = [Path(ROOT).with_name("python3"), SCRIPT, tmp_path / "rows.npy", mode]
    theirs = json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1])
    for name in ("mean", "sigma", "slope", "signal", "background"):
        value, error = theirs[name]
        assert ours[name] == pytest.approx(value, abs=0.02 * error), name
        assert ours[f"{name}_error"] == pytest.approx(error, rel=0.01), name
    if mode == "sweights":
        sweights = pl.read_parquet(results / "weights.parquet")["sweight_signal"]
        np.testing.assert_allclose(sweights, np.load(tmp_path / "sweights.npy"), atol=1e-3)

"""The five fit templates against RooFit and RooStats: values to 0.05 sigma, and errors, intervals and limits to 2%."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import PROGRAM

PIPELINES = Path(__file__).resolve().parents[2] / "pipelines"
OPEN = ["-S", "blind=null"]
# For each comparison: the template, its sample, its result and its parameters.
CASES = {
    "reflection": ("reflection", "candidates", "fit", []),
    "asymmetry": ("asymmetry", "candidates@*", "fit", []),
    "lifetime": ("lifetime", "candidates", "fit", []),
    "multitrial": ("multitrial", "candidates", "trial@*", []),
    "blinded": ("search", "candidates", "search", []),
    "search": ("search", "candidates", "search", OPEN),
    "deficit": ("search", "candidates", "search", [*OPEN, "-S", "seed=3"]),
    "excess": ("search", "candidates", "search", [*OPEN, "-S", "generated=6"]),
}

pytestmark = pytest.mark.skipif(not shutil.which("root"), reason="needs ROOT")


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("templates")

    def show(template, output, arguments=()):
        shutil.copy(PIPELINES / f"{template}.yaml", folder)
        command = [PROGRAM, "show", f"{template}.yaml", output, "-o", "shown.parquet", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return pl.read_parquet(folder / "shown.parquet")

    return show


@pytest.fixture(scope="module")
def roofit(shown, tmp_path_factory):
    folder = tmp_path_factory.mktemp("roofit")
    samples = {name: shown(template, sample, arguments) for name, (template, sample, _, arguments) in CASES.items()}
    for name, table in (samples | {"reflections": shown("reflection", "reflections")}).items():
        np.savez(folder / name, **{column.name: column.to_numpy() for column in table if column.dtype.is_numeric()})
    python = Path(shutil.which("root")).resolve().with_name("python")
    script = Path(__file__).with_name("roofit_templates.py")
    done = subprocess.run([python, script, folder], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return json.loads((folder / "roofit.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_a_template_agrees(shown, roofit, case):
    template, _, result, arguments = CASES[case]
    for ours, theirs in zip(shown(template, result, arguments).to_dicts(), roofit[case], strict=True):
        for name, value in theirs.items():
            parameter, _, suffix = name.rpartition("_")
            if f"{name}_error" in theirs:
                assert ours[name] == pytest.approx(value, abs=0.05 * theirs[f"{name}_error"]), name
            elif suffix in ("low", "high"):
                assert ours[name] - ours[parameter] == pytest.approx(value - theirs[parameter], rel=0.02), name
            elif suffix == "significance":
                assert ours[name] == pytest.approx(value, abs=0.01), name
            else:
                assert ours[name] == pytest.approx(value, rel=0.02), name


def test_the_searches_lie_on_both_sides_of_zero(roofit):
    assert roofit["deficit"][0]["branching_significance"] < -0.5 < 2 < roofit["excess"][0]["branching_significance"]


def test_sweights_agree(shown, roofit):
    ours = shown("lifetime", "peak.weights")["sweight_signal"].to_numpy()
    assert ours == pytest.approx(np.array(roofit["sweights"]), abs=2e-3)

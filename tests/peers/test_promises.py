"""The one pipeline of release 0.1.0 that needs Python. The others are in ../promises."""

import shutil
from pathlib import Path

import polars as pl

RELEASED = Path(__file__).resolve().parents[1] / "promises" / "0.1.0"


def test_the_script_of_the_first_release_still_trains(run, tmp_path):
    shutil.copytree(RELEASED / "script", tmp_path / "script")
    results = run((RELEASED / "script.yaml").read_text())
    assert pl.read_csv(results / "performance.csv")["auc"][0] > 0.9

"""Fixtures for the tests that hold cutflow's answers against other programs'."""

import os
import subprocess
from pathlib import Path

import pytest

PROGRAM = os.environ.get("CUTFLOW", Path(__file__).resolve().parents[2] / "target" / "release" / "cutflow")


@pytest.fixture
def run(tmp_path):
    """Runs a pipeline's text in `tmp_path`, and gives the results folder."""

    def run_pipeline(pipeline, *arguments):
        (tmp_path / "pipeline.yaml").write_text(pipeline)
        done = subprocess.run([PROGRAM, "run", *arguments], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return tmp_path / "results" / "pipeline"

    return run_pipeline


@pytest.fixture
def data():
    """The folder of real files."""
    if "CUTFLOW_TEST_DATA" not in os.environ:
        pytest.skip("needs CUTFLOW_TEST_DATA")
    return Path(os.environ["CUTFLOW_TEST_DATA"])

"""The Python package of this checkout, on the program that has been built, in a folder of each test's own."""

import os
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAM = str(Path(os.environ.get("CUTFLOW", REPOSITORY / "target" / "release" / "cutflow")).resolve())
sys.path.insert(0, str(REPOSITORY / "python"))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("CUTFLOW_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CUTFLOW", PROGRAM)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY / "python"))
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))

"""Each query of the `adl` template, from a NanoAOD-like file to its histograms, against compiled RDataFrame."""

import functools
import tempfile
from functools import partial
from pathlib import Path

import nanoaod
import numpy as np
import polars as pl
from harness import NUMERICAL, REPOSITORY, Case, Job, Peer
from ntuples import RESULTS
from peers.root import compiled

SCRATCH = tempfile.TemporaryDirectory(prefix="cutflow-bench-")
QUERIES = [
    "missing energy",
    "all jets",
    "central jets",
    "two hard jets",
    "a muon pair",
    "the best of all trijets",
    "jets cleaned of leptons",
    "a third lepton",
]


@functools.cache
def events_file(events: int, rng: np.random.Generator) -> Path:
    """Drawing takes many times as long as a query, so all eight share a file."""
    path = Path(SCRATCH.name) / f"{events}.root"
    nanoaod.write(path, events, rng, nanoaod.SAMPLES["data"])
    return path


def query(number: int, folder: Path, events: int, rng: np.random.Generator) -> Case:
    (folder / "data").mkdir()
    (folder / "data" / "events.root").symlink_to(events_file(events, rng))
    histograms = ["q6_pt", "q6_btag"] if number == 6 else [f"q{number}"]
    stages, _ = (REPOSITORY / "pipelines" / "adl.yaml").read_text().split("publish:")
    (folder / "pipeline.yaml").write_text(f"{stages}publish: { {f'{name}.csv': name for name in histograms} }")

    def agree(printed: str) -> bool:
        """The peer takes angles in 32 bits, which moves a few events."""
        theirs = np.array(printed.split()[1:], int)
        ours = np.concatenate([pl.read_csv(folder / RESULTS / f"{name}.csv")["count"] for name in histograms])
        return bool(np.abs(ours - theirs).sum() <= 1e-4 * theirs.sum())

    command = [compiled("adl.cpp"), "data/events.root", str(number)]
    peer = Peer("RDataFrame, compiled, its event loop alone", command, agree, times_itself=True)
    return Case([peer], f"run {' '.join(histograms)}")


JOBS = [
    Job(f"ADL {number}, {name}", partial(query, number), (3_000_000, "events"), NUMERICAL)
    for number, name in enumerate(QUERIES, 1)
]

"""The `ttbar` template against RDataFrame and coffea, and called corrections against correctionlib."""

import json
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import correctionlib
import nanoaod
import numpy as np
import polars as pl
from harness import NUMERICAL, REPOSITORY, Case, Job, Peer, cutflow
from ntuples import RESULTS
from peers.root import compiled
from timing import execute

JET_PT, CHANGED_JET_PT = 30, 35


def rdataframe() -> str:
    flags = execute(["correction", "config", "--cflags", "--ldflags", "--rpath"], REPOSITORY).split()
    return compiled("ttbar.cpp", flags=(*flags, "-Wl,--allow-shlib-undefined"))


def same_histograms(folder: Path, jet_pt: int, printed: str) -> bool:
    """The peers compute in 32 bits, which moves a few events across an edge."""
    cutflow(f"show observed@* -S jet_pt={jet_pt} -o observed.parquet", folder)
    ours = pl.read_parquet(folder / "observed.parquet").partition_by("sample", "region", "variation", as_dict=True)
    lines = [line.split() for line in printed[printed.index("seconds ") :].splitlines()[1:]]
    theirs = {tuple(words[:3]): np.array(words[3:], float) for words in lines}
    counts = {key: bins["count"].to_numpy() for key, bins in ours.items()}
    differing = sum(np.abs(counts[key] - bins).sum() for key, bins in theirs.items())
    return set(counts) == set(theirs) and bool(differing < 1e-4 * sum(bins.sum() for bins in theirs.values()))


def ttbar(jet_pt: int, folder: Path, events: int, rng: np.random.Generator) -> Case:
    nanoaod.write_ttbar(folder, events, rng)
    shutil.copy(REPOSITORY / "pipelines" / "ttbar.yaml", folder / "pipeline.yaml")
    agree = partial(same_histograms, folder, jet_pt)
    peers = [Peer("RDataFrame with Vary, compiled", [rdataframe(), str(jet_pt)], agree)]
    if jet_pt == JET_PT:
        coffea = [sys.executable, "-W", "ignore", str(REPOSITORY / "bench" / "peers" / "ttbar_coffea.py"), str(jet_pt)]
        return Case([*peers, Peer("coffea", coffea, agree)])

    cutflow("run", folder)
    shutil.copytree(folder / ".cutflow", folder / "first_cache")

    def after_first_run() -> None:
        shutil.rmtree(folder / ".cutflow")
        shutil.copytree(folder / "first_cache", folder / ".cutflow")

    return Case(peers, f"run -S jet_pt={jet_pt}", after_first_run)


def binning(name: str, edges: np.ndarray, content: list[Any]) -> dict[str, Any]:
    return {"nodetype": "binning", "input": name, "edges": edges.tolist(), "content": content, "flow": "clamp"}


def scale_factors(rng: np.random.Generator) -> dict[str, Any]:
    """A map of 10 by 8 bins, with a category in each, as the muons' files have."""
    cells = [
        {
            "nodetype": "category",
            "input": "systematic",
            "content": [{"key": key, "value": rng.normal(1, 0.02)} for key in ("nominal", "up", "down")],
        }
        for _ in range(80)
    ]
    edges = [np.linspace(-2.5, 2.5, 11).tolist(), np.geomspace(15, 500, 9).tolist()]
    return {
        "data": {"nodetype": "multibinning", "inputs": ["eta", "pt"], "edges": edges, "content": cells, "flow": "clamp"}
    }


def jet_energy(rng: np.random.Generator) -> dict[str, Any]:
    """A formula with its own parameters in each of 82 by 4 bins, as the jets' files have."""
    expression = "[0]+[1]/(pow(log10(x),2)+[2])+[3]*exp(-[4]*(log10(x)-[5])*(log10(x)-[5]))"

    def leaves() -> list[Any]:
        return [{"nodetype": "formularef", "index": 0, "parameters": rng.uniform(0.5, 2, 6).tolist()} for _ in range(4)]

    rows = [binning("pt", np.geomspace(15, 500, 5), leaves()) for _ in range(82)]
    generic = {"nodetype": "formula", "parser": "TFormula", "expression": expression, "variables": ["pt"]}
    return {"generic_formulas": [generic], "data": binning("eta", np.linspace(-5.2, 5.2, 83), rows)}


def correction(
    content: Callable[[np.random.Generator], dict[str, Any]], folder: Path, rows: int, rng: np.random.Generator
) -> Case:
    inputs = [
        {"name": name, "type": kind} for name, kind in (("systematic", "string"), ("eta", "real"), ("pt", "real"))
    ]
    entry = {"name": "sf", "version": 1, "inputs": inputs, "output": {"name": "sf", "type": "real"}} | content(rng)
    (folder / "sf.json").write_text(json.dumps({"schema_version": 2, "corrections": [entry]}))
    jets = {"eta": rng.normal(0, 1.5, rows), "pt": 15 + rng.exponential(40, rows)}
    pl.DataFrame(jets).cast(pl.Float32).write_parquet(folder / "jets.parquet", compression="lz4")
    (folder / "pipeline.yaml").write_text("""
stages:
  jets: {uses: read, with: {path: jets.parquet}}
  sf: {uses: read, with: {path: sf.json, correction: sf}}
  weighted: {uses: select, in: {table: jets, sf: sf}, with: {define: {weight: 'sf("nominal", eta, pt)'}}}
  total: {uses: aggregate, in: weighted, with: {values: {total: sum(weight)}}}
publish: {total.csv: total}
""")

    def total() -> float:
        theirs = correctionlib.CorrectionSet.from_file(str(folder / "sf.json"))["sf"]
        table = pl.read_parquet(folder / "jets.parquet")
        return float(np.sum(theirs.evaluate("nominal", table["eta"].to_numpy(), table["pt"].to_numpy())))

    def agree(theirs: float) -> bool:
        return bool(np.isclose(pl.read_csv(folder / RESULTS / "total.csv").item(), theirs, rtol=1e-11))

    return Case([Peer("correctionlib", total, agree)])


JOBS = [
    Job("A map of scale factors", partial(correction, scale_factors), (10_000_000, "calls"), NUMERICAL, heavy=True),
    Job("A jet energy correction", partial(correction, jet_energy), (10_000_000, "calls"), NUMERICAL, heavy=True),
    Job("`ttbar`, cold", partial(ttbar, JET_PT), (1_000_000, "events"), 3),
    Job("`ttbar`, after a changed cut", partial(ttbar, CHANGED_JET_PT), (1_000_000, "events"), 10),
]

"""Histograms in ROOT files, bin by bin against uproot and, if `root` is on the PATH, against ROOT and `hadd`."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import awkward as ak
import numpy as np
import polars as pl
import pytest
import uproot

ROOT = shutil.which("root")
needs_root = pytest.mark.skipif(ROOT is None, reason="needs ROOT")
SCRIPT = Path(__file__).with_name("root_histograms.py")


def execute(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def in_root(*arguments):
    printed = execute(Path(ROOT).with_name("python"), SCRIPT, *arguments).stdout
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def read_all(run, path, described):
    """Gives the results folder, with a table for each object and one file of all that a TH3D can hold."""
    stages, publish, again = {}, {}, {}
    for index, (name, found) in enumerate(described.items()):
        stages[f"h{index}"] = {"uses": "read", "with": {"path": str(path), "histogram": name}}
        publish[f"{index}.parquet"] = f"h{index}"
        if 1 <= len(found["axes"]) <= 3:
            again[f"h{index}"] = f"h{index}"
    return run(json.dumps({"stages": stages, "publish": publish | ({"again.root": again} if again else {})}))


def assert_as_root(results, described, tolerance=1e-12):
    for index, (name, found) in enumerate(described.items()):
        table = pl.read_parquet(results / f"{index}.parquet")
        shape = [len(axis["edges"]) + 1 for axis in found["axes"]]
        for column, values in found["columns"].items():
            inner = np.reshape(values, shape)[(slice(1, -1),) * len(shape)].ravel() if shape else values
            # A small spread is the difference of two large numbers.
            close = {"rtol": max(tolerance, 1e-9), "atol": 1e-7} if "count" not in column else {"rtol": tolerance}
            # ROOT gives NaN for the empty bins of a weighted efficiency.
            kept = ~np.isnan(inner) if "efficiency" in column else slice(None)
            ours = table[column].to_numpy()[kept]
            np.testing.assert_allclose(ours, np.array(inner)[kept], **close, err_msg=f"{name} {column}")
        if not 1 <= len(shape) <= 3:
            continue
        with uproot.open(results / "again.root") as file:
            again = file[f"h{index}"]
        with_flow = np.array(next(iter(found["columns"].values())))
        kept = ~np.isnan(with_flow)
        ours = again.values(flow=True).ravel()[kept]
        np.testing.assert_allclose(ours, with_flow[kept], rtol=max(tolerance, 1e-9), err_msg=name)
        if "count_error" in found["columns"]:
            errors = found["columns"]["count_error"]
            np.testing.assert_allclose(again.errors(flow=True).ravel(), errors, rtol=tolerance, err_msg=name)
        for ours, theirs in zip(again.axes, found["axes"], strict=True):
            np.testing.assert_allclose(
                ours.edges(), theirs["edges"], atol=1e-12 * np.ptp(theirs["edges"]), err_msg=name
            )


@needs_root
def test_every_class_equals_roots_own_values_alone_and_summed(run, tmp_path):
    files = [tmp_path / f"job{index}.root" for index in range(4)]
    in_root("make", *files)
    execute("hadd", tmp_path / "sum.root", *files)
    alone, summed = in_root("dump", files[0], tmp_path / "sum.root")
    assert len(alone) == len(summed) == 63
    assert_as_root(read_all(run, files[0], alone), alone)
    # hadd adds a TH1F in single precision.
    assert_as_root(read_all(run, tmp_path / "job*.root", summed), summed, tolerance=1e-6)


@needs_root
def test_the_histograms_of_real_files_equal_roots(run, data):
    """CUTFLOW_MORE_ROOT_FILES may name another folder, such as one with all of scikit-hep-testdata."""
    files = sorted(Path(os.environ.get("CUTFLOW_MORE_ROOT_FILES", data)).rglob("*.root"))
    compared = 0
    for path, described in zip(files, in_root("dump", *files), strict=True):
        if described:
            assert_as_root(read_all(run, path, described), described)
            compared += len(described)
    print(f"{compared} histograms")
    assert compared > 20


def test_the_histograms_of_real_files_equal_uproots(run, data):
    for name in ["uproot-from-geant4.root", "uproot-hepdata-example.root", "uproot-histograms.root"]:
        path, described = data / "root-files" / name, {}
        for key, stored in uproot.open(path).items(filter_classname=["TH*", "TProfile"], cycle=False):
            content = "mean" if stored.classname == "TProfile" else "count"
            columns = {content: stored.values(flow=True).ravel(), f"{content}_error": stored.errors(flow=True).ravel()}
            described[key] = {"axes": [{"edges": axis.edges()} for axis in stored.axes], "columns": columns}
        assert len(described) >= 3
        assert_as_root(read_all(run, path, described), described, tolerance=1e-6)


FILLED = """
stages:
  rows: {uses: read, with: {path: rows.parquet}}
  events: {uses: select, in: rows, with: {units: {a: GeV}}}
  one:
    uses: histogram
    in: events
    foreach: {region: {low: {cut: b < 0}, high: {cut: b >= 0}}}
    with: {column: a, bins: 7, range: [-1, 1.1], weight: w, cuts: [$item.region.cut]}
  two: {uses: histogram, in: events, with: {column: [a, b], edges: [[-1, 0, 0.1, 2], [-1, 0, 1]], weight: w}}
  three: {uses: histogram, in: events, with: {column: [a, b, c], edges: [[-1, 0, 2], [-1, 0, 1], [0, 1, 2]]}}
publish:
  all.root: {'regions/${item.region}/a': one, maps/two: two, maps/three: three, trees/events: events}
  two.root: two
"""


@pytest.fixture
def filled(run, tmp_path):
    """The results of FILLED, and each histogram's sums and squares with the flow, by NumPy."""
    a, b, c, w = np.random.default_rng(0).normal(size=(4, 5000))
    pl.DataFrame({"a": a, "b": b, "c": c, "w": w}).write_parquet(tmp_path / "rows.parquet")

    def sums(columns, edges, weights):
        bins = [[-np.inf, *axis, np.inf] for axis in edges]
        return [np.histogramdd(columns, bins, weights=weights**power)[0] for power in (1, 2)]

    return run(FILLED), {
        "regions/low/a": sums([a], [np.linspace(-1, 1.1, 8)], w * (b < 0)),
        "regions/high/a": sums([a], [np.linspace(-1, 1.1, 8)], w * (b >= 0)),
        "maps/two": sums([a, b], [[-1, 0, 0.1, 2], [-1, 0, 1]], w),
        "maps/three": sums([a, b, c], [[-1, 0, 2], [-1, 0, 1], [0, 1, 2]], np.ones(5000)),
    }


def test_uproot_reads_published_histograms_beside_a_tree(filled):
    results, expected = filled
    with uproot.open(results / "all.root") as file:
        for name, (sums, squares) in expected.items():
            assert file[name].classname == f"TH{sums.ndim}D"
            np.testing.assert_allclose(file[name].values(flow=True), sums, atol=1e-9)
            np.testing.assert_allclose(file[name].variances(flow=True), squares, atol=1e-9)
        assert file["maps/two"].axes[0].member("fTitle") == "a [GeV]"
        assert file["maps/three"].member("fEntries") == file["trees/events"].num_entries == 5000
    assert uproot.open(results / "two.root").classnames() == {"two;1": "TH2D"}


@needs_root
def test_published_histograms_go_through_hadd_and_back(run, filled, tmp_path):
    results, expected = filled
    ours = shutil.copy(results / "all.root", tmp_path / "ours.root")
    for name, copies in [("once", 1), ("twice", 2)]:
        done = execute("hadd", tmp_path / f"{name}.root", *[ours] * copies)
        assert " in <T" not in done.stderr + done.stdout
    assert uproot.open(tmp_path / "twice.root")["trees/events"].num_entries == 10_000
    before, once, twice = in_root("dump", ours, tmp_path / "once.root", tmp_path / "twice.root")
    assert before == once
    for name, (sums, squares) in expected.items():
        np.testing.assert_allclose(twice[name]["columns"]["count"], 2 * sums.ravel(), atol=1e-9)
        np.testing.assert_allclose(twice[name]["columns"]["count_error"], np.sqrt(2 * squares.ravel()), atol=1e-9)
    back = in_root("dump", read_all(run, tmp_path / "once.root", before) / "again.root")[0]
    assert list(back.values()) == list(before.values())


SKIM = """
stages:
  events: {uses: read, with: {path: FILES, tree: Events}}
  skim:
    uses: select
    in: events
    with:
      define: {good: Jet_pt > 40, Jet_pt: 'Jet_pt[good]', Jet_eta: 'Jet_eta[good]'}
      cuts: [nMuon > 0]
      keep: [run, luminosityBlock, event, nJet, Jet_pt, Jet_eta, Muon_*]
publish: {skim.root: skim}
"""


def test_a_skim_of_nanoaod_is_nanoaod(run, data, tmp_path):
    files = [data / "lhc" / "nano_dy.root", Path(shutil.copy(data / "lhc" / "nano_dy.root", tmp_path))]
    path = run(SKIM.replace("FILES", json.dumps(list(map(str, files))))) / "skim.root"
    skim, original = uproot.open(path), uproot.concatenate(dict.fromkeys(files, "Events"), ["nMuon", "Jet_pt"])
    events = skim["Events"]
    assert [name for name in events.keys() if name.startswith("n")] == ["nJet", "nMuon"]  # noqa: SIM118
    assert (events["Jet_eta"].count_branch.name, events["Muon_pt"].count_branch.name) == ("nJet", "nMuon")
    assert events["nJet"].array().to_list() == ak.sum(original.Jet_pt > 40, axis=1)[original.nMuon > 0].to_list()
    assert skim["Runs"].arrays().to_list() == uproot.concatenate(dict.fromkeys(files, "Runs")).to_list()
    if ROOT:
        execute("hadd", tmp_path / "two.root", path, path)
        assert uproot.open(tmp_path / "two.root")["Events"].arrays().to_list() == 2 * events.arrays().to_list()


@needs_root
def test_the_ratios_of_a_sparse_histogram_are_not_added_up(run, tmp_path):
    script = f"""
import numpy as np, ROOT
file = ROOT.TFile("{tmp_path}/sparse.root", "RECREATE")
sparse = ROOT.THnSparseD("h", "", 3, np.array([1100, 1100, 2], np.int32), np.zeros(3), np.full(3, 2.0))
for z in (0.5, 1.5):
    sparse.Fill(np.array([1, 1, z]))
sparse.Write()
"""
    execute(Path(ROOT).with_name("python"), "-c", script)
    pipeline = """
stages:
  stored: {uses: read, with: {path: sparse.root, histogram: h}}
  ratio: {uses: histogram, in: {table: stored, over: stored}}
  merged: {uses: histogram, in: ratio, with: {rebin: [1, 1, 2]}}
"""
    with pytest.raises(AssertionError, match="the `ratio` of several bins does not add up"):
        run(pipeline)

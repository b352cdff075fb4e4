"""Trees as experiments keep them, and a sample's totals, against uproot and files that ROOT writes."""

import csv
import math
import shutil
import subprocess
from pathlib import Path

import awkward as ak
import hist
import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot
from conftest import PROGRAM

CARTESIAN = ["px", "py", "pz", "energy"]


def read(run, settings):
    results = run(f"stages:\n  data: {{uses: read, with: {{{settings}}}}}\npublish: {{out.parquet: data}}\n")
    return pq.read_table(results / "out.parquet").to_pydict()


@pytest.mark.skipif(shutil.which("root") is None, reason="needs ROOT")
def test_four_vectors_in_every_kind_of_branch(run, tmp_path):
    entries = 3000
    macro = Path(__file__).with_name("vectors.C")
    subprocess.run(["root", "-l", "-b", "-q", f"{macro}({entries})"], cwd=tmp_path, check=True, capture_output=True)
    members = {
        "polar": ["pt", "eta", "phi", "mass"],
        "energetic": ["pt", "eta", "phi", "energy"],
        "massive": ["px", "py", "pz", "mass"],
    }
    one = [[i + 1 for i in range(entries)], [0] * entries, [0.5] * entries, [100] * entries]
    many = [[[[i + 1, k, 0.5, 100][member] for k in range(i % 3)] for i in range(entries)] for member in range(4)]
    for tree, count in [("tree", 15), ("ntuple", 2)]:
        ours = read(run, f"path: vectors.root, tree: {tree}")
        branches = {name.split(".")[0] for name in ours}
        assert len(branches) == count
        for branch in branches:
            kind = branch.split("_")[0]
            for member, values in zip(members.get(kind, CARTESIAN), many if kind == "many" else one, strict=True):
                assert ours[f"{branch}.{member}"] == values, (branch, member)


def test_vectors_of_tlorentzvector_equal_uproot_s(run, data):
    path = data / "lhc" / "uproot-HZZ-objects.root"
    ours, tree = read(run, f"path: {path}"), uproot.open(path)["events"]
    for branch in ["jetp4", "muonp4", "electronp4", "photonp4"]:
        theirs = tree[branch].array()
        for member, values in zip(CARTESIAN, [theirs.fP.fX, theirs.fP.fY, theirs.fP.fZ, theirs.fE], strict=True):
            assert ours[f"{branch}.{member}"] == values.to_list()
    assert ours["MET.fY"] == tree["MET"].array().fY.to_list()
    assert ours["MC_lepton.fZ"] == tree["MC_lepton"].array().fZ.to_list()


def test_nanoaod_of_several_versions_stacks_with_defaults(run, data):
    paths = [str(data / "lhc" / f"{name}.root") for name in ["nano_dy", "nano_dy_empty", "nano_tt_v12"]]
    trees = [uproot.open(path)["Events"] for path in paths]
    defaults = "{HLT_*: false, Jet_btagPNetB: -1}"
    ours = read(run, f"path: {paths}, tree: Events, columns: [HLT_*, Jet_btagPNetB], defaults: {defaults}")
    triggers = [tree.arrays(filter_name="HLT_IsoMu*", library="np") for tree in trees]
    assert set(triggers[0]) != set(triggers[2])
    for name in set(triggers[0]) | set(triggers[2]):
        theirs = [found.get(name, [False] * tree.num_entries) for found, tree in zip(triggers, trees, strict=True)]
        assert ours[name] == list(np.concatenate(theirs))
    lacking = ak.full_like(trees[0]["Jet_pt"].array(), -1)
    assert ours["Jet_btagPNetB"] == lacking.to_list() + trees[2]["Jet_btagPNetB"].array().to_list()


def test_a_total_takes_the_source_that_a_file_has(run, data):
    path = data / "lhc" / "nano_dy.root"
    totals = "{w: [Runs/genEventSumw, Runs/genEventSumw_]}"
    ours = read(run, f"path: {path}, tree: Events, columns: event, totals: {totals}")
    assert set(ours["w"]) == {math.fsum(uproot.open(path)["Runs/genEventSumw_"].array(library="np"))}


def test_the_sum_of_weights_is_that_of_the_runs(run, tmp_path):
    weights = np.random.default_rng(1).normal(300, 400, (3, 5))
    for number, runs in enumerate(weights):
        with uproot.recreate(tmp_path / f"{number}.root") as file:
            file.mktree("Events", {"event": np.arange(2)})
            file.mktree("Runs", {"genEventSumw": runs})
    ours = read(run, "path: '*.root', tree: Events, totals: {w: Runs/genEventSumw}")
    assert ours["w"] == [math.fsum(weights.ravel())] * 6


def test_totals_from_histograms_count_files_with_no_events(run, tmp_path):
    for name, entries, counts in [("a", 2, [10, 4]), ("b", 0, [7, 0])]:
        labelled = hist.Hist.new.StrCategory(["all events", "passed"]).Double()
        labelled[...] = counts
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            file.mktree("tree", {"x": "f8"}).extend({"x": np.zeros(entries)})
            file["meta/counts"] = labelled
            file["pileup"] = hist.Hist.new.Regular(3, 0, 3).Double().fill([-1, 1, 9])
    totals = "{first: 'meta/counts[1]', passed: 'meta/counts[passed]', all: 'meta/counts[all events]', flow: pileup}"
    ours = read(run, f"path: '*.root', totals: {totals}")
    assert ours == {"x": [0, 0], "first": [17, 17], "passed": [4, 4], "all": [17, 17], "flow": [6, 6]}
    with pytest.raises(AssertionError, match="from 1 to 2, as in ROOT"):
        read(run, "path: '*.root', totals: {first: 'meta/counts[0]'}")


@pytest.fixture
def folders(tmp_path):
    """Two files as ALICE's: in each folder, tracks name their collision by its row there. One folder is empty."""
    rng, expected = np.random.default_rng(1), []
    for file_number in range(2):
        with uproot.recreate(tmp_path / f"AO2D_{file_number}.root") as file:
            for folder, collisions in enumerate([3, 0, 20_000, 5]):
                name, z = f"DF_{file_number}{folder}", rng.normal(size=collisions)
                index = np.repeat(np.arange(collisions, dtype="i4"), rng.poisson(4, collisions))
                pt = rng.random(len(index))
                hits = ak.unflatten(np.repeat(pt, 2), np.full(len(pt), 2))
                file.mktree(f"{name}/O2collision", {"fPosZ": z})
                file.mktree(f"{name}/O2track", {"fIndexCollisions": index, "fPt": pt, "hits": hits})
                file.mktree(f"{name}/O2trackextra", {"fSignal": 2 * pt})
                expected += [(name, *row) for row in zip(index, pt, 2 * pt, z[index], strict=True)]
    return expected


def test_tracks_find_their_collisions_within_each_folder(run, folders):
    results = run("""stages:
  tracks: {uses: read, with: {path: AO2D_*.root, tree: DF_*/O2track, friends: DF_*/O2trackextra, exclude: '*hits'}}
  stored: {uses: read, with: {path: AO2D_*.root, tree: DF_*/O2collision}}
  collisions: {uses: select, in: stored, with: {define: {fIndexCollisions: tree_entry}, drop: tree_entry}}
  joined: {uses: join, in: {left: tracks, right: collisions}, with: {on: [folder, fIndexCollisions]}}
  counted: {uses: select, in: tracks, with: {best: {highest: fPt}}}
  events: {uses: aggregate, in: counted, with: {values: {events: count()}}}
publish: {joined.parquet: joined, events.csv: events}""")
    ours = pq.read_table(results / "joined.parquet").to_pydict()
    columns = [ours[name] for name in ["folder", "fIndexCollisions", "fPt", "fSignal", "fPosZ"]]
    assert list(zip(*columns, strict=True)) == folders
    with (results / "events.csv").open() as file:
        assert int(next(csv.DictReader(file))["events"]) == len({row[:2] for row in folders})


def test_an_id_that_repeats_in_two_folders_is_refused(run, folders):
    assert folders
    with pytest.raises(AssertionError, match=r"event: \[folder, fIndexCollisions\]"):
        run("""stages:
  tracks: {uses: read, with: {path: AO2D_0.root, tree: DF_*/O2track, event: fIndexCollisions}}
  best: {uses: select, in: tracks, with: {best: {highest: fPt}}}
publish: {best.parquet: best}""")


def test_a_first_pipeline_takes_all_folders(folders, tmp_path):
    assert folders
    subprocess.run([PROGRAM, "init", "--from", "AO2D_0.root"], cwd=tmp_path, check=True, capture_output=True)
    assert "tree: DF_*/O2track\n" in (tmp_path / "pipeline.yaml").read_text()


def test_lists_explode_across_folders(run, folders):
    ours = read(run, "path: AO2D_*.root, tree: DF_*/O2track, explode: hits")
    assert ours["hits"] == ours["fPt"] == [row[2] for row in folders for _ in range(2)]
    assert ours["folder"] == [row[0] for row in folders for _ in range(2)]
    assert len(set(zip(ours["file"], ours["entry"], strict=True))) == len(folders)

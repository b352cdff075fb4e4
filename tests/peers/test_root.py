"""ROOT files, value by value against uproot. The tests that need ROOT itself run if `root` is on the PATH."""

import shutil
import subprocess
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot

MAKE = Path(__file__).resolve().parents[2] / "stages" / "data" / "root" / "tests" / "files" / "make.C"
ENTRIES = 70_000
CODECS = {"zlib": uproot.ZLIB(1), "lzma": uproot.LZMA(1), "lz4": uproot.LZ4(1), "zstd": uproot.ZSTD(1), "none": None}
needs_root = pytest.mark.skipif(shutil.which("root") is None, reason="needs ROOT")


def read(run, settings, name="out.parquet"):
    return run(f"stages:\n  data: {{uses: read, with: {{{settings}}}}}\npublish: {{{name}: data}}\n") / name


def assert_same(ours, theirs, name):
    ours, theirs = ak.Array(ours), ak.Array(theirs)
    assert len(ours) == len(theirs), name
    while theirs.ndim > 1:
        assert ak.all(ak.num(ours) == ak.num(theirs)), name
        ours, theirs = ak.flatten(ours), ak.flatten(theirs)
    if theirs.layout.parameter("__array__") == "string":
        assert ours.to_list() == theirs.to_list(), name
    else:
        np.testing.assert_array_equal(ak.to_numpy(ours, allow_missing=False), theirs.to_numpy(), name, strict=True)


def sample(entries):
    rng = np.random.default_rng(1)
    counts = rng.poisson(2, entries)
    kinds = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]
    columns = {kind: np.frombuffer(rng.bytes(entries * int(kind[1])), kind) for kind in kinds}
    return columns | {
        "flag": rng.random(entries) < 0.3,
        "single": np.where(counts == 0, np.nan, rng.normal(size=entries)).astype("f4"),
        "double": rng.normal(size=entries).round(2),
        "pt": ak.unflatten(rng.exponential(20, counts.sum()).astype("f4"), counts),
        "good": ak.unflatten(rng.random(counts.sum()) < 0.5, counts),
        "word": ak.Array(["µ" * (200 if count == 7 else count) for count in counts]),
    }


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("make", ["mktree", "mkrntuple"])
def test_files_from_uproot(run, tmp_path, make, codec):
    columns = sample(ENTRIES) | {"grid": np.arange(ENTRIES * 6.0).reshape(-1, 2, 3)}
    with uproot.recreate(tmp_path / "in.root", compression=CODECS[codec]) as file:
        tree = getattr(file, make)("folder/events", {name: column[:1000] for name, column in columns.items()})
        tree.extend({name: column[1000:] for name, column in columns.items()})
    ours = ak.from_parquet(read(run, "path: in.root"))
    for name, column in columns.items():
        assert_same(ak.drop_none(ours[name]), column, name)


@pytest.fixture
def published(run, tmp_path):
    columns = sample(ENTRIES)
    ak.to_parquet(ak.Array(columns), tmp_path / "in.parquet", extensionarray=False)
    return read(run, "path: in.parquet", "out.root"), columns


def test_uproot_reads_a_published_tree(published):
    path, columns = published
    tree = uproot.open(path)["tree"]
    for name, column in columns.items():
        assert_same(tree[name].array(), column, name)


def root(folder, *arguments):
    done = subprocess.run(
        ["root", "-l", "-b", "-q", *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


@needs_root
def test_root_copies_a_published_tree_and_adds_to_the_file(run, published, tmp_path):
    path, columns = published
    script = f"""TFile in("{path}", "UPDATE"); TNamed("note", "added").Write(); auto tree = in.Get<TTree>("tree");
        TFile out("copy.root", "RECREATE"); tree->CopyTree("")->Write(); out.Close(); in.Close();"""
    said = root(tmp_path, "-e", script.replace("\n", " "))
    assert " in <T" not in said
    assert uproot.open(path).keys(cycle=False) == ["tree", "note"]
    # uproot cannot read the empty C strings that ROOT writes.
    copy = ak.from_parquet(read(run, "path: copy.root"))
    for name, column in columns.items():
        assert_same(ak.drop_none(copy[name]), column, name)


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """One folder for all codecs, so that ROOT compiles the macro once."""
    folder = tmp_path_factory.mktemp("root")
    shutil.copy(MAKE, folder)
    return folder


@needs_root
@pytest.mark.parametrize("compression", [101, 201, 404, 505])
def test_files_from_root(run, workshop, compression):
    """`text` is held against its twin `string`, which uproot can read even where it is empty."""
    root(workshop, f"make.C+({ENTRIES}, {compression})")
    common = ["flag", "tiny", "small", "id", "wide", "x", "grid", "vector", "lists", "string"]
    only_trees = ["n", "counted", "ranged", "text", "flags", "rvec", "strings", "split.tag", "split.hits.x"]
    for file, name, columns in [
        ("tree", "folder/events", common + only_trees),
        ("ntuple", "events", [*common, "late"]),
    ]:
        path = workshop / f"{file}.root"
        ours = ak.from_parquet(read(run, f"path: {path}, tree: {name}, columns: {columns}"))
        with uproot.open(path) as theirs:
            for column in columns:
                twin = "string" if column == "text" else column
                assert_same(ak.drop_none(ours[column]), theirs[name][twin].array(), column)


def test_list_expressions_agree_with_awkward(run, data):
    path = data / "root-files" / "nanoAOD_2015_CMS_Open_Data_ttbar.root"
    e = uproot.open(path)["Events"].arrays(filter_name=["Jet_*", "Muon_*"])
    pt, eta, phi, mass = (ak.values_astype(e[f"Jet_{name}"], "f8") for name in ("pt", "eta", "phi", "mass"))
    parts = [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), np.hypot(pt * np.cosh(eta), mass)]
    px, py, pz, energy = (ak.sum(part, axis=1) for part in parts)
    turn = (phi - ak.firsts(e.Muon_phi) + np.pi) % (2 * np.pi) - np.pi
    expected = {
        "sum(Jet_pt[abs(Jet_eta) < 2.4])": ak.sum(pt[abs(eta) < 2.4], axis=1),
        "Jet_eta[argmin(Jet_pt)]": ak.firsts(eta[ak.argmin(pt, axis=1, keepdims=True)]),
        "take(Jet_pt, Muon_jetIdx)[0]": ak.firsts(pt[ak.mask(e.Muon_jetIdx, e.Muon_jetIdx >= 0)]),
        "mass(Jet_pt, Jet_eta, Jet_phi, Jet_mass)": ak.mask(np.sqrt(energy**2 - px**2 - py**2 - pz**2), ak.num(pt) > 0),
        "min(delta_r(Jet_eta, Jet_phi, Muon_eta[0], Muon_phi[0]))": ak.min(
            np.hypot(eta - ak.firsts(e.Muon_eta), turn), axis=1
        ),
    }
    define = {f"v{index}": source for index, source in enumerate(expected)}
    results = run(
        f"""
stages:
  data: {{uses: read, with: {{path: {path}}}}}
  out: {{uses: select, in: data, with: {{define: {define}, keep: {list(define)}}}}}
publish: {{out.parquet: out}}
"""
    )
    ours = pq.read_table(results / "out.parquet")
    for name, source in define.items():
        theirs = ak.fill_none(expected[source], np.nan).to_numpy()
        np.testing.assert_allclose(ours[name].to_numpy(), theirs, rtol=1e-9, atol=1e-8, err_msg=source)


def bytes_read():
    """By this process and the children that it has waited for."""
    return int(Path("/proc/self/io").read_text(encoding="ascii").split()[1])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of bytes read")
@pytest.mark.parametrize("make", ["mktree", "mkrntuple"])
def test_three_of_500_branches_read_under_three_percent(run, tmp_path, make):
    rng = np.random.default_rng(1)
    columns = {f"x{index}": rng.random(20_000) for index in range(500)}
    with uproot.recreate(tmp_path / "in.root", compression=uproot.LZ4(1)) as file:
        getattr(file, make)("tree", columns)
    before = bytes_read()
    results = run("""stages:
  data: {uses: read, with: {path: in.root}}
  total: {uses: aggregate, in: data, with: {values: {sum: sum(x0 + x250 + x499)}}}
publish: {total.csv: total}""")
    share = (bytes_read() - before) / (tmp_path / "in.root").stat().st_size
    assert 3 / 500 < share < 0.03
    expected = sum(columns[name].sum() for name in ["x0", "x250", "x499"])
    assert float((results / "total.csv").read_text().split()[1]) == pytest.approx(expected)

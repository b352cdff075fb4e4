"""The small files that the examples read."""

import re
import shutil

import awkward as ak
import numpy as np
import polars as pl
import uproot
from blocks import REPOSITORY
from elsewhere import SMALL_PAPER

EVENTS, CANDIDATES = 600, 6000
K0S, PION = 0.497611, 0.13957039


def directions(rng, count):
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def tracks(rng):
    """Two pairs of pions an event, each given where it starts, so in any field: a K0S, and one of any mass."""
    pairs = 2 * EVENTS
    is_k0s = np.arange(pairs) % 2 == 0
    mass = np.where(is_k0s, rng.normal(K0S, 0.004, pairs), rng.uniform(0.3, 1.2, pairs))[:, None]
    flight, size = directions(rng, pairs), rng.uniform(0.5, 2, (pairs, 1))
    at_rest, start = directions(rng, pairs) * np.sqrt(mass**2 / 4 - PION**2), flight * rng.exponential(8, (pairs, 1))
    daughters = []
    for charge in (1, -1):
        along = charge * np.sum(at_rest * flight, axis=1, keepdims=True)
        momentum = charge * at_rest + flight * ((np.hypot(size, mass) / mass - 1) * along + size / 2)
        columns = np.hstack([start + rng.normal(0, 0.01, (pairs, 3)), momentum])
        table = pl.DataFrame(columns, ["x", "y", "z", "px", "py", "pz"], orient="row")
        daughters.append(table.with_columns(event=np.arange(pairs) // 2, charge=charge, mother=310 * is_k0s))
    rows = 2 * pairs
    table = pl.concat(daughters).sort("event", maintain_order=True)
    return table.with_columns(
        particle=np.arange(rows) % 4,
        hits=rng.integers(15, 100, rows),
        n_sigma_pion=rng.normal(size=rows),
        n_sigma_proton=rng.normal(size=rows),
        pixels=rng.binomial(4, 0.98, rows),
        strips=rng.binomial(8, 0.95, rows),
        strips_crossed=8,
        chi2=rng.chisquare(10, rows),
        **{f"cov_{name}_{name}": 1e-4 if len(name) == 1 else 1e-6 for name in ("x", "y", "z", "px", "py", "pz")},
    )


def v0s(rng):
    """Candidates for a K0S, of which a third are true."""
    label = rng.random(CANDIDATES) < 1 / 3

    def falling(true, false):
        return rng.exponential(np.where(label, true, false))

    means = {"d": (6, 2), "b": (0.1, 0.5), "dr": (0.05, 0.2), "d_pair": (3, 1), "dca_pos": (1, 0.2)}
    means |= {"dca_neg": (1, 0.2), "chi2": (1, 3), "ctau": (2.7, 1), "pt": (25, 15)}
    return pl.DataFrame({name: falling(*pair) for name, pair in means.items()}).with_columns(
        event=np.arange(CANDIDATES) // 2,
        particle=np.where(label, np.arange(CANDIDATES) % 2, -1),
        mass=np.where(label, rng.normal(K0S, 0.005, CANDIDATES), rng.uniform(0.4, 0.6, CANDIDATES)),
        eta=rng.normal(0, 1.5, CANDIDATES),
        px=rng.normal(0, 20, CANDIDATES),
        py=rng.normal(0, 20, CANDIDATES),
        cos_pointing=1 - falling(0.001, 0.02),
        radius="d",
        distance="d",
        chi2_ndof="chi2",
        label=label,
        is_signal=label,
        true_pdg=310 * label,
    )


def nanoaod(rng):
    def collection(counts, **more):
        total = counts.sum()
        columns = {"pt": 10 + rng.exponential(30, total), "eta": rng.normal(0, 1.5, total)}
        columns |= {"phi": rng.uniform(-3, 3, total)} | {name: rng.choice(among, total) for name, among in more.items()}
        return ak.zip({name: ak.unflatten(values, counts) for name, values in columns.items()})

    return {
        "run": np.ones(EVENTS, int),
        "event": np.arange(EVENTS),
        "Muon": collection(rng.poisson(2, EVENTS), mass=[0.1057], charge=[-1, 1], jetIdx=[-1, 0, 1]),
        "Jet": collection(rng.poisson(4, EVENTS), mass=[5.0, 10.0], btag=[0.1, 0.5, 0.9]),
        "Electron": collection(rng.poisson(1, EVENTS), mass=[0.000511], charge=[-1, 1]),
        "MET_pt": rng.exponential(30, EVENTS),
        "MET_phi": rng.uniform(-3, 3, EVENTS),
    }


def write_root(path, tree, branches):
    with uproot.recreate(path) as file:
        file.mktree(tree, branches)


def write_samples(folder):
    rng, pipelines = np.random.default_rng(0), folder / "pipelines"
    shutil.copytree(REPOSITORY / "pipelines", pipelines, ignore=shutil.ignore_patterns(".cutflow", "results", "data"))
    paper = (pipelines / "justice1996.yaml").read_text()
    for name, value in SMALL_PAPER.items():
        paper, found = re.subn(rf"(?m)^  {name}: .*", f"  {name}: {value}", paper, count=1)
        assert found, name
    (pipelines / "justice1996.yaml").write_text(paper)

    for name in ("data", "pipelines/data", "bucket/ntuples", "web", "jobs", "nano"):
        (folder / name).mkdir(parents=True)
    found, candidates = tracks(rng), v0s(rng)
    vertices = pl.DataFrame({"event": np.arange(EVENTS), "x": 0.0, "y": 0.0, "z": 0.0})
    for place in (folder, pipelines / "data"):
        found.write_parquet(place / "tracks.parquet")
        vertices.write_parquet(place / "vertices.parquet")
    for name in ("v0s.parquet", "data/v0s.parquet", "bucket/ntuples/v0s.parquet"):
        candidates.write_parquet(folder / name)
    for name in ("ntuple.root", "web/extra.root"):
        write_root(folder / name, "candidates", {column.name: column.to_numpy() for column in candidates})
    write_root(folder / "data" / "nanoaod.root", "Events", nanoaod(rng))
    write_root(folder / "nano" / "1.root", "Events", nanoaod(rng) | {"luminosityBlock": np.ones(EVENTS, int)})
    for job, part in enumerate(candidates.iter_slices(CANDIDATES // 2)):
        with uproot.recreate(folder / "jobs" / f"{job}.root") as file:
            file["task/hMassVsPt"] = np.histogram2d(part["mass"], part["pt"], [40, 10], [[0.4, 0.6], [0, 50]])

"""Trees as experiments keep them: many wide files, folders with friends, overlapping datasets, four-vectors and perigees."""

import itertools
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import uproot
from harness import Case, Job, Peer
from ntuples import RESULTS
from peers.perigee_numba import convert
from peers.root import compiled
from timing import execute

from jobs.reading import THREADS

WIDE_BRANCHES, WIDE_ROWS, READ_BRANCHES = 600, 5000, 12
FOLDER_ROWS = 2000
BLOCK_EVENTS = 1000


def summing(folder: Path, reading: str, term: str) -> Callable[[float | str], bool]:
    """Writes the pipeline that sums an expression. Gives the test of a peer's answer."""
    (folder / "pipeline.yaml").write_text(
        f"""
stages:
  data: {{uses: read, with: {{{reading}}}}}
  total: {{uses: aggregate, in: data, with: {{define: {{term: '{term}'}}, values: {{total: sum(term)}}}}}}
publish: {{total.csv: total}}
"""
    )
    return lambda theirs: bool(np.isclose(pl.read_csv(folder / RESULTS / "total.csv").item(), float(theirs), rtol=1e-5))


def wide_files(folder: Path, files: int, rng: np.random.Generator) -> Case:
    columns = {f"x{index}": rng.integers(0, 16, WIDE_ROWS).astype("f4") for index in range(WIDE_BRANCHES)}
    with uproot.recreate(folder / "0.root") as file:
        file.mktree("Events", columns)
        file.mktree("Runs", {"genEventSumw": rng.random(3)})
    paths = [folder / f"{number}.root" for number in range(files)]
    for number, path in enumerate(paths[1:], 1):
        # Equal files would be read once.
        path.write_bytes(paths[0].read_bytes() + bytes(number))
    (folder / "files.txt").write_text("".join(f"{path.name}\n" for path in paths))
    names = list(columns)[:READ_BRANCHES]

    def with_uproot() -> float:
        total, weight = 0.0, 0.0
        for path in paths:
            with uproot.open(path, array_cache=None) as file:
                total += sum(file["Events"][name].array(library="np").sum(dtype="f8") for name in names)
                weight += file["Runs/genEventSumw"].array(library="np").sum()
        return total / weight

    reading = "list: files.txt, tree: Events, totals: {w: Runs/genEventSumw}"
    agree = summing(folder, reading, f"({' + '.join(names)}) / w")
    return Case([Peer("uproot", with_uproot, agree)], is_table_work=True)


def folders(folder: Path, count: int, rng: np.random.Generator) -> Case:
    with uproot.recreate(folder / "AO2D.root") as file:
        for number, tree in itertools.product(range(count), ["O2track", "O2trackextra"]):
            file.mktree(f"DF_{number}/{tree}", {f"{tree}{index}": rng.random(FOLDER_ROWS, "f4") for index in range(4)})

    def with_uproot() -> float:
        with uproot.open(folder / "AO2D.root", array_cache=None) as file:
            total = 0.0
            for name in file.keys(recursive=False):
                own, friend = (file[name][tree][f"{tree}0"].array(library="np") for tree in ["O2track", "O2trackextra"])
                total += (own * friend).sum(dtype="f8")
            return total

    agree = summing(
        folder, "path: AO2D.root, tree: DF_*/O2track, friends: DF_*/O2trackextra", "O2track0 * O2trackextra0"
    )
    return Case([Peer("uproot", with_uproot, agree)], is_table_work=True)


def overlapping(folder: Path, events: int, rng: np.random.Generator) -> Case:
    """Each of two datasets has 60% of the events, in no order within a luminosity block."""
    numbers = np.arange(events)
    blocks = numbers // BLOCK_EVENTS
    table = pl.DataFrame(
        {"run": blocks // 100, "luminosityBlock": blocks % 100, "event": numbers, "x": rng.random(events)}
    )
    for name in ["a", "b"]:
        order = np.argsort(blocks + rng.random(events))
        table[order[rng.random(events) < 0.6]].write_parquet(folder / f"{name}.parquet")

    def with_polars() -> float:
        rows = pl.scan_parquet(folder / "?.parquet").unique(["run", "luminosityBlock", "event"])
        return float(rows.select(pl.sum("x")).collect().item())

    agree = summing(folder, "path: '?.parquet', unique: true", "x")
    return Case([Peer("Polars", with_polars, agree)], is_table_work=True)


def four_vectors(folder: Path, entries: int, rng: np.random.Generator) -> Case:
    program = compiled("vectors.cpp")
    execute([program, "data.root", str(entries), str(rng.integers(1, 2**31))], folder)

    def with_uproot() -> float:
        with uproot.open(folder / "data.root", array_cache=None) as file:
            pair = file["tree"].arrays(decompression_executor=THREADS, interpretation_executor=THREADS)
        x, y, z = (pair.a.fP[name].to_numpy() + pair.b.fP[name].to_numpy() for name in ["fX", "fY", "fZ"])
        return float(np.sqrt((pair.a.fE.to_numpy() + pair.b.fE.to_numpy()) ** 2 - x**2 - y**2 - z**2).sum())

    agree = summing(folder, "path: data.root", "(a + b).mass")
    peers = [Peer("uproot with threads", with_uproot, agree), Peer("RDataFrame in C++", [program, "data.root"], agree)]
    return Case(peers, is_table_work=True)


def perigees(folder: Path, tracks: int, rng: np.random.Generator) -> Case:
    names = ["d0", "z0", "phi", "theta", "q_over_p"]
    columns = {name: rng.uniform(0.2, 2.9, tracks).astype("f4") for name in names}
    for a, b in itertools.combinations_with_replacement(names, 2):
        columns[f"cov_{a}_{b}"] = rng.random(tracks, "f4") * (1e-3 if a == b else 1e-5)
    pl.DataFrame(columns).write_ipc(folder / "stored.arrow")
    (folder / "pipeline.yaml").write_text(
        """
stages:
  stored: {uses: read, with: {path: stored.arrow}}
  tracks: {uses: convert_tracks, in: stored, with: {form: perigee, units: {length: mm}}}
publish: {tracks.arrow: tracks}
"""
    )
    state = ["x", "y", "z", "px", "py", "pz"]
    made = state + [f"cov_{a}_{b}" for a, b in itertools.combinations_with_replacement(state, 2)]

    def with_numba() -> pl.DataFrame:
        stored = pl.read_ipc(folder / "stored.arrow")
        converted = convert(stored.to_numpy().T)
        table = stored.select(*names, charge=pl.col("q_over_p").sign().cast(pl.Int32))
        table = table.with_columns(**dict(zip(made, converted, strict=True)))
        table.write_ipc(folder / "theirs.arrow")
        return table

    def agree(theirs: pl.DataFrame) -> bool:
        ours = pl.read_ipc(folder / RESULTS / "tracks.arrow")
        return all(np.allclose(ours[name], theirs[name], rtol=1e-4, atol=1e-6) for name in made)

    return Case([Peer("numba on all cores, from and to Arrow", with_numba, agree)], is_table_work=True)


JOBS = [
    Job(f"{READ_BRANCHES} of {WIDE_BRANCHES} branches, over the sum of weights", wide_files, (20, "files")),
    Job("Trees and their friends in folders", folders, (300, "folders")),
    Job("Each event once, of two datasets", overlapping, (5_000_000, "events")),
    *[Job("Masses of pairs of TLorentzVector", four_vectors, (1_000_000, "rows"))] * bool(shutil.which("root-config")),
    Job("Perigees with covariances, converted", perigees, (1_000_000, "tracks")),
]

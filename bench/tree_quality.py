"""The default trees against LightGBM's defaults on many tables: the AUC on paired folds, and the time to train.

cutflow is timed as a whole command from an empty cache: it reads Parquet, trains, and draws its figures. LightGBM is
timed as one call on arrays in memory. Real tables come from CUTFLOW_TEST_DATA, and from Parquet files with a boolean
`label` that are named on the command line. Of these problems, ALICE, `spiral` and `rules` helped to set the defaults.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import uproot
from classifiers import Study
from harness import CUTFLOW, empty_cache
from jobs.trees import train_lightgbm
from problems import Array, resonance, rules, shells, spiral, teacher
from rows import duration, ratio
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from timing import time_command, time_function

Problem = Callable[[np.random.Generator, int, int], tuple[Array, Array]]
# Features, labels, and how many of the first rows are for training.
Split = tuple[Array, Array, int]
FRESH_ROWS = 50_000
SYNTHETIC: list[tuple[Problem, int, int]] = [
    *((problem, 3000, features) for problem in (shells, resonance, rules, teacher, spiral) for features in (4, 30)),
    *((problem, 14_000, 28) for problem in (shells, resonance, rules, teacher)),
    (spiral, 50_000, 10),
    (teacher, 100_000, 16),
    (resonance, 280_000, 4),
    (spiral, 1_000_000, 4),
    (teacher, 1_000_000, 30),
]


def fresh_samples(problem: Problem, rows: int, features: int) -> Iterator[Split]:
    for seed in range(5 if rows < 10_000 else 2 if rows < 100_000 else 1):
        yield *problem(np.random.default_rng(seed), rows + FRESH_ROWS, features), rows


def folds(table: pl.DataFrame) -> Iterator[Split]:
    x, label = table.drop("label").cast(pl.Float64).to_numpy(), table["label"].to_numpy()
    repeats = 3 if len(table) < 10_000 else 1
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0).split(x, label):
        yield x[np.r_[train, test]], label[np.r_[train, test]], len(train)


def real_tables(data: Path) -> Iterator[tuple[str, pl.DataFrame]]:
    v0 = "fV0radius fDistOverTotMom fV0CosPA fChi2V0 fDcaNeg2PrimaryVertex fDcaPos2PrimaryVertex fDcaV0daughters"
    yield "ALICE V0s", pl.read_parquet(data / "alice-v0s/v0s.parquet").select(*v0.split(), label=pl.col.true_pdg != 0)
    tree = uproot.open(data / "cms-l1-tracks/TTbar_PU200_D49_20.root")["L1TrackNtuple/eventTree"]
    names = ["pt", "eta", "z0", "chi2", "bendchi2", "nstub", "genuine"]
    tracks = pl.DataFrame({name: np.concatenate(tree[f"trk_{name}"].array(library="np")) for name in names})
    yield "CMS trigger tracks", tracks.select(*names[:-1], label=pl.col.genuine != 0)
    tracks = pl.read_parquet(data / "cms-tracks/tracks.parquet")
    yield "CMS tracks, many hits", tracks.select("x", "y", "z", "px", "py", "pz", label=pl.col.ndof > 15)


def compare(folder: Path, name: str, splits: Iterator[Split]) -> float:
    """Prints a row, and gives the mean difference in AUC. The first split is timed."""
    pairs, timed = [], ""
    for x, label, rows in splits:
        case, peer = Study(folder, (x, label), rows), partial(train_lightgbm, x[:rows], label[:rows])
        case.train("event: none")
        if not timed:
            ours, _ = time_command([CUTFLOW, "run", "pipeline.yaml", "model"], folder, partial(empty_cache, folder))
            theirs = time_function(peer)[0].seconds
            times = f"{duration(ours.seconds)} | {duration(theirs)} | {ratio(theirs / ours.seconds, 2)}"
            timed = f"{name} | {rows:,} x {x.shape[1]} | {times}"
        pairs.append([roc_auc_score(case.fresh_label, scores) for scores in (case.scores(), peer()(case.fresh_x))])
    auc, their_auc = np.mean(pairs, axis=0)
    print(f"| {timed} | {auc:.4f} | {auc - their_auc:+.4f} |", flush=True)
    return float(auc - their_auc)


def main() -> None:
    tables = [(Path(path).stem, folds(pl.read_parquet(path))) for path in sys.argv[1:]]
    if not tables:
        data = os.environ.get("CUTFLOW_TEST_DATA")
        tables = [(name, folds(table)) for name, table in (real_tables(Path(data)) if data else ())]
        tables += [(problem.__name__, fresh_samples(problem, *size)) for problem, *size in SYNTHETIC]
    print("| table | size | cutflow | LightGBM | as fast | AUC | over LightGBM's |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory(prefix="cutflow-bench-") as folder:
        gains = [compare(Path(folder), name, splits) for name, splits in tables]
    print(f"\nThe AUC differs from LightGBM's by {np.mean(gains):+.4f} on average, and by {min(gains):+.4f} at worst.")


if __name__ == "__main__":
    main()

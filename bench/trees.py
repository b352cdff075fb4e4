"""The default trees against LightGBM's defaults: AUC on paired folds, and the time to train.

cutflow is timed as a whole command from an empty cache: it reads Parquet, trains, and draws its figures. LightGBM is
timed as one call on arrays in memory. Real tables come from CUTFLOW_TEST_DATA, and from Parquet files with a boolean
`label` that are named on the command line. Of these problems, ALICE, `spiral` and `rules` helped to set the defaults.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import lightgbm
import numpy as np
import polars as pl
import uproot
from harness import scratch, time_cutflow, time_function
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

Array: TypeAlias = NDArray[Any]
Problem = Callable[[np.random.Generator, int, int], tuple[Array, Array]]
Split = tuple[Array, Array, Array, Array]
FRESH_ROWS = 50_000


def shells(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """The classes differ only in their spread."""
    label = rng.random(rows) < 0.5
    return rng.normal(size=(rows, features)) * np.where(label, 1.0, 1.3)[:, None], label


def resonance(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """A rare peak in a mass that no feature shows alone, among skewed spectators."""
    label, x = rng.random(rows) < 0.03, rng.lognormal(0, 0.7, (rows, features))
    x[:, 2] = np.where(label, rng.normal(1, 0.15, rows), rng.exponential(2, rows)) / np.sqrt(x[:, 0] * x[:, 1])
    return x, label


def rules(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """Counts and flags, under rules of three conditions each."""
    x = rng.poisson(np.geomspace(0.5, 20, features), (rows, features)).astype(float)
    high = x > np.median(x, axis=0)
    odds = sum(rng.normal(0, 2) * high[:, rng.choice(features, 3, replace=False)].all(axis=1) for _ in range(20))
    return x, odds - np.mean(odds) + rng.logistic(size=rows) > 0


def teacher(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """A random network's verdict on correlated features with long tails."""
    x = rng.standard_t(3, (rows, features)) @ (np.eye(features) + rng.normal(0, 0.2, (features, features)))
    odds = np.tanh(x @ rng.normal(0, features**-0.5, (features, 12))) @ rng.normal(0, 1.5, 12)
    return x, odds + rng.logistic(size=rows) > 1


def spiral(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """Fine structure in two features, and noise in the rest."""
    x = rng.normal(size=(rows, features))
    return x, 3 * np.sin(np.arctan2(x[:, 0], x[:, 1]) + 5 * np.hypot(x[:, 0], x[:, 1])) + rng.logistic(size=rows) > 0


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
        x, label = problem(np.random.default_rng(seed), rows + FRESH_ROWS, features)
        yield x[:rows], label[:rows], x[rows:], label[rows:]


def folds(table: pl.DataFrame) -> Iterator[Split]:
    x, label = table.drop("label").cast(pl.Float64).to_numpy(), table["label"].to_numpy()
    repeats = 3 if len(table) < 10_000 else 1
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0).split(x, label):
        yield x[train], label[train], x[test], label[test]


def real_tables(data: Path) -> Iterator[tuple[str, pl.DataFrame]]:
    v0 = "fV0radius fDistOverTotMom fV0CosPA fChi2V0 fDcaNeg2PrimaryVertex fDcaPos2PrimaryVertex fDcaV0daughters"
    yield "ALICE V0s", pl.read_parquet(data / "alice-v0s/v0s.parquet").select(*v0.split(), label=pl.col.true_pdg != 0)
    tree = uproot.open(data / "cms-l1-tracks/TTbar_PU200_D49_20.root")["L1TrackNtuple/eventTree"]
    names = ["pt", "eta", "z0", "chi2", "bendchi2", "nstub", "genuine"]
    tracks = pl.DataFrame({name: np.concatenate(tree[f"trk_{name}"].array(library="np")) for name in names})
    yield "CMS trigger tracks", tracks.select(*names[:-1], label=pl.col.genuine != 0)
    tracks = pl.read_parquet(data / "cms-tracks/tracks.parquet")
    yield "CMS tracks, many hits", tracks.select("x", "y", "z", "px", "py", "pz", label=pl.col.ndof > 15)


def fit_lightgbm(x: Array, label: Array, fitted: list[lightgbm.Booster]) -> None:
    fitted[:] = [lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(x, label.astype(int)))]


def compare(folder: Path, name: str, splits: Iterator[Split]) -> float:
    """Prints a row, and gives the mean difference in AUC. The first split is timed."""
    pairs, times, fitted = [], "", list[lightgbm.Booster]()
    for x, label, test_x, test_label in splits:
        for file, values, labels in (("training", x, label), ("test", test_x, test_label)):
            pl.from_numpy(values).with_columns(label=labels).write_parquet(folder / f"{file}.parquet")
        (folder / "pipeline.yaml").write_text(f"""
stages:
  training: {{uses: read, with: {{path: training.parquet}}}}
  test: {{uses: read, with: {{path: test.parquet}}}}
  model: {{uses: train, in: training, with: {{features: {[f"column_{i}" for i in range(x.shape[1])]}, event: none}}}}
  scored: {{uses: score, in: {{table: test, model: model}}}}
publish: {{scored.parquet: scored}}
""")
        if times:
            fit_lightgbm(x, label, fitted)
        else:
            repeats = 3 if len(x) < 100_000 else 1
            ours = time_cutflow("run pipeline.yaml model", folder, repeats=repeats)
            theirs = time_function(partial(fit_lightgbm, x, label, fitted), repeats)
            ratios = f"{theirs.seconds / ours.seconds:.2g}x | {theirs.cpu_seconds / ours.cpu_seconds:.2g}x"
            name, times = (
                f"{name} | {len(x):,} x {x.shape[1]}",
                f"{ours.seconds:.3g} s | {theirs.seconds:.3g} s | {ratios}",
            )
        time_cutflow("run", folder, cold=False, repeats=1)
        scores = pl.read_parquet(folder / "results/pipeline/scored.parquet")["score"], fitted[0].predict(test_x)
        pairs.append([roc_auc_score(test_label, score) for score in scores])
    auc, their_auc = np.mean(pairs, axis=0)
    print(f"| {name} | {auc:.4f} | {auc - their_auc:+.4f} | {times} |", flush=True)
    return float(auc - their_auc)


def main() -> None:
    tables = [(Path(path).stem, folds(pl.read_parquet(path))) for path in sys.argv[1:]]
    if not tables:
        data = os.environ.get("CUTFLOW_TEST_DATA")
        tables = [(name, folds(table)) for name, table in (real_tables(Path(data)) if data else ())]
        tables += [(problem.__name__, fresh_samples(problem, *size)) for problem, *size in SYNTHETIC]
    print("| table | size | AUC | over LightGBM's | cutflow | LightGBM | as fast | by CPU |\n" + "|---" * 8 + "|")
    with scratch() as folder:
        gains = [compare(folder, name, splits) for name, splits in tables]
    print(f"\nThe AUC differs from LightGBM's by {np.mean(gains):+.4f} on average, and by {min(gains):+.4f} at worst.")


if __name__ == "__main__":
    main()

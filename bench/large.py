"""Takes 30 GB through `select`, `score` and `histogram`, and then one more file. It needs 12 GB of temporary space."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import uproot
from harness import CUTFLOW
from jobs.reading import BASKET_ROWS, CUT_PIPELINE
from timing import execute

FILES = 6
FILE_ROWS = 62_500_000
SCORING = """
include: [base.yaml]
stages:
  training: {uses: read, with: {path: training.root}}
  model: {uses: train, in: training, with: {label: x0 + x2 * x6 > 0, features: [x0, x2, x6], event: none, cycles: 2}}
  scored: {uses: score, in: {table: selected, model: model}}
  histogram: {uses: histogram, in: scored, with: {column: score, bins: 100, range: [0, 1]}}
"""


def write(path: Path, rows: int, rng: np.random.Generator) -> None:
    """20 uncompressed branches, of which 5 repeat in each basket and 13 are zeros that take no disk."""
    columns = {f"x{index}": rng.standard_normal(BASKET_ROWS, "f4") for index in range(7)}
    columns |= {f"x{index}": np.zeros(BASKET_ROWS, "f4") for index in range(7, 20)}
    with uproot.recreate(path, compression=None) as file:
        tree = file.mktree("tree", dict.fromkeys(columns, "f4"))
        for _ in range(rows // BASKET_ROWS):
            tree.extend(columns | {name: rng.standard_normal(BASKET_ROWS, "f4") for name in ("x0", "x1")})
    subprocess.run(["fallocate", "--dig-holes", path], check=True)


def run(job: str, folder: Path) -> None:
    # A file's hash is remembered only once it is two seconds old.
    time.sleep(2.1)
    execute(["time", "-f", "%e s, %M kB", "-o", "time.txt", CUTFLOW, "run"], folder)
    gigabytes = sum(path.stat().st_size for path in folder.glob("data*.root")) / 1e9
    print(f"{job}, {gigabytes:.1f} GB in all: {(folder / 'time.txt').read_text()}", end="", flush=True)


def main(folder: Path, rng: np.random.Generator) -> None:
    for index in range(FILES):
        write(folder / f"data{index}.root", FILE_ROWS, rng)
    write(folder / "training.root", BASKET_ROWS, rng)
    (folder / "base.yaml").write_text(CUT_PIPELINE)
    (folder / "pipeline.yaml").write_text(SCORING)
    run("From an empty cache", folder)
    write(folder / f"data{FILES}.root", FILE_ROWS // 10, rng)
    run("One more file", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cutflow-bench-") as name:
        main(Path(name), np.random.default_rng())

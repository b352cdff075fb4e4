"""The pulls of the spectrum template over its bins and many seeds. Usage: spectrum.py [SEEDS]

A pull is taken against the bin's generated yield averaged over the seeds, since the errors include the chance in it.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
from harness import REPOSITORY, cutflow


def main(seeds: int) -> None:
    runs = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(REPOSITORY / "pipelines" / "spectrum.yaml", folder / "pipeline.yaml")
        for seed in range(1, seeds + 1):
            cutflow(f"run -S seed={seed}", folder)
            runs.append(pl.read_csv(folder / "results/pipeline/spectrum.csv"))
    points = pl.concat(runs, how="vertical_relaxed")
    pull = (pl.col.lambdas - pl.col.generated.mean().over("pt")) / pl.col.lambdas_error
    pulls = points.select(pull).to_series().drop_nulls().to_numpy()
    mean, width, count = pulls.mean(), pulls.std(ddof=1), len(pulls)
    print(f"{count} of {len(points)} bins were fitted.")
    print(f"Their pulls have a mean of {mean:.2f} ± {width / count**0.5:.2f}", end=" ")
    print(f"and a width of {width:.2f} ± {width / (2 * count) ** 0.5:.2f}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 40)

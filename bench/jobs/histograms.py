"""Filling histograms, each from a file to its numbers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import boost_histogram as bh
import numpy as np
import polars as pl
import uproot
from harness import NUMERICAL, Case, Job, Peer, cutflow
from numpy.typing import NDArray
from peers.root import compiled

Columns = dict[str, NDArray[Any]]

LOW, HIGH, RUNS, BASKET = -4, 4, 1000, 100_000
RANGE = f"range: [{LOW}, {HIGH}]"
VARIABLES, REGIONS = 20, 5


def write(folder: Path, name: str, stages: str, columns: Columns) -> Path:
    """The file, and a pipeline that reads it as `data`."""
    if name.endswith(".root"):
        with uproot.recreate(folder / name, compression=uproot.LZ4(4)) as file:
            tree = file.mktree("tree", {name: values.dtype for name, values in columns.items()})
            for start in range(0, len(columns["x0"]), BASKET):
                tree.extend({name: values[start : start + BASKET] for name, values in columns.items()})
    else:
        pl.DataFrame(columns).write_parquet(folder / name)
    (folder / "pipeline.yaml").write_text(f"stages:\n  data: {{uses: read, with: {{path: {name}}}}}\n  {stages}\n")
    return folder / name


def load(file: Path) -> Columns:
    if file.suffix == ".root":
        with ThreadPoolExecutor(2) as pool, uproot.open(file) as opened:
            return dict(opened["tree"].arrays(library="np", decompression_executor=pool))
    return {column.name: column.to_numpy() for column in pl.read_parquet(file)}


def ours(folder: Path, output: str = "result") -> pl.DataFrame:
    cutflow(f"show pipeline.yaml {output} -o ours.parquet", folder)
    return pl.read_parquet(folder / "ours.parquet")


def fill(
    name: str, bins: Sequence[int], extras: Sequence[str], folder: Path, rows: int, rng: np.random.Generator
) -> Case:
    """`extras` may have `weight` and `by`. A ROOT file has floats, as experiments' do, and Parquet has doubles."""
    real = np.float32 if name.endswith(".root") else np.float64
    axes = [f"x{number}" for number in range(len(bins))]
    columns: Columns = {axis: rng.normal(size=rows).astype(real) for axis in axes}
    settings = f"column: {axes}, bins: {list(bins)}, {RANGE}"
    their_axes: list[bh.axis.Axis] = [bh.axis.Regular(count, LOW, HIGH) for count in bins]
    if "weight" in extras:
        columns["w"] = rng.normal(1, 0.5, rows).astype(real)
        settings += ", weight: w"
    if "by" in extras:
        columns["run"] = rng.integers(RUNS, size=rows, dtype=np.int32)
        settings += ", by: run"
        axes, their_axes = ["run", *axes], [bh.axis.Integer(0, RUNS), *their_axes]
    file = write(folder, name, f"result: {{uses: histogram, in: data, with: {{{settings}}}}}", columns)

    def with_boost() -> NDArray[Any]:
        table = load(file)
        empty = bh.Histogram(*their_axes, storage=bh.storage.Weight() if "w" in table else bh.storage.Double())
        return empty.fill(*(table[axis] for axis in axes), weight=table.get("w"), threads=2).values()

    def agree(counts: NDArray[Any]) -> bool:
        # A float that lies on an edge may fall on either side of it in boost-histogram.
        return bool(np.abs(counts.ravel() - ours(folder)["count"].to_numpy()).sum() < 1e-5 * rows)

    reader = "uproot" if name.endswith(".root") else "Polars"
    return Case([Peer(f"{reader} and boost-histogram", with_boost, agree, target=1)])


def many(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    columns: Columns = {f"x{number}": rng.standard_normal(rows, np.float32) for number in range(VARIABLES)}
    stages = f"""region:
    uses: select
    in: data
    foreach: {{least: {[-2 + 0.5 * region for region in range(REGIONS)]}}}
    with: {{cuts: [x0 > $item.least]}}
  result:
    uses: histogram
    in: region
    foreach: {{variable: {list(columns)}}}
    with: {{column: $item.variable, bins: 100, {RANGE}, weight: w}}"""
    file = write(folder, "data.root", stages, columns | {"w": rng.normal(1, 0.5, rows).astype(np.float32)})

    def agree(printed: str) -> bool:
        theirs = np.array(printed.split(), float).reshape(REGIONS, VARIABLES, -1)
        table = ours(folder, "result@*").sort("least", pl.col.variable.str.slice(1).cast(int), "low")
        return bool(np.abs(theirs.ravel() - table["count"].to_numpy()).sum() < 1e-5 * rows * REGIONS * VARIABLES)

    program = compiled("many_histograms.cpp")
    return Case([Peer("RDataFrame, compiled", [program, str(file), str(VARIABLES), str(REGIONS)], agree)])


def reweight(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    target = folder / "target.parquet"
    pl.DataFrame({"x0": rng.normal(size=rows)}).write_parquet(target)
    stages = f"""target: {{uses: read, with: {{path: target.parquet}}}}
  result: {{uses: reweight, in: {{table: data, target: target}}, with: {{column: x0, bins: 100, {RANGE}}}}}"""
    file = write(folder, "data.parquet", stages, {"x0": rng.uniform(LOW, HIGH, rows)})

    def with_boost() -> NDArray[Any]:
        x, axis = load(file)["x0"], bh.axis.Regular(100, LOW, HIGH)
        found, wanted = (bh.Histogram(axis).fill(values, threads=2).values() for values in (x, load(target)["x0"]))
        factors = pl.lit(pl.Series(wanted / found * found.sum() / wanted.sum()))
        bins = ((pl.col.x - LOW) * (100 / (HIGH - LOW))).cast(pl.Int32)
        return pl.LazyFrame({"x": x}).select(factors.gather(bins)).collect().to_series().to_numpy()

    peer = Peer("Polars and boost-histogram", with_boost, lambda weights: np.allclose(weights, ours(folder)["weight"]))
    return Case([peer], is_table_work=True)


ROWS = (10_000_000, "rows")
JOBS = [
    Job("100 bins", partial(fill, "data.parquet", [100], []), ROWS, heavy=True),
    Job("100 bins, weighted, from ROOT", partial(fill, "data.root", [100], ["weight"]), ROWS),
    Job("100 × 100 bins, weighted", partial(fill, "data.parquet", [100, 100], ["weight"]), ROWS),
    Job("50 × 50 × 50 bins, weighted", partial(fill, "data.parquet", [50, 50, 50], ["weight"]), ROWS),
    Job("50 × 50 × 50 bins, from ROOT", partial(fill, "data.root", [50, 50, 50], []), ROWS),
    Job(f"100 bins, weighted, in {RUNS:,} groups", partial(fill, "data.parquet", [100], ["weight", "by"]), ROWS),
    Job(f"{VARIABLES * REGIONS} weighted histograms, from ROOT", many, (4_000_000, "rows"), NUMERICAL),
    Job("`reweight`", reweight, ROWS),
]

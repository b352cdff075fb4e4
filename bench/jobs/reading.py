"""Every input format, from the file to the sum of each column, and a ROOT file through a cut to a histogram."""

import functools
import gzip
import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import polars as pl
import pyarrow.feather
import pyarrow.parquet
import uproot
from harness import Case, Job, Peer, cutflow
from ntuples import RESULTS, named_tracks, same, tracks, wide
from numpy.typing import NDArray
from peers.root import compiled

Draw = Callable[[int, np.random.Generator], pl.DataFrame]
Write = Callable[[pl.DataFrame, Path], object]
Scan = Callable[[Path], pl.LazyFrame]
THREADS = ThreadPoolExecutor(os.cpu_count())
SCRATCH = tempfile.TemporaryDirectory(prefix="cutflow-bench-")
BASKET_ROWS = 250_000
CODECS = {"zlib": uproot.ZLIB(1), "lz4": uproot.LZ4(1), "zstd": uproot.ZSTD(1), "lzma": uproot.LZMA(1)}
# The peers sum single-precision columns in single precision.
SUM_TOLERANCE = 1e-4
CUT_PIPELINE = """
params: {low: 0.5}
stages:
  data: {uses: read, with: {path: data*.root}}
  selected: {uses: select, in: data, with: {cuts: ["x1 > $params.low && abs(x2) < 2 && x3 < 1.5 && x4 * x5 > -1"]}}
  histogram: {uses: histogram, in: selected, with: {column: x0, bins: 100, range: [-4, 4]}}
publish: {histogram.csv: histogram}
"""


def inflate_with(library: str) -> None:
    """Files are still written with zlib itself, as ROOT writes them. uproot's public setting reaches only writing."""
    uproot.compression._DecompressZLIB.library, uproot.ZLIB.library = library, "zlib"


# The quickest of the libraries that uproot can use.
inflate_with("isal")


def jets(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    counts = rng.poisson(4, rows)
    offsets = np.concatenate([[0], counts.cumsum()])
    lists = {name: pyarrow.LargeListArray.from_arrays(offsets, rng.random(offsets[-1], "f4")) for name in "xyz"}
    return pl.DataFrame(lists)


def summing(folder: Path, schema: pl.Schema, name: str, peer: Callable[[], pl.DataFrame]) -> Case:
    """The pipeline that sums each column of the file `data`."""
    totals = {
        column: f"count({column} == 'kaon')" if kind == pl.String else f"sum({column})"
        for column, kind in schema.items()
    }
    lists = {column: f"sum({column})" for column, kind in schema.items() if kind == pl.List}
    (folder / "pipeline.yaml").write_text(
        f"""
stages:
  data: {{uses: read, with: {{path: data}}}}
  sums: {{uses: aggregate, in: data, with: {{define: {lists}, values: {totals}}}}}
publish: {{sums.csv: sums}}
"""
    )

    def agree(theirs: pl.DataFrame) -> None:
        same(pl.read_csv(folder / RESULTS / "sums.csv"), theirs.select(list(schema)), SUM_TOLERANCE)

    return Case([Peer(name, peer, agree)], is_table_work=True)


def write_root(path: Path, columns: dict[str, Any], make: str, codec: str, plain: Sequence[str] = ()) -> None:
    """The branches in `plain` are not compressed."""
    rows = len(next(iter(columns.values())))
    with uproot.recreate(path, compression=CODECS[codec]) as file:
        tree = getattr(file, make)("tree", {name: values.dtype for name, values in columns.items()})
        for name in plain:
            tree[name].compression = None
        for start in range(0, rows, BASKET_ROWS):
            tree.extend({name: values[start : start + BASKET_ROWS] for name, values in columns.items()})


def read_with_uproot(path: Path, names: list[str] | None = None) -> dict[str, Any]:
    with uproot.open(path, array_cache=None) as file:
        tree = file["tree"]
        if isinstance(tree, uproot.TTree):
            return tree.arrays(names, library="np", decompression_executor=THREADS, interpretation_executor=THREADS)
        records = tree.arrays(names, decompression_executor=THREADS)
        return {name: ak.to_numpy(records[name]) for name in records.fields}


def root_file(draw: Draw, make: str, codec: str, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    table = draw(rows, rng)
    write_root(folder / "data", {column.name: column.to_numpy() for column in table}, make, codec)

    def sums() -> pl.DataFrame:
        return pl.DataFrame({name: [values.sum()] for name, values in read_with_uproot(folder / "data").items()})

    return summing(folder, table.schema, "uproot with threads", sums)


def other_file(draw: Draw, write: Write, scan: Scan, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    table = draw(rows, rng)
    write(table, folder / "data")

    def total(name: str, kind: pl.DataType) -> pl.Expr:
        column = pl.col(name)
        if kind == pl.List:
            return column.list.sum().sum()
        return (column == "kaon").sum() if kind == pl.String else column.sum()

    totals = list(itertools.starmap(total, table.schema.items()))
    return summing(folder, table.schema, "Polars", lambda: scan(folder / "data").select(totals).collect())


def plain_arrow(table: pl.DataFrame) -> pyarrow.Table:
    return table.to_arrow(compat_level=pl.CompatLevel.oldest())


def by_pyarrow(table: pl.DataFrame, path: Path) -> None:
    pyarrow.parquet.write_table(plain_arrow(table), path)


def feather(table: pl.DataFrame, path: Path) -> None:
    pyarrow.feather.write_feather(plain_arrow(table), path, compression="lz4")


def gzipped(table: pl.DataFrame, path: Path) -> None:
    path.write_bytes(gzip.compress(table.write_csv().encode(), 1))


def continental(table: pl.DataFrame, path: Path) -> None:
    table.write_csv(path, separator=";", decimal_comma=True, line_terminator="\r\n")


@functools.cache
def twenty_branches(rows: int, rng: np.random.Generator) -> Path:
    """Compressing takes many times as long as the job, so it is done once, and only to the six that are read."""
    path = Path(SCRATCH.name) / f"{rows}.root"
    columns = {f"x{index}": rng.standard_normal(rows, "f4") for index in range(20)}
    write_root(path, columns, "mktree", "zlib", list(columns)[6:])
    return path


def cut_and_histogram(changed: bool, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    path = folder / "data.root"
    path.symlink_to(twenty_branches(rows, rng))
    (folder / "pipeline.yaml").write_text(CUT_PIPELINE)

    def with_uproot() -> NDArray[np.int64]:
        x = read_with_uproot(path, [f"x{index}" for index in range(6)])
        passes = (x["x1"] > 0.5) & (abs(x["x2"]) < 2) & (x["x3"] < 1.5) & (x["x4"] * x["x5"] > -1)
        return np.histogram(x["x0"][passes], 100, (-4, 4))[0]

    def agree(theirs: str | NDArray[np.int64]) -> bool:
        """The peers multiply and bin in single precision, which moves a few rows."""
        counts = np.array(theirs.split(), int) if isinstance(theirs, str) else theirs
        return np.abs(pl.read_csv(folder / RESULTS / "histogram.csv")["count"].to_numpy() - counts).max() <= 5

    times = 2 if changed else 1
    peers = [Peer("uproot with threads", with_uproot, agree, target=3 if changed else 1.5)]
    if shutil.which("root-config"):
        for cut, name in [("text", "with the cut as text"), ("compiled", "compiled")]:
            peers.append(
                Peer(
                    f"RDataFrame in C++, {name}", [compiled("rdataframe.cpp"), path.name, cut], agree, target=4 * times
                )
            )
    if not changed:
        return Case(peers)
    # A file's hash is remembered only once it is two seconds old.
    time.sleep(max(0, path.stat().st_ctime + 2.1 - time.time()))
    cutflow("run -S low=0.4", folder)
    kept = set(folder.glob(".cutflow/*/*/*/*"))

    def forget_the_new_cut() -> None:
        for made in set(folder.glob(".cutflow/*/*/*/*")) - kept:
            made.unlink()

    return Case(peers, before=forget_the_new_cut)


def root_job(kind: str, codec: str) -> Job:
    prepare = partial(root_file, tracks, {"TTree": "mktree", "RNTuple": "mkrntuple"}[kind], codec)
    return Job(f"{kind}, {codec}", prepare, (500_000 if codec == "lzma" else 3_000_000, "rows"))


def job(name: str, rows: int, draw: Draw, write: Write, scan: Scan, heavy: bool = False) -> Job:
    return Job(name, partial(other_file, draw, write, scan), (rows, "rows"), heavy=heavy)


JOBS = [
    *itertools.starmap(root_job, itertools.product(["TTree", "RNTuple"], CODECS)),
    Job("TTree, zlib, 1,000 branches", partial(root_file, wide, "mktree", "zlib"), (20_000, "rows")),
    job("Parquet from pyarrow, snappy", 4_000_000, named_tracks, by_pyarrow, pl.scan_parquet),
    job("Parquet from Polars, zstd", 4_000_000, named_tracks, pl.DataFrame.write_parquet, pl.scan_parquet),
    job("Parquet, lists", 2_000_000, jets, by_pyarrow, pl.scan_parquet),
    job("Parquet, 1,000 columns", 50_000, wide, pl.DataFrame.write_parquet, pl.scan_parquet),
    job("Arrow", 4_000_000, named_tracks, pl.DataFrame.write_ipc, pl.scan_ipc),
    job("Arrow, lz4", 4_000_000, named_tracks, feather, pl.scan_ipc),
    job("CSV with quoted text", 1_500_000, named_tracks, pl.DataFrame.write_csv, pl.scan_csv, heavy=True),
    job("CSV, gzip", 700_000, tracks, gzipped, pl.scan_csv),
    job(
        "Semicolons, decimal commas and CRLF",
        1_500_000,
        tracks,
        continental,
        partial(pl.scan_csv, separator=";", decimal_comma=True),
    ),
    job("JSON", 500_000, named_tracks, pl.DataFrame.write_json, lambda path: pl.read_json(path).lazy()),
    job("CSV, 1,000 columns", 15_000, wide, pl.DataFrame.write_csv, pl.scan_csv),
    Job("6 of 20 branches to a histogram", partial(cut_and_histogram, False), (10_000_000, "rows"), heavy=True),
    Job("6 of 20 branches, after a changed cut", partial(cut_and_histogram, True), (10_000_000, "rows")),
]

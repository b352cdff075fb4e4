"""Every format that a table is published in, from an uncompressed Arrow file, which costs little to read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import uproot
from harness import Case, Job, Peer
from ntuples import RESULTS, named_tracks, same, tracks, wide

Write = Callable[[pl.LazyFrame, Path], object]


def publish(table: pl.DataFrame, folder: Path, names: list[str]) -> None:
    table.write_ipc(folder / "data", compression="uncompressed")
    files = dict.fromkeys(names, "data")
    (folder / "pipeline.yaml").write_text(f"stages: {{data: {{uses: read, with: {{path: data}}}}}}\npublish: {files}\n")


def convert(
    extension: str,
    draw: Callable[[int, np.random.Generator], pl.DataFrame],
    write: Write,
    read: Callable[[Path], pl.DataFrame],
    folder: Path,
    rows: int,
    rng: np.random.Generator,
) -> Case:
    ours, theirs = folder / RESULTS / f"out.{extension}", folder / f"peer.{extension}"
    publish(draw(rows, rng), folder, [ours.name])
    peer = Peer(
        "Polars and uproot" if extension == "root" else "Polars",
        lambda: write(pl.scan_ipc(folder / "data"), theirs),
        lambda _: same(read(ours), read(theirs)),
        before=partial(theirs.unlink, missing_ok=True),
    )
    return Case([peer], is_table_work=True)


def write_tree(table: pl.LazyFrame, path: Path) -> None:
    with uproot.recreate(path, compression=uproot.ZSTD(1)) as file:
        file.mktree("tree", {column.name: column.to_numpy() for column in table.collect()})


def read_tree(path: Path) -> pl.DataFrame:
    with uproot.open(path) as file:
        return pl.DataFrame(file["tree"].arrays(library="np"))


def write_json(table: pl.LazyFrame, path: Path) -> None:
    table.collect().write_json(path)


def typeset(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    table = named_tracks(rows, rng).with_row_index("track").with_columns(pt_error=pl.col.pt * 0.02)
    publish(table, folder, ["out.md", "out.html", "out.tex", "out.macros.tex"])
    return Case()


SNAPPY = partial(pl.LazyFrame.sink_parquet, compression="snappy")
PLAIN_ARROW = partial(pl.LazyFrame.sink_ipc, compression="uncompressed", compat_level=pl.CompatLevel.oldest())

JOBS = [
    Job("Parquet", partial(convert, "parquet", named_tracks, SNAPPY, pl.read_parquet), (3_000_000, "rows"), heavy=True),
    Job("Parquet, 1,000 columns", partial(convert, "parquet", wide, SNAPPY, pl.read_parquet), (40_000, "rows")),
    Job("Arrow", partial(convert, "arrow", named_tracks, PLAIN_ARROW, pl.read_ipc), (3_000_000, "rows")),
    Job("ROOT", partial(convert, "root", tracks, write_tree, read_tree), (1_000_000, "rows")),
    Job(
        "CSV",
        partial(convert, "csv", named_tracks, pl.LazyFrame.sink_csv, pl.read_csv),
        (1_500_000, "rows"),
        heavy=True,
    ),
    Job("JSON", partial(convert, "json", named_tracks, write_json, pl.read_json), (500_000, "rows")),
    Job("Markdown, HTML, LaTeX and macros together", typeset, (10_000, "rows")),
]

"""What a change costs: a new cut, a sweep of cuts, a new title, and events in another order."""

import itertools
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import CUTFLOW, Case, Job, Peer, cutflow, empty_cache
from ntuples import RESULTS, tracks
from peers.workflows import settle
from polars import col

from jobs.reading import CUT_PIPELINE, twenty_branches

HISTOGRAM = """
stages:
  data: {{uses: read, with: {{path: data.parquet}}}}
  kept: {{uses: select, in: data, with: {{cuts: [pt > {low}, abs(eta) < 2.4, chi2 < 12]}}}}
  bins: {{uses: histogram, in: kept, with: {{column: pt, bins: 100, range: [0, 100], title: {title}}}}}
  peak: {{uses: fit_mass, in: kept, with: {{column: mass, range: [0.4, 0.6], title: {title}}}}}
publish: {publish}
"""


def write_tracks(folder: Path, rows: int, rng: np.random.Generator) -> None:
    mass = np.where(rng.random(rows) < 0.3, rng.normal(0.5, 0.005, rows), rng.uniform(0.4, 0.6, rows))
    tracks(rows, rng).with_columns(mass=mass).write_parquet(folder / "data.parquet")
    settle(folder / "data.parquet")


def cut_and_histogram(changed: bool, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    write_tracks(folder, rows, rng)
    lows = (1 + step / 1000 for step in itertools.count())
    low = next(lows)

    def change_the_cut() -> None:
        nonlocal low
        low = next(lows)
        text = HISTOGRAM.format(low=low, title="Tracks", publish="{bins.csv: bins}")
        (folder / "pipeline.yaml").write_text(text)

    def with_polars() -> pl.DataFrame:
        kept = pl.scan_parquet(folder / "data.parquet").filter(col.pt > low, col.eta.abs() < 2.4, col.chi2 < 12)
        return kept.group_by(low=col.pt.floor()).agg(count=pl.len()).sort("low").collect()

    def agree(theirs: pl.DataFrame) -> bool:
        ours = pl.read_csv(folder / RESULTS / "bins.csv").filter(col("count") > 0)
        return bool(np.abs(ours["count"].to_numpy() - theirs["count"].to_numpy()).max() <= 2)

    change_the_cut()
    peers = [Peer("Polars", with_polars, agree, target=3 if changed else None)]
    if not changed:
        return Case(peers, "run bins", is_table_work=True)
    cutflow("run bins", folder)
    return Case(peers, "run bins", before=change_the_cut)


def new_title(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    write_tracks(folder, rows, rng)
    numbers = itertools.count()

    def change_the_title() -> None:
        publish = "{bins.svg: bins.figure, peak.svg: peak.figure}"
        (folder / "pipeline.yaml").write_text(HISTOGRAM.format(low=1, title=f"Try {next(numbers)}", publish=publish))

    change_the_title()
    cutflow("run", folder)
    return Case(before=change_the_title)


def sweep(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    """The peer is the pipeline with one of the cuts."""
    (folder / "data.root").symlink_to(twenty_branches(rows, rng))
    (folder / "one.yaml").write_text(CUT_PIPELINE)
    swept = CUT_PIPELINE.replace("$params.low", "$item.cut")
    swept = swept.replace("in: data,", "in: data, foreach: {cut: {from: 0.01, to: 1, step: 0.01}},")
    swept = swept.replace("histogram.csv: histogram}", "histogram.csv: histogram@*}")
    (folder / "pipeline.yaml").write_text(swept)

    def forget() -> None:
        empty_cache(folder / "one")

    def agree(_: str) -> bool:
        ours = pl.read_csv(folder / RESULTS / "histogram.csv").filter(cut=0.5)
        return ours["count"].equals(pl.read_csv(folder / "one/results/histogram.csv")["count"])

    command = [CUTFLOW, "run", "one.yaml", "--cache", "one/.cutflow", "--out", "one/results"]
    return Case([Peer("cutflow, one cut", command, agree, forget)])


def scattered(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    """The peer is the same rows in the order of their events."""
    table = tracks(rows, rng)
    table.write_parquet(folder / "ordered.parquet", compression="snappy")
    table[rng.permutation(rows)].write_parquet(folder / "scattered.parquet", compression="snappy")
    (folder / "pipeline.yaml").write_text("""
params: {file: scattered.parquet}
stages:
  data: {uses: read, with: {path: $params.file}}
  best: {uses: select, in: data, with: {best: {highest: pt}}}
publish: {best.parquet: best}
""")

    def agree(_: str) -> bool:
        ours = pl.read_parquet(folder / RESULTS / "best.parquet").sort("event")
        return ours.equals(pl.read_parquet(folder / "other/results/best.parquet"))

    command = [CUTFLOW, "run", "-S", "file=ordered.parquet", "--cache", "other/.cutflow", "--out", "other/results"]
    return Case([Peer("cutflow, in order", command, agree, partial(empty_cache, folder / "other"))])


JOBS = [
    Job("Parquet to a histogram", partial(cut_and_histogram, False), (10_000_000, "rows")),
    Job("The same after a changed cut", partial(cut_and_histogram, True), (10_000_000, "rows")),
    Job("A new title on a histogram and a fit", new_title, (10_000_000, "rows"), limit=0.03),
    Job("A sweep of 100 cuts, ROOT to histograms", sweep, (10_000_000, "rows"), target=1 / 5),
    Job("`best` on scattered events", scattered, (10_000_000, "rows"), target=1 / 3),
]

"""`select`, `explode`, `join` and `aggregate` against Polars, each from Parquet files to a Parquet file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow
from harness import Case, Job, Peer
from ntuples import RESULTS, same, tracks
from polars import col

Tables = dict[str, pl.DataFrame]
Draw = Callable[[int, np.random.Generator], Tables]
TOLERANCE = 1e-9


def stage(
    draw: Draw, yaml: str, query: Callable[..., pl.LazyFrame], folder: Path, rows: int, rng: np.random.Generator
) -> Case:
    """`yaml` is the stage, whose inputs are the drawn tables. `query` takes them in the same order."""
    tables = draw(rows, rng)
    inputs = [folder / name for name in tables]
    for table, path in zip(tables.values(), inputs, strict=True):
        table.write_parquet(path, compression="snappy")
    reads = "".join(f"  {name}: {{uses: read, with: {{path: {name}}}}}\n" for name in tables)
    (folder / "pipeline.yaml").write_text(f"stages:\n{reads}  out: {{{yaml}}}\npublish: {{out.parquet: out}}\n")
    theirs = folder / "peer.parquet"
    peer = Peer(
        "Polars",
        lambda: query(*map(pl.scan_parquet, inputs)).sink_parquet(theirs, compression="snappy"),
        lambda _: same(pl.read_parquet(folder / RESULTS / "out.parquet"), pl.read_parquet(theirs), TOLERANCE),
        before=partial(theirs.unlink, missing_ok=True),
    )
    return Case([peer], is_table_work=True)


def only_tracks(rows: int, rng: np.random.Generator) -> Tables:
    return {"tracks": tracks(rows, rng)}


def events_of_jets(rows: int, rng: np.random.Generator) -> Tables:
    offsets = np.concatenate([[0], rng.poisson(4, rows).cumsum()])
    items = {"pt": rng.exponential(40, offsets[-1]), "eta": rng.normal(0, 2, offsets[-1])}
    lists = {name: pyarrow.LargeListArray.from_arrays(offsets, values) for name, values in items.items()}
    return {"events": pl.DataFrame({"event": np.arange(rows)} | lists)}


def tracks_and_modules(rows: int, rng: np.random.Generator) -> Tables:
    modules = pl.DataFrame({"module": rng.permutation(1000).astype("i4"), "gain": rng.normal(1, 0.1, 1000)})
    return only_tracks(rows, rng) | {"modules": modules}


def tracks_and_vertices(rows: int, rng: np.random.Generator) -> Tables:
    table = tracks(rows, rng)
    events = table["event"].unique().sort()
    return {"tracks": table, "vertices": pl.DataFrame({"event": events, "z": rng.normal(0, 5, len(events))})}


def tracks_and_particles(rows: int, rng: np.random.Generator) -> Tables:
    """Ids that are scattered over 62 bits, in no order."""
    ids = np.unique(rng.integers(0, 1 << 62, rows // 4))
    particles = pl.DataFrame({"id": rng.permutation(ids), "true_pt": rng.exponential(2, len(ids))})
    return {"tracks": tracks(rows, rng).drop("event").with_columns(id=rng.choice(ids, rows)), "particles": particles}


def cuts(table: pl.LazyFrame) -> pl.LazyFrame:
    eta = col.eta.cast(pl.Float64)
    table = table.with_columns(p=col.pt * eta.cosh(), quality=col.chi2 / (2 * col.hits + 5))
    return table.filter(col.p > 2, col.quality < 0.3, eta.abs() < 2.4)


def sums_of_lists(table: pl.LazyFrame) -> pl.LazyFrame:
    jets = table.explode("pt", "eta", empty_as_null=False)
    central = col.pt.filter(col.eta.abs() < 2.4)
    events = jets.group_by("event", maintain_order=True).agg(ht=central.sum(), hardest=col.pt.max(), jets=pl.len())
    return events.filter(col.jets >= 2).drop("jets")


def sample(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    """Polars hashes the id too, but to other events. So its share is compared, and that events stay whole."""
    yaml = "uses: select, in: tracks, with: {sample: 0.5}"
    case = stage(only_tracks, yaml, lambda table: table.filter(col.event.hash() % 2 == 0), folder, rows, rng)

    def agree(_: None) -> None:
        table, theirs = pl.read_parquet(folder / "tracks"), pl.read_parquet(folder / "peer.parquet")
        ours = pl.read_parquet(folder / RESULTS / "out.parquet")
        same(ours, table.join(ours, on="event", how="semi", maintain_order="left"))
        assert abs(ours.height / theirs.height - 1) < 0.1

    return Case([Peer("Polars", peer.run, agree, peer.before) for peer in case.peers], is_table_work=True)


def explode(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    def query(table: pl.LazyFrame) -> pl.LazyFrame:
        jets = table.with_row_index("entry").explode("pt", "eta", empty_as_null=False)
        return jets.select("event", "pt", "eta", "entry", file=pl.lit(0, pl.Int64))

    return stage(events_of_jets, "uses: read, with: {path: events, explode: true}", query, folder, rows, rng)


def job(name: str, draw: Draw, yaml: str, query: Callable[..., pl.LazyFrame], rows: int = 4_000_000) -> Job:
    return Job(name, partial(stage, draw, yaml, query), (rows, "rows"))


JOBS = [
    job(
        "`select`, two definitions and three cuts",
        only_tracks,
        "uses: select, in: tracks, with: {define: {p: pt * cosh(eta), quality: chi2 / (2 * hits + 5)},"
        " cuts: [p > 2, quality < 0.3, abs(eta) < 2.4]}",
        cuts,
    ),
    job(
        "`select`, lists",
        events_of_jets,
        "uses: select, in: events, with: {define: {ht: 'sum(pt[abs(eta) < 2.4])', hardest: max(pt)},"
        " cuts: [len(pt) >= 2], keep: [event, ht, hardest]}",
        sums_of_lists,
        2_000_000,
    ),
    job(
        "`sort`",
        only_tracks,
        "uses: select, in: tracks, with: {sort: [hits, -pt]}",
        lambda table: table.sort("hits", "pt", descending=[False, True], maintain_order=True),
        3_000_000,
    ),
    job(
        "`sort` and `limit`",
        only_tracks,
        "uses: select, in: tracks, with: {sort: -pt, limit: 100}",
        lambda table: table.sort("pt", descending=True).head(100),
    ),
    job(
        "`best`",
        only_tracks,
        "uses: select, in: tracks, with: {best: {highest: pt}}",
        lambda table: table.filter(col.pt == col.pt.max().over("event")),
    ),
    Job("`sample`", sample, (4_000_000, "rows")),
    Job("`explode`", explode, (1_000_000, "events")),
    job(
        "`join` to 1,000 rows",
        tracks_and_modules,
        "uses: join, in: {left: tracks, right: modules}, with: {on: module}",
        lambda left, right: left.join(right, on="module", maintain_order="left"),
    ),
    job(
        "`join` on the event",
        tracks_and_vertices,
        "uses: join, in: {left: tracks, right: vertices}, with: {on: event}",
        lambda left, right: left.join(right, on="event", maintain_order="left"),
    ),
    job(
        "`join` on scattered ids",
        tracks_and_particles,
        "uses: join, in: {left: tracks, right: particles}, with: {on: id}",
        lambda left, right: left.join(right, on="id", maintain_order="left"),
    ),
    job(
        "`aggregate`, 1,000 groups",
        only_tracks,
        "uses: aggregate, in: tracks, with: {by: module,"
        " values: {n: count(), pt: mean(pt), spread: std(chi2), most: max(hits)}}",
        lambda table: (
            table.group_by("module")
            .agg(n=pl.len(), pt=col.pt.mean(), spread=col.chi2.std(), most=col.hits.max())
            .sort("module")
        ),
        8_000_000,
    ),
    job(
        "`aggregate` by event",
        only_tracks,
        "uses: aggregate, in: tracks, with: {by: event, values: {n: count(), pt: sum(pt), best: min(chi2)}}",
        lambda table: table.group_by("event", maintain_order=True).agg(
            n=pl.len(), pt=col.pt.sum(), best=col.chi2.min()
        ),
        8_000_000,
    ),
    job(
        "`aggregate` by scattered ids",
        lambda rows, rng: {"tracks": tracks_and_particles(rows, rng)["tracks"]},
        "uses: aggregate, in: tracks, with: {by: id, values: {n: count(), pt: mean(pt)}}",
        lambda table: table.group_by("id").agg(n=pl.len(), pt=col.pt.mean()).sort("id"),
    ),
    job(
        "`aggregate`, medians",
        only_tracks,
        "uses: aggregate, in: tracks, with: {by: module, values: {pt: median(pt), kinds: count_distinct(hits)}}",
        lambda table: table.group_by("module").agg(pt=col.pt.median(), kinds=col.hits.n_unique()).sort("module"),
    ),
]

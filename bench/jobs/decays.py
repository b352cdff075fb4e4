"""From Parquet files to cascades and to three-prong decays: `fit_decay` against numba finders that fit nothing."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import Case, Job, Peer, cutflow
from peers.decays_numba import select

TARGET = 3.0

SOURCE = """
stages:
  source:
    uses: simulate_decays
    with: {events: EVENTS, seed: SEED, prompt: 90, field: [0, 0, 1.3], resolution: RESOLUTION, decays: DECAYS}
  tracks: {uses: select, in: source.tracks, with: {keep: [event, charge, x, y, z, px, py, pz, track]}}
  vertices: {uses: select, in: source.vertices, with: {keep: [event, x, y, z]}}
publish: {tracks.parquet: tracks, vertices.parquet: vertices}
"""
READ = """
stages:
  tracks: {uses: read, with: {path: tracks.parquet}}
  vertices: {uses: read, with: {path: vertices.parquet}}
"""
COMMON = "conjugate: true, field: [0, 0, 1.3], resolution: RESOLUTION"
PUBLISH = "publish: {selected.parquet: selected, cutflow.json: selected.cutflow}\n"


@dataclass(frozen=True)
class Search:
    resolution: str
    decays: str
    stages: str
    # The mass of the decay, and how near a candidate must be to it for both sides to have to find it.
    peak: tuple[float, float]


CASCADES = Search(
    "{position: 0.02, angle: 0.002, momentum: 0.01}",
    """[{decay: Xi- -> (Lambda -> p+ pi-) pi-, per_event: 0.3}, {decay: Lambda -> p+ pi-, per_event: 1.5},
        {decay: K0S -> pi+ pi-, per_event: 3}]""",
    f"""
  lambdas:
    uses: fit_decay
    in: {{tracks: tracks, vertices: vertices}}
    with: {{products: {{p: {{particle: p+}}, pi: {{particle: pi-}}}}, {COMMON}, min_dca: MIN_DCA, max_dr: 0.3,
           min_flight: 0.8, cuts: [1.106 < mass < 1.126, d > 1], keep: [event, conjugated, charge, '?', 'p?', mass*, tracks, cov_*]}}
  selected:
    uses: fit_decay
    in: {{tracks: tracks, lambdas: lambdas, vertices: vertices}}
    with: {{products: {{lambda: {{from: lambdas, particle: Lambda, constrain_mass: true}}, bachelor: {{particle: pi-}}}},
           {COMMON}, min_dca: [0, MIN_DCA], max_dr: 0.5, cuts: [1.29 < mass < 1.35, d > 1, cos_pointing > 0.99],
           drop: [cov_*]}}
""",
    (1.32171, 0.002),
)
THREE_PRONGS = Search(
    "{position: 0.002, angle: 0.001, momentum: 0.01}",
    "[{decay: D+ -> K- pi+ pi+, per_event: 1}, {decay: K0S -> pi+ pi-, per_event: 3.5}]",
    f"""
  selected:
    uses: fit_decay
    in: {{tracks: tracks, vertices: vertices}}
    with: {{products: {{k: {{particle: K-}}, pi1: {{particle: pi+}}, pi2: {{particle: pi+}}}}, {COMMON},
           min_dca: MIN_DCA, max_dr: 0.02, min_flight: 0.03,
           cuts: [d > 0.05, cos_pointing > 0.99, 1.75 < mass < 2], drop: [cov_*]}}
""",
    (1.86966, 0.01),
)


def same_decays(folder: Path, search: Search, theirs: pl.DataFrame) -> bool:
    """Each side must have most of the other's candidates in the peak. A fit moves the rest across a cut."""
    ours = pl.read_parquet(folder / "results/pipeline/selected.parquet")
    ours = ours.with_columns(pl.col("tracks").list.to_struct(fields=["first", "second", "third"]).struct.unnest())
    ids = ["event", "first", "second", "third"]
    tables = [table.select(pl.col(ids).cast(pl.Int64), "mass") for table in (ours, theirs)]
    for table, other in zip(tables, tables[::-1], strict=True):
        peak = table.filter((pl.col("mass") - search.peak[0]).abs() < search.peak[1])
        if not len(peak.join(other, on=ids, how="semi")) > 0.6 * len(peak):
            return False
    return True


def prepare(search: Search, min_dca: float, folder: Path, events: int, rng: np.random.Generator) -> Case:
    source = SOURCE.replace("EVENTS", str(events)).replace("SEED", str(rng.integers(2**31)))
    (folder / "source.yaml").write_text(
        source.replace("RESOLUTION", search.resolution).replace("DECAYS", search.decays)
    )
    cutflow("run source.yaml", folder)
    for name in ("tracks", "vertices"):
        table = pl.read_parquet(folder / f"results/source/{name}.parquet")
        single = table.cast({pl.Float64: pl.Float32}) if name == "tracks" else table
        single.write_parquet(folder / f"{name}.parquet", compression="snappy")
    pipeline = READ + search.stages.replace("RESOLUTION", search.resolution).replace("MIN_DCA", str(min_dca)) + PUBLISH
    (folder / "pipeline.yaml").write_text(pipeline)
    peer = partial(select, folder, min_dca, search is CASCADES)
    return Case([Peer("numba, with no fit", peer, partial(same_decays, folder, search))], "run pipeline.yaml")


JOBS = [
    Job("Cascades among all of 100 tracks", partial(prepare, CASCADES, 0.0), (4_000, "events"), TARGET),
    Job("Cascades among the displaced of 100 tracks", partial(prepare, CASCADES, 0.05), (20_000, "events"), TARGET),
    Job("Three prongs among all of 100 tracks", partial(prepare, THREE_PRONGS, 0.0), (4_000, "events"), TARGET),
    Job(
        "Three prongs among the displaced of 100 tracks",
        partial(prepare, THREE_PRONGS, 0.006),
        (20_000, "events"),
        TARGET,
    ),
]

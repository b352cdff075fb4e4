"""From hits to the ghost likelihood: each stage of the chain, on Parquet files that the stages before it wrote."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import NUMERICAL, Case, Job, Peer, cutflow
from peers.kalman_numba import fit_tracks
from peers.likelihood_polars import COUNTS, likelihood
from peers.resolve_numba import rates, resolve

# More tracks than these events have are copies, under other event numbers.
DRAWN_EVENTS = 400
LONG_TRACKS = 200_000
CUT = -60
MOST_SHARED = 3
PT_EDGES = [0.0, 0.2, 0.4, 0.6, 1.0, 1.5, 2.0, 100.0]

TERMS = ", ".join(f"{name}: {{found: {n}, expected: {of}, efficiency: {e}}}" for name, (n, of, e) in COUNTS.items())
MISSES = "straws: {distances: ot_miss_mm, floor: 0.261, slope: 5.1, offset: -11.87}"
LIKELIHOOD = f"{{fit: {{}}, counts: {{{TERMS}}}, misses: {{{MISSES}}}}}"
CHAIN = """
  found: {uses: find_tracks, in: sim.hits}
  fitted: {uses: fit_tracks, in: {tracks: found.long, hits: sim.hits}}
  counted: {uses: expected_hits, in: {tracks: fitted, hits: sim.hits}}
"""


def draw(folder: Path, rng: np.random.Generator, events: int, luminosity: int, *outputs: str) -> list[pl.DataFrame]:
    settings = f"{{events: {events}, luminosity: {luminosity}, seed: {rng.integers(2**31)}}}"
    (folder / "draw.yaml").write_text(f"stages:\n  sim: {{uses: simulate_tracker, with: {settings}}}{CHAIN}")
    for output in outputs:
        cutflow(f"show draw.yaml {output} -o {output}.parquet", folder)
    return [pl.read_parquet(folder / f"{output}.parquet") for output in outputs]


def write_pipeline(folder: Path, inputs: dict[str, pl.DataFrame], *stages: str) -> None:
    for name, table in inputs.items():
        table.write_parquet(folder / f"{name}.parquet", compression="snappy")
    reads = [f"{name}: {{uses: read, with: {{path: {name}.parquet}}}}" for name in inputs]
    (folder / "pipeline.yaml").write_text("\n  ".join(["stages:", *reads, *stages]))


def tracks_with_hits(
    folder: Path, count: int, rng: np.random.Generator, stage: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The first `count` tracks of an output, with the hits of their events."""
    drawn = draw(folder, rng, DRAWN_EVENTS, 2, stage, "sim.hits")
    shifts = [pl.col("event") + copy * DRAWN_EVENTS for copy in range(count // len(drawn[0]) + 1)]
    tracks, hits = (pl.concat(table.with_columns(shift) for shift in shifts) for table in drawn)
    return tracks.head(count), hits.filter(pl.col("event") <= tracks["event"][count - 1])


def output(folder: Path, stage: str) -> pl.DataFrame:
    cutflow(f"show pipeline.yaml {stage} -o ours.parquet", folder)
    return pl.read_parquet(folder / "ours.parquet")


def finding(luminosity: int, folder: Path, events: int, rng: np.random.Generator) -> Case:
    [hits] = draw(folder, rng, events, luminosity, "sim.hits")
    write_pipeline(folder, {"hits": hits}, "found: {uses: find_tracks, in: hits}")
    return Case()


def fitting(folder: Path, count: int, rng: np.random.Generator) -> Case:
    tracks, hits = tracks_with_hits(folder, count, rng, "found.long")
    stage = "fitted: {uses: fit_tracks, in: {tracks: tracks, hits: hits}}"
    write_pipeline(folder, {"tracks": tracks, "hits": hits.select("event", "hit", "reading")}, stage)

    def agree(theirs: pl.DataFrame) -> bool:
        ours = output(folder, "fitted")
        ends = [np.isclose(ours[name], theirs[name], rtol=1e-3) for name in ("chi2", "q_over_p")]
        smoothed = np.isclose(ours["states"].list.get(7), theirs["states"].arr.get(7), atol=1e-3)
        return bool(np.mean(ends[0] & ends[1] & smoothed) > 0.999)

    return Case([Peer("numba", partial(fit_tracks, folder), agree)])


def counting(folder: Path, count: int, rng: np.random.Generator) -> Case:
    tracks, hits = tracks_with_hits(folder, count, rng, "fitted")
    counted = "counted: {uses: expected_hits, in: {tracks: tracks, hits: hits}}"
    scored = f"scored: {{uses: ghost_likelihood, in: counted, with: {LIKELIHOOD}}}"
    write_pipeline(folder, {"tracks": tracks, "hits": hits.select("event", "hit", "high")}, counted, scored)
    return Case()


def scoring(folder: Path, count: int, rng: np.random.Generator) -> Case:
    [counted] = draw(folder, rng, DRAWN_EVENTS, 2, "counted")
    columns = pl.col("chi2", "ndof", "ot_miss_mm", "^(velo_r|velo_phi|velo|tt|it|ot)(_expected|_high)?$")
    tracks = counted.select(columns)[rng.integers(len(counted), size=count)]
    scored = f"scored: {{uses: ghost_likelihood, in: tracks, with: {LIKELIHOOD}}}"
    real = f"real: {{uses: select, in: scored, with: {{cuts: ln_l > {CUT}}}}}"
    write_pipeline(folder, {"tracks": tracks.with_columns(pl.col("chi2") * rng.normal(1, 0.01, count))}, scored, real)

    def passing() -> pl.Series:
        ln_l = likelihood(folder / "tracks.parquet")["ln_l"]
        return ln_l.filter(ln_l > CUT)

    def agree(theirs: pl.Series) -> bool:
        ours = output(folder, "real")["ln_l"]
        return len(ours) == len(theirs) and np.allclose(ours, theirs, atol=1e-6, rtol=0)

    return Case([Peer("Polars and scipy", passing, agree)])


def resolving(folder: Path, count: int, rng: np.random.Generator) -> Case:
    """Events of 200 tracks with 12 hits each, of which about a fifth are on a better track too."""
    hits = (rng.integers(350, size=(count, 12)) + 1_000_000 * np.arange(12)).astype(np.uint32)
    tracks = pl.DataFrame({"event": np.arange(count) // 200, "chi2": rng.chisquare(19, count), "hits": hits})
    settings = f"{{hits: hits, best: {{lowest: chi2}}, max_shared_hits: {MOST_SHARED}}}"
    stage = f"kept: {{uses: resolve_tracks, in: tracks, with: {settings}}}"
    write_pipeline(folder, {"tracks": tracks.with_columns(pl.col("hits").arr.to_list())}, stage)

    def agree(theirs: pl.DataFrame) -> bool:
        return output(folder, "kept").select(theirs.columns).cast(theirs.schema).equals(theirs)

    return Case([Peer("numba", partial(resolve, folder / "tracks.parquet", MOST_SHARED), agree)])


def measuring(folder: Path, count: int, rng: np.random.Generator) -> Case:
    """Events of 100 particles and 100 tracks, of which a sixth are ghosts."""
    common = {"event": np.arange(count) // 100}
    particles = pl.DataFrame({**common, "particle": np.arange(count) % 100, "pt": rng.exponential(0.6, count)})
    tracks = pl.DataFrame({**common, "particle": rng.integers(-20, 100, count), "pt": rng.exponential(0.6, count)})
    inputs = "{tracks: tracks, particles: particles}"
    stage = f"rates: {{uses: track_performance, in: {inputs}, with: {{column: pt, edges: {PT_EDGES}}}}}"
    write_pipeline(folder, {"tracks": tracks, "particles": particles}, stage)

    def agree(theirs: pl.DataFrame) -> bool:
        return np.allclose(output(folder, "rates").select(theirs.columns), theirs, rtol=1e-6, atol=0)

    return Case([Peer("Polars", partial(rates, folder, PT_EDGES), agree)])


JOBS = [
    Job("`find_tracks` at 2e32", partial(finding, 2), (1_000, "events"), heavy=True),
    Job("`find_tracks` at 20e32", partial(finding, 20), (50, "events"), heavy=True),
    Job("`fit_tracks`", fitting, (LONG_TRACKS, "long tracks"), NUMERICAL, heavy=True),
    Job(
        "`expected_hits` and the likelihood",
        counting,
        (LONG_TRACKS, "long tracks"),
        limit=2e-6 * LONG_TRACKS,
        heavy=True,
    ),
    Job("`ghost_likelihood` and a cut", scoring, (3_000_000, "tracks"), NUMERICAL, heavy=True),
    Job("`resolve_tracks`", resolving, (2_000_000, "tracks"), NUMERICAL, heavy=True),
    Job("`track_performance`", measuring, (3_000_000, "tracks"), NUMERICAL, heavy=True),
]

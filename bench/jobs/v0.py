"""From Parquet files to selected V0s: `fit_v0` against a numba finder that stops at the closest approach."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import NUMERICAL, Case, Job, Peer
from peers.v0_numba import BENDING, PION, Floats, select

TRACKS_FOR_DECAY = 100
K0S = 0.497611
IDS = ["event", "pos", "neg"]

PIPELINE = """
stages:
  tracks: {uses: read, with: {path: tracks.parquet}}
  vertices: {uses: read, with: {path: vertices.parquet}}
  selected:
    uses: fit_v0
    in: {tracks: tracks, vertices: vertices}
    with:
      decay: k0s
      field: [0, 0, 1.3]
      resolution: {position: 0.02, angle: 0.002, momentum: 0.01}
      min_dca: MIN_DCA
      max_dr: 1
      cuts: [d > 2, dca_pos > 0.2 && dca_neg > 0.2, cos_pointing > 0.99]
publish: {selected.parquet: selected, cutflow.json: selected.cutflow}
"""


def directions(rng: np.random.Generator, count: int) -> Floats:
    vectors = rng.normal(size=(3, count))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=0))


def write_sample(folder: Path, events: int, size: int, rng: np.random.Generator) -> None:
    """Events of `size` tracks, each measured 5 to 25 cm from where it starts. All are prompt but those of some K0S."""
    count, decays = events * size, events * size // TRACKS_FOR_DECAY
    vertex = rng.normal(size=(3, events)) * [[0.01], [0.01], [5.0]]
    charge = np.tile([1, -1], count // 2)
    start = np.repeat(vertex, size, axis=1)
    momentum = directions(rng, count) * (0.15 + rng.gamma(2, 0.3, count))

    flight, boost = directions(rng, decays), rng.uniform(1, 4, decays)
    at_rest = directions(rng, decays) * np.sqrt(K0S**2 / 4 - PION**2)
    decay = start[:, ::TRACKS_FOR_DECAY] + flight * boost * rng.exponential(2.68, decays)
    for place, p in enumerate([at_rest, -at_rest]):
        along = (np.hypot(1, boost) - 1) * (p * flight).sum(axis=0) + boost * K0S / 2
        start[:, place::TRACKS_FOR_DECAY], momentum[:, place::TRACKS_FOR_DECAY] = decay, p + along * flight

    t, k = rng.uniform(5, 25, count) / np.linalg.norm(momentum, axis=0), BENDING * charge
    across = (momentum[0] + 1j * momentum[1]) * np.exp(-1j * k * t)
    shift = 1j * (across - momentum[0] - 1j * momentum[1]) / k
    position = start + np.array([shift.real, shift.imag, momentum[2] * t]) + rng.normal(0, 0.02, (3, count))
    momentum = np.array([across.real, across.imag, momentum[2]]) * rng.normal(1, 0.01, count)
    momentum += np.cross(momentum, rng.normal(0, 0.002, (3, count)), axis=0)

    ids = np.arange(events)
    tracks = dict(zip(["x", "y", "z", "px", "py", "pz"], np.vstack([position, momentum]).astype("f4"), strict=True))
    tracks |= {"event": np.repeat(ids, size), "charge": charge.astype("i1")}
    vertices = {"event": ids} | dict(zip("xyz", vertex, strict=True))
    for name, columns in [("tracks", tracks), ("vertices", vertices)]:
        pl.DataFrame(columns).write_parquet(folder / f"{name}.parquet", compression="snappy")


def same_pairs(folder: Path, theirs: pl.DataFrame) -> bool:
    """Each side must have the other's close pairs, but for the few that the fit moves across a cut."""
    ours = pl.read_parquet(folder / "results/pipeline/selected.parquet")
    tables = [table.select(pl.col(IDS).cast(pl.Int64), "dr") for table in (ours, theirs)]
    close = [table.filter(pl.col("dr") < 0.2) for table in tables]
    lacking = sum(len(some.join(other, on=IDS, how="anti")) for some, other in zip(close, tables[::-1], strict=True))
    # On average one or two of 400 are lacking, so a tighter limit would often fail by chance.
    return len(close[0]) > 0 and lacking <= 6 + 0.002 * len(close[0])


def prepare(size: int, min_dca: float, folder: Path, events: int, rng: np.random.Generator) -> Case:
    (folder / "pipeline.yaml").write_text(PIPELINE.replace("MIN_DCA", str(min_dca)))
    write_sample(folder, events, size, rng)
    return Case([Peer("numba, with no fit", partial(select, folder, min_dca), partial(same_pairs, folder))])


JOBS = [
    Job("`fit_v0`, all 2,500 pairs of 100 tracks", partial(prepare, 100, 0.0), (8_000, "events"), 5, heavy=True),
    Job("`fit_v0`, all pairs of 5,000 tracks", partial(prepare, 5_000, 0.0), (10, "events"), NUMERICAL, heavy=True),
    Job("`fit_v0`, the displaced of 100 tracks", partial(prepare, 100, 0.2), (50_000, "events"), NUMERICAL, heavy=True),
]

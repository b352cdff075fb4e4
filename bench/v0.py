"""From Parquet files to selected V0s: `fit_v0` against a numba finder that stops at the closest approach."""

from pathlib import Path

import numpy as np
import polars as pl
from harness import compare, peak_megabytes, scratch, time_cutflow, time_function
from v0_numba import BENDING, PION, Floats, select

EVENTS = 8_000
TRACKS_IN_EVENT = 100
K0S = 0.497611

PIPELINE = """
params: {files: "0", min_dca: 0}
stages:
  tracks: {uses: read, with: {path: "tracks-${params.files}.parquet"}}
  vertices: {uses: read, with: {path: "vertices-${params.files}.parquet"}}
  selected:
    uses: fit_v0
    in: {tracks: tracks, vertices: vertices}
    with:
      decay: k0s
      field: [0, 0, 1.3]
      resolution: {position: 0.02, angle: 0.002, momentum: 0.01}
      min_dca: $params.min_dca
      max_dr: 1
      cuts: [d > 2, dca_pos > 0.2 && dca_neg > 0.2, cos_pointing > 0.99]
publish: {selected.parquet: selected, cutflow.json: selected.cutflow}
"""


def directions(rng: np.random.Generator, count: int) -> Floats:
    vectors = rng.normal(size=(3, count))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=0))


def write_sample(folder: Path, number: int) -> None:
    """Events of prompt tracks and one K0S, each track measured 5 to 25 cm from where it starts."""
    rng = np.random.default_rng(number)
    count = EVENTS * TRACKS_IN_EVENT
    vertex = rng.normal(size=(3, EVENTS)) * [[0.01], [0.01], [5.0]]
    charge = np.tile([1, -1], count // 2)
    start = np.repeat(vertex, TRACKS_IN_EVENT, axis=1)
    momentum = directions(rng, count) * (0.15 + rng.gamma(2, 0.3, count))

    flight, boost = directions(rng, EVENTS), rng.uniform(1, 4, EVENTS)
    at_rest = directions(rng, EVENTS) * np.sqrt(K0S**2 / 4 - PION**2)
    decay = vertex + flight * boost * rng.exponential(2.68, EVENTS)
    for place, p in enumerate([at_rest, -at_rest]):
        along = (np.hypot(1, boost) - 1) * (p * flight).sum(axis=0) + boost * K0S / 2
        start[:, place::TRACKS_IN_EVENT], momentum[:, place::TRACKS_IN_EVENT] = decay, p + along * flight

    size, k = np.linalg.norm(momentum, axis=0), BENDING * charge
    t = rng.uniform(5, 25, count) / size
    across = (momentum[0] + 1j * momentum[1]) * np.exp(-1j * k * t)
    shift = 1j * (across - momentum[0] - 1j * momentum[1]) / k
    position = start + np.array([shift.real, shift.imag, momentum[2] * t]) + rng.normal(0, 0.02, (3, count))
    momentum = np.array([across.real, across.imag, momentum[2]]) * rng.normal(1, 0.01, count)
    momentum += np.cross(momentum, rng.normal(0, 0.002, (3, count)), axis=0)

    events = np.arange(EVENTS) + number * EVENTS
    tracks = dict(zip(["x", "y", "z", "px", "py", "pz"], np.vstack([position, momentum]).astype("f4"), strict=True))
    tracks |= {"event": np.repeat(events, TRACKS_IN_EVENT), "charge": charge.astype("i1")}
    vertices = {"event": events} | dict(zip("xyz", vertex, strict=True))
    for name, columns in [("tracks", tracks), ("vertices", vertices)]:
        pl.DataFrame(columns).write_parquet(folder / f"{name}-{number}.parquet", compression="snappy")


def pairs_in(path: Path) -> set[tuple[int, ...]]:
    return set(pl.read_parquet(path).select("event", "pos", "neg").cast(pl.Int64).rows())


def main() -> None:
    with scratch() as folder:
        (folder / "pipeline.yaml").write_text(PIPELINE)
        for number in range(10):
            write_sample(folder, number)
        pairs = EVENTS * TRACKS_IN_EVENT**2 // 4
        job = f"{pairs / 1e6:.0f} million pairs"

        theirs = time_function(lambda: select(folder), repeats=3)
        ours = time_cutflow("run", folder)
        found, expected = pairs_in(folder / "results/pipeline/selected.parquet"), pairs_in(folder / "numba.parquet")
        assert len(found & expected) > 0.95 * len(found | expected), (len(found), len(expected), len(found & expected))
        compare(f"Fit and select {job}", ours, "numba, closest approach only", theirs)

        theirs = time_function(lambda: select(folder, min_dca=0.2), repeats=3)
        compare("The same, pairing only displaced tracks", time_cutflow("run -S min_dca=0.2", folder), "numba", theirs)

        one_core = time_cutflow("run -j1", folder, repeats=2)
        tenfold = time_cutflow("run -S files=*", folder, repeats=2)
        memory = peak_megabytes("run", folder), peak_megabytes("run -S files=*", folder)
        print(f"\nOn one core a pair takes {one_core.cpu_seconds / pairs * 1e9:.0f} ns, reading and writing included.")
        print(
            f"Ten times the events take {tenfold.seconds / ours.seconds:.1f} times as long "
            f"({tenfold.cpu_seconds / ours.cpu_seconds:.1f} by CPU), in {memory[1]:.0f} MB against {memory[0]:.0f} MB."
        )


if __name__ == "__main__":
    main()

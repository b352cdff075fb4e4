"""The choice among tracks that share hits in numba, and the rates of tracking in Polars, both on all cores."""

from pathlib import Path

import numba
import numpy as np
import numpy.typing as npt
import polars as pl

Integers = npt.NDArray[np.int64]


@numba.njit(parallel=True)
def choose(
    events: Integers, offsets: Integers, hits: Integers, chi2: npt.NDArray[np.float64], most: int
) -> tuple[npt.NDArray[np.bool_], Integers]:
    kept, shared = np.zeros(len(chi2), np.bool_), np.zeros(len(chi2), np.int64)
    for event in numba.prange(len(events) - 1):
        start, end = events[event], events[event + 1]
        first, last = offsets[start], offsets[end]
        # Each hit's place in a table with open addressing.
        size = 1 << int(np.log2(last - first + 1) + 2)
        ids, owners, taken = np.full(size, -1), np.zeros(size, np.int32), np.zeros(size, np.bool_)
        places = np.empty(last - first, np.int64)
        for item in range(first, last):
            place = (hits[item] * 2654435761 >> 15) & (size - 1)
            while ids[place] != -1 and ids[place] != hits[item]:
                place = (place + 1) & (size - 1)
            ids[place], places[item - first] = hits[item], place
            owners[place] += 1
        for track in start + np.argsort(chi2[start:end], kind="mergesort"):
            own, lost = places[offsets[track] - first : offsets[track + 1] - first], 0
            for place in own:
                lost += taken[place]
                shared[track] += owners[place] > 1
            if lost <= most:
                kept[track] = True
                for place in own:
                    taken[place] = True
    return kept, shared


def resolve(path: Path, most: int) -> pl.DataFrame:
    tracks = pl.read_parquet(path)
    events = np.concatenate([[0], tracks["event"].rle().struct.field("len").cum_sum()]).astype(np.int64)
    offsets = np.concatenate([[0], tracks["hits"].list.len().cum_sum()]).astype(np.int64)
    kept, shared = choose(events, offsets, tracks["hits"].explode().to_numpy(), tracks["chi2"].to_numpy(), most)
    return tracks.select("event", "chi2", shared_hits=shared).filter(kept)


def rates(folder: Path, edges: list[float]) -> pl.DataFrame:
    """Each rate in bins of pt, with an error that takes events as independent. Every row is within the edges."""
    place = pl.col("pt").cut(edges[1:-1], left_closed=True, include_breaks=True).struct.field("breakpoint").alias("bin")
    tracks, particles = (
        pl.scan_parquet(folder / f"{name}.parquet").with_columns(place) for name in ("tracks", "particles")
    )
    real = tracks.filter(pl.col("particle") >= 0)
    counts = real.group_by("event", "particle").agg(n=pl.len())
    parts = {
        "efficiency": particles.join(counts, ["event", "particle"], "left").with_columns(x=pl.col("n").is_not_null()),
        "ghost_rate": tracks.with_columns(x=pl.col("particle") < 0),
        "clone_rate": real.join(counts, ["event", "particle"]).with_columns(x=1 - 1 / pl.col("n")),
    }
    part, whole = pl.col("part"), pl.col("whole")
    value = part.sum() / whole.sum()
    error = ((part - value * whole) ** 2).sum().sqrt() / whole.sum()
    tables = [
        rows.group_by("bin", "event")
        .agg(part=pl.col("x").sum(), whole=pl.len())
        .group_by("bin")
        .agg(value.alias(name), error.alias(f"{name}_error"))
        .sort("bin")
        .drop("bin")
        for name, rows in parts.items()
    ]
    return pl.concat(pl.collect_all(tables), how="horizontal")

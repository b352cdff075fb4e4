"""The tables that the benchmarks of reading, writing and table stages start from, and how their answers are compared."""

from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

RESULTS = Path("results/pipeline")
WIDE = 1000
TRACKS_PER_EVENT = 20


def tracks(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """Eight columns of integers and floats, in event order."""
    return pl.DataFrame(
        {
            "event": np.sort(rng.integers(0, rows // TRACKS_PER_EVENT, rows)),
            "hits": rng.poisson(12, rows).astype("i4"),
            "module": rng.integers(0, 1000, rows, "i4"),
            "pt": rng.exponential(2, rows),
            "chi2": rng.chisquare(5, rows),
            "eta": rng.standard_normal(rows, "f4") + np.float32(1),
            "phi": rng.uniform(0, 2 * np.pi, rows).astype("f4"),
            "dca": rng.standard_exponential(rows, "f4"),
        }
    )


def named_tracks(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """With a column of text, and only doubles, which every text format spells alike."""
    species = pl.Series("species", ["pion", "kaon", "proton", "electron, from a conversion"])
    return tracks(rows, rng).cast({pl.Float32: pl.Float64}).with_columns(species.gather(rng.integers(0, 4, rows)))


def wide(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame({f"x{index}": rng.random(rows, "f4") for index in range(WIDE)})


def same(ours: pl.DataFrame, theirs: pl.DataFrame, tolerance: float = 0.0) -> None:
    """Row for row. Whole numbers and texts are always compared exactly."""
    assert ours.height > 0
    assert_frame_equal(ours, theirs, check_dtypes=False, rel_tol=tolerance, abs_tol=0.0)

"""What the scripts share: the files, and the curve of purity against yield."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

Array = npt.NDArray[Any]
OUT = Path("out")
VARIABLES = ["d", "b", "dr", "d_pair", "dca_pos", "dca_neg", "chi2_ndof"]
PURITY, SEEDS = 0.937, range(6)


@dataclass
class Sample:
    x: Array
    label: Array
    # The number of a true candidate's decay.
    decay: Array
    # All charged decays, found or not.
    decays: int


def counts(sample: str) -> dict[str, Any]:
    return json.loads((OUT / f"{sample}_counts.json").read_text())


def load(sample: str, species: str) -> Sample:
    table = pl.read_parquet(OUT / f"{sample}_{species}.parquet")
    x = table.select(VARIABLES).to_numpy(order="c", writable=True)
    return Sample(x, table["label"].to_numpy(), table["decay"].to_numpy(), counts(sample)[species]["decays"])


def scan(sample: Sample, score: Array) -> tuple[Array, Array, Array]:
    """The purity and the yield at each true candidate's score, falling. A decay that is found twice counts once."""
    true, false = score[sample.label], np.sort(score[~sample.label])
    order = np.argsort(-true)
    thresholds, is_new = true[order], np.zeros(len(true), bool)
    is_new[np.unique(sample.decay[sample.label][order], return_index=True)[1]] = True
    passed = np.arange(1, len(true) + 1)
    purity = passed / (passed + len(false) - np.searchsorted(false, thresholds))
    return thresholds, purity, np.cumsum(is_new) / sample.decays


def working_point(sample: Sample, score: Array, purity: float = PURITY) -> tuple[float, float]:
    """The threshold with the most yield at that purity, and the yield."""
    thresholds, purities, yields = scan(sample, score)
    reached = np.flatnonzero(purities >= purity)
    return (thresholds[reached[-1]], yields[reached[-1]]) if len(reached) else (np.inf, 0.0)

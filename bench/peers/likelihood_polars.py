"""The ghost likelihood in Polars and scipy, with each term as a column."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import special

# Each term's hits found, hits expected and efficiency.
COUNTS = {
    "velo_r": ("velo_r", "velo_r_expected", 0.97),
    "velo_phi": ("velo_phi", "velo_phi_expected", 0.94),
    "tt": ("tt", "tt_expected", 0.9),
    "it": ("it", "it_expected", 0.99),
    "ot": ("ot", "ot_expected", 0.94),
    "velo_high": ("velo_high", "velo_r + velo_phi", 0.99),
    "tt_high": ("tt_high", "tt", 0.91),
    "it_high": ("it_high", "it", 0.94),
}


def likelihood(path: Path) -> pl.DataFrame:
    """Binomial terms come from a table, which is many times as fast as scipy.stats.binom."""
    ln_factorial = special.gammaln(np.arange(256) + 1.0)
    misses = (0.261 + (5.1 * pl.element().cast(pl.Float64).abs() - 11.87).exp()).log()
    tracks = pl.read_parquet(path).with_columns(pl.col("ot_miss_mm").list.eval(misses).list.sum())
    terms = {"straws": tracks["ot_miss_mm"].to_numpy()}
    with np.errstate(divide="ignore"):
        terms["fit"] = np.log(special.chdtrc(tracks["ndof"].to_numpy(), tracks["chi2"].to_numpy()))
    total, some = np.ogrid[:256, :256]
    some = np.minimum(some, total)
    ways = ln_factorial[total] - ln_factorial[some] - ln_factorial[total - some]
    for name, (found, expected, efficiency) in COUNTS.items():
        table = ways + some * np.log(efficiency) + (total - some) * np.log1p(-efficiency)
        terms[name] = table[tracks.select(pl.sql_expr(expected)).to_series().to_numpy(), tracks[found].to_numpy()]
    return pl.DataFrame(terms).with_columns(ln_l=pl.sum_horizontal(pl.all()))

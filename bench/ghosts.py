"""Times the ghost likelihood against Polars with scipy, and the stages of the ghost note's pipeline."""

import subprocess
from pathlib import Path

import numpy as np
import polars as pl
from harness import CUTFLOW, Timing, compare, scratch, time_cutflow, time_function
from scipy import special

TRACKS = 2_000_000
EVENTS = 4096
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
TERMS = ", ".join(f"{name}: {{found: {n}, expected: {of}, efficiency: {e}}}" for name, (n, of, e) in COUNTS.items())
SETTINGS = f"""{{fit: {{}}, counts: {{{TERMS}}},
      misses: {{straws: {{distances: ot_miss_mm, floor: 0.261, slope: 5.1, offset: -11.87}}}}}}"""

CHAIN = f"""
stages:
  sim: {{uses: simulate_tracker, with: {{events: {EVENTS}}}}}
  found: {{uses: find_tracks, in: sim.hits}}
  fitted: {{uses: fit_tracks, in: {{tracks: found.long, hits: sim.hits}}}}
  counted: {{uses: expected_hits, in: {{tracks: fitted, hits: sim.hits}}}}
  scored:
    uses: ghost_likelihood
    in: counted
    with: {SETTINGS}
"""
FROM_A_FILE = f"""
stages:
  tracks: {{uses: read, with: {{path: tracks.parquet}}}}
  scored:
    uses: ghost_likelihood
    in: tracks
    with: {SETTINGS}
  real: {{uses: select, in: scored, with: {{cuts: ln_l > -60}}}}
publish: {{cutflow.csv: real.cutflow}}
"""


def peer(path: Path) -> pl.DataFrame:
    """The same terms as columns. Factorials come from a table, which is many times as fast as scipy.stats.binom."""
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


def each(timing: Timing, count: int, unit: str) -> str:
    return f"{timing.seconds / count * 1e6:.3g} us {unit} | {timing.cpu_seconds / count * 1e6:.3g} us of CPU"


def time_stages(folder: Path) -> pl.DataFrame:
    """Times each stage with its inputs cached and itself not. Gives the counted tracks."""
    (folder / "pipeline.yaml").write_text(CHAIN)
    timings = {
        stage: time_cutflow(f"run {stage}", folder, cold=False, repeats=1) for stage in ("sim", "found", "fitted")
    }
    both = time_cutflow("run scored", folder, cold=False, repeats=1)
    subprocess.run([CUTFLOW, "show", "pipeline.yaml", "counted", "-o", "counted.parquet"], cwd=folder, check=True)
    tracks = pl.read_parquet(folder / "counted.parquet")
    print(f"| simulate_tracker at 2e32 | {each(timings['sim'], EVENTS, 'an event')} |")
    print(f"| find_tracks at 2e32 | {each(timings['found'], EVENTS, 'an event')} |")
    print(f"| fit_tracks | {each(timings['fitted'], len(tracks), 'a long track')} |")
    print(f"| expected_hits and ghost_likelihood | {each(both, len(tracks), 'a long track')} |")
    return tracks


def time_likelihood(folder: Path, tracks: pl.DataFrame) -> None:
    columns = pl.col("chi2", "ndof", "ot_miss_mm", "^(velo_r|velo_phi|velo|tt|it|ot)(_expected|_high)?$")
    sample = tracks.select(columns).sample(TRACKS, with_replacement=True, seed=1)
    sample.with_columns(pl.col("chi2") * np.random.default_rng(1).normal(1, 0.01, TRACKS)).write_parquet(
        folder / "tracks.parquet"
    )
    (folder / "pipeline.yaml").write_text(FROM_A_FILE)

    def passed() -> int:
        return int((peer(folder / "tracks.parquet")["ln_l"] > -60).sum())

    ours, theirs = time_cutflow("run", folder), time_function(passed)
    assert pl.read_csv(folder / "results/pipeline/cutflow.csv")["passed"][-1] == passed()
    compare(f"ghost_likelihood and a cut, {TRACKS:,} tracks from Parquet", ours, "Polars and scipy", theirs)


def main() -> None:
    with scratch() as folder:
        time_likelihood(folder, time_stages(folder))


if __name__ == "__main__":
    main()

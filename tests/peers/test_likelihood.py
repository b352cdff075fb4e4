"""Each term of `ghost_likelihood` against scipy and mpmath."""

import itertools

import mpmath
import numpy as np
import polars as pl
import pytest
from scipy import stats

TOLERANCE = 1e-6
mpmath.mp.dps = 40


@pytest.fixture
def score(run, tmp_path):
    def score_tracks(tracks, settings):
        pl.DataFrame(tracks).write_parquet(tmp_path / "tracks.parquet")
        results = run(f"""
stages:
  tracks: {{uses: read, with: {{path: tracks.parquet}}}}
  scored: {{uses: ghost_likelihood, in: tracks, with: {settings}}}
publish: {{scored.parquet: scored}}
""")
        return pl.read_parquet(results / "scored.parquet")["ln_l"].to_numpy()

    return score_tracks


@pytest.mark.parametrize("settings", ["", "weight: 3", "beta: [0.63, 0.86]"])
def test_fit_term(score, settings):
    chi2s = [1e-9, 0.01, 1.0, 7.3, 29.0, 31.0, 180.0, 1400.0, 1999.0, 2001.0, 1e5, 1e7]
    rows = list(itertools.product(chi2s, [1.0, 2.0, 3.0, 7.5, 30.0, 31.0, 55.0, 200.0, 201.0, 1500.0]))

    def term(chi2, ndof):
        probability = mpmath.gammainc(ndof / 2, chi2 / 2, mpmath.inf, regularized=True)
        if "beta" in settings:
            probability = mpmath.betainc(0.63, 0.86, 0, probability, regularized=True)
        return float(mpmath.log(probability)) / (3 if "weight" in settings else 1)

    ours = score({"chi2": [row[0] for row in rows], "ndof": [row[1] for row in rows]}, f"{{fit: {{{settings}}}}}")
    np.testing.assert_allclose(ours, [term(*row) for row in rows], rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("efficiencies", [[0.9], [1e-6], [0.999999], [0.955, 0.99]])
def test_counting_term(score, efficiencies):
    counts = [*range(30), 255, 256, 1000]
    found, expected = np.array(list(itertools.product(counts, counts))).T
    settings = f"{{counts: {{hits: {{found: found, expected: expected, efficiency: {efficiencies}}}}}}}"
    theirs = np.max([stats.binom.logpmf(np.minimum(found, expected), expected, e) for e in efficiencies], axis=0)
    np.testing.assert_allclose(score({"found": found, "expected": expected}, settings), theirs, rtol=0, atol=TOLERANCE)


def test_miss_term(score):
    rng = np.random.default_rng(1)
    misses = [rng.uniform(-2.5, 2.5, rng.poisson(2)).tolist() for _ in range(500)] + [[0.0, 139.0, 140.0, 1e4]]
    settings = "{misses: {straws: {distances: r, floor: 0.261, slope: 5.1, offset: -11.87}}}"
    theirs = [float(sum(mpmath.log(0.261 + mpmath.exp(5.1 * abs(r) - 11.87)) for r in track)) for track in misses]
    np.testing.assert_allclose(score({"r": misses}, settings), theirs, rtol=0, atol=TOLERANCE)

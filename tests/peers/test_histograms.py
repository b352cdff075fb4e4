"""`histogram` against boost-histogram, and `efficiency` against SciPy and ensembles of toys."""

from pathlib import Path

import boost_histogram as bh
import numpy as np
import polars as pl
import pytest
import uproot
from scipy import stats

ONE_SIGMA = stats.norm.cdf(1) - stats.norm.cdf(-1)


def tables(run, folder, rows, stages):
    """The table of each stage, which may take the rows as `data`."""
    pl.DataFrame(rows).write_parquet(folder / "data.parquet")
    lines = "".join(f"  {name}: {stage}\n" for name, stage in stages.items())
    publish = ", ".join(f"{name}.parquet: {name}" for name in stages)
    results = run(f"stages:\n  data: {{uses: read, with: {{path: data.parquet}}}}\n{lines}publish: {{{publish}}}")
    return {name: pl.read_parquet(results / f"{name}.parquet") for name in stages}


def assert_equal(ours, theirs):
    np.testing.assert_allclose(ours["count"], theirs.values().ravel(), rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(ours["count_error"] ** 2, theirs.variances().ravel(), rtol=1e-10)


def test_three_weighted_axes_and_their_slices(run, tmp_path):
    rng = np.random.default_rng(0)
    rows = {name: rng.normal(size=200_000) for name in "xyzw"} | {"run": rng.integers(0, 5, 200_000)}
    edges = [-1, -0.2, 0, 0.5, 3]
    axes = f"bins: [40, null, 30], range: [[-2, 2], null, [-1, 2]], edges: [null, {edges}, null]"
    ours = tables(
        run,
        tmp_path,
        rows,
        {
            "all": f"{{uses: histogram, in: data, with: {{column: [x, y, z], {axes}, weight: w, by: run}}}}",
            "pair": "{uses: histogram, in: all, with: {column: [z, x], rebin: [3, 4]}}",
            "slice": "{uses: histogram, in: all, with: {column: x, cuts: [-0.2 <= y < 0.5, z > 0.3, run == 3]}}",
        },
    )
    theirs = bh.Histogram(
        bh.axis.Integer(0, 5),
        bh.axis.Regular(40, -2, 2),
        bh.axis.Variable(edges),
        bh.axis.Regular(30, -1, 2),
        storage=bh.storage.Weight(),
    ).fill(rows["run"], rows["x"], rows["y"], rows["z"], weight=rows["w"])
    assert_equal(ours["all"], theirs)
    assert_equal(ours["pair"], theirs.project(3, 1)[:: bh.rebin(3), :: bh.rebin(4)])
    assert_equal(ours["slice"], theirs[3, :, 1:3:sum, 13::sum])


@pytest.mark.parametrize(("interval", "method"), [("clopper_pearson", "exact"), ("wilson", "wilson")])
@pytest.mark.parametrize("confidence", [ONE_SIGMA, 0.95])
def test_intervals_are_scipys(run, tmp_path, interval, method, confidence):
    cases = [(0, 1), (1, 1), (0, 10), (3, 10), (10, 10), (1, 100_000), (499, 500), (30_000, 70_000)]
    rows = {
        "x": np.concatenate([np.full(total, number) for number, (_, total) in enumerate(cases)]),
        "passes": np.concatenate([np.arange(total) < passed for passed, total in cases]),
    }
    settings = f"column: x, passing: passes, interval: {interval}, confidence: {confidence}"
    ours = tables(run, tmp_path, rows, {"eff": f"{{uses: efficiency, in: data, with: {{{settings}}}}}"})["eff"]
    theirs = [stats.binomtest(*case).proportion_ci(confidence, method) for case in cases]
    np.testing.assert_allclose(ours.select("efficiency_low", "efficiency_high"), theirs, rtol=1e-6, atol=1e-11)


@pytest.mark.parametrize("negative", [0, 0.15])
def test_weighted_intervals_cover(run, tmp_path, negative):
    """Each bin is a toy. The rows that pass have the larger weights, which the plain effective count gets wrong."""
    rng = np.random.default_rng(1)
    toys, size = 2000, 400
    passes = rng.random(toys * size) < 0.1
    weights = (
        rng.exponential(1, toys * size) * np.where(passes, 4, 1) * np.where(rng.random(len(passes)) < negative, -1, 1)
    )
    truth = 0.4 / (0.4 + 0.9)
    rows = {"toy": np.repeat(np.arange(toys), size), "passes": passes, "w": weights}
    settings = f"column: toy, bins: {toys}, range: [0, {toys}], passing: passes, weight: w, interval: wilson"
    ours = tables(run, tmp_path, rows, {"eff": f"{{uses: efficiency, in: data, with: {{{settings}}}}}"})["eff"]
    assert ((ours["efficiency_low"] < truth) & (ours["efficiency_high"] > truth)).mean() == pytest.approx(
        0.683, abs=0.04
    )
    assert ours["efficiency_error"].mean() == pytest.approx(ours["efficiency"].std(), rel=0.08)


def test_the_template_corrects_a_spectrum_from_another_programs_files(run, tmp_path):
    rng = np.random.default_rng(2)
    edges = np.array([0.2, 0.35, 0.5, 0.65, 0.8, 1.1])
    shares = np.array([0.1, 0.2, 0.3, 0.35, 0.4])
    pt = rng.uniform(0.2, 1.1, 400_000)
    found = pt[rng.random(len(pt)) < shares[np.digitize(pt, edges) - 1]]
    masses = np.append(rng.normal(1.1157, 0.002, len(found)), rng.uniform(1.09, 1.15, 200_000))
    stored = bh.Histogram(bh.axis.Regular(120, 1.09, 1.15), bh.axis.Regular(40, 0, 2))
    efficiency = bh.Histogram(bh.axis.Variable(edges), storage=bh.storage.Weight())
    efficiency[...] = np.column_stack([shares, (0.003 * shares) ** 2])
    with uproot.recreate(tmp_path / "own.root") as file:
        file["lambda/mass_pt"] = stored.fill(masses, np.append(found, rng.exponential(0.5, 200_000)))
        file["lambda/efficiency"] = efficiency
    template = (Path(__file__).parents[2] / "pipelines" / "corrected.yaml").read_text()
    results = run(template, "-S", "data=own.root", "-S", "simulation=own.root", "-S", "events=1000")
    with uproot.open(results / "spectrum.root") as file:
        spectrum = file["spectrum"]
        truth = np.histogram(pt, edges)[0] / np.diff(edges) / 1000
        assert np.all(np.abs(spectrum.values() - truth) < 3 * spectrum.errors())
        assert np.all(spectrum.errors() < 0.04 * truth)
        assert spectrum.axis().member("fTitle") == "p_{T} [GeV]"
        assert len(file.keys(filter_classname="TH1D")) == 8

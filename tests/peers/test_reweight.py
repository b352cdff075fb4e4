"""`reweight` against NumPy."""

import numpy as np
import polars as pl
import pytest

EDGES = [0, 0.5, 1, 2, 4]


def reweighted(run, folder, simulation, data, settings):
    pl.DataFrame(simulation).write_parquet(folder / "simulation.parquet")
    pl.DataFrame(data).write_parquet(folder / "data.parquet")
    results = run(f"""
stages:
  simulation: {{uses: read, with: {{path: simulation.parquet}}}}
  data: {{uses: read, with: {{path: data.parquet}}}}
  matched: {{uses: reweight, in: {{table: simulation, target: data}}, with: {{column: pt, {settings}}}}}
publish: {{matched.parquet: matched}}
""")
    return pl.read_parquet(results / "matched.parquet")


def test_a_sample_of_several_parts_gets_the_targets_shape_and_keeps_its_sum(run, tmp_path):
    rng = np.random.default_rng(0)
    simulation = {"pt": rng.exponential(1, 150_000), "w": rng.normal(1, 0.6, 150_000), "row": np.arange(150_000)}
    data = {"pt": rng.gamma(2, 1, 20_000), "s": rng.normal(0.5, 1, 20_000)}
    ours = reweighted(run, tmp_path, simulation, data, f"edges: {EDGES}, weight: w, target_weight: s, as: matched")
    found = np.histogram(simulation["pt"], EDGES, weights=simulation["w"])[0]
    wanted = np.histogram(data["pt"], EDGES, weights=data["s"])[0]
    matched = np.histogram(ours["pt"], EDGES, weights=ours["matched"])[0]
    np.testing.assert_allclose(matched, wanted * found.sum() / wanted.sum(), rtol=1e-9)
    factors = np.append(matched / found, 0)[np.digitize(simulation["pt"], EDGES) - 1]
    np.testing.assert_allclose(ours["matched"], simulation["w"] * factors, rtol=1e-9)
    assert ours.drop("matched").equals(pl.DataFrame(simulation))


def test_a_bin_that_the_sample_leaves_empty_is_left_out(run, tmp_path):
    simulation, data = {"pt": [0.1, 0.2, 0.3, 1.5, np.nan]}, {"pt": [0.1, 0.7, 1.5]}
    ours = reweighted(run, tmp_path, simulation, data, f"edges: {EDGES}")
    assert ours["weight"].to_list() == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2, 0])


def test_samples_that_do_not_overlap_are_refused(run, tmp_path):
    with pytest.raises(AssertionError, match="`target` has no weight in the bins that `table` fills"):
        reweighted(run, tmp_path, {"pt": [0.1]}, {"pt": [3.0]}, f"edges: {EDGES}")

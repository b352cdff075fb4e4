"""Published models against onnxruntime, and scans and cuts against scikit-learn and scipy."""

import json

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from scipy.optimize import differential_evolution
from sklearn.metrics import roc_auc_score, roc_curve

FEATURES = ["length", "cosine", "hits", "constant"]
PAPER = """hidden: [10, 5], activation: tanh, biases: false, loss: squared_error, optimiser: sgd, rate: 0.05,
    batch: 1, cycles: 10, validation: 0, balance: false, transform: standard"""


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    label = rng.random(5000) < 0.3
    length = rng.exponential(np.where(label, 8.0, 2.0))
    columns = {
        "event": np.arange(5000) // 2,
        "length": length,
        "cosine": 1 - 1e-9 * rng.lognormal(np.where(label, 0.0, 3.0), 2.0) / length,
        "hits": rng.poisson(np.where(label, 9.0, 7.0)),
        "constant": np.full(5000, 0.1),
        "weight": rng.uniform(0.1, 2.0, 5000),
        "label": label,
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "rows.parquet")
    return columns


@pytest.mark.parametrize("settings", [PAPER, "seed: 0", "hidden: [], transform: range", "folds: 3"])
def test_onnxruntime_gives_our_scores(run, table, settings):
    results = run(f"""
stages:
  rows: {{uses: read, with: {{path: rows.parquet}}}}
  model: {{uses: train, in: rows, with: {{method: network, features: {FEATURES}, {settings}}}}}
  scored: {{uses: score, in: {{table: rows, model: model}}, with: {{average: true}}}}
publish: {{model.onnx: model, scored.parquet: scored}}
""")
    onnx.checker.check_model(results / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(results / "model.onnx")
    features = json.loads(session.get_modelmeta().custom_metadata_map["features"])
    (theirs,) = session.run(["score"], {"features": np.column_stack([table[name] for name in features])})
    ours = pl.read_parquet(results / "scored.parquet")["score"].to_numpy()
    assert ours.std() > 0.1
    np.testing.assert_allclose(theirs, ours, rtol=0, atol=1e-5)


def test_scan_gives_scikit_learns_weighted_roc_curve(run, table):
    results = run("""
stages:
  rows: {uses: read, with: {path: rows.parquet}}
  roc: {uses: scan, in: rows, with: {variable: hits, weight: weight}}
publish: {roc.parquet: roc, summary.parquet: roc.summary}
""")
    arguments = {"y_true": table["label"], "y_score": table["hits"], "sample_weight": table["weight"]}
    false_rate, true_rate, _ = roc_curve(**arguments, drop_intermediate=False)
    ours = pl.read_parquet(results / "roc.parquet").reverse()
    np.testing.assert_allclose(ours["efficiency"], true_rate[1:], atol=1e-12)
    np.testing.assert_allclose(1 - ours["rejection"], false_rate[1:], atol=1e-12)
    assert pl.read_parquet(results / "summary.parquet")["auc"][0] == pytest.approx(roc_auc_score(**arguments))


def test_optimised_cuts_are_no_worse_than_differential_evolution(run, data):
    path = data / "alice-v0s" / "v0s.parquet"
    signs = {"fV0radius": 1, "fDistOverTotMom": -1, "fV0CosPA": 1, "fChi2V0": -1, "fDcaV0daughters": -1}
    signs |= {"fDcaNeg2PrimaryVertex": 1, "fDcaPos2PrimaryVertex": 1}
    sides = {name: "above" if sign > 0 else "below" for name, sign in signs.items()}
    results = run(f"""
stages:
  rows: {{uses: read, with: {{path: "{path}"}}}}
  cuts: {{uses: optimise_cuts, in: rows, with: {{variables: {sides}, label: true_pdg != 0, at: {{purity: 0.97}}}}}}
publish: {{cuts.parquet: cuts.cuts}}
""")
    rows = pl.read_parquet(path).with_columns(pl.col(list(signs)).cast(pl.Float64))
    label = rows["true_pdg"].to_numpy() != 0
    values = np.array([sign * rows[name].to_numpy() for name, sign in signs.items()])
    ranked = np.sort(values[:, label])

    def merit(passes):
        true, total = (passes & label).sum(), passes.sum()
        return true if true >= 0.97 * total else true / total - 1

    def cost(quantiles):
        limits = ranked[np.arange(len(signs)), (quantiles**2 * label.sum()).astype(int)]
        return -merit((values >= limits[:, None]).all(axis=0))

    theirs = -differential_evolution(cost, [(0, 0.9)] * len(signs), rng=0, maxiter=300, tol=0, polish=False).fun
    cuts = pl.read_parquet(results / "cuts.parquet").select("variable", "value").iter_rows()
    ours = merit(np.all([signs[name] * rows[name].to_numpy() >= signs[name] * value for name, value in cuts], axis=0))
    assert ours >= theirs > 0

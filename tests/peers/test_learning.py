"""Published models against onnxruntime, and scans and cuts against scikit-learn and scipy."""

import json

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from scipy.optimize import differential_evolution
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score, roc_curve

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


SPECIES = "label: 'where(label, where(hits > 9, 2, 1), 0)'"
TWO_NAMES = """label: 'where(label, "k0s", "background")'"""
GAPS = "features: [length, gapped, marked], missing: -999"
NETWORK = f"method: network, features: {FEATURES}"
MODELS = [
    f"{NETWORK}, {PAPER}",
    NETWORK,
    f"{NETWORK}, hidden: [], transform: range",
    f"{NETWORK}, folds: 3",
    f"{NETWORK}, {SPECIES}, folds: 2",
    f"{NETWORK}, {TWO_NAMES}",
    f"features: {FEATURES}, {SPECIES}",
    f"features: {FEATURES}, {TWO_NAMES}, folds: 2",
    GAPS,
    "features: [cosine, hits], decorrelate: length",
]


@pytest.mark.parametrize("settings", MODELS)
def test_onnxruntime_gives_our_scores_in_64_bits_and_in_32(run, table, tmp_path, settings):
    # In 32 bits, neighbouring cosines then differ in their last bit.
    rows = pl.DataFrame(table).with_columns(cosine=1 - 1e3 * (1 - pl.col("cosine")))
    is_gap = pl.col("label") & (pl.col("event") % 3 == 0)
    rows = rows.with_columns(
        gapped=pl.when(is_gap).then(np.nan).otherwise("cosine"),
        marked=pl.when(pl.col("event") % 5 == 0).then(-999).otherwise("hits"),
    )
    rows = rows.cast({pl.Float64: pl.Float32})
    rows.write_parquet(tmp_path / "rows.parquet")
    results = run(f"""
stages:
  rows: {{uses: read, with: {{path: rows.parquet}}}}
  model: {{uses: train, in: rows, with: {{{settings}}}}}
  scored: {{uses: score, in: {{table: rows, model: model}}, with: {{average: true}}}}
publish: {{float64.onnx: model, float32.onnx: model.float32, scored.parquet: scored}}
""")
    scored = pl.read_parquet(results / "scored.parquet")
    for precision in ("float64", "float32"):
        onnx.checker.check_model(results / f"{precision}.onnx", full_check=True)
        session = onnxruntime.InferenceSession(results / f"{precision}.onnx")
        metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
        features = rows.select(metadata["features"]).to_numpy().astype(precision)
        theirs, *of_folds = session.run(None, {"features": features})
        ours = scored["score"] if "classes" not in metadata else scored[[f"score_{c}" for c in metadata["classes"]]]
        assert theirs.dtype == precision
        assert ours.to_numpy().std() > 0.1
        # A decorrelation stretches the rounding of the trees' sum.
        tolerance = 1e-4 if "decorrelate" in settings else 1e-5
        np.testing.assert_allclose(theirs, ours.to_numpy(), rtol=0, atol=tolerance, strict=precision == "float64")
        assert len(of_folds) == ("folds" in settings)
        for scores in of_folds:
            np.testing.assert_allclose(scores.mean(axis=1), theirs, atol=1e-6)
        features[0, 0] = np.nan
        assert np.isnan(session.run(["score"], {"features": features[:1]})[0]).all()


def test_a_calibration_is_no_worse_than_scikit_learns_isotonic_regression_and_has_an_onnx_form(run, table):
    results = run("""
stages:
  rows: {uses: read, with: {path: rows.parquet}}
  split: {uses: label, in: rows, with: {signal: label, test_fraction: 0.5}}
  model: {uses: calibrate, in: {table: split.train, test: split.test}, with: {variable: cosine, weight: weight}}
  scored: {uses: score, in: {table: split.test, model: model}}
publish: {model.onnx: model, train.parquet: split.train, test.parquet: scored, summary.parquet: model.summary}
""")
    train, test, summary = (pl.read_parquet(results / f"{name}.parquet") for name in ("train", "test", "summary"))
    isotonic = IsotonicRegression(y_min=1e-4, y_max=1 - 1e-4, out_of_bounds="clip")
    # It draws straight lines in the variable, so it is given one without a pile-up.
    isotonic.fit(-np.log1p(1e15 * (1 - train["cosine"])), train["label"], train["weight"])
    theirs = isotonic.predict(-np.log1p(1e15 * (1 - test["cosine"])))
    ours = log_loss(test["label"], test["score"], sample_weight=test["weight"])
    assert ours < log_loss(test["label"], theirs, sample_weight=test["weight"])
    assert summary["log_loss"][0] == pytest.approx(ours)
    assert summary["brier"][0] == pytest.approx(
        brier_score_loss(test["label"], test["score"], sample_weight=test["weight"])
    )
    session = onnxruntime.InferenceSession(results / "model.onnx")
    np.testing.assert_allclose(
        session.run(None, {"features": test[["cosine"]].to_numpy()})[0], test["score"], atol=1e-5
    )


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

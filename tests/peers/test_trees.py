"""Trees against LightGBM, XGBoost and onnxruntime."""

import json

import lightgbm
import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
import xgboost
from sklearn.metrics import roc_auc_score

NAMES = ["a", "b", "pt [GeV]", "d"]


def sample(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    return x, 2 * x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + rng.logistic(size=rows) > 0.5


def trained(run, tmp_path, settings=""):
    (x, label), (fresh, fresh_label) = sample(5000, 0), sample(20_000, 1)
    pl.from_numpy(x, NAMES).with_columns(label=label).write_parquet(tmp_path / "training.parquet")
    pl.from_numpy(fresh, NAMES).write_parquet(tmp_path / "fresh.parquet")
    results = run(f"""
stages:
  training: {{uses: read, with: {{path: training.parquet}}}}
  fresh: {{uses: read, with: {{path: fresh.parquet}}}}
  model: {{uses: train, in: training, with: {{features: [a, b, "`pt [GeV]`", d], event: none, {settings}}}}}
  scored: {{uses: score, in: {{table: fresh, model: model}}, with: {{average: true}}}}
publish: {{scored.parquet: scored, model.onnx: model}}
""")
    return results, fresh, fresh_label, pl.read_parquet(results / "scored.parquet")["score"].to_numpy()


def test_the_default_trees_rank_as_well_as_lightgbm(run, tmp_path):
    _, fresh, label, ours = trained(run, tmp_path)
    x, training_label = sample(5000, 0)
    peer = lightgbm.train({"objective": "binary", "verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, training_label))
    assert roc_auc_score(label, ours) >= roc_auc_score(label, peer.predict(fresh))


@pytest.mark.parametrize("settings", ["", "folds: 3", "min_leaf: 1e6"])
def test_onnxruntime_gives_the_scores_of_published_trees(run, tmp_path, settings):
    results, fresh, _, ours = trained(run, tmp_path, settings)
    onnx.checker.check_model(results / "model.onnx", full_check=True)
    theirs = onnxruntime.InferenceSession(results / "model.onnx").run(["score"], {"features": fresh})[0]
    np.testing.assert_allclose(ours, theirs, atol=2e-6)


@pytest.mark.parametrize("settings", ["folds: 2", "method: network, cycles: 1"])
def test_onnx_gives_no_score_to_a_row_that_score_refuses(run, tmp_path, settings):
    results, fresh, _, ours = trained(run, tmp_path, settings)
    fresh[0, 1], fresh[1, 3] = np.nan, np.inf
    theirs = onnxruntime.InferenceSession(results / "model.onnx").run(["score"], {"features": fresh[:3]})[0]
    np.testing.assert_allclose(theirs, [np.nan, np.nan, ours[2]], atol=1e-5)


def scores_of_file(run, tmp_path, x, settings=""):
    pl.from_numpy(x, ["a", "b", "c d", "e"]).write_parquet(tmp_path / "rows.parquet")
    results = run(f"""
stages:
  rows: {{uses: read, with: {{path: rows.parquet}}}}
  scored: {{uses: score, in: rows, with: {{model: model.json, {settings}}}}}
publish: {{scored.parquet: scored}}
""")
    return pl.read_parquet(results / "scored.parquet")["score"].to_numpy()


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"tree_method": "exact", "max_depth": 12, "gamma": 0.5},
        {"booster": "dart", "rate_drop": 0.2},
        {"objective": "binary:logitraw"},
        {"objective": "reg:squarederror", "num_parallel_tree": 2, "subsample": 0.7},
        {"objective": "multi:softprob", "num_class": 3},
    ],
    ids=str,
)
def test_a_model_of_xgboost_gives_its_own_scores(run, tmp_path, parameters):
    (x, label), fresh, names = sample(3000, 0), sample(9000, 1)[0], ["a", "b", "c d", "e"]
    x[::7, 0] = fresh[5000::5, 0] = fresh[5000::11, 2] = np.nan
    classes = "num_class" in parameters
    rows = xgboost.DMatrix(x, label.astype(int) + classes * (x[:, 3] > 1), feature_names=names)
    model = xgboost.train({"objective": "binary:logistic", "nthread": 1, **parameters}, rows, 20)
    model.save_model(tmp_path / "model.json")
    # Some rows lie on a threshold, or just below it, where the rounding to single precision decides.
    booster = json.loads((tmp_path / "model.json").read_text())["learner"]["gradient_booster"]
    root = booster.get("gbtree", booster)["model"]["trees"][0]
    fresh[:200, root["split_indices"][0]] = root["split_conditions"][0] * (1 + np.linspace(-2e-7, 2e-7, 200))
    theirs = model.predict(xgboost.DMatrix(fresh, feature_names=names))
    ours = scores_of_file(run, tmp_path, fresh, "class: 2" if classes else "")
    np.testing.assert_allclose(ours, theirs[:, 2] if classes else theirs, atol=2e-6)


def test_a_classifier_of_xgboost_that_stopped_early_gives_its_own_scores(run, tmp_path):
    (x, label), fresh = sample(2000, 0), sample(1000, 1)
    model = xgboost.XGBClassifier(early_stopping_rounds=5, n_jobs=1).fit(x, label, eval_set=[fresh], verbose=False)
    model.save_model(tmp_path / "model.json")
    ours = scores_of_file(run, tmp_path, fresh[0], 'features: [a, b, "`c d`", e]')
    np.testing.assert_allclose(ours, model.predict_proba(fresh[0])[:, 1], atol=2e-6)


FEATURES = 'features: [a, b, "`c d`", e]'


def test_a_booster_that_stopped_early_is_scored_as_either_of_xgboosts_methods(run, tmp_path):
    (x, label), fresh = sample(2000, 0), sample(1000, 1)
    model = xgboost.XGBClassifier(early_stopping_rounds=5, n_jobs=1).fit(x, label, eval_set=[fresh], verbose=False)
    model.get_booster().save_model(tmp_path / "model.json")
    with pytest.raises(AssertionError, match=r"`rounds: best`.*`rounds: all`"):
        scores_of_file(run, tmp_path, fresh[0], FEATURES)
    best, every = (scores_of_file(run, tmp_path, fresh[0], f"{FEATURES}, rounds: {which}") for which in ("best", "all"))
    np.testing.assert_allclose(best, model.predict_proba(fresh[0])[:, 1], atol=2e-6)
    np.testing.assert_allclose(every, model.get_booster().predict(xgboost.DMatrix(fresh[0])), atol=2e-6)


@pytest.mark.parametrize("sentinel", [-999, 9999, -99.9, -1, 0])
def test_a_sentinel_is_refused_until_it_is_named_and_then_gives_xgboosts_scores(run, tmp_path, sentinel):
    x, label = sample(3000, 0)
    x[::4, 1] = sentinel
    model = xgboost.XGBClassifier(n_estimators=20, missing=sentinel, n_jobs=1).fit(x, label)
    model.save_model(tmp_path / "model.json")
    with pytest.raises(AssertionError, match=rf"`missing: {sentinel}`.*`missing: .nan`"):
        scores_of_file(run, tmp_path, x, FEATURES)
    ours = scores_of_file(run, tmp_path, x, f"{FEATURES}, missing: {sentinel}")
    np.testing.assert_allclose(ours, model.predict_proba(x)[:, 1], atol=2e-6)


@pytest.mark.parametrize(
    ("value", "method", "settings"), [(-999, "hist", "missing: .nan"), (-999, "exact", ""), (-1, "hist", "")]
)
def test_a_number_that_xgboost_learnt_as_a_number_is_scored_as_one(run, tmp_path, value, method, settings):
    x, label = sample(3000, 0)
    x[::4, 1] = value
    model = xgboost.XGBClassifier(n_estimators=20, tree_method=method, n_jobs=1).fit(x, label)
    model.save_model(tmp_path / "model.json")
    ours = scores_of_file(run, tmp_path, x, f"{FEATURES}, {settings}")
    np.testing.assert_allclose(ours, model.predict_proba(x)[:, 1], atol=2e-6)

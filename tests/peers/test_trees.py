"""Trees against XGBoost, LightGBM and onnxruntime."""

import lightgbm
import numpy as np
import onnxruntime
import polars as pl
import pytest
import xgboost

FEATURES = ["a", "b", "c", "d"]


def sample(seed, rows):
    """Three classes. `a` and `b` drift with the mass, `c` piles up at 0, and `b` is missing more often in class 1."""
    rng = np.random.default_rng(seed)
    label, noise = rng.integers(3, size=rows), rng.normal(size=(4, rows))
    mass = np.where(label > 0, rng.normal(0.5, 0.05, rows), rng.random(rows))
    return pl.DataFrame(
        {
            "event": np.arange(rows),
            "a": noise[0] + label + 3 * mass,
            "b": np.where(rng.random(rows) < 0.1 + 0.2 * (label == 1), np.nan, noise[1] - 4 * mass),
            "c": np.exp(2 * noise[2] - (label == 2) + 3 * mass),
            "d": noise[3] * (1 + 0.3 * label),
            "mass": mass,
            "label": label,
        }
    )


@pytest.fixture
def tables(tmp_path):
    training, fresh = sample(0, 9000), sample(1, 5000)
    training.write_parquet(tmp_path / "training.parquet")
    fresh.write_parquet(tmp_path / "fresh.parquet")
    return training, fresh


def scored(run, kind, inputs, settings, output="model", scoring=""):
    results = run(f"""
stages:
  training: {{uses: read, with: {{path: training.parquet}}}}
  fresh: {{uses: read, with: {{path: fresh.parquet}}}}
  background: {{uses: select, in: training, with: {{cuts: [label == 0]}}}}
  model: {{uses: {kind}, in: {inputs}, with: {{{settings}}}}}
  scored: {{uses: score, in: {{table: fresh, model: {output}}}, with: {{{scoring}}}}}
publish: {{scored.parquet: scored, model.onnx: {output}}}
""")
    return pl.read_parquet(results / "scored.parquet"), onnxruntime.InferenceSession(results / "model.onnx")


def test_the_log_loss_of_three_classes_with_missing_values_is_no_worse_than_lightgbms(run, tables):
    training, fresh = tables
    ours = scored(run, "train", "training", f"features: {FEATURES}")[0].select("score_0", "score_1", "score_2")
    peer = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(training[FEATURES].to_numpy(), training["label"])
    losses = [
        -np.log(scores[np.arange(len(fresh)), fresh["label"]]).mean()
        for scores in (ours.to_numpy(), peer.booster_.predict(fresh[FEATURES].to_numpy()))
    ]
    assert losses[0] < losses[1]


@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "binary:logistic", "max_depth": 12},
        {"objective": "binary:logistic", "booster": "dart", "rate_drop": 0.3},
        {"objective": "multi:softprob", "num_class": 3},
    ],
)
def test_contributions_are_xgboosts_own(run, tables, tmp_path, settings):
    training, fresh = tables
    is_binary = "num_class" not in settings
    label = training["label"].clip(0, 1) if is_binary else training["label"]
    booster = xgboost.train(settings | {"nthread": 1}, xgboost.DMatrix(training[FEATURES].to_numpy(), label), 8)
    booster.save_model(tmp_path / "model.json")
    results = run(f"""
stages:
  fresh: {{uses: read, with: {{path: fresh.parquet}}}}
  scored: {{uses: score, in: fresh, with: {{model: model.json, features: {FEATURES}, contributions: true}}}}
publish: {{scored.parquet: scored}}
""")
    classes = [""] if is_binary else ["0_", "1_", "2_"]
    columns = [f"contribution_{name}{feature}" for name in classes for feature in [*FEATURES, "base"]]
    ours = pl.read_parquet(results / "scored.parquet")[:500, columns].to_numpy()
    theirs = booster.predict(xgboost.DMatrix(fresh[:500, FEATURES].to_numpy()), pred_contribs=True)
    np.testing.assert_allclose(ours, theirs.reshape(500, -1), rtol=0, atol=1e-5)


def test_onnxruntime_gives_the_scores_of_decorrelated_trees_whose_features_drift(run, tables, tmp_path):
    settings = f"features: {FEATURES}, label: label > 0, decorrelate: mass"
    ours, session = scored(run, "train", "training", settings)
    (theirs,) = session.run(["score"], {"features": ours[[*FEATURES, "mass"]].to_numpy()})
    np.testing.assert_allclose(ours["score"], theirs.ravel(), rtol=0, atol=1e-5)
    background = ours.filter(label=0)
    assert abs(np.corrcoef(background["score"], (background["mass"] - 0.5).abs())[0, 1]) < 0.08


def test_onnxruntime_gives_the_factors_of_a_reweighting(run, tables):
    inputs = "{table: training, target: background}"
    ours, session = scored(run, "reweight", inputs, "column: [a, d]", "model.map", "average: true")
    (theirs,) = session.run(["score"], {"features": ours[["a", "d"]].to_numpy()})
    np.testing.assert_allclose(ours["score"], theirs.ravel(), rtol=1e-5)

"""Training boosted trees and scoring with them, against LightGBM, XGBoost, onnxruntime and TMVA."""

from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import xgboost
from classifiers import SAME_AUC, Scorer, Study, load, study
from harness import NUMERICAL, Case, Job, Peer
from peers import tmva
from problems import Array, Problem, decays, haystack, rules, teacher

TRAIN = "run pipeline.yaml model"


def margin(rows: int) -> float:
    """From one small training sample to the next, the difference of two AUCs moves more."""
    return SAME_AUC if rows >= 30_000 else 3 * SAME_AUC


def train_lightgbm(x: Array, label: Array) -> Scorer:
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(x, label))
    return lambda x: np.asarray(booster.predict(x))


def training(problem: Problem, fresh: int, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, problem, rng, rows, fresh)
    case.train()
    return Case([case.trainer("LightGBM", train_lightgbm, margin=margin(rows))], TRAIN)


def from_root(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, decays, rng, rows, 50_000, ".root")
    case.train()
    return Case([tmva.trainer(case, "BDT")], TRAIN)


def exported(case: Study) -> Study:
    case.train()
    case.export()
    case.score_with_file()
    return case


def scoring(problem: Problem, trained_on: int, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = exported(study(folder, problem, rng, trained_on, rows))
    predict = train_lightgbm(*load(case.training))
    own_trees = Peer(
        "LightGBM, with its own trees",
        lambda: predict(case.fresh_rows()),
        partial(case.no_better, margin=margin(trained_on)),
    )
    return Case([case.onnxruntime(), own_trees])


def scoring_root(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    return Case([tmva.reader(exported(study(folder, decays, rng, 20_000, rows, ".root")), "BDT")])


def scoring_xgboost(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    x, label = teacher(rng, 20_000 + rows, 12)
    x[rng.random(x.shape, np.float32) < 0.02] = np.nan
    case = Study(folder, (x, label), 20_000)
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(*load(case.training)), 100)
    booster.feature_names = case.features
    booster.save_model(folder / "model.json")
    case.score_with_file()
    return Case([Peer("XGBoost", lambda: booster.inplace_predict(case.fresh_rows()), case.same_scores)])


def train_job(name: str, problem: Problem, rows: int, fresh: int = 50_000, heavy: bool = False) -> Job:
    return Job(f"`train` trees {name}", partial(training, problem, fresh), (rows, "rows"), NUMERICAL, heavy=heavy)


JOBS = [
    train_job("on 28 counts and flags", partial(rules, features=28), 30_000),
    train_job("on 30 features", partial(teacher, features=30), 1_000_000, heavy=True),
    train_job("on 7 features with 1% signal", partial(decays, true_share=0.01), 1_000_000, 200_000, heavy=True),
    train_job("on 1,000 features", partial(haystack, features=1000), 10_000, 10_000),
    Job("`train` trees from a ROOT file", from_root, (100_000, "rows"), NUMERICAL),
    Job("`score` with trees", partial(scoring, decays, 100_000), (1_000_000, "rows"), NUMERICAL, heavy=True),
    Job(
        "`score` 500 features with trees",
        partial(scoring, partial(haystack, features=500), 2000),
        (50_000, "rows"),
        NUMERICAL,
    ),
    Job("`score` a ROOT file with trees", scoring_root, (500_000, "rows"), NUMERICAL),
    Job("`score` with XGBoost's model, 2% of values missing", scoring_xgboost, (1_000_000, "rows"), NUMERICAL),
]

"""Training boosted trees and scoring with them, against LightGBM, XGBoost, hep_ml, onnxruntime and TMVA."""

import sys
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import xgboost
from classifiers import SAME_AUC, Scorer, Study, load, names, output, study
from harness import NUMERICAL, Case, Job, Peer
from hep_ml.reweight import GBReweighter
from peers import tmva
from peers.flatness import train_flat
from problems import Array, Problem, committee, decays, haystack, kinematics, rules, sculpting, species, teacher
from sklearn.metrics import log_loss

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


def train_classes(x: Array, label: Array) -> Scorer:
    settings = {"objective": "multiclass", "num_class": int(label.max()) + 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, label))
    return lambda x: np.asarray(booster.predict(x))


def log_losses(case: Study, peer: Scorer) -> list[float]:
    """Ours and the peer's, on the fresh rows."""
    theirs = peer(case.fresh_x)
    ours = output(case.folder, "scored").select(f"score_{label}" for label in range(theirs.shape[1])).to_numpy()
    return [log_loss(case.fresh_label, scores) for scores in (ours, theirs)]


def classes(problem: Problem, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, problem, rng, rows, 50_000)
    case.train("missing: .nan")

    def agree(peer: Scorer) -> bool:
        ours, theirs = log_losses(case, peer)
        print(f"(log loss {ours:.4f} against {theirs:.4f})", file=sys.stderr)
        return ours < 1.02 * theirs

    return Case([Peer("LightGBM", lambda: train_classes(*load(case.training)), agree)], TRAIN)


def decorrelating(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, sculpting, rng, rows, 50_000)
    case.model("train", f"features: {case.features[:-1]}, decorrelate: {case.features[-1]}")
    # With a weaker loss its AUC is higher, because it still cuts on the mass.
    return Case([case.trainer("hep_ml's flatness loss", partial(train_flat, strength=100))], TRAIN)


def contributions(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, partial(teacher, features=12), rng, 20_000, rows)
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(*load(case.training)), 100)
    booster.feature_names = case.features
    booster.save_model(folder / "model.json")
    case.score_with_file(", contributions: true")

    def explain() -> Array:
        return booster.predict(xgboost.DMatrix(case.fresh_rows(), feature_names=case.features), pred_contribs=True)

    def agree(theirs: Array) -> bool:
        ours = output(folder, "scored").select(f"contribution_{name}" for name in [*case.features, "base"])
        return np.allclose(ours.to_numpy(), theirs, rtol=0, atol=2e-5)

    return Case([Peer("XGBoost", explain, agree)])


def reweighting(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    samples = {"simulation": kinematics(rng, rows, False), "data": kinematics(rng, rows, True)}
    samples["fresh"] = kinematics(rng, 200_000, False)
    for name, x in samples.items():
        pl.DataFrame(x, names(5), orient="row").write_parquet(folder / f"{name}.parquet")
    reads = "".join(f"  {name}: {{uses: read, with: {{path: {name}.parquet}}}}\n" for name in samples)
    (folder / "pipeline.yaml").write_text(f"""
stages:
{reads}
  matched: {{uses: reweight, in: {{table: simulation, target: data}}, with: {{column: {names(5)}}}}}
  scored: {{uses: score, in: {{table: fresh, model: matched.map}}, with: {{average: true}}}}
""")

    def reweight() -> GBReweighter:
        simulation, data = (pl.read_parquet(folder / f"{name}.parquet").to_numpy() for name in ("simulation", "data"))
        peer = GBReweighter().fit(simulation, data)
        peer.predict_weights(simulation)
        return peer

    def distance(weights: Array, wanted: Array) -> float:
        """The mean Kolmogorov-Smirnov distance of the columns and of two products, on fresh rows."""
        distances = []
        columns = ([*x.T, x[:, 0] * x[:, 1], x[:, 3] * x[:, 4]] for x in (samples["fresh"], wanted))
        for ours, theirs in zip(*columns, strict=True):
            edges = np.r_[-np.inf, np.quantile(theirs, np.linspace(0.02, 0.98, 49)), np.inf]
            found = np.histogram(ours, edges, weights=weights)[0] / weights.sum()
            distances.append(np.abs(np.cumsum(found - np.histogram(theirs, edges)[0] / len(theirs))).max())
        return float(np.mean(distances))

    def agree(peer: GBReweighter) -> bool:
        wanted = kinematics(rng, 200_000, True)
        ours = distance(output(folder, "scored")["score"].to_numpy(), wanted)
        theirs = distance(peer.predict_weights(samples["fresh"]), wanted)
        print(f"(distance {ours:.4f} against {theirs:.4f})", file=sys.stderr)
        return ours < theirs + 0.5 * rows**-0.5

    return Case([Peer("hep_ml's GBReweighter, without folds", reweight, agree)], "run pipeline.yaml matched")


def train_job(name: str, problem: Problem, rows: int, fresh: int = 50_000, heavy: bool = False) -> Job:
    return Job(f"`train` trees {name}", partial(training, problem, fresh), (rows, "rows"), NUMERICAL, heavy=heavy)


JOBS = [
    train_job("on 28 counts and flags", partial(rules, features=28), 30_000),
    train_job("on 30 features", partial(teacher, features=30), 1_000_000, heavy=True),
    train_job("on 7 features with 1% signal", partial(decays, true_share=0.01), 1_000_000, 200_000, heavy=True),
    train_job("on 1,000 features", partial(haystack, features=1000), 10_000, 10_000),
    Job("`train` 4 classes, with missing values", partial(classes, species), (300_000, "rows"), NUMERICAL),
    Job(
        "`train` 5 classes on 16 features",
        partial(classes, partial(committee, features=16, classes=5)),
        (100_000, "rows"),
        NUMERICAL,
    ),
    Job("`train` with `decorrelate`", decorrelating, (100_000, "rows"), 10),
    Job("`reweight` in 5 columns and 3 folds", reweighting, (100_000, "rows"), 10),
    Job("`score` with `contributions` of XGBoost's model", contributions, (20_000, "rows"), NUMERICAL),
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

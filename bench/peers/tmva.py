"""Runs tmva.cxx beside cutflow, on the ROOT files of a study."""

import numpy as np
from classifiers import Study
from harness import Peer
from problems import Array
from timing import execute

from peers.root import compiled

# About the least work at which each method reaches its best AUC on these problems.
OPTIONS = {
    "BDT": "BoostType=Grad:NTrees=100:MaxDepth=5:MinNodeSize=0.5%:Shrinkage=0.2:nCuts=30"
    ":UseBaggedBoost:BaggedSampleFraction=0.5",
    "DL": "VarTransform=N:ErrorStrategy=CROSSENTROPY:Architecture=CPU:WeightInitialization=XAVIERUNIFORM"
    ":Layout=DENSE|32|RELU,DENSE|32|RELU,DENSE|1|LINEAR"
    ":TrainingStrategy=Optimizer=ADAM,LearningRate=1e-2,BatchSize=256,ConvergenceSteps=6,MaxEpochs=20",
    "Cuts": "FitMethod=GA:EffSel:VarProp=FSmart:PopSize=100:Steps=20:Cycles=1",
}
NAMES = {"BDT": "BDTG", "DL": "DL", "Cuts": "Cuts"}


def program() -> str:
    return compiled("tmva.cxx", "TMVA")


def training(study: Study, method: str) -> list[str]:
    return [program(), "train", str(len(study.features)), method, OPTIONS[method]]


def scoring(study: Study, method: str) -> list[str]:
    return [program(), "score", str(len(study.features)), method]


def scores(study: Study) -> Array:
    return np.fromfile(study.folder / "scores.f32", np.float32)


def trainer(study: Study, method: str) -> Peer:
    def agree(_: str) -> bool:
        execute(scoring(study, method), study.folder)
        return study.no_better(scores(study))

    return Peer(f"TMVA {NAMES[method]}, compiled", training(study, method), agree)


def reader(study: Study, method: str) -> Peer:
    """With a model of its own, trained on the same rows."""
    execute(training(study, method), study.folder)
    name = f"TMVA Reader with its {NAMES[method]}, compiled"
    return Peer(name, scoring(study, method), lambda _: study.no_better(scores(study)))

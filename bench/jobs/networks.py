"""Training networks and scoring with them, against numba, JAX, scikit-learn, onnxruntime and TMVA."""

from functools import partial
from pathlib import Path

import numpy as np
from classifiers import Scorer, load, output, study
from harness import NUMERICAL, Case, Job, Peer
from peers import jax_network, numba_network, tmva
from problems import Array, Problem, decays, haystack
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

PAPER = f"""method: network, hidden: [{numba_network.FIRST}, {numba_network.SECOND}], activation: tanh, biases: false,
    loss: squared_error, optimiser: sgd, rate: 0.05, batch: 1, cycles: 10, validation: 0, balance: false,
    transform: scale"""
DEFAULT = "method: network"
TRAIN = "run pipeline.yaml model"
# With steps as long as the paper's, the AUC moves this much from seed to seed, on either side.
PAPER_SCATTER = 0.05


def scikit_learn(x: Array, label: Array) -> Scorer:
    network = MLPClassifier((32, 32), learning_rate_init=0.003, early_stopping=True, random_state=0)
    model = make_pipeline(QuantileTransformer(n_quantiles=200, output_distribution="normal"), network)
    model.fit(x.astype(np.float32), label)
    return lambda x: model.predict_proba(x.astype(np.float32))[:, 1]


def paper(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, decays, rng, rows, 100_000)
    case.train(PAPER)
    return Case([case.trainer("numba", numba_network.train, margin=PAPER_SCATTER)], TRAIN)


def against_jax(problem: Problem, fresh: int, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, problem, rng, rows, fresh)
    case.train(DEFAULT)
    return Case([case.trainer("JAX", jax_network.train)], TRAIN)


def origins(rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
    """Background, prompt decays, and non-prompt ones that fly further and point back less well."""
    x, is_decay = decays(rng, rows, 0.3)
    label = is_decay * rng.integers(1, 3, rows)
    x[label == 2, :2] *= (1.5, 2.5)
    return x, label


def three_classes(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, origins, rng, rows, 100_000)
    case.train(DEFAULT)

    def no_better(scorer: Scorer) -> bool:
        ours = output(folder, "scored").select("score_0", "score_1", "score_2").to_numpy()
        theirs = np.exp(scorer(case.fresh_x))
        return bool(log_loss(case.fresh_label, ours) <= 1.02 * log_loss(case.fresh_label, theirs))

    return Case([Peer("JAX", lambda: jax_network.train(*load(case.training)), no_better)], TRAIN)


def from_root(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, decays, rng, rows, 50_000, ".root")
    case.train(DEFAULT)
    return Case([case.trainer("scikit-learn", scikit_learn, target=10), tmva.trainer(case, "DL")], TRAIN)


def scoring(settings: str, problem: Problem, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, problem, rng, 5000, rows)
    case.train(settings)
    case.export()
    case.score_with_file()
    return Case([case.onnxruntime()])


def scoring_root(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, decays, rng, 20_000, rows, ".root")
    case.train(DEFAULT)
    case.export()
    case.score_with_file()
    return Case([tmva.reader(case, "DL")])


JOBS = [
    Job("`train` the 1996 network", paper, (400_000, "rows"), NUMERICAL, heavy=True),
    Job("`train` the default network", partial(against_jax, decays, 100_000), (400_000, "rows"), NUMERICAL, heavy=True),
    Job(
        "`train` it with 1% signal",
        partial(against_jax, partial(decays, true_share=0.01), 200_000),
        (1_000_000, "rows"),
        NUMERICAL,
    ),
    Job(
        "`train` it on 300 features",
        partial(against_jax, partial(haystack, features=300), 10_000),
        (50_000, "rows"),
        NUMERICAL,
    ),
    Job("`train` it on three classes", three_classes, (400_000, "rows"), NUMERICAL),
    Job("`train` it from a ROOT file", from_root, (100_000, "rows"), NUMERICAL),
    Job("`score` with the 1996 network", partial(scoring, PAPER, decays), (4_000_000, "rows"), NUMERICAL),
    Job(
        "`score` with the default network",
        partial(scoring, DEFAULT, decays),
        (4_000_000, "rows"),
        NUMERICAL,
        heavy=True,
    ),
    Job("`score` a ROOT file with it", scoring_root, (500_000, "rows"), NUMERICAL),
]

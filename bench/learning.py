"""Training, scoring and scanning against numba, JAX, scikit-learn and onnxruntime.

Both sides start from a Parquet file. cutflow is timed as a whole command from an empty cache, with its diagnostics.
The peers are timed as functions, with their imports and compilation left out.
"""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
import onnxruntime
import polars as pl
from harness import compare, scratch, time_cutflow, time_function
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

Array = NDArray[Any]
Scorer = Callable[[Array], Array]
Layers = list[tuple[jax.Array, jax.Array]]
Rows = list[jax.Array]
State = tuple[Layers, Layers, Layers, Layers, jax.Array]
FEATURES = ["d", "b", "dr", "d_pair", "dca_pos", "dca_neg", "chi2_ndof"]
INPUTS, FIRST, SECOND = 7, 16, 8
PAPER = f"""hidden: [{FIRST}, {SECOND}], activation: tanh, biases: false, loss: squared_error, optimiser: sgd,
    rate: 0.05, batch: 1, cycles: 10, validation: 0, balance: false, transform: scale"""
MODERN = "seed: 0"


def candidates(rows: int, seed: int) -> pl.DataFrame:
    """Toy V0 candidates, one in twelve true, with the long tails and the correlations of real ones."""
    rng = np.random.default_rng(seed)
    label = rng.random(rows) < 1 / 12
    d = 1 + rng.exponential(np.where(label, 8.0, 3.0))
    blur = 0.3 * np.sqrt(1 + d / 10) * rng.lognormal(0, 0.4, rows)
    dca_pos = np.hypot(np.where(label, 0.08 * d * rng.rayleigh(1, rows), 0), blur * rng.rayleigh(1, rows))
    dca_neg = np.hypot(np.where(label, 3 * dca_pos * rng.random(rows), 0), 2 * blur * rng.rayleigh(1, rows))
    dr = np.abs(rng.normal(0, blur * np.where(label, 0.5, 1.0)))
    columns = {
        "d": d,
        "b": np.where(label, blur * rng.rayleigh(1, rows), np.abs(dca_pos + 0.3 * dca_neg * rng.normal(0, 1, rows))),
        "dr": dr,
        "d_pair": np.abs(dca_neg + dca_pos * np.where(label, 1, rng.uniform(-1, 1, rows))) + blur * rng.random(rows),
        "dca_pos": dca_pos,
        "dca_neg": dca_neg,
        "chi2_ndof": (2 * dr / blur) ** 2 * rng.lognormal(0, 0.3, rows),
    }
    return pl.DataFrame({"event": np.arange(rows) // 3, **columns, "label": label})


def load(path: Path) -> tuple[Array, Array]:
    table = pl.read_parquet(path, columns=[*FEATURES, "label"])
    return table.select(FEATURES).to_numpy(order="c"), table["label"].to_numpy()


def write_pipeline(folder: Path, settings: str) -> None:
    (folder / "pipeline.yaml").write_text(f"""
stages:
  training: {{uses: read, with: {{path: training.parquet}}}}
  fresh: {{uses: read, with: {{path: fresh.parquet}}}}
  model: {{uses: train, in: training, with: {{method: network, features: {FEATURES}, {settings}}}}}
  scored: {{uses: score, in: {{table: fresh, model: model}}}}
  roc: {{uses: scan, in: scored}}
publish: {{model.onnx: model, roc.json: roc.summary}}
""")


def our_auc(folder: Path) -> float:
    time_cutflow("run", folder, repeats=1)
    return float(json.loads((folder / "results/pipeline/roc.json").read_text())[0]["auc"])


@numba.njit(fastmath=True, error_model="numpy")
def numba_cycle(x: Array, targets: Array, ab: Array, bc: Array, co: Array) -> None:
    """Single precision, fixed sizes, no allocation in the loop, and the inner loops along memory."""
    b, b_step = np.empty(FIRST, np.float32), np.empty(FIRST, np.float32)
    c, c_step = np.empty(SECOND, np.float32), np.empty(SECOND, np.float32)
    one, rate = np.float32(1), np.float32(0.05)
    for row in range(len(x)):
        b[:] = 0
        c[:] = 0
        for i in range(INPUTS):
            for j in range(FIRST):
                b[j] += x[row, i] * ab[i, j]
        for j in range(FIRST):
            b[j] = math.tanh(b[j])
            for k in range(SECOND):
                c[k] += b[j] * bc[j, k]
        output = np.float32(0)
        for k in range(SECOND):
            c[k] = math.tanh(c[k])
            output += c[k] * co[k]
        step = rate * (targets[row] - output)
        for k in range(SECOND):
            c_step[k] = step * co[k] * (one - c[k] * c[k])
            co[k] += step * c[k]
        for j in range(FIRST):
            total = np.float32(0)
            for k in range(SECOND):
                total += bc[j, k] * c_step[k]
                bc[j, k] += b[j] * c_step[k]
            b_step[j] = total * (one - b[j] * b[j])
        for i in range(INPUTS):
            for j in range(FIRST):
                ab[i, j] += x[row, i] * b_step[j]


def train_numba(path: Path) -> Scorer:
    x, label = load(path)
    width = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    x, targets = (x / width).astype(np.float32), np.where(label, 1, -1).astype(np.float32)
    rng = np.random.default_rng(0)
    shapes = [(INPUTS, FIRST), (FIRST, SECOND), (SECOND,)]
    ab, bc, co = (rng.uniform(-0.5, 0.5, shape).astype(np.float32) for shape in shapes)
    for _ in range(10):
        order = rng.permutation(len(x))
        numba_cycle(x.take(order, axis=0), targets[order], ab, bc, co)
    return lambda x: np.tanh(np.tanh(x / width @ ab) @ bc) @ co


def jax_output(layers: Layers, x: jax.Array) -> jax.Array:
    for weights, biases in layers[:-1]:
        x = jax.nn.relu(x @ weights + biases)
    return (x @ layers[-1][0] + layers[-1][1])[:, 0]


def jax_loss(layers: Layers, x: jax.Array, target: jax.Array) -> jax.Array:
    return jnp.mean(jax.nn.softplus(-target * jax_output(layers, x)))


@jax.jit
def jax_cycle(state: State, batches: Rows, held_out: Rows) -> tuple[State, jax.Array]:
    """A whole pass as one compiled loop, with the same Adam and the same running average as ours."""

    def update(state: State, batch: Rows) -> tuple[State, None]:
        layers, means, squares, average, steps = state
        slopes, steps = jax.grad(jax_loss)(layers, *batch), steps + 1
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, slopes)
        squares = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, squares, slopes)
        stride = 0.01 * jnp.sqrt(1 - 0.99**steps) / (1 - 0.9**steps)
        layers = jax.tree.map(lambda w, m, v: w * 0.9997 - stride * m / (jnp.sqrt(v) + 1e-8), layers, means, squares)
        average = jax.tree.map(lambda a, w: a + (w - a) / (1 + 0.1 * steps), average, layers)
        return (layers, means, squares, average, steps), None

    state = jax.lax.scan(update, state, batches)[0]
    return state, jax_loss(state[3], *held_out)


def train_jax(path: Path) -> Scorer:
    """The peers take logarithms, which suit these features as well as quantiles do and cost far less."""
    x, label = load(path)
    x = np.log(x + 0.01)
    mean, width = x.mean(axis=0), x.std(axis=0)
    columns = [column.astype(np.float32) for column in ((x - mean) / width, 2.0 * label - 1)]
    rows, rng = len(x) * 4 // 5, np.random.default_rng(0)
    batch = 256 if rows < 50_000 else 512
    held_out = [jnp.asarray(column[rows:]) for column in columns]
    sizes = [(7, 32), (32, 32), (32, 1)]
    layers = [
        (rng.normal(0, size[0] ** -0.5, size).astype(np.float32), np.zeros(size[1], np.float32)) for size in sizes
    ]
    first: Layers = jax.tree.map(jnp.asarray, layers)
    zeros: Layers = jax.tree.map(jnp.zeros_like, first)
    state, best, idle, kept = (first, zeros, zeros, first, jnp.zeros(())), math.inf, 0, first
    while idle < 6:
        order = rng.permutation(rows)[: rows // batch * batch].reshape(-1, batch)
        state, loss = jax_cycle(state, [column.take(order, axis=0) for column in columns], held_out)
        best, idle, kept = (float(loss), 0, state[3]) if loss < 0.999 * best else (best, idle + 1, kept)
    return lambda x: np.asarray(jax_output(kept, jnp.asarray((np.log(x + 0.01) - mean) / width)))


def train_sklearn(path: Path) -> Scorer:
    x, label = load(path)
    network = MLPClassifier((32, 32), learning_rate_init=0.003, early_stopping=True, random_state=0)
    model = make_pipeline(QuantileTransformer(n_quantiles=200, output_distribution="normal"), network)
    model.fit(x.astype(np.float32), label)
    return lambda x: model.predict_proba(x.astype(np.float32))[:, 1]


def training(folder: Path, job: str, settings: str, peers: dict[str, Callable[[Path], Scorer]]) -> None:
    write_pipeline(folder, settings)
    ours, auc = time_cutflow("run pipeline.yaml model", folder), our_auc(folder)
    x, label = load(folder / "fresh.parquet")
    for name, peer in peers.items():
        train = partial(peer, folder / "training.parquet")
        theirs = f"{name} (AUC {roc_auc_score(label, train()(x)):.4f})"
        compare(f"{job} (AUC {auc:.4f})", ours, theirs, time_function(train, repeats=2))


def scoring(folder: Path, job: str, settings: str) -> None:
    """The model is cached, and the table is read afresh. cutflow also stores the scores."""
    write_pipeline(folder, settings)
    our_auc(folder)
    session = onnxruntime.InferenceSession(folder / "results/pipeline/model.onnx")

    def score() -> Array:
        x = pl.read_parquet(folder / "fresh.parquet", columns=FEATURES).to_numpy(order="c")
        return np.concatenate([session.run(None, {"features": x[i : i + 4096]})[0] for i in range(0, len(x), 4096)])

    ours = time_cutflow("run pipeline.yaml scored -f", folder, cold=False)
    compare(job, ours, "onnxruntime", time_function(score))


def scanning(folder: Path) -> None:
    (folder / "pipeline.yaml").write_text("""
stages:
  fresh: {uses: read, with: {path: fresh.parquet}}
  roc: {uses: scan, in: fresh, with: {variable: d_pair, at: {purity: 0.9}}}
""")

    def curve() -> object:
        table = pl.read_parquet(folder / "fresh.parquet", columns=["label", "d_pair"])
        return roc_curve(table["label"].to_numpy(), table["d_pair"].to_numpy())

    compare("Scan 2,000,000 rows", time_cutflow("run", folder), "scikit-learn's roc_curve", time_function(curve))


def main() -> None:
    with scratch() as folder:
        candidates(200_000, 1).write_parquet(folder / "fresh.parquet")
        for rows in (45_357, 400_000):
            candidates(rows, 0).write_parquet(folder / "training.parquet")
            training(folder, f"The 1996 network, {rows:,} rows", PAPER, {"numba": train_numba})
            training(
                folder, f"The default network, {rows:,} rows", MODERN, {"JAX": train_jax, "scikit-learn": train_sklearn}
            )
        candidates(2_000_000, 1).write_parquet(folder / "fresh.parquet", compression="uncompressed")
        scoring(folder, "Score 2,000,000 rows, the 1996 network", PAPER)
        scoring(folder, "Score 2,000,000 rows, the default network", MODERN)
        scanning(folder)


if __name__ == "__main__":
    main()

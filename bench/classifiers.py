"""What the benchmarks of classifiers share: their files, their pipelines, and the comparison on held-out events."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnxruntime
import polars as pl
import uproot
from harness import Peer, cutflow
from problems import Array, Problem
from sklearn.metrics import roc_auc_score

Scorer: TypeAlias = Callable[[Array], Array]
# A peer's AUC may be this much above ours.
SAME_AUC = 0.005


def names(features: int) -> list[str]:
    return [f"x{feature}" for feature in range(features)]


def save(path: Path, x: Array, label: Array) -> None:
    columns = {"event": np.arange(len(x)) // 3, **dict(zip(names(x.shape[1]), x.T, strict=True)), "label": label}
    if path.suffix == ".root":
        with uproot.recreate(path, compression=uproot.ZSTD(1)) as file:
            file.mktree("rows", {name: column.dtype for name, column in columns.items()}).extend(columns)
    else:
        pl.DataFrame(columns).write_parquet(path, compression="snappy")


def load(path: Path) -> tuple[Array, Array]:
    if path.suffix == ".root":
        table = pl.DataFrame(uproot.open(path)["rows"].arrays(filter_name=["x*", "label"], library="np"))
    else:
        table = pl.scan_parquet(path).drop("event").collect()
    return table.drop("label").to_numpy(), table["label"].to_numpy()


def output(folder: Path, stage: str) -> pl.DataFrame:
    cutflow(f"show pipeline.yaml {stage} -o output.parquet", folder)
    return pl.read_parquet(folder / "output.parquet")


class Study:
    """A problem's rows in two files, with a pipeline that makes a `model` of the first and `scored` of the second."""

    def __init__(self, folder: Path, drawn: tuple[Array, Array], rows: int, suffix: str = ".parquet") -> None:
        x, label = drawn
        self.folder, self.features = folder, names(x.shape[1])
        self.training, self.fresh = folder / f"training{suffix}", folder / f"fresh{suffix}"
        self.fresh_x, self.fresh_label = x[rows:], label[rows:]
        save(self.training, x[:rows], label[:rows])
        save(self.fresh, self.fresh_x, self.fresh_label)

    def model(self, kind: str, settings: str) -> None:
        (self.folder / "pipeline.yaml").write_text(f"""
stages:
  training: {{uses: read, with: {{path: {self.training.name}}}}}
  fresh: {{uses: read, with: {{path: {self.fresh.name}}}}}
  model: {{uses: {kind}, in: training, with: {{{settings}}}}}
  scored: {{uses: score, in: {{table: fresh, model: model}}}}
""")

    def train(self, settings: str = "") -> None:
        self.model("train", f"features: {self.features}, {settings}")

    def export(self) -> None:
        """Trains now, and saves model.json and model.onnx."""
        for name in ("model.json", "model.onnx"):
            cutflow(f"show pipeline.yaml model -o {name}", self.folder)

    def score_with_file(self, settings: str = "") -> None:
        (self.folder / "pipeline.yaml").write_text(f"""
stages:
  fresh: {{uses: read, with: {{path: {self.fresh.name}}}}}
  scored: {{uses: score, in: fresh, with: {{model: model.json{settings}}}}}
""")

    def scores(self) -> Array:
        return output(self.folder, "scored")["score"].to_numpy()

    def no_better(self, scores: Array, margin: float = SAME_AUC) -> bool:
        """Whether a peer's scores of the fresh rows separate them no better than ours."""
        ours, theirs = (roc_auc_score(self.fresh_label[:200_000], s[:200_000]) for s in (self.scores(), scores))
        print(f"(AUC {ours:.4f} against {theirs:.4f})", file=sys.stderr)
        return bool(ours >= theirs - margin)

    def same_scores(self, scores: Array) -> bool:
        return np.allclose(self.scores(), scores, rtol=0, atol=1e-5)

    def trainer(
        self, name: str, train: Callable[[Array, Array], Scorer], target: float | None = None, margin: float = SAME_AUC
    ) -> Peer:
        return Peer(
            name,
            lambda: train(*load(self.training)),
            lambda scorer: self.no_better(scorer(self.fresh_x), margin),
            target=target,
        )

    def fresh_rows(self) -> Array:
        return pl.read_parquet(self.fresh, columns=self.features).to_numpy(order="c")

    def onnxruntime(self) -> Peer:
        session = onnxruntime.InferenceSession(self.folder / "model.onnx")

        def score() -> Array:
            x = self.fresh_rows()
            return np.concatenate([session.run(None, {"features": x[i : i + 4096]})[0] for i in range(0, len(x), 4096)])

        return Peer("onnxruntime", score, self.same_scores)


def study(
    folder: Path, problem: Problem, rng: np.random.Generator, rows: int, fresh: int, suffix: str = ".parquet"
) -> Study:
    return Study(folder, problem(rng, rows + fresh), rows, suffix)

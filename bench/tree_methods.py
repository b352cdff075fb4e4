"""The quality of the default trees with a scarce signal, with several classes, and with `decorrelate`."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xgboost
from classifiers import Study, names, output
from jobs.trees import log_losses, train_classes
from peers.flatness import false_peak, train_flat
from problems import Array, committee, decays, resonance, rules, sculpting, shells, species, teacher
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from tree_quality import real_tables

TOYS = 20


def two_classes(rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    if data := os.environ.get("CUTFLOW_TEST_DATA"):
        for _, table in real_tables(Path(data)):
            label = table["label"].to_numpy()
            yield table.drop("label").to_numpy().astype(float), label ^ (label.mean() > 0.5)
    yield decays(rng, 40_000)
    for problem in (shells, resonance, rules, teacher):
        for features in (6, 20):
            yield problem(rng, 40_000, features)


def scarce(folder: Path, rng: np.random.Generator) -> None:
    print("| signal rows | tables | AUC | XGBoost | at depth 3 | the better of the two on each |\n" + "|---" * 6 + "|")
    for signal in (30, 100, 300):
        aucs = []
        for x, label in two_classes(rng):
            ours, others = (rng.permutation(np.flatnonzero(label == side)) for side in (True, False))
            if len(ours) < 1.25 * signal:
                continue
            background = min(3000, len(others) * 2 // 3)
            order = np.r_[ours[:signal], others[:background], ours[signal:][:3000], others[background:][:3000]]
            case = Study(folder, (x[order], label[order]), signal + background)
            case.train("event: none")
            trained = xgboost.DMatrix(x[order][: signal + background], label[order][: signal + background])
            peers = [xgboost.train({"objective": "binary:logistic", "max_depth": d}, trained, 100) for d in (6, 3)]
            scores = [case.scores(), *(peer.inplace_predict(case.fresh_x) for peer in peers)]
            found = [roc_auc_score(case.fresh_label, score) for score in scores]
            aucs.append([*found, max(found[1:])])
        print(f"| {signal} | {len(aucs)} |", *(f"{auc:.3f} |" for auc in np.mean(aucs, axis=0)), flush=True)


def several(folder: Path, rng: np.random.Generator) -> None:
    print("\n| table | rows | classes | log loss | LightGBM's |\n" + "|---" * 5 + "|")
    tables = {"digits": load_digits(return_X_y=True), "species": species(rng, 60_000)}
    tables |= {"small committee": committee(rng, 9000, 10, 3), "committee": committee(rng, 45_000, 16, 5)}
    for name, (x, label) in tables.items():
        order, rows = rng.permutation(len(x)), 2 * len(x) // 3
        case = Study(folder, (x[order], label[order]), rows)
        case.train("missing: .nan")
        ours, theirs = log_losses(case, train_classes(x[order][:rows], label[order][:rows]))
        print(f"| {name} | {rows:,} | {label.max() + 1} | {ours:.3f} | {theirs:.3f} |", flush=True)


def decorrelated(folder: Path, rng: np.random.Generator) -> None:
    """Each is trained on 30,000 rows of background, and the false peak is that in data with as many."""
    print("\n| method | AUC | false peak at 50% | at 10% | at 1% |\n" + "|---" * 5 + "|")

    def judge(strength: float | None, settings: str = "", has_gap: bool = False) -> list[float]:
        x, label = sculpting(rng, 40_000)
        kept = label | (np.abs(x[:, -1] - 0.45) > 0.1 * has_gap)
        fresh_x, fresh_label = sculpting(rng, 600_000, 0.02)
        if strength is None:
            Study(folder, (np.r_[x[kept], fresh_x], np.r_[label[kept], fresh_label]), kept.sum()).model(
                "train", f"features: {names(5)}, {settings}"
            )
            scores = output(folder, "scored")["score"].to_numpy()
        else:
            scores = train_flat(x, label, strength)(fresh_x)
        peaks = [false_peak(scores[~fresh_label], fresh_x[~fresh_label, -1], kept, 30_000) for kept in (0.5, 0.1, 0.01)]
        return [roc_auc_score(fresh_label, scores), *peaks]

    def show(name: str, toys: list[list[float]]) -> None:
        (auc, *peaks), spreads = np.mean(toys, axis=0), np.std(toys, axis=0)[1:]
        cells = (f"{p:.2f} ± {s:.2f} |" if s else f"{p:.1f} |" for p, s in zip(peaks, spreads, strict=True))
        print(f"| {name} | {auc:.3f} |", *cells, flush=True)

    show("plain trees", [judge(None)])
    show("`decorrelate`", [judge(None, "decorrelate: x5") for _ in range(TOYS)])
    show("`decorrelate`, on sidebands", [judge(None, "decorrelate: x5", has_gap=True) for _ in range(TOYS)])
    for strength in (3, 30, 100):
        show(f"hep_ml, `fl_coefficient={strength}`", [judge(strength)])


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="cutflow-bench-") as folder:
        for compare in (scarce, several, decorrelated):
            compare(Path(folder), np.random.default_rng(0))


if __name__ == "__main__":
    main()

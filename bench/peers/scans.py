"""Scans in numpy: the weights that pass each threshold, the AUC, the working point, and their errors."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from problems import Array


@dataclass
class Scan:
    # For each threshold.
    efficiency: Array
    efficiency_error: Array
    purity: Array
    auc: float
    auc_error: float
    # The efficiency at the working point.
    best: float


def plain(score: Array, label: Array, thresholds: Array, purity: float) -> Scan:
    """Without weights, it is enough to sort the values of each class. They have no ties."""
    signal, background = np.sort(score[label]), np.sort(score[~label])
    true, false = (len(values) - np.searchsorted(values, thresholds) for values in (signal, background))
    beaten = np.searchsorted(background, signal)
    beating = np.cumsum(np.bincount(beaten, minlength=len(background) + 1))[:-1]
    variance = (beaten.var() / len(background) + beating.var() / len(signal)) / (len(signal) * len(background))
    kept = np.arange(len(signal), 0, -1)
    best = kept[np.argmax(kept >= purity * (kept + len(background) - beaten))]
    efficiency = true / len(signal)
    error = np.sqrt(efficiency * (1 - efficiency) / len(signal))
    auc = beaten.mean() / len(background)
    return Scan(efficiency, error, true / (true + false), auc, np.sqrt(variance), best / len(signal))


def area(true: Array, false: Array) -> tuple[float, Array]:
    """From the weights of ranked rows in each class: the AUC, and each row's pull on it (DeLong)."""
    true, false = true / true.sum(), false / false.sum()
    ahead = np.cumsum(true)
    auc = float(false @ ahead)
    return auc, true * (1 - auc - np.cumsum(false)) + false * (ahead - auc)


def weighted(score: Array, label: Array, weight: Array, thresholds: Array) -> Scan:
    order = np.argsort(-score)
    weight, last = weight[order], np.searchsorted(-score[order], -thresholds, "right") - 1
    true = weight * label[order]
    signal, both, squares = np.cumsum(true), np.cumsum(weight), np.cumsum(true * true)
    efficiency = signal[last] / signal[-1]
    error = np.sqrt(squares[last] * (1 - 2 * efficiency) + squares[-1] * efficiency**2) / signal[-1]
    auc, pulls = area(true, weight - true)
    best = signal[np.argmax(signal / np.sqrt(both))] / signal[-1]
    return Scan(efficiency, error, signal[last] / both[last], auc, np.sqrt(pulls @ pulls), best)


def by_event(tracks: pl.DataFrame, total: pl.DataFrame, thresholds: Array, share: float) -> Scan:
    """Clones count once, and events are independent. The thresholds rise, and events are numbered from 0."""
    best = tracks.lazy().filter("label").group_by("event", "particle").agg(pl.col.score.max())
    found = best.join(total.lazy(), on=["event", "particle"], how="semi").collect()
    wanted, stops = np.bincount(total["event"].to_numpy()), len(thresholds) + 1
    cells = found["event"].to_numpy() * stops + np.searchsorted(thresholds, found["score"].to_numpy(), "right")
    passed = np.bincount(cells, minlength=len(wanted) * stops).reshape(-1, stops)[:, :0:-1].cumsum(axis=1)[:, ::-1]
    efficiency = passed.sum(axis=0) / len(total)
    error = np.sqrt(((passed - efficiency * wanted[:, None]) ** 2).sum(axis=0)) / len(total)

    score = tracks["score"].to_numpy()
    order = np.argsort(-score)
    true, passing = tracks["label"].to_numpy()[order], np.searchsorted(-score[order], -thresholds, "right")
    auc, pulls = area(true, ~true)
    pulls = np.bincount(tracks["event"].to_numpy()[order], pulls)
    place = len(found) - int(np.ceil(share * len(found)))
    kept = (found["score"] >= np.partition(found["score"].to_numpy(), place)[place]).sum()
    purity = np.cumsum(true)[passing - 1] / passing
    return Scan(efficiency, error, purity, auc, np.sqrt(pulls @ pulls), kept / len(total))

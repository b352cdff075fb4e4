"""hep_ml's boosting with a flatness loss, and the false peak that a score leaves in the background."""

import numpy as np
import pandas as pd
from classifiers import Scorer, names
from hep_ml.gradientboosting import UGradientBoostingClassifier
from hep_ml.losses import BinFlatnessLossFunction
from problems import PEAK, PEAK_WIDTH, Array


def train_flat(x: Array, label: Array, strength: float) -> Scorer:
    """The last column is the mass."""
    columns = names(x.shape[1])
    loss = BinFlatnessLossFunction(columns[-1:], uniform_label=0, n_bins=20, fl_coefficient=strength)
    model = UGradientBoostingClassifier(loss, n_estimators=100, max_depth=4, subsample=0.5, train_features=columns[:-1])
    model.fit(pd.DataFrame(x, columns=columns), label)
    return lambda x: model.decision_function(pd.DataFrame(x, columns=columns))


def false_peak(scores: Array, masses: Array, efficiency: float, rows: int) -> float:
    """In sigma, for data with so many `rows` of this background. The fit has the spectrum's shape times a parabola."""
    edges = np.linspace(0, 1, 101)
    centres = (edges[1:] + edges[:-1]) / 2
    before = np.histogram(masses, edges)[0]
    after = np.histogram(masses[scores > np.quantile(scores, 1 - efficiency)], edges)[0]
    shapes = [np.exp(-0.5 * ((centres - PEAK) / PEAK_WIDTH) ** 2), *(before * centres**power for power in range(3))]
    errors = np.sqrt(efficiency * before)
    design = np.stack(shapes).T / errors[:, None]
    covariance = np.linalg.inv(design.T @ design)
    signal = (covariance @ design.T @ (after / errors))[0]
    return float(signal / np.sqrt(covariance[0, 0]) * np.sqrt(rows / len(masses)))

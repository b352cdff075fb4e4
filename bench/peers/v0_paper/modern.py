"""Trains a network of today in scikit-learn, and scores with it."""

import pickle
import sys

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from .common import OUT, load


def main(species: str) -> None:
    sample = load("train", species)
    network = MLPClassifier(
        (32, 32), batch_size=256, learning_rate_init=0.005, early_stopping=True, n_iter_no_change=6, random_state=0
    )
    model = make_pipeline(QuantileTransformer(n_quantiles=100, output_distribution="normal", random_state=0), network)
    model.fit(sample.x, sample.label)
    (OUT / f"modern_{species}.pickle").write_bytes(pickle.dumps(model))
    tune, test = (model.predict_proba(load(name, species).x)[:, 1] for name in ("tune", "test"))
    np.savez(OUT / f"modern_{species}.npz", tune=tune, test=test)


if __name__ == "__main__":
    main(sys.argv[1])

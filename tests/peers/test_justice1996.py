"""The V0 paper's published networks in onnxruntime."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl

PIPELINES = Path(__file__).resolve().parents[2] / "pipelines"


def test_onnxruntime_gives_our_scores_from_the_published_networks(run, tmp_path):
    shutil.copy(PIPELINES / "justice1996.yaml", tmp_path)
    shutil.copytree(PIPELINES / "justice1996", tmp_path / "justice1996")
    results = run("""
include: [justice1996.yaml]
params:
  events: {train: 30000, tune: 17000, test: 17000, data: 8000}
  purity: 0.9
  seeds: [0, 1]
publish:
  ${item.method}_${item.species}.parquet: scored@sample=test
""")
    for name in ["network_lambda", "network_k0s", "modern_lambda", "modern_k0s"]:
        scored = pl.read_parquet(results / f"{name}.parquet")
        session = onnxruntime.InferenceSession(results / f"{name}.onnx")
        features = json.loads(session.get_modelmeta().custom_metadata_map["features"])
        (theirs,) = session.run(["score"], {"features": scored[features].cast(pl.Float64).to_numpy()})
        assert scored["score"].std() > 0.02
        np.testing.assert_allclose(theirs, scored["score"].to_numpy(), rtol=0, atol=1e-5)

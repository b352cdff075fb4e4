"""A sample with friends, and a file with a set of trees in each of its folders."""

from pathlib import Path

import awkward as ak
import numpy as np
import polars as pl
import uproot

for folder in ("tt", "scores"):
    Path(folder).mkdir()
Path("tt.txt").write_text("tt/*.root\n", encoding="utf-8")
for number in range(2):
    events = np.arange(2) + 2 * number
    with uproot.recreate(f"tt/{number}.root") as file:
        file.mktree("Events", {"event": events, "Jet_pt": ak.Array([[30.0], [40.0, 50.0]])})
        file.mktree("Weights", {"pileup": np.ones(2)})
        file.mktree("Runs", {"genEventSumw": np.ones(1)})
    pl.DataFrame({"event": events, "score": [0.1, 0.9]}).write_parquet(f"scores/{number}.parquet")
with uproot.recreate("AO2D.root") as file:
    for folder in ("DF_1", "DF_2"):
        file.mktree(f"{folder}/O2collision", {"fPosZ": np.array([1.0, -2.0])})
        file.mktree(f"{folder}/O2track", {"fIndexCollisions": np.array([0, 1, 1], "i4")})
        file.mktree(f"{folder}/O2trackextra", {"fTPCSignal": np.full(3, 50.0)})

"""Summing the histograms of many ROOT files into one file, against `hadd`."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import uproot
from harness import NUMERICAL, Case, Job, Peer
from ntuples import RESULTS
from timing import execute

# Each file has its own entries. THnSparse is filled like the others, on four axes.
MAKE = """
void make(int files, int histograms, int axes, int bins, int entries, int seed) {
  TRandom3 random(seed);
  for (int index = 0; index < files; index++) {
    TFile file(Form("job%d.root", index), "RECREATE");
    file.mkdir("task")->cd();
    for (int number = 0; number < histograms; number++) {
      TString name = Form("h%d", number);
      if (axes == 1) {
        TH1D histogram(name, "", bins, -4, 4);
        for (int i = 0; i < entries; i++) histogram.Fill(random.Gaus(), random.Rndm());
        histogram.Write();
      } else if (axes == 2) {
        TH2F histogram(name, "", bins, -4, 4, bins, -4, 4);
        for (int i = 0; i < entries; i++) histogram.Fill(random.Gaus(), random.Gaus());
        histogram.Write();
      } else {
        int counts[] = {bins, bins, 10, 10};
        double lows[] = {-4, -4, -4, -4}, highs[] = {4, 4, 4, 4}, at[4];
        THnSparseF histogram(name, "", 4, counts, lows, highs);
        for (int i = 0; i < entries; i++) {
          for (double &x : at) x = random.Gaus();
          histogram.Fill(at);
        }
        histogram.Write();
      }
    }
  }
}
"""
PROJECT = """TFile file("hadd.root", "UPDATE");
auto projection = file.Get<THnSparse>("task/h0")->Projection(0);
file.Get<TDirectory>("task")->WriteTObject(projection, "h0", "Overwrite");
file.Close();"""


def agree(folder: Path, names: list[str], is_sparse: bool, _: object) -> None:
    if is_sparse:
        execute(["root", "-l", "-b", "-q", "-e", PROJECT.replace("\n", " ")], folder)
    with uproot.open(folder / RESULTS / "sum.root") as ours, uproot.open(folder / "hadd.root") as theirs:
        for name in names:
            np.testing.assert_allclose(ours[name].values(flow=True), theirs[name].values(flow=True), rtol=1e-9)
            np.testing.assert_allclose(ours[name].errors(flow=True), theirs[name].errors(flow=True), rtol=1e-6)


def merge(
    histograms: int, axes: int, bins: int, entries: int, folder: Path, files: int, rng: np.random.Generator
) -> Case:
    (folder / "make.C").write_text(MAKE)
    execute(
        ["root", "-l", "-b", "-q", f"make.C({files},{histograms},{axes},{bins},{entries},{rng.integers(1, 2**31)})"],
        folder,
    )
    names = [f"task/h{number}" for number in range(histograms)]
    stages: dict[str, object] = {
        "stored": {"uses": "read", "foreach": {"name": names}, "with": {"path": "job*.root", "histogram": "$item.name"}}
    }
    is_sparse = axes > 3
    if is_sparse:
        stages["projected"] = {"uses": "histogram", "in": "stored", "with": {"column": "axis0"}}
    publish = {"sum.root": {"${item.name}": list(stages)[-1]}}
    (folder / "pipeline.yaml").write_text(json.dumps({"stages": stages, "publish": publish}))
    inputs = ["-v", "0", "hadd.root", *[f"job{index}.root" for index in range(files)]]
    same, cores = partial(agree, folder, names, is_sparse), len(os.sched_getaffinity(0))
    return Case(
        [Peer("hadd", ["hadd", "-f", *inputs], same), Peer("hadd -j", ["hadd", "-f", "-j", str(cores), *inputs], same)]
    )


JOBS = [
    Job("Sum a TH1D of 100 bins", partial(merge, 1, 1, 100, 1000), (1000, "files"), NUMERICAL),
    Job("Sum 20 TH1D of 100 bins", partial(merge, 20, 1, 100, 200), (1000, "files"), NUMERICAL),
    Job("Sum a TH2F of 200 × 200 bins", partial(merge, 1, 2, 200, 10_000), (1000, "files"), NUMERICAL),
    Job("Sum and project a THnSparse", partial(merge, 1, 4, 100, 2000), (1000, "files"), NUMERICAL),
]

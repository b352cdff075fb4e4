"""ROOT files against uproot and RDataFrame: `files.py [decode] [analysis] [large]`, by default the first two.

`decode` needs `cargo build --release --example decode`. RDataFrame is timed if `root-config` is on the PATH. `large`
writes 30 GB of sparse files, which take 12 GB in the temporary folder.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
from harness import CUTFLOW, Timing, compare, peak_megabytes, scratch, time_command, time_cutflow, time_function

DECODE = os.environ.get("CUTFLOW_DECODE", str(Path(CUTFLOW).parent / "examples" / "decode"))
THREADS = ThreadPoolExecutor(os.cpu_count())
BASKET_ROWS = 250_000
CODECS = {"zlib": uproot.ZLIB(1), "lz4": uproot.LZ4(1), "zstd": uproot.ZSTD(5), "lzma": uproot.LZMA(1)}
CUT = "x1 > {} && abs(x2) < 2 && x3 < 1.5 && x4 * x5 > -1"
PIPELINE = f"""
params: {{low: 0.5}}
stages:
  data: {{uses: read, with: {{path: data*.root}}}}
  selected: {{uses: select, in: data, with: {{cuts: ["{CUT.format("$params.low")}"]}}}}
  histogram: {{uses: histogram, in: selected, with: {{column: x0, bins: 100, range: [-4, 4]}}}}
publish: {{histogram.json: histogram}}
"""
SCORING = """
include: [base.yaml]
stages:
  training: {uses: read, with: {path: training.root}}
  model: {uses: train, in: training, with: {label: x0 + x2 * x6 > 0, features: [x0, x2, x6], event: none, cycles: 2}}
  scored: {uses: score, in: {table: selected, model: model}}
  histogram: {uses: histogram, in: scored, with: {column: score, bins: 100, range: [0, 1]}}
"""
RDATAFRAME = """
#include <ROOT/RDataFrame.hxx>
#include <iostream>
int main() {
  ROOT::EnableImplicitMT();
  auto rows = ROOT::RDataFrame("tree", "data.root").Filter(%s);
  std::cout << rows.Histo1D%s({"", "", 100, -4, 4}, "x0")->Integral();
}
"""
COMPILED_CUT = """[](float x1, float x2, float x3, float x4, float x5) { return %s; }, {"x1", "x2", "x3", "x4", "x5"}"""


def write_flat(
    path: Path, rows: int, compression: uproot.compression.Compression | None, seed: int = 0, cheap: bool = False
) -> None:
    """20 branches of normal floats. If `cheap`, 5 repeat in each basket and 13 are zeros that take no disk."""
    rng = np.random.default_rng(seed)
    columns = {f"x{index}": rng.standard_normal(BASKET_ROWS, "f4") for index in range(20)}
    if cheap:
        columns |= {f"x{index}": np.zeros(BASKET_ROWS, "f4") for index in range(7, 20)}
    with uproot.recreate(path, compression=compression) as file:
        tree = file.mktree("tree", dict.fromkeys(columns, "f4"))
        for _ in range(rows // BASKET_ROWS):
            columns |= {f"x{index}": rng.standard_normal(BASKET_ROWS, "f4") for index in range(2 if cheap else 20)}
            tree.extend(columns)
    if cheap:
        subprocess.run(["fallocate", "--dig-holes", path], check=True)


def read_with_uproot(path: Path, names: list[str] | None = None, library: str = "ak") -> ak.Array:
    with uproot.open(path, array_cache=None) as file:
        return file["tree"].arrays(names, library=library, decompression_executor=THREADS)


def decode(folder: Path) -> None:
    rng, rows = np.random.default_rng(0), BASKET_ROWS
    counts = rng.poisson(3, rows)
    columns = {f"x{index}": rng.standard_normal(rows, "f4") for index in range(4)} | {
        "event": np.arange(rows),
        "hits": rng.poisson(12, rows).astype("i4"),
        "chi2": rng.chisquare(5, rows),
        "pt": ak.unflatten(rng.exponential(20, counts.sum()).astype("f4"), counts),
    }
    for make, (codec, compression) in itertools.product(["mktree", "mkrntuple"], CODECS.items()):
        path, baskets = folder / "decode.root", 2 if codec == "lzma" else 12
        with uproot.recreate(path, compression=compression) as file:
            tree = getattr(file, make)("tree", columns)
            for _ in range(baskets - 1):
                tree.extend(columns)
        job = f"decode {baskets * rows:,} entries, {'TTree' if make == 'mktree' else 'RNTuple'}, {codec}"
        theirs = time_function(partial(read_with_uproot, path))
        compare(job, time_command([DECODE, str(path)], folder), "uproot with threads", theirs)


def histogram_with_uproot(path: Path) -> int:
    a = read_with_uproot(path, [f"x{index}" for index in range(6)], "np")
    passes = (a["x1"] > 0.5) & (abs(a["x2"]) < 2) & (a["x3"] < 1.5) & (a["x4"] * a["x5"] > -1)
    return int(np.histogram(a["x0"][passes], 100, (-4, 4))[0].sum())


def time_rdataframe(folder: Path, cut: str, types: str) -> Timing:
    (folder / "peer.cpp").write_text(RDATAFRAME % (cut, types))
    build = (
        "$(root-config --cxx) -O2 peer.cpp -o peer $(root-config --cflags --libs) -Wl,-rpath,$(root-config --libdir)"
    )
    subprocess.run(build, shell=True, cwd=folder, check=True)
    return time_command(["./peer"], folder)


def analysis(folder: Path) -> None:
    write_flat(folder / "data.root", 10_000_000, CODECS["zlib"])
    (folder / "pipeline.yaml").write_text(PIPELINE)
    # A file's hash is remembered only once it is two seconds old.
    time.sleep(2.1)
    cold = time_cutflow("run", folder)
    ours = sum(row["count"] for row in json.loads((folder / "results/pipeline/histogram.json").read_text()))
    assert abs(ours - histogram_with_uproot(folder / "data.root")) <= 2, "numpy's products are in single precision"
    changes = [time_cutflow(f"run -S low=0.5{digit}", folder, cold=False, repeats=1) for digit in range(1, 6)]
    peers = {"uproot with threads": time_function(partial(histogram_with_uproot, folder / "data.root"))}
    if shutil.which("root-config"):
        peers["RDataFrame, cut as text"] = time_rdataframe(folder, f'"{CUT.format(0.5)}"', "")
        peers["RDataFrame, compiled"] = time_rdataframe(folder, COMPILED_CUT % CUT.format(0.5), "<float>")
    for job, timing in [("empty cache", cold), ("changed cut", min(changes, key=lambda timing: timing.seconds))]:
        for peer, theirs in peers.items():
            compare(f"10M rows, 6 of 20 branches, cut and histogram: {job}", timing, peer, theirs)


def large(folder: Path, files: int = 6, rows: int = 62_500_000) -> None:
    for index in range(files):
        write_flat(folder / f"data{index}.root", rows, None, seed=index, cheap=True)
    write_flat(folder / "training.root", BASKET_ROWS, None, seed=100)
    (folder / "base.yaml").write_text(PIPELINE)
    (folder / "pipeline.yaml").write_text(SCORING)
    gigabytes = sum(path.stat().st_size for path in folder.glob("data*.root")) / 1e9
    time.sleep(2.1)
    before = os.times()
    peak = peak_megabytes("run", folder)
    *_, user, system, seconds = np.subtract(os.times(), before)
    job = f"{gigabytes:.1f} GB through select, score and histogram"
    print(f"{job}: {seconds:.0f} s, {user + system:.1f} s of CPU, {peak:.0f} MB", flush=True)
    write_flat(folder / f"data{files}.root", rows // 10, None, seed=files, cheap=True)
    more = time_cutflow("run", folder, cold=False, repeats=1)
    print(f"one more file, a tenth as long: {more.seconds:.2f} s, {more.cpu_seconds:.2f} s of CPU")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["decode", "analysis"]:
        with scratch() as place:
            {"decode": decode, "analysis": analysis, "large": large}[name](place)

"""Decoding alone against uproot, with no hashing and no cache. It needs `cargo build --release --example decode`."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import CUTFLOW
from jobs.reading import CODECS, inflate_with, read_with_uproot, write_root
from ntuples import tracks
from timing import time_command, time_function

DECODE = str(Path(CUTFLOW).parent / "examples" / "decode")


def main(path: Path, rng: np.random.Generator) -> None:
    for (kind, make), codec in itertools.product([("TTree", "mktree"), ("RNTuple", "mkrntuple")], CODECS):
        table = tracks(500_000 if codec == "lzma" else 3_000_000, rng)
        write_root(path, {column.name: column.to_numpy() for column in table}, make, codec)
        ours = time_command([DECODE, path.name], path.parent)[0].seconds
        for library in ["zlib", "isal"] if codec == "zlib" else ["isal"]:
            inflate_with(library)
            theirs = time_function(partial(read_with_uproot, path))[0].seconds
            peer = f"uproot with {library}" if codec == "zlib" else "uproot"
            print(f"{kind}, {codec}: {ours:.3f} s, {theirs / ours:.1f}x {peer}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cutflow-bench-") as name:
        main(Path(name) / "data.root", np.random.default_rng())

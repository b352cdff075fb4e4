"""Decoding alone against uproot, with no hashing and no cache. It needs `cargo build --release --example decode`."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import CUTFLOW
from jobs.reading import CODECS, read_with_uproot, write_root
from ntuples import tracks
from timing import time_command, time_function

DECODE = str(Path(CUTFLOW).parent / "examples" / "decode")


def main(path: Path, rng: np.random.Generator) -> None:
    for (kind, make), codec in itertools.product([("TTree", "mktree"), ("RNTuple", "mkrntuple")], CODECS):
        table = tracks(500_000 if codec == "lzma" else 3_000_000, rng)
        write_root(path, {column.name: column.to_numpy() for column in table}, make, codec)
        ours, theirs = time_command([DECODE, path.name], path.parent), time_function(partial(read_with_uproot, path))
        print(
            f"{kind}, {codec}: {ours[0].seconds:.3f} s, {theirs[0].seconds / ours[0].seconds:.1f}x uproot", flush=True
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="cutflow-bench-") as name:
        main(Path(name) / "data.root", np.random.default_rng())

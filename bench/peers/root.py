"""Builds the peers that are written in C++ on ROOT."""

import functools
import tempfile
from pathlib import Path

from timing import execute

BUILT = tempfile.TemporaryDirectory(prefix="cutflow-bench-")
BUILD = '$(root-config --cxx) -O2 "$@" $(root-config --cflags --libs) -Wl,-rpath,$(root-config --libdir)'


@functools.cache
def compiled(source: str, *libraries: str, flags: tuple[str, ...] = ()) -> str:
    """The program of a source file in this folder."""
    program, linked = str(Path(BUILT.name) / Path(source).stem), [f"-l{name}" for name in libraries]
    execute(["sh", "-c", BUILD, "sh", source, "-o", program, *flags, *linked], Path(__file__).parent)
    return program

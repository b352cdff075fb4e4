"""Measures a command or a function: the fastest of a few runs, and its peak memory."""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

# A run is repeated until it has been done this often or has taken this many seconds in all, by each of the two rules.
ENOUGH = [(3, 3.0), (9, 0.7)]


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


def nothing() -> None:
    pass


def fastest(once: Callable[[], object], before: Callable[[], object], so_far: Sequence[float] = ()) -> float:
    """`before` runs untimed ahead of each run."""
    times = list(so_far)
    while any(len(times) < runs and sum(times) < seconds for runs, seconds in ENOUGH):
        before()
        start = time.perf_counter()
        once()
        times.append(time.perf_counter() - start)
    return min(times)


def execute(command: Sequence[str], folder: Path) -> str:
    """Runs a command and returns what it printed on stdout."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        status = subprocess.run(command, cwd=folder, stdout=out, stderr=log, check=False).returncode
        out.seek(0)
        log.seek(0)
        if status != 0:
            raise RuntimeError(f"{command} exited with {status}:\n{out.read()[-2000:]}{log.read()[-4000:]}")
        return out.read()


def time_command(
    command: Sequence[str], folder: Path, before: Callable[[], object] = nothing, times_itself: bool = False
) -> tuple[Timing, str]:
    """The whole command, start-up included, or else the seconds that it prints first. Also what it printed last."""
    # GNU time starts the first run, since a child of Python inherits Python's own peak.
    with tempfile.NamedTemporaryFile("r") as peak:
        before()
        start = time.perf_counter()
        printed = [execute(["time", "-f", "%M", "-o", peak.name, *command], folder)]
        first = time.perf_counter() - start
        megabytes = int(peak.read()) / 1024
    seconds = fastest(lambda: printed.append(execute(command, folder)), before, [first])
    if times_itself:
        seconds = min(float(text.split()[0]) for text in printed)
    return Timing(seconds, megabytes), printed[-1]


def resident(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) / 1024


def time_function(function: Callable[[], object], before: Callable[[], object] = nothing) -> tuple[Timing, object]:
    """A warm call, with no import or compilation, and its answer. The memory is what the first call added."""
    before()
    Path("/proc/self/clear_refs").write_text("5")
    base = resident("VmRSS")
    answer = function()
    megabytes = max(0.0, resident("VmHWM") - base)
    return Timing(fastest(function, before), megabytes), answer

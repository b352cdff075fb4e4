"""Times whole commands and peers' functions side by side, and prints the rows of a table."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
CUTFLOW = os.environ.get("CUTFLOW", str(REPOSITORY / "target" / "release" / "cutflow"))
REPEATS = int(os.environ.get("BENCH_REPEATS", "5"))


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="cutflow-bench-") as folder:
        yield Path(folder)


def time_command(
    command: Sequence[str], folder: Path, before: Callable[[], object] = lambda: None, repeats: int = REPEATS
) -> Timing:
    """The fastest of several runs, start-up included. `before` runs untimed ahead of each."""
    timings = []
    for _ in range(repeats):
        before()
        with tempfile.TemporaryFile() as log:
            start = time.perf_counter()
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            timings.append(Timing(time.perf_counter() - start, usage.ru_utime + usage.ru_stime))
            process.returncode = status
            if status != 0:
                log.seek(0)
                raise RuntimeError(f"{command} failed:\n{log.read().decode()}")
    return min(timings, key=lambda timing: timing.seconds)


def empty_cache(folder: Path) -> None:
    for name in (".cutflow", "results"):
        shutil.rmtree(folder / name, ignore_errors=True)


def time_cutflow(arguments: str, folder: Path, cold: bool = True, repeats: int = REPEATS) -> Timing:
    """Times the real program, from an empty cache if `cold`."""
    return time_command([CUTFLOW, *arguments.split()], folder, lambda: empty_cache(folder) if cold else None, repeats)


def peak_megabytes(arguments: str, folder: Path) -> float:
    """The peak memory of a cold run. GNU time starts it, since a child of Python inherits Python's own peak."""
    empty_cache(folder)
    command = ["time", "-f", "%M", CUTFLOW, *arguments.split()]
    stderr = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    return int(stderr.splitlines()[-1]) / 1024


def time_function(function: Callable[[], object], repeats: int = REPEATS) -> Timing:
    """The fastest of several calls, after one untimed call, so that a peer pays for no import or compilation."""
    function()
    timings = []
    for _ in range(repeats):
        start, cpu_start = time.perf_counter(), time.process_time()
        function()
        timings.append(Timing(time.perf_counter() - start, time.process_time() - cpu_start))
    return min(timings, key=lambda timing: timing.seconds)


def compare(job: str, ours: Timing, peer: str, theirs: Timing) -> None:
    """Prints a Markdown row: job, our time, peer, its time, and how many times as fast we are, by clock and by CPU."""
    ratios = f"{theirs.seconds / ours.seconds:.3g}x | {theirs.cpu_seconds / ours.cpu_seconds:.3g}x"
    print(f"| {job} | {ours.seconds:.3g} s | {peer} | {theirs.seconds:.3g} s | {ratios} |", flush=True)

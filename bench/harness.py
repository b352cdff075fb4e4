"""What a benchmark is: a job that cutflow and its peers each do on the same fresh input, at two sizes."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from timing import Timing, execute, nothing, time_command, time_function

REPOSITORY = Path(__file__).resolve().parent.parent
CUTFLOW = os.environ.get("CUTFLOW", str(REPOSITORY / "target" / "release" / "cutflow"))
# The target of numerical work: this many times as fast as every peer.
NUMERICAL = 2.0
# The target of I/O and of work on tables, from an empty cache.
LEVEL = 0.9
POLARS_ENGINES: tuple[Literal["in-memory", "streaming"], ...] = ("in-memory", "streaming")


@dataclass(frozen=True)
class Peer:
    name: str
    # A function, timed warm, or a whole command, run in the job's folder.
    run: Callable[[], Any] | Sequence[str]
    # Raises unless the function's result, or what the command printed, is the answer that cutflow has just written.
    agree: Callable[[Any], object]
    # Runs untimed ahead of each run.
    before: Callable[[], object] = nothing
    # How many times as fast cutflow is meant to be, if not the job's own target.
    target: float | None = None
    # Whether the command first prints the seconds that count, which leave out its start-up.
    times_itself: bool = False


@dataclass(frozen=True)
class Case:
    """A job at one size, ready to run in its folder."""

    peers: Sequence[Peer] = ()
    arguments: str = "run"
    # Runs untimed ahead of each run of cutflow. By default it empties the cache.
    before: Callable[[], object] | None = None
    # Whether it is only I/O or work on tables, where the target is to be level with the peer.
    is_table_work: bool = False
    # For what is not one whole command, such as a save under --watch: it takes the time itself.
    timed: Callable[[], Timing] | None = None


@dataclass(frozen=True)
class Job:
    name: str
    prepare: Callable[[Path, int, np.random.Generator], Case]
    # The large size, such as (1_000_000, "rows"). The job also runs at a tenth of it. None if it has only one size.
    size: tuple[int, str] | None
    # How many times as fast as each peer cutflow is meant to be.
    target: float | None = None
    # The time that cutflow is meant to stay under, in seconds.
    limit: float | None = None
    # Whether to time it on one core too.
    heavy: bool = False


@dataclass
class Measured:
    ours: Timing
    peers: list[tuple[Peer, Timing]] = field(default_factory=list)
    one_core: float | None = None
    is_table_work: bool = False


def cutflow(arguments: str, folder: Path) -> str:
    """Runs the program, untimed, and returns what it printed."""
    return execute([CUTFLOW, *shlex.split(arguments)], folder)


def empty_cache(folder: Path) -> None:
    for name in (".cutflow", "results"):
        shutil.rmtree(folder / name, ignore_errors=True)


def time_peer(peer: Peer, folder: Path) -> tuple[Timing, object]:
    """Polars is timed with each of its engines, and the faster counts."""
    if not callable(peer.run):
        return time_command(peer.run, folder, peer.before, peer.times_itself)
    if "Polars" not in peer.name:
        return time_function(peer.run, peer.before)
    timed = []
    for engine in POLARS_ENGINES:
        with pl.Config(engine_affinity=engine):
            timed.append(time_function(peer.run, peer.before))
    return min(timed, key=lambda result: result[0].seconds)


def measure(job: Job, size: int, rng: np.random.Generator, on_one_core: bool = False) -> Measured:
    with tempfile.TemporaryDirectory(prefix="cutflow-bench-") as name:
        folder = Path(name)
        case = job.prepare(folder, size, rng)
        if case.timed:
            return Measured(case.timed())
        before = case.before or (lambda: empty_cache(folder))
        command = [CUTFLOW, *shlex.split(case.arguments)]
        one_core = time_command(["taskset", "-c", "0", *command], folder, before)[0].seconds if on_one_core else None
        ours, printed = time_command(command, folder, before)
        (folder / "printed.txt").write_text(printed)
        measured = Measured(ours, one_core=one_core, is_table_work=case.is_table_work)
        for peer in case.peers:
            timing, answer = time_peer(peer, folder)
            if peer.agree(answer) in (False, np.False_):
                raise AssertionError(f"{job.name}: {peer.name} gives another answer")
            measured.peers.append((peer, timing))
        return measured

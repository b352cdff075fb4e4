"""The two papers as a physicist works with them, and the V0 paper beside a Snakemake workflow."""

import itertools
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import CUTFLOW, REPOSITORY, Case, Job, Peer, cutflow, empty_cache
from timing import Timing, execute, nothing

SCRATCH = tempfile.TemporaryDirectory(prefix="cutflow-bench-")
JUSTICE, NEEDHAM = "justice1996", "needham2008"
SIMULATE = """
include: [justice1996.yaml]
stages: {collisions: {with: {seed: %d + $item.sample.seed}}}
publish:
  ${item.sample}_tracks.parquet: collisions.tracks
  ${item.sample}_vertices.parquet: collisions.vertices
  ${item.sample}_particles.parquet: collisions.particles
"""
FROM_TRACKS = """
include: [justice1996.yaml]
stages:
  collisions: null
  tracks:
    uses: read
    foreach: &samples {sample: [train, tune, test, data, no_deuterons]}
    with: {path: 'simulated/${item.sample}_tracks.parquet'}
  vertices: {uses: read, foreach: *samples, with: {path: 'simulated/${item.sample}_vertices.parquet'}}
  particles: {uses: read, foreach: *samples, with: {path: 'simulated/${item.sample}_particles.parquet'}}
  pairs: {in: {tracks: tracks, vertices: vertices}}
  candidates: {in: {truth: particles}}
  decays: {in: particles}
  recorded: {in: vertices}
publish: {samples.csv: samples@*, peak_counts.csv: peak_counts}
"""
SWEEP = """
include: [justice1996.yaml]
stages:
  swept:
    uses: select
    in: scored@sample=test@species=lambda@method=network
    foreach: {threshold: {from: %.4f, to: 0.995, step: 0.01}}
    with: {cuts: [score > $item.threshold]}
  counted: {uses: aggregate, in: swept, with: {values: {purity: mean(label), kept: count()}}}
  sweep: {uses: plot, in: counted@*, with: {x: threshold, y: purity}}
"""
# Going back to an earlier value would run nothing, so each is new.
THRESHOLDS, EFFICIENCIES = itertools.count(0.55, 0.004), itertools.count(0.91, 0.005)


@cache
def workplace(name: str) -> Path:
    """A copy of pipelines/. Jobs share it, so that each paper runs from nothing only once."""
    ignored = shutil.ignore_patterns(".cutflow", "results")
    return Path(shutil.copytree(REPOSITORY / "pipelines", Path(SCRATCH.name) / name, ignore=ignored))


def replace(file: Path, pattern: str, value: float) -> None:
    text, found = re.subn(pattern, f"{value:.3f}", file.read_text(), count=1)
    assert found, f"{file} has no {pattern}"
    file.write_text(text)


def new_threshold(place: Path) -> None:
    replace(place / f"{JUSTICE}.yaml", r"(?<=\n  threshold: )[\d.]+", next(THRESHOLDS))


def new_efficiency(place: Path) -> None:
    replace(place / f"{NEEDHAM}.yaml", r"(?<=, tt: )[\d.]+", next(EFFICIENCIES))


@cache
def simulated(rng: np.random.Generator) -> Path:
    """Fresh tracks, with numba's cache filled as it is after the first day's work."""
    place = workplace("tracks")
    (place / "simulate.yaml").write_text(SIMULATE % rng.integers(10**6))
    (place / "tracks.yaml").write_text(FROM_TRACKS)
    (place / "config.yaml").write_text("threshold: 0.95")
    cutflow("run simulate.yaml collisions --out simulated", place)
    os.environ["PYTHONPATH"] = str(REPOSITORY / "bench")
    execute(["python", "-c", "from peers.v0_paper import cuts, variants, vertexing"], place)
    return place


def same_results(place: Path, tweaked: bool, _: str) -> bool:
    """Other seeds and searches choose other candidates, so numbers may differ by their statistical errors."""

    def both(name: str, *key: str) -> pl.DataFrame:
        ours, theirs = (pl.read_csv(place / folder / f"{name}.csv") for folder in ("results/tracks", "out"))
        if "tuned" in ours:
            ours = ours.filter("tuned")
            theirs = theirs.filter("tuned")
        # The workflow leaves out these rows, so cutflow does a little more.
        for column, extra in {"method": "examples", "over": "examples", "change": "no_chi2"}.items():
            if column in ours:
                ours = ours.filter(pl.col(column) != extra)
        if "at_threshold" in ours:
            ours = ours.with_columns(network="at_threshold")
        joined = ours.join(theirs, key) if key else ours.join(theirs, how="cross")
        assert len(joined) == len(ours), name
        return joined

    def within(table: pl.DataFrame, column: str, distance: pl.Expr | float) -> None:
        apart = table.filter((pl.col(column) - pl.col(f"{column}_right")).abs() > distance)
        assert apart.is_empty(), f"{column} differs: {apart.to_dicts()}"

    def errors(column: str) -> pl.Expr:
        return 3 * (pl.col(f"{column}_error") ** 2 + pl.col(f"{column}_error_right") ** 2).sqrt()

    for column in ("true_v0s", "false_v0s"):
        within(both("samples", "sample"), column, 0.03 * pl.col(column))
    for column in ("purity", "yield"):
        within(both("table1", "species", "method"), column, errors(column))
    within(both("gains", "species", "method", "over"), "yield", errors("yield"))
    # With raw or centred inputs the training fails, and what little it yields is luck.
    variants = both("variants", "change").filter(~pl.col.change.is_in(["raw", "centred"]))
    within(variants, "yield", 0.005 + 1.5 * (pl.col.spread + pl.col.spread_right))
    # The usual threshold lies on the edge of the output's peak, where the count depends on the seed.
    for column in ("traditional", "network") if tweaked else ("traditional",):
        within(both("peak_counts"), column, 0.2 * pl.col(column))
    return True


def from_tracks(state: str, _: Path, __: int, rng: np.random.Generator) -> Case:
    place, snakefile = simulated(rng), REPOSITORY / "bench" / "peers" / "v0_paper" / "Snakefile"
    snakemake = [
        "snakemake",
        "--cores",
        "2",
        "--quiet",
        "all",
        "--snakefile",
        str(snakefile),
        "--directory",
        str(place),
    ]

    def forget() -> None:
        for name in ("out", ".snakemake"):
            shutil.rmtree(place / name, ignore_errors=True)

    def configure() -> None:
        (place / "config.yaml").write_text(f"threshold: {next(THRESHOLDS):.3f}")

    befores: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "cold": (partial(empty_cache, place), forget),
        "ready": (nothing, nothing),
        "tweaked": (partial(new_threshold, place), configure),
    }
    if state != "cold":
        cutflow("run tracks.yaml", place)
        execute(snakemake, place)
    agree = partial(same_results, place, state == "tweaked")
    peer = Peer("Snakemake, numba and scikit-learn", snakemake, agree, befores[state][1])
    return Case([peer], f"run {place}/tracks.yaml", befores[state][0])


def cold(paper: str, *_: object) -> Case:
    return Case(arguments=f"run {workplace(paper)}/{paper}.yaml", before=partial(empty_cache, workplace(paper)))


def warm(paper: str, command: str, edit: Callable[[Path], None] | None, *_: object) -> Case:
    place = workplace(paper)
    cutflow(f"run {paper}.yaml", place)
    return Case(arguments=f"{command} {place}/{paper}.yaml", before=partial(edit, place) if edit else nothing)


def sweep(*_: object) -> Case:
    place, starts = workplace(JUSTICE), itertools.count(0.001, 0.0005)
    cutflow(f"run {JUSTICE}.yaml", place)
    return Case(
        arguments=f"run {place}/sweep.yaml sweep",
        before=lambda: (place / "sweep.yaml").write_text(SWEEP % next(starts)),
    )


def from_save_to_report() -> Timing:
    place, times = workplace(JUSTICE), []
    report, command = place / "results" / JUSTICE / "report.html", [CUTFLOW, "run", "--watch", f"{JUSTICE}.yaml"]
    with subprocess.Popen(command, cwd=place, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as watcher:
        for _ in range(7):
            next(line for line in watcher.stderr or [] if line.startswith("Watching"))
            before, start = report.stat().st_ino, time.perf_counter()
            new_threshold(place)
            while report.stat().st_ino == before:
                time.sleep(0.001)
            times.append(time.perf_counter() - start)
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{watcher.pid}/status").read_text())
        watcher.terminate()
    # A save falls anywhere between two polls, so the fastest would flatter it.
    return Timing(float(np.median(times)), int(peak[0]) / 1024)


def everyday(paper: str) -> list[Job]:
    return [
        Job(f"{paper}, from an empty cache", partial(cold, paper), None, heavy=paper == JUSTICE),
        Job(f"{paper}, up to date", partial(warm, paper, "run", None), None),
        Job(f"{paper}, `status`", partial(warm, paper, "status", None), None, limit=0.03),
        Job(f"{paper}, `check`", partial(warm, paper, "check", None), None),
    ]


JOBS = [
    Job("The V0 paper from tracks, from an empty cache", partial(from_tracks, "cold"), None, 10),
    Job("The V0 paper from tracks, up to date", partial(from_tracks, "ready"), None, 100),
    Job("The V0 paper from tracks, a new threshold", partial(from_tracks, "tweaked"), None, 30),
    *everyday(JUSTICE),
    Job(f"{JUSTICE}, a new threshold", partial(warm, JUSTICE, "run", new_threshold), None),
    Job(
        f"{JUSTICE}, `--watch`, from a save to the new report",
        lambda *_: Case(timed=from_save_to_report),
        None,
        limit=0.3,
    ),
    Job(f"{JUSTICE}, a sweep of 100 thresholds", sweep, None, limit=1),
    *everyday(NEEDHAM),
    Job(f"{NEEDHAM}, a new efficiency", partial(warm, NEEDHAM, "run", new_efficiency), None, limit=1),
]

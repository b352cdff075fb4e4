"""The two papers as a physicist works with them: from nothing, up to date, after a tweak, and under --watch."""

import itertools
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import CUTFLOW, REPEATS, REPOSITORY, scratch, time_cutflow

SWEEP = """
include: [justice1996.yaml]
stages:
  swept:
    uses: select
    in: scored@sample=test@species=lambda@method=network
    foreach: {threshold: {from: %s, to: 0.995, step: 0.01}}
    with: {cuts: [score > $item.threshold]}
  counted: {uses: aggregate, in: swept, with: {values: {purity: mean(label), kept: count()}}}
  sweep: {uses: plot, in: counted@*, with: {x: threshold, y: purity}}
"""


def row(job: str, seconds: float, note: str = "") -> None:
    print(f"| {job} | {seconds:.3g} s | {note} |", flush=True)


def cold(name: str, folder: Path) -> None:
    start = time.perf_counter()
    command = ["time", "-f", "%M", CUTFLOW, "run", f"{name}.yaml"]
    stderr = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    row(f"{name}, from an empty cache", time.perf_counter() - start, f"{int(stderr.splitlines()[-1]) / 1024:.0f} MB")
    row(f"{name}, up to date", time_cutflow(f"run {name}.yaml", folder, cold=False).seconds)


def median(measure: Callable[[], float]) -> float:
    return sorted(measure() for _ in range(REPEATS))[REPEATS // 2]


def tweak(name: str, parameter: str, values: Iterator[float], folder: Path) -> None:
    """Each value is new, since going back to an earlier one runs nothing."""

    def once() -> float:
        return time_cutflow(f"run {name}.yaml -S {parameter}={next(values):.4f}", folder, cold=False, repeats=1).seconds

    row(f"{name}, a new `{parameter}`", median(once))


def watch(folder: Path) -> None:
    pipeline, report = folder / "justice1996.yaml", folder / "results/justice1996/report.html"
    original, thresholds = pipeline.read_text(), itertools.count(0.801, 0.01)
    command = [CUTFLOW, "run", "--watch", pipeline.name]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as watcher:

        def save() -> float:
            next(line for line in watcher.stderr or [] if line.startswith("Watching"))
            before, start = report.stat().st_ino, time.perf_counter()
            pipeline.write_text(original.replace("threshold: 0.95 ", f"threshold: {next(thresholds):.3f} "))
            while report.stat().st_ino == before:
                time.sleep(0.002)
            return time.perf_counter() - start

        row("justice1996 under `--watch`, from saving a threshold to the new report", median(save))
        watcher.terminate()
    pipeline.write_text(original)


def sweep(folder: Path) -> None:
    starts = itertools.count(0.001, 0.0005)

    def once() -> float:
        (folder / "sweep.yaml").write_text(SWEEP % f"{next(starts):.4f}")
        return time_cutflow("run sweep.yaml sweep", folder, cold=False, repeats=1).seconds

    row("justice1996, a sweep of 100 new thresholds, stacked and plotted", median(once))


def main() -> None:
    papers = sys.argv[1:] or ["justice1996", "needham2008"]
    with scratch() as top:
        folder = top / "pipelines"
        shutil.copytree(REPOSITORY / "pipelines", folder, ignore=shutil.ignore_patterns(".cutflow", "results"))
        if "justice1996" in papers:
            cold("justice1996", folder)
            tweak("justice1996", "threshold", itertools.count(0.7, 0.01), folder)
            watch(folder)
            sweep(folder)
        if "needham2008" in papers:
            cold("needham2008", folder)
            tweak("needham2008", "efficiency.tt", itertools.count(0.91, 0.01), folder)


if __name__ == "__main__":
    main()

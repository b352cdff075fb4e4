"""Runs groups of benchmarks, and rewrites their tables in docs/performance.md."""

import argparse
import importlib
import multiprocessing
import re
import secrets
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from harness import REPOSITORY, Job, measure
from headlines import headlines
from rows import HEADER, rows

PAGE = REPOSITORY / "docs" / "performance.md"


def run_group(group: str, only: str, seed: int) -> list[str]:
    jobs: list[Job] = importlib.import_module(f"jobs.{group}").JOBS
    rng, table = np.random.default_rng(seed), []
    for job in (job for job in jobs if only in job.name):
        start, size = time.perf_counter(), job.size[0] if job.size else 0
        small = measure(job, size // 10, rng) if job.size else None
        lines = rows(job, measure(job, size, rng, job.heavy), small)
        print(*lines, sep="\n", flush=True)
        print(f"({time.perf_counter() - start:.0f} s)", file=sys.stderr)
        table += lines
    return table


def rewrite(group: str, table: list[str]) -> None:
    block = re.compile(rf"(?<=<!-- bench/run {group} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page, found = block.subn(lambda _: "\n".join([*table, ""]), PAGE.read_text(), count=1)
    if not found:
        sys.exit(f"{PAGE} has no place for the table: add <!-- bench/run {group} --> and <!-- end -->")
    PAGE.write_text(page)


def main() -> None:
    known = sorted(path.stem for path in (REPOSITORY / "bench" / "jobs").glob("[a-z]*.py"))
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("groups", nargs="*", default=known, metavar="GROUP", help=f"any of {', '.join(known)}")
    parser.add_argument("--only", metavar="TEXT", help="run only the jobs whose name has this, and write no table")
    parser.add_argument("--seed", type=int, default=secrets.randbits(31), help="by default inputs are drawn afresh")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(known):
        parser.error(f"there is no group {unknown.pop()}")
    failed = []
    for group in arguments.groups:
        print(f"## {group} (--seed {arguments.seed})", flush=True)
        # A process for each group keeps one library's threads and memory out of the next one's timings.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            table = process.submit(run_group, group, arguments.only or "", arguments.seed)
        if error := table.exception():
            traceback.print_exception(error)
            failed.append(group)
        elif arguments.only is None:
            rewrite(group, [HEADER, *table.result()])
    if arguments.only is None:
        rewrite("headlines", headlines(PAGE.read_text()))
    if failed:
        sys.exit(f"These failed, and their tables are as they were: {' '.join(failed)}")


if __name__ == "__main__":
    main()

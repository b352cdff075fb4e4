"""The Python package, a function as a stage, and a stage's own environment."""

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np
import polars as pl
from harness import CUTFLOW, NUMERICAL, REPOSITORY, Case, Job, Peer, cutflow, empty_cache
from timing import Timing, time_function

from jobs.figures import snakemake

CUT = {"stages": {"kept": {"uses": "select", "in": "events", "with": {"cuts": ["x0 > 0"]}}}}
FUNCTION = """
import sys

import polars as pl


def radius(points):
    return points.with_columns(r=(pl.col.x0**2 + pl.col.x1**2).sqrt())


if __name__ == "__main__":
    radius(pl.read_parquet(sys.argv[1])).write_parquet(sys.argv[2])
"""


def package() -> ModuleType:
    os.environ["CUTFLOW"] = CUTFLOW
    sys.path.insert(0, str(REPOSITORY / "python"))
    return importlib.import_module("cutflow")


def numbers(rows: int, columns: int, rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame({f"x{column}": rng.random(rows) - 0.5 for column in range(columns)})


def timed(call: Callable[[], pl.DataFrame], expected: pl.DataFrame, before: Callable[[], object]) -> Case:
    def time() -> Timing:
        timing, answer = time_function(call, before)
        assert isinstance(answer, pl.DataFrame) and answer.equals(expected)
        return timing

    return Case(timed=time)


def round_trip(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    events, run = numbers(rows, 5, rng), package().run
    return timed(
        lambda: run(CUT, inputs={"events": events}, cache=folder / ".cutflow")["kept"].to_polars(),
        events.filter(pl.col.x0 > 0),
        lambda: empty_cache(folder),
    )


def large_result(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    """The memory is what the call adds to Python's own."""
    events = numbers(rows, 10, rng)
    result = package().run(
        {"stages": {"all": {"uses": "select", "in": "events"}}}, inputs={"events": events}, cache=folder
    )
    importlib.import_module("pyarrow")
    return timed(result["all"].to_polars, events, lambda: None)


def function(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    numbers(rows, 3, rng).write_parquet(folder / "data.parquet")
    (folder / "radius.py").write_text(FUNCTION)
    (folder / "pipeline.yaml").write_text("""
stages:
  data: {uses: read, with: {path: data.parquet}}
  radius: {uses: python, in: data, with: {script: radius.py, function: radius}}
""")
    snakefile = """
rule radius:
    input: script="radius.py", data="data.parquet"
    output: "out/rows.parquet"
    threads: 2
    shell: "python {input.script} {input.data} {output}"
"""

    def agree(_: str) -> bool:
        cutflow("show pipeline.yaml radius -o ours.parquet", folder)
        return pl.read_parquet(folder / "ours.parquet").equals(pl.read_parquet(folder / "out/rows.parquet"))

    return Case([snakemake(folder, snakefile, agree)], is_table_work=True)


def environment(folder: Path, count: int, _: np.random.Generator) -> Case:
    """Snakemake has no pip environments, so it is spared that and starts a ready one's Python by its path."""
    (folder / "requirements.txt").write_text("six\n")
    script = "-c 'import six; print(six.__version__)'"
    (folder / "pipeline.yaml").write_text(f"""
stages:
  version:
    uses: command
    foreach: {{n: {list(range(count))}}}
    with:
      run: ": $item.n; python3 {script} > $out.o"
      outputs: {{o: o.txt}}
      environment: {{pip: requirements.txt}}
""")
    cutflow("run pipeline.yaml version@n=0", folder)
    [python] = folder.glob(".cutflow/*/environments/*/current/software/bin/python3")
    snakefile = f"""
rule all:
    input: expand("out/{{n}}.txt", n=range({count}))
rule version:
    output: "out/{{n}}.txt"
    shell: "{python} {script} > {{output}}"
"""

    def agree(_: str) -> bool:
        return cutflow("show pipeline.yaml version@n=1", folder) == (folder / "out/1.txt").read_text()

    peer: Peer = snakemake(folder, snakefile, agree)
    return Case([peer], arguments="run -F", before=lambda: None)


JOBS = [
    Job("A table from Polars, a cut, and back", round_trip, (10_000, "rows"), limit=0.03),
    Job("`to_polars` of 10 columns", large_result, (12_500_000, "rows")),
    Job("`python`, a Polars function", function, (5_000_000, "rows")),
    Job("`command` in a pip `environment`", environment, (100, "short commands"), NUMERICAL),
]

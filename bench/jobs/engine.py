"""The engine's own costs, at their worst: long chains, wide fans and many files."""

import itertools
import json
from pathlib import Path

import numpy as np
import polars as pl
from harness import Case, Job, Peer, cutflow
from peers.workflows import settle
from timing import execute, nothing

CHAIN_ROWS = 200_000
FILE_ROWS = 1000


def result(folder: Path, name: str) -> pl.DataFrame:
    return pl.read_csv(folder / "results/pipeline" / name)


def ninja(folder: Path, edges: list[str]) -> Peer:
    """Up to date, on the same graph. Its stages only touch their files."""
    (folder / "build.ninja").write_text("rule make\n  command = touch $out\n" + "".join(f"{edge}\n" for edge in edges))
    execute(["ninja"], folder)

    def agree(printed: str) -> bool:
        statuses = {stage["status"] for stage in json.loads(cutflow("status --json", folder))["stages"]}
        return "no work to do" in printed and statuses == {"cached"}

    return Peer("ninja", ["ninja"], agree)


def chain(folder: Path, stages: int, rng: np.random.Generator) -> Case:
    """Each stage cuts a sliver off one of four columns."""
    pl.DataFrame({name: rng.random(CHAIN_ROWS) for name in "abcd"}).write_parquet(folder / "rows.parquet")
    cuts = [("abcd"[n % 4], (n + 1) / stages / 10) for n in range(stages)]
    lines = ["stages:", "  s0: {uses: read, with: {path: rows.parquet}}"]
    lines += [f"  s{n + 1}: {{uses: select, in: s{n}, with: {{cuts: [{c} > {v}]}}}}" for n, (c, v) in enumerate(cuts)]
    lines += [f"  total: {{uses: aggregate, in: s{stages}, with: {{values: {{rows: count(), a: sum(a)}}}}}}"]
    (folder / "pipeline.yaml").write_text("\n".join([*lines, "publish: {total.csv: total}"]))

    def step_by_step() -> pl.DataFrame:
        rows = pl.read_parquet(folder / "rows.parquet")
        for column, value in cuts:
            rows = rows.filter(pl.col(column) > value)
        return rows.select(rows=pl.len(), a=pl.col.a.sum())

    peer = Peer("Polars", step_by_step, lambda theirs: np.allclose(theirs, result(folder, "total.csv"), rtol=1e-10))
    return Case([peer], is_table_work=True)


def chain_up_to_date(folder: Path, stages: int, rng: np.random.Generator) -> Case:
    chain(folder, stages, rng)
    peer = ninja(folder, [f"build s{n + 1}: make {f's{n}' if n else 'rows.parquet'}" for n in range(stages)])
    settle(folder / "rows.parquet")
    cutflow("run", folder)
    return Case([peer], before=nothing)


def fan(folder: Path, stages: int, rng: np.random.Generator) -> Case:
    pl.DataFrame({"x": rng.random(100)}).write_csv(folder / "data.csv")
    (folder / "pipeline.yaml").write_text(f"""
stages:
  data: {{uses: read, with: {{path: data.csv}}}}
  cut: {{uses: select, in: data, foreach: {{n: {{from: 1, to: {stages}}}}}, with: {{cuts: [{stages} * x > $item.n]}}}}
""")
    return Case()


def fan_up_to_date(folder: Path, stages: int, rng: np.random.Generator) -> Case:
    fan(folder, stages, rng)
    peer = ninja(folder, [f"build out/{n}: make data.csv" for n in range(stages)])
    cutflow("run", folder)
    return Case([peer], before=nothing)


def small_file(folder: Path, number: int, rng: np.random.Generator) -> None:
    rows = pl.DataFrame({"x": rng.random(FILE_ROWS), "y": rng.random(FILE_ROWS)})
    rows.write_parquet(folder / f"data/{number:06}.parquet")


def many_files(folder: Path, files: int, rng: np.random.Generator) -> Case:
    (folder / "data").mkdir()
    for number in range(files):
        small_file(folder, number, rng)
    (folder / "pipeline.yaml").write_text("""
stages:
  rows: {uses: read, with: {path: data/*.parquet}}
  kept: {uses: select, in: rows, with: {cuts: [x > 0.5]}}
  bins: {uses: histogram, in: kept, with: {column: y, bins: 10, range: [0, 1]}}
publish: {bins.csv: bins}
""")

    def histogram() -> pl.Series:
        kept = pl.scan_parquet(folder / "data/*.parquet").filter(pl.col.x > 0.5)
        return kept.group_by(bin=(10 * pl.col.y).floor()).len().sort("bin").collect(engine="streaming")["len"]

    peer = Peer("Polars", histogram, lambda theirs: list(theirs) == list(result(folder, "bins.csv")["count"]))
    return Case([peer], is_table_work=True)


def one_more_file(folder: Path, files: int, rng: np.random.Generator) -> Case:
    peers, numbers = many_files(folder, files, rng).peers, itertools.count(files)
    settle(folder / "pipeline.yaml")
    cutflow("run", folder)
    return Case(peers, before=lambda: small_file(folder, next(numbers), rng))


def widening_chain(folder: Path, stages: int, rng: np.random.Generator) -> Case:
    """Each stage adds a column."""
    pl.DataFrame({"c0": rng.random(FILE_ROWS)}).write_parquet(folder / "rows.parquet")
    lines = ["stages:", "  s0: {uses: read, with: {path: rows.parquet}}"]
    lines += [
        f"  s{n + 1}: {{uses: select, in: s{n}, with: {{define: {{c{n + 1}: c{n} + 1}}}}}}" for n in range(stages)
    ]
    (folder / "pipeline.yaml").write_text("\n".join([*lines, f"publish: {{wide.parquet: s{stages}}}"]))

    def step_by_step() -> pl.DataFrame:
        rows = pl.read_parquet(folder / "rows.parquet")
        for n in range(stages):
            rows = rows.with_columns((pl.col(f"c{n}") + 1).alias(f"c{n + 1}"))
        return rows

    def agree(theirs: pl.DataFrame) -> bool:
        return theirs.equals(pl.read_parquet(folder / "results/pipeline/wide.parquet"))

    return Case([Peer("Polars", step_by_step, agree)])


JOBS = [
    Job(f"A chain of cuts on {CHAIN_ROWS:,} rows", chain, (1000, "stages"), heavy=True),
    Job("The chain, up to date", chain_up_to_date, (1000, "stages")),
    Job("A chain that adds a column at each stage", widening_chain, (3000, "stages")),
    Job("`foreach` on 100 rows", fan, (10_000, "stages")),
    Job("The `foreach`, up to date", fan_up_to_date, (10_000, "stages"), target=0.2),
    Job(f"A cut and a histogram, on Parquet files of {FILE_ROWS:,} rows", many_files, (10_000, "files"), heavy=True),
    Job("The same, after one more file", one_more_file, (10_000, "files")),
]

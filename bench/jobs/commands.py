"""Each command on one small workflow, beside the same command of Snakemake, DVC and ninja."""

import functools
import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from harness import Case, Job, Peer, cutflow, empty_cache
from peers.workflows import ENGINES, LINKS, Step, chains, last, settle, write_cutflow
from polars.testing import assert_frame_equal
from timing import execute, nothing

STAGES = (200, "stages")
START_UP = 0.03
# DVC is slow to run the workflow, so each engine's folder serves all the jobs.
KEPT = tempfile.TemporaryDirectory(prefix="cutflow-bench-")
DATA = "x\n" + "".join(f"{value}\n" for value in range(100))


def within(folder: Path, command: str) -> list[str]:
    return ["env", "-C", str(folder), *command.split()]


def folder_of(engine: str, stages: int) -> Path:
    return Path(KEPT.name) / f"{engine}{stages}"


def lay_out(engine: str, stages: int) -> None:
    folder = folder_of(engine, stages)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "data.csv").write_text(DATA)
    ENGINES[engine][0](folder, chains(stages))


def finished(engine: str, stages: int) -> Path:
    folder = folder_of(engine, stages)
    if not folder.exists():
        lay_out(engine, stages)
        execute(ENGINES[engine][1].split(), folder)
    settle(folder / "s0_9.csv")
    return folder


def ours(folder: Path, stages: int, run: bool = True) -> None:
    (folder / "data.csv").write_text(DATA)
    write_cutflow(folder, chains(stages))
    if run:
        cutflow("run", folder)


def same_results(folder: Path, theirs: Path, stages: int) -> Callable[[str], bool]:
    files = [f"{name}.csv" for name in last(chains(stages))]
    return lambda _: all((folder / "results/pipeline" / f).read_text() == (theirs / f).read_text() for f in files)


def printed(folder: Path) -> str:
    return (folder / "printed.txt").read_text()


def cold(folder: Path, stages: int, _: np.random.Generator) -> Case:
    ours(folder, stages, run=False)

    def peer(engine: str) -> Peer:
        theirs, afresh = folder_of(engine, stages), functools.partial(lay_out, engine, stages)
        return Peer(engine, within(theirs, ENGINES[engine][1]), same_results(folder, theirs, stages), afresh)

    return Case([peer(engine) for engine in ENGINES])


def up_to_date(folder: Path, stages: int, _: np.random.Generator) -> Case:
    ours(folder, stages)

    def peer(engine: str) -> Peer:
        theirs, target = finished(engine, stages), None if engine == "ninja" else 100
        return Peer(engine, within(theirs, ENGINES[engine][1]), same_results(folder, theirs, stages), target=target)

    return Case([peer(engine) for engine in ENGINES], before=nothing)


def status(folder: Path, stages: int, _: np.random.Generator) -> Case:
    ours(folder, stages)

    def peer(engine: str, command: str, verdict: str) -> Peer:
        def agree(theirs: str) -> bool:
            return verdict in theirs and f"{stages + 1} cached" in printed(folder)

        return Peer(engine, within(finished(engine, stages), command), agree)

    peers = [
        peer("Snakemake", "snakemake --dry-run", "Nothing to be done"),
        peer("DVC", "dvc status", "up to date"),
        peer("ninja", "ninja -n", "no work to do"),
    ]
    return Case(peers, "status", nothing)


def dag(folder: Path, stages: int, _: np.random.Generator) -> Case:
    ours(folder, stages)

    def names(dot: str) -> set[str]:
        return set(re.findall(r"s\d+_\d+", dot))

    def agree(theirs: str) -> bool:
        return names(theirs) == names(printed(folder)) and len(names(theirs)) == stages

    commands = {"Snakemake": "snakemake --dag", "DVC": "dvc dag --dot", "ninja": "ninja -t graph"}
    peers = [Peer(engine, within(finished(engine, stages), command), agree) for engine, command in commands.items()]
    return Case(peers, "dag --format dot", nothing)


def tweak(folder: Path, stages: int, _: np.random.Generator) -> Case:
    ours(folder, stages)
    amounts = itertools.count(1000)
    latest: list[Step] = []

    def edit(write: Callable[[Path, list[Step]], None], where: Path) -> None:
        latest[:] = chains(stages, next(amounts))
        write(where, latest)

    def peer(engine: str) -> Peer:
        theirs, (write, command) = finished(engine, stages), ENGINES[engine]

        def agree(_: str) -> bool:
            write_cutflow(folder, latest)
            cutflow("run", folder)
            return same_results(folder, theirs, stages)("")

        return Peer(engine, within(theirs, command), agree, lambda: edit(write, theirs))

    return Case([peer(engine) for engine in ENGINES], before=lambda: edit(write_cutflow, folder))


def table(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame({"row": np.arange(rows)} | {name: rng.normal(size=rows) for name in "xyz"})


SCALED = """
params: {scale: 2}
stages:
  rows: {uses: read, with: {path: rows.parquet}}
  scaled: {uses: select, in: rows, with: {define: {r: 'where(row < 10, $params.scale, 1) * x'}}}
"""


def scaled(folder: Path, rows: int, rng: np.random.Generator) -> Callable[[float], pl.LazyFrame]:
    table(rows, rng).write_parquet(folder / "rows.parquet")
    (folder / "pipeline.yaml").write_text(SCALED + "checks: {scaled: {reference: reference.csv, key: [row]}}")
    cutflow("check --update", folder)
    return lambda scale: pl.scan_parquet(folder / "rows.parquet").with_columns(
        r=pl.when(pl.col.row < 10).then(scale).otherwise(1) * pl.col.x
    )


def check(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    compute = scaled(folder, rows, rng)

    def compare() -> None:
        stored = pl.read_csv(folder / "reference.csv")
        assert_frame_equal(compute(2).collect().sort("row"), stored.sort("row"), check_exact=True)

    # Each side fails by itself on a difference.
    return Case([Peer("Polars", compare, lambda _: "1 passed" in printed(folder))], "check")


def diff(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    compute = scaled(folder, rows, rng)

    def means() -> list[pl.DataFrame]:
        return pl.collect_all([compute(scale).mean() for scale in (2, 3)])

    def agree(theirs: list[pl.DataFrame]) -> bool:
        cells = json.loads(printed(folder))["tables"][0]["cells"]
        [cell] = [cell for cell in cells if cell["column"] == "mean of r"]
        return np.allclose([cell["old"], cell["new"]], [side["r"][0] for side in theirs], rtol=1e-9, atol=0)

    return Case([Peer("Polars", means, agree)], "diff scaled -S scale=3 --json")


def show(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    table(rows, rng).write_parquet(folder / "rows.parquet")
    (folder / "pipeline.yaml").write_text(SCALED)
    settle(folder / "rows.parquet")
    cutflow("run", folder)

    def agree(theirs: pl.DataFrame) -> bool:
        shown = [float(line.split()[1]) for line in printed(folder).splitlines() if re.match(r"\s*\d+\s+-?\d\.", line)]
        return np.allclose(shown, theirs["x"], rtol=1e-3, atol=1e-4)

    head = Peer("Polars", lambda: pl.scan_parquet(folder / "rows.parquet").head(40).collect(), agree)
    return Case([head], "show scaled", nothing)


def gc(folder: Path, stages: int, _: np.random.Generator) -> Case:
    """Half of each cache is left over from other data."""
    ours(folder, stages)
    (folder / "data.csv").write_text(DATA + "1000\n")
    cutflow("run", folder)
    shutil.copytree(folder / ".cutflow", folder / "full")
    theirs = finished("DVC", stages)
    litter = [theirs / f".dvc/cache/files/md5/{n % 256:02x}/{n:030x}" for n in range(stages)]

    def restore() -> None:
        shutil.rmtree(folder / ".cutflow")
        shutil.copytree(folder / "full", folder / ".cutflow")

    def scatter() -> None:
        for file in litter:
            file.parent.mkdir(exist_ok=True)
            file.write_text(DATA)

    def agree(_: str) -> bool:
        left, full = (size(folder / name) for name in (".cutflow", "full"))
        is_whole = f"{stages + 1} cached" in cutflow("status", folder)
        return is_whole and left < 0.6 * full and not any(file.exists() for file in litter)

    return Case([Peer("DVC", within(theirs, "dvc gc --workspace --force"), agree, scatter)], "gc", restore)


SHARED = """
stages:
  rows:
    uses: generate
    with:
      observables: {x: [0, 1], y: [0, 1], z: [0, 1], t: [0, 1]}
      components: {f: {yield: ROWS, x: {shape: flat}, y: {shape: flat}, z: {shape: flat}, t: {shape: flat}}}
      seed: SEED
  made: {uses: select, in: rows, with: {keep: [x, y, z, t]}}
"""


def shared(folder: Path, rows: int, rng: np.random.Generator) -> Path:
    """Computes a table, and gives a DVC project that tracks the same columns as one file."""
    (folder / "pipeline.yaml").write_text(SHARED.replace("ROWS", str(rows)).replace("SEED", str(rng.integers(1000))))
    theirs = folder / "dvc"
    theirs.mkdir()
    cutflow("show made -o dvc/made.arrow", folder)
    ENGINES["DVC"][0](theirs, [])
    (theirs / "dvc.yaml").unlink()
    for command in ("dvc remote add -d shared ../dvc-remote", "dvc add made.arrow"):
        execute(command.split(), theirs)
    return theirs


def size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def remover(*paths: Path) -> Callable[[], object]:
    return lambda: execute(["rm", "-rf", *map(str, paths)], paths[0].parent)


def push(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    theirs, remotes = shared(folder, rows, rng), [folder / "remote", folder / "dvc-remote"]

    def agree(_: str) -> bool:
        # cutflow also pushes the short column that names each row's component.
        return 0.98 < size(remotes[0]) / size(remotes[1]) < 1.1

    peer = Peer("DVC", within(theirs, "dvc push"), agree, remover(remotes[1]))
    return Case([peer], "run --remote remote --push", remover(remotes[0]))


def fetch(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    theirs = shared(folder, rows, rng)
    cutflow("run --remote remote --push", folder)
    execute(["dvc", "push"], theirs)

    def agree(_: str) -> bool:
        return (folder / "made.arrow").read_bytes() == (theirs / "made.arrow").read_bytes()

    def forget() -> None:
        empty_cache(folder)
        (folder / "made.arrow").unlink(missing_ok=True)

    peer = Peer("DVC", within(theirs, "dvc pull"), agree, remover(theirs / "made.arrow", theirs / ".dvc/cache"))
    return Case([peer], "show made -o made.arrow --remote remote", forget)


def alone(arguments: str) -> Callable[[Path, int, np.random.Generator], Case]:
    return lambda *_: Case(arguments=arguments)


JOBS = [
    Job("`--version`", alone("--version"), None, limit=START_UP),
    Job("`--help`", alone("--help"), None, limit=START_UP),
    Job("`run` from nothing", cold, STAGES),
    Job("`run`, up to date", up_to_date, STAGES),
    Job("`status`", status, STAGES),
    Job("`dag`", dag, STAGES),
    Job("`gc`", gc, STAGES),
    Job(f"`run` after a tweak that reruns {LINKS // 2}", tweak, STAGES),
    Job("`check` from nothing", check, (100_000, "rows")),
    Job("`diff` from nothing", diff, (1_000_000, "rows")),
    Job("`show`", show, (2_000_000, "rows")),
    Job("`--push` of four columns to a folder", push, (4_000_000, "rows")),
    Job("The same, fetched and saved", fetch, (4_000_000, "rows")),
]

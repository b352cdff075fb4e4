"""`plot`, the figures' formats, `report` and `command`."""

import multiprocessing
import shutil
from collections.abc import Callable
from functools import cache, partial
from multiprocessing.pool import Pool
from pathlib import Path

import numpy as np
import polars as pl
from harness import NUMERICAL, Case, Job, Peer, cutflow
from matplotlib.image import imread
from peers import drawing

RESULTS = Path("results/pipeline")
HISTOGRAMS = """
stages:
  data: {{uses: read, with: {{path: data.parquet}}}}
  shape:
    uses: histogram
    in: data
    foreach: {{column: {columns}}}
    with: {{column: $item.column, bins: 50, range: [-4, 4], x_label: '$p_T$ [GeV]'}}
"""
OPENINGS = {"svg": (b"<svg", b"<?xml"), "png": (b"\x89PNG",), "pdf": (b"%PDF",)}
SCRIPT = """
import sys
import polars as pl
pl.scan_parquet(sys.argv[1]).with_columns(r=(pl.col.x**2 + pl.col.y**2).sqrt()).sink_parquet(sys.argv[2])
"""


@cache
def both_cores() -> Pool:
    return multiprocessing.get_context("spawn").Pool(2)


def write_histograms(folder: Path, count: int, rng: np.random.Generator, rest: str) -> list[str]:
    columns = [f"x{number}" for number in range(count)]
    pl.DataFrame({name: rng.normal(size=10_000) for name in columns}).write_parquet(folder / "data.parquet")
    (folder / "pipeline.yaml").write_text(HISTOGRAMS.format(columns=columns) + rest)
    return columns


def figures(extension: str, folder: Path, count: int, rng: np.random.Generator) -> Case:
    columns = write_histograms(folder, count, rng, f"publish:\n  ${{item.column}}.{extension}: shape.figure\n")
    names = [f"{column}.{extension}" for column in columns]

    def with_matplotlib() -> list[drawing.Floats]:
        values = [column.to_numpy() for column in pl.read_parquet(folder / "data.parquet")]
        return both_cores().starmap(drawing.histogram, zip(values, [folder / name for name in names], strict=True))

    def agree(counts: list[drawing.Floats]) -> bool:
        cutflow("show pipeline.yaml shape@* -o ours.parquet", folder)
        files = [place / name for place in (folder, folder / RESULTS) for name in names]
        are_written = all(file.read_bytes().startswith(OPENINGS[extension]) for file in files)
        return are_written and np.array_equal(np.ravel(counts), pl.read_parquet(folder / "ours.parquet")["count"])

    return Case([Peer("matplotlib, in two processes", with_matplotlib, agree)])


def write_points(folder: Path, rows: int, rng: np.random.Generator) -> Path:
    x = rng.normal(size=rows)
    pl.DataFrame({"x": x, "y": 0.6 * x + rng.normal(0, 0.8, rows)}).write_parquet(folder / "data.parquet")
    return folder / "data.parquet"


def ink(file: Path) -> float:
    """The correlation of the coloured pixels left of a picture's colour bar. It does not depend on the frame's shape."""
    pixels = imread(file)[:, :, :3]
    rows, columns = np.nonzero(np.ptp(pixels[:, : int(0.74 * pixels.shape[1])], axis=2) > 0.1)
    return float(np.corrcoef(rows, columns)[0, 1])


def plot(settings: str, draw: Callable[[Path, Path], None], folder: Path, rows: int, rng: np.random.Generator) -> Case:
    file = write_points(folder, rows, rng)
    (folder / "pipeline.yaml").write_text(f"""
stages:
  data: {{uses: read, with: {{path: data.parquet}}}}
  plot: {{uses: plot, in: data, with: {{x: x, y: y, x_range: [-5, 5], y_range: [-5, 5], {settings}}}}}
publish: {{plot.png: plot}}
""")

    def agree(_: None) -> bool:
        return np.allclose(ink(folder / "plot.png"), ink(folder / RESULTS / "plot.png"), rtol=0.15)

    return Case([Peer("matplotlib", partial(draw, file, folder / "plot.png"), agree)])


def stacks(folder: Path, count: int, rng: np.random.Generator) -> Case:
    rows = 2000 * count
    process = rng.choice([*drawing.PROCESSES, "data"], rows, p=[0.25, 0.15, 0.1, 0.5])
    table = {"region": rng.integers(count, size=rows), "process": process, "mass": rng.exponential(60, rows)}
    pl.DataFrame(table).write_parquet(folder / "data.parquet")
    (folder / "pipeline.yaml").write_text(f"""
stages:
  data: {{uses: read, with: {{path: data.parquet}}}}
  counts:
    uses: histogram
    in: data
    foreach: {{n: {{from: 0, to: {count - 1}, step: 1}}}}
    with: {{column: mass, bins: 30, range: [0, 300], by: process, cuts: [region == $item.n], flow: quiet}}
  stack:
    uses: stack
    in: counts
    with:
      experiment: {{name: CMS Preliminary, luminosity: 138, energy: 13}}
      x_label: '$m$ [GeV]'
      ratio: {{range: [0.5, 1.5]}}
publish:
  ${{item.n}}.pdf: stack.figure
""")

    def with_mplhep() -> list[drawing.Floats]:
        regions = pl.read_parquet(folder / "data.parquet").partition_by("region", as_dict=True)
        return both_cores().starmap(drawing.stack, [(regions[n,], folder / f"{n}.pdf") for n in range(count)])

    def agree(totals: list[drawing.Floats]) -> bool:
        cutflow("show pipeline.yaml stack.bins@* -o ours.parquet", folder)
        are_written = all((folder / RESULTS / f"{n}.pdf").read_bytes().startswith(b"%PDF") for n in range(count))
        return are_written and np.array_equal(np.ravel(totals), pl.read_parquet(folder / "ours.parquet")["total"])

    return Case([Peer("mplhep, in two processes", with_mplhep, agree)])


def report(folder: Path, count: int, rng: np.random.Generator) -> Case:
    inputs = [f"shape{output}@column=x{number}" for number in range(count) for output in ("", ".figure")]
    write_histograms(folder, count, rng, f"  report: {{uses: report, in: {inputs}}}\npublish: {{report.html: report}}")
    cutflow("run", folder)
    return Case(arguments="run report -f", before=lambda: (folder / RESULTS / "report.html").unlink())


def snakemake(folder: Path, snakefile: str, agree: Callable[[str], bool]) -> Peer:
    (folder / "Snakefile").write_text(snakefile)
    clean = partial(shutil.rmtree, folder / "out", ignore_errors=True)
    return Peer("Snakemake", ["snakemake", "--cores", "2", "--quiet", "all"], agree, clean)


def commands(folder: Path, count: int, _: np.random.Generator) -> Case:
    (folder / "pipeline.yaml").write_text(f"""
stages:
  count:
    uses: command
    foreach: {{n: {{from: 1, to: {count}, step: 1}}}}
    with: {{run: seq $item.n > $out.numbers, outputs: {{numbers: numbers.txt}}}}
publish:
  ${{item.n}}.txt: count
""")
    snakefile = f"""
rule all:
    input: expand("out/{{n}}.txt", n=range(1, {count + 1}))
rule count:
    output: "out/{{n}}.txt"
    shell: "seq {{wildcards.n}} > {{output}}"
"""

    def agree(_: str) -> bool:
        names = [f"{n}.txt" for n in range(1, count + 1)]
        return all((folder / "out" / name).read_text() == (folder / RESULTS / name).read_text() for name in names)

    return Case([snakemake(folder, snakefile, agree)])


def script(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    write_points(folder, rows, rng)
    (folder / "radius.py").write_text(SCRIPT)
    (folder / "pipeline.yaml").write_text("""
stages:
  data: {uses: read, with: {path: data.parquet}}
  radius:
    uses: command
    in: {data: data}
    with: {run: python radius.py $in.data $out.rows, files: [radius.py], outputs: {rows: rows.parquet}}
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


JOBS = [
    *(
        Job(f"Histograms as `{extension}`", partial(figures, extension), (count, "figures"), NUMERICAL, heavy=True)
        for extension, count in [("svg", 100), ("png", 30), ("pdf", 100)]
    ),
    Job(
        "`plot`, a dot for each row, as `png`",
        partial(plot, "draw: dots", drawing.dots),
        (1_000_000, "rows"),
        NUMERICAL,
    ),
    Job(
        "`plot`, a map, as `png`",
        partial(plot, "map: true, bins: 100, log_z: true", drawing.colours),
        (10_000_000, "rows"),
        NUMERICAL,
    ),
    Job("`stack`, with band, ratio and label, as `pdf`", stacks, (40, "figures"), NUMERICAL, heavy=True),
    Job("`report`", report, (200, "tables and figures")),
    Job("`command`", commands, (200, "short commands"), NUMERICAL),
    Job("`command`, a Polars script", script, (5_000_000, "rows")),
]

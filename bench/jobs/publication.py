"""`systematics`, and a HEPData record."""

import contextlib
import tarfile
from pathlib import Path

import hepdata_lib
import numpy as np
import polars as pl
import yaml
from harness import NUMERICAL, Case, Job, Peer

RESULTS = Path("results/pipeline")
REPLICAS = 100
BINS = 100


def systematics(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    names = ["nominal", *(f"pdf_{number}" for number in range(REPLICAS - 1))]
    bins = rows // REPLICAS
    table = {"variation": np.repeat(names, bins), "bin": np.tile(np.arange(bins), REPLICAS)}
    pl.DataFrame(table | {"x": rng.normal(100, 1, rows), "x_error": rng.uniform(9, 11, rows)}).write_parquet(
        folder / "data.parquet"
    )
    (folder / "pipeline.yaml").write_text("""
stages:
  data: {uses: read, with: {path: data.parquet}}
  errors: {uses: systematics, in: data, with: {column: x, by: bin, method: rms, barlow: 0.5}}
publish: {errors.parquet: errors}
""")

    def with_polars() -> pl.DataFrame:
        data, is_nominal = pl.scan_parquet(folder / "data.parquet"), pl.col.variation == "nominal"
        varied = data.filter(~is_nominal).join(data.filter(is_nominal), on="bin")
        shift = pl.col.x - pl.col.x_right
        counted = shift * (shift.abs() >= 0.5 * (pl.col.x_error**2 - pl.col.x_error_right**2).abs().sqrt())
        return varied.group_by("bin").agg(x_syst=(counted**2).mean().sqrt()).sort("bin").collect()

    def agree(theirs: pl.DataFrame) -> bool:
        return np.allclose(theirs["x_syst"], pl.read_parquet(folder / RESULTS / "errors.parquet")["x_syst"])

    return Case([Peer("Polars", with_polars, agree)], is_table_work=True)


def record(folder: Path, count: int, rng: np.random.Generator) -> Case:
    errors = ["x_error", "x_syst_scale", "x_syst_model"]
    edges = np.arange(BINS + 1.0)
    for number in range(count):
        columns = {"low": edges[:-1], "high": edges[1:], "x": rng.normal(100, 10, BINS)}
        pl.DataFrame(columns | {name: rng.uniform(1, 2, BINS) for name in errors}).write_parquet(
            folder / f"{number}.parquet"
        )
    (folder / "pipeline.yaml").write_text(f"""
stages:
  table: {{uses: read, foreach: {{n: {list(range(count))}}}, with: {{path: '${{item.n}}.parquet'}}}}
publish: {{record.hepdata.tar.gz: {{'table${{item.n}}': table}}}}
""")

    def with_hepdata_lib() -> None:
        submission = hepdata_lib.Submission()
        for number in range(count):
            data = pl.read_parquet(folder / f"{number}.parquet")
            table = hepdata_lib.Table(f"table{number}")
            table.add_variable(hepdata_lib.Variable("bin", values=data.select("low", "high").rows()))
            values = hepdata_lib.Variable("x", is_independent=False, is_binned=False, values=data["x"].to_list())
            for name in errors:
                error = hepdata_lib.Uncertainty(name)
                error.values = data[name].to_list()
                values.add_uncertainty(error)
            table.add_variable(values)
            submission.add_table(table)
        with contextlib.chdir(folder):
            submission.create_files("theirs", validate=False, remove_old=True)

    def agree(_: None) -> bool:
        with tarfile.open(folder / RESULTS / "record.hepdata.tar.gz") as archive:
            archive.extract("1_table0.yaml", folder, filter="data")
        tables = [yaml.safe_load((folder / name).read_text()) for name in ("1_table0.yaml", "theirs/table0.yaml")]
        ours, theirs = (
            [[row["value"], *(error["symerror"] for error in row["errors"])] for row in values]
            for values in (table["dependent_variables"][0]["values"] for table in tables)
        )
        return np.allclose(ours, theirs, rtol=1e-3)

    return Case([Peer("hepdata_lib", with_hepdata_lib, agree)])


JOBS = [
    Job("`systematics`", systematics, (1_000_000, "varied rows")),
    Job("A HEPData record", record, (200, "tables"), NUMERICAL),
]

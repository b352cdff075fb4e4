"""Parquet, Arrow, CSV and JSON files, against pyarrow, awkward and Python's own parsers."""

import csv
import datetime
import decimal
import json

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

WRITERS = {"parquet": pq.write_table, "arrow": pyarrow.feather.write_feather}
POINT = pa.struct([("x", pa.float32()), ("when", pa.date32()), ("tag", pa.struct([("name", pa.string())]))])
DAY = datetime.date(2020, 1, 1)


def read(run, settings, name="out.parquet"):
    return run(f"stages:\n  data: {{uses: read, with: {{{settings}}}}}\npublish: {{{name}: data}}\n") / name


@pytest.mark.parametrize("copies", [1, 30_000])
@pytest.mark.parametrize("kind", WRITERS)
def test_columns_of_every_shape(run, tmp_path, kind, copies):
    point = {"x": 1.5, "when": DAY, "tag": {"name": "a"}}
    columns = {
        "day": pa.array([DAY, None, DAY]),
        "price": pa.array([decimal.Decimal("1.25")] * 3),
        "point": pa.array([point, None, {"x": 2.5, "when": None, "tag": None}], POINT),
        "bytes": pa.array([b"a", b"", None]),
        "points": pa.array([[point, point], [], [None]], pa.list_(POINT)),
        "species": pa.array(["pion", None, "kaon"]).dictionary_encode(),
        "code": pa.array([211, 211, 321]).dictionary_encode(),
        "pair": pa.array([[1, 2], [3, 4], [5, None]], pa.list_(pa.int16(), 2)),
        "nothing": pa.nulls(3),
    }
    WRITERS[kind](pa.table(columns).take(np.tile([0, 1, 2], copies)), tmp_path / "in")
    expected = {
        "point.x": [1.5, None, 2.5],
        "point.tag.name": ["a", None, None],
        "points.x": [[1.5, 1.5], [], [None]],
        "points.tag.name": [["a", "a"], [], [None]],
    } | {name: columns[name].to_pylist() for name in ["species", "code", "pair", "nothing"]}
    ours = pq.read_table(read(run, f"path: in, columns: {list(expected)}")).to_pydict()
    assert ours == {name: values * copies for name, values in expected.items()}
    for name, holds in [("day", "date"), ("price", "decimal"), ("points.when", "lists of date")]:
        with pytest.raises(AssertionError, match=f"column `{name}` holds {holds}"):
            read(run, f"path: in, columns: {name}")


@pytest.mark.parametrize("write", [ak.to_parquet, ak.to_feather])
@pytest.mark.parametrize("output", ["parquet", "arrow"])
def test_awkward_records_go_in_and_come_out(run, tmp_path, write, output):
    muons = [[{"pt": 1.5, "charge": 1}, {"pt": 2.5, "charge": -1}], []]
    write(ak.Array({"name": ["a", "a name that is too long to be inline"], "muons": muons}), tmp_path / "in")
    path = read(run, "path: in", f"out.{output}")
    assert (ak.from_parquet if output == "parquet" else ak.from_feather)(path).to_list() == [
        {"name": "a", "muons.pt": [1.5, 2.5], "muons.charge": [1, -1]},
        {"name": "a name that is too long to be inline", "muons.pt": [], "muons.charge": []},
    ]


def test_a_row_group_of_millions_of_rows(run, tmp_path):
    rows = np.arange(2_200_000, dtype="i4")
    table = pa.table({"row": rows, "list": pa.ListArray.from_arrays(np.arange(len(rows) + 1) // 2, rows)})
    pq.write_table(table, tmp_path / "in", row_group_size=len(rows))
    assert pq.read_table(read(run, "path: in")).cast(table.schema).equals(table)


def test_floats_keep_every_bit_in_text(run, tmp_path):
    rng = np.random.default_rng(1)
    scales = 10.0 ** rng.integers(-8, 20, 40_000)
    values = np.concatenate([rng.normal(size=40_000) * scales, rng.normal(size=40_000).astype("f4"), [0, 5e-324]])
    pq.write_table(pa.table({"x": values}), tmp_path / "in")
    rows = json.loads(read(run, "path: in", "out.json").read_text())
    assert [row["x"] for row in rows] == values.tolist()
    text = read(run, "path: in", "out.csv").read_text()
    assert [float(row["x"]) for row in csv.DictReader(text.splitlines())] == values.tolist()
    (tmp_path / "back").write_text(text)
    np.testing.assert_array_equal(pq.read_table(read(run, "path: back"))["x"], values)

"""Every layout in which pyarrow stores a table, and the habits of pandas and awkward."""

import json
import struct

import awkward as ak
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

ROWS = 70_000
WRITERS = [pq.write_table, pyarrow.feather.write_feather]


def read(run, settings="path: in", name="out.arrow"):
    return run(f"stages:\n  data: {{uses: read, with: {{{settings}}}}}\npublish: {{{name}: data}}\n") / name


def table_of(run, settings="path: in"):
    return pyarrow.feather.read_table(read(run, settings))


def assert_same(ours, theirs):
    assert ours.column_names == theirs.column_names
    for name in theirs.column_names:
        assert ours[name].cast(theirs[name].type).equals(theirs[name]), name


@pytest.fixture(scope="module")
def table():
    """It spans two parts, and has nulls at every depth."""
    rng = np.random.default_rng(1)

    def sparse(values):
        return pa.array(values, mask=rng.random(len(values)) < 0.2)

    def lists(count, items, with_nulls=True):
        missing = rng.random(count) < 0.1 * with_nulls
        offsets = np.concatenate([[0], np.where(missing, 0, rng.poisson(2, count)).cumsum()])
        return pa.ListArray.from_arrays(offsets, items(offsets[-1]), mask=pa.array(missing))

    def words(count):
        return sparse([f"a long word in common {n}"[n % 25 :] for n in rng.integers(0, 500, count)])

    return pa.table(
        {
            "i8": sparse(rng.integers(-128, 128, ROWS, "i1")),
            "u16": rng.integers(0, 2**16, ROWS, "u2"),
            "i64": sparse(rng.integers(-(2**63), 2**63, ROWS)),
            "u64": np.arange(ROWS, dtype="u8") + 2**63,
            "f32": rng.random(ROWS, "f4"),
            "f64": sparse(rng.random(ROWS)),
            "late": pa.array(np.arange(ROWS), mask=np.arange(ROWS) < 66_000),
            "flag": sparse(rng.random(ROWS) < 0.5),
            "word": words(ROWS),
            "dense": lists(ROWS, rng.random, with_nulls=False),
            "words": lists(ROWS, words),
            "deep": lists(ROWS, lambda count: lists(count, lambda count: sparse(rng.integers(0, 9, count)))),
        }
    )


DELTAS = dict.fromkeys(["i8", "u16", "i64", "u64", "late"], "DELTA_BINARY_PACKED") | {"word": "DELTA_BYTE_ARRAY"}
SPLIT = dict.fromkeys(["i8", "u64", "f32", "f64"], "BYTE_STREAM_SPLIT") | {"word": "DELTA_LENGTH_BYTE_ARRAY"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_page_version": "2.0", "compression": "zstd", "write_page_checksum": True},
        {"data_page_size": 500, "write_batch_size": 77, "dictionary_pagesize_limit": 3000, "compression": "gzip"},
        {"row_group_size": 30_000, "compression": "lz4", "use_compliant_nested_type": False},
        {"use_dictionary": False, "column_encoding": DELTAS, "compression": "none"},
        {"use_dictionary": False, "column_encoding": SPLIT, "compression": "brotli"},
    ],
)
def test_parquet_in_every_encoding(run, tmp_path, table, options):
    pq.write_table(table, tmp_path / "in", **options)
    assert_same(table_of(run), table)


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize(("codec", "batch"), [(None, ROWS), (None, 9_999), ("lz4", ROWS), ("zstd", 9_999)])
def test_arrow_files_and_streams(run, tmp_path, table, new, codec, batch):
    with new(tmp_path / "in", table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table, batch)
    assert_same(table_of(run), table)


@pytest.mark.parametrize("name", ["out.parquet", "out.arrow"])
def test_a_written_file_reads_back_in_pyarrow_and_polars(run, tmp_path, table, name):
    pyarrow.feather.write_feather(table, tmp_path / "in")
    path = read(run, name=name)
    assert_same(pq.read_table(path) if name == "out.parquet" else pyarrow.feather.read_table(path), table)
    assert (pl.read_parquet if name == "out.parquet" else pl.read_ipc)(path).equals(pl.DataFrame(table))


def test_written_parquet_has_true_ranges_and_stays_small(run, tmp_path):
    rng = np.random.default_rng(1)
    columns = {
        "event": np.arange(ROWS, dtype="u4") // 20 + 2**31 - 1000,
        "species": rng.choice([-2212, 11, 1000020040], ROWS),
        "word": rng.choice(["pion", "kaon", "électron"], ROWS),
        "rounded": rng.integers(0, 4, ROWS) / 4,
        "hits": pa.ListArray.from_arrays(np.arange(ROWS + 1) * 9, rng.integers(-3, 3, 9 * ROWS, "i1")),
    }
    table = pa.table(columns)
    pyarrow.feather.write_feather(table, tmp_path / "in")
    path = read(run, name="out.parquet")
    assert_same(pq.read_table(path), table)
    group = pq.read_metadata(path).row_group(0)
    ranges = [(group.column(index).statistics.min, group.column(index).statistics.max) for index in range(3)]
    assert ranges == [(2**31 - 1000, 2**31 + 2276), (-2212, 1000020040), ("kaon", "électron")]
    assert path.stat().st_size < table.nbytes / 4


def test_arrow_as_polars_writes_it(run, tmp_path, table):
    pl.DataFrame(table).write_ipc(tmp_path / "in")
    assert_same(table_of(run), table)


def test_views_runs_and_maps(run, tmp_path):
    words = ["a text that is too long to be inline", None, "b"]
    columns = {
        "bytes": pa.array([b"x" * 20] * 3, pa.binary_view()),
        "either": pa.UnionArray.from_sparse(pa.array([0, 1, 0], "i1"), [pa.array([1, 2, 3]), pa.array(words)]),
        "word": pa.array(words, pa.string_view()),
        "list": pa.ListViewArray.from_arrays([2, 0, 1], [1, 0, 2], [5, 6, 7]),
        "run": pa.RunEndEncodedArray.from_arrays([2, 3], [7.5, None]),
        "map": pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int8())),
    }
    pyarrow.feather.write_feather(pa.table(columns), tmp_path / "in")
    assert table_of(run, "path: in, columns: [word, list, run, map.*]").to_pydict() == {
        "word": words,
        "list": [[7], [], [6, 7]],
        "run": [7.5, 7.5, None],
        "map.key": [["a"], [], None],
        "map.value": [[1], [], None],
    }


def test_dictionaries_that_grow_or_are_replaced(run, tmp_path):
    def batch(indices, words):
        """As pandas does, it leaves -1 under a null."""
        indices = pa.array(np.array(indices), mask=np.array(indices) < 0)
        return pa.record_batch({"word": pa.DictionaryArray.from_arrays(indices, words)})

    batches = [batch([1, -1], ["a", "b"]), batch([2, 0], ["a", "b", "c"]), batch([0], ["z"])]
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    with pa.ipc.new_stream(tmp_path / "in", batches[0].schema, options=options) as writer:
        for each in batches:
            writer.write(each)
    assert table_of(run)["word"].to_pylist() == ["b", None, "c", "a", "z"]


@pytest.mark.parametrize("write", WRITERS)
def test_columns_of_one_name_are_told_apart(run, tmp_path, write):
    write(pa.table([[1], [{"b": 10}], [100]], ["a.b", "a", "a.b"]), tmp_path / "in")
    assert table_of(run).to_pydict() == {"a.b": [1], "a.b;2": [10], "a.b;3": [100]}


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("name", "stop", "index"), [("event", 94, {"event": [100, 98, 96]}), (None, 94, {}), ("event", 0, {})]
)
def test_a_named_range_that_pandas_leaves_is_a_column(run, tmp_path, write, name, stop, index):
    described = {"index_columns": [{"kind": "range", "name": name, "start": 100, "stop": stop, "step": -2}]}
    write(pa.table({"x": [1, 2, 3]}, metadata={"pandas": json.dumps(described)}), tmp_path / "in")
    assert table_of(run).to_pydict() == {"x": [1, 2, 3]} | index


def test_a_page_that_fails_its_checksum_is_refused(run, tmp_path):
    path = tmp_path / "in"
    pq.write_table(pa.table({"x": [1.5, 2.5, 3.5]}), path, write_page_checksum=True, compression="none")
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 2.5), struct.pack("<d", 5.0)))
    with pytest.raises(AssertionError, match="a page fails its checksum"):
        read(run)


def test_awkward_opens_a_table_of_no_rows(run, tmp_path, table):
    pq.write_table(table.slice(0, 0), tmp_path / "in")
    empty = ak.from_parquet(read(run, name="out.parquet"))
    assert (len(empty), empty.fields) == (0, table.column_names)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def thrift(value):
    """A value's type and bytes in Thrift's compact protocol. A record is a dict by the numbers of its fields."""
    if isinstance(value, (int, np.int64)):
        return 5 if isinstance(value, int) else 6, varint(2 * int(value))
    if isinstance(value, bytes):
        return 8, varint(len(value)) + value
    if isinstance(value, list):
        return 9, bytes([16 * len(value) + thrift(value[0])[0]]) + b"".join(thrift(item)[1] for item in value)
    fields = [(number, *thrift(field)) for number, field in value.items()]
    return 12, b"".join(bytes([kind]) + varint(2 * number) + content for number, kind, content in fields) + b"\0"


def test_a_bare_repeated_field_whose_rows_span_pages(run, tmp_path):
    """pyarrow reads this old layout but cannot write it. The last row of the first part fills several pages."""
    rows = [list(range(row, row + (3000 if row == 65_535 else row % 4))) for row in range(ROWS)]
    slots = [(index > 0, item) for row in rows for index, item in enumerate(row or [None])]

    def levels(flags):
        packed = np.packbits(flags, bitorder="little").tobytes()
        run = varint(2 * len(packed) + 1) + packed
        return struct.pack("<I", len(run)) + run

    pages = b""
    for start in range(0, len(slots), 999):
        repeats, items = zip(*slots[start : start + 999], strict=True)
        values = np.array([item for item in items if item is not None], "<i4").tobytes()
        page = levels(repeats) + levels([item is not None for item in items]) + values
        pages += thrift({1: 0, 2: len(page), 3: len(page), 5: {1: len(items), 2: 0, 3: 3, 4: 3}})[1] + page
    length, count, start = np.int64(len(pages)), np.int64(ROWS), np.int64(4)
    chunk = {2: start, 3: {1: 1, 2: [0], 3: [b"x"], 4: 0, 5: np.int64(len(slots)), 6: length, 7: length, 9: start}}
    schema = [{4: b"root", 5: 1}, {1: 1, 3: 2, 4: b"x"}]
    footer = thrift({1: 1, 2: schema, 3: count, 4: [{1: [chunk], 2: length, 3: count}]})[1]
    (tmp_path / "in").write_bytes(b"PAR1" + pages + footer + struct.pack("<I", len(footer)) + b"PAR1")
    assert pq.read_table(tmp_path / "in")["x"].to_pylist() == rows
    assert table_of(run)["x"].to_pylist() == rows

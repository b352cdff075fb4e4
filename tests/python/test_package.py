"""The package, against NumPy, hist and the libraries whose tables it takes."""

import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import awkward as ak
import cutflow
import hist
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from uhi.typing.plottable import PlottableHistogram

CUT = """
params: {low: 1}
stages:
  events: {uses: read, with: {path: events.csv}}
  kept: {uses: select, in: events, with: {cuts: [x > $params.low]}}
  total: {uses: aggregate, in: kept, with: {values: {n: count()}}}
publish: {total.csv: total}
checks: {total: {assert: [n == 2]}}
"""
COPY = {"stages": {"copy": {"uses": "select", "in": "events"}}}


@pytest.fixture
def cut():
    Path("pipeline.yaml").write_text(CUT)
    Path("events.csv").write_text("x\n1\n2\n3\n")


def ran(run):
    return [name for name, stage in run.stages.items() if stage.status == "ran"]


def test_the_commands_share_the_cache_of_the_command_line(cut):
    assert cutflow.status().stages["events"].status == "will_run"
    subprocess.run([os.environ["CUTFLOW"], "run"], check=True, capture_output=True)
    assert cutflow.status().is_up_to_date
    run = cutflow.run(params={"low": np.float32(2)})
    assert ran(run) == ["kept", "total"] and "x > 1" in run.stages["kept"].reason
    assert run["kept"].to_polars()["x"].to_list() == [3]
    assert (run.out / "total.csv").read_text() == "n\n1\n"
    assert ran(cutflow.run(Path("pipeline.yaml"), "kept", force=True)) == ["kept"]

    assert cutflow.check()
    failed = cutflow.check(params={"low": -np.inf})
    assert not failed and not failed.checks["total"].passed and failed.run["kept"].rows == 3
    assert "total FAILED" in repr(failed)
    moved = cutflow.diff(params={"low": 2})
    assert [(cell.column, cell.old, cell.new) for cell in moved.tables["total"]] == [("n", 2, 1)]
    assert not cutflow.diff(params={"low": 1.5}, stages="total")


def test_a_runs_results_are_its_own_whatever_is_edited_later(cut):
    first, second = cutflow.run(), cutflow.run()
    Path("pipeline.yaml").write_text(CUT.replace("x >", "x <="))
    assert cutflow.run()["kept"].rows == 1
    os.chdir("..")
    assert first["kept"].to_polars()["x"].to_list() == [2, 3]
    (first.out.parents[1] / "events.csv").write_text("x\n4\n5\n6\n")
    with pytest.raises(cutflow.Error, match="events.csv has changed since this run"):
        second["kept"]


COLUMNS = {"event": [2**62 + 1, 2**62 + 2, 3], "x": [0.5, 1.5, -2.0], "ok": [True, False, True], "s": ["a", "<b>", ""]}
LISTS = COLUMNS | {"pt": [[1.0, 2.0], [], [3.0]]}


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table, ak.Array, dict])
def test_a_table_of_any_library_comes_back_in_each(make):
    result = cutflow.run(COPY, inputs={"events": make(LISTS)})["copy"]
    assert result.to_polars().to_dict(as_series=False) == LISTS
    assert pa.table(result).to_pydict() == LISTS
    assert result.to_pandas(list(COLUMNS)).to_dict("list") == COLUMNS
    arrays = result.to_awkward()
    assert {name: arrays[name].to_list() for name in arrays.fields} == LISTS
    assert str(arrays.pt.type) == "3 * var * float64"
    assert "&lt;b&gt;" in result._repr_html_()


def test_awkward_samples():
    def copy(table):
        return cutflow.run(COPY, inputs={"events": table})["copy"]

    holes = copy(pl.DataFrame({"event": [2**62 + 1, None], "pt": [[1.0, None], None]}))
    assert holes.to_pandas()["event"][0] == 2**62 + 1
    assert holes.to_awkward().to_list() == [{"event": 2**62 + 1, "pt": [1.0, None]}, {"event": None, "pt": None}]
    assert copy(pl.DataFrame(COLUMNS).clear()).to_polars().schema == pl.DataFrame(COLUMNS).schema
    frame = pd.DataFrame({"k": pd.Categorical(["a", "b", "a"]), "x": [1, 2, 3]})
    assert copy(frame[frame.x > 1]).to_arrow().to_pydict() == {"k": ["b", "a"], "x": [2, 3]}
    assert copy(frame.groupby("k").sum()).to_arrow().to_pydict() == {"x": [4, 2], "k": ["a", "b"]}
    assert copy(copy(COLUMNS)).to_arrow().to_pydict() == COLUMNS

    events = ak.Array({"Jet": [[{"pt": 50.0, "eta": 0.0}, {"pt": 9.0, "eta": 1.0}], []]})
    stage = {"uses": "select", "in": "events", "with": {"define": {"ht": "sum(Jet[Jet.pt > 10].pt)"}}}
    run = cutflow.run({"stages": {"jets": stage}}, inputs={"events": events})
    assert run["jets"].to_awkward("ht").ht.to_list() == [50, 0]


def test_an_input_stands_for_its_stage_and_is_cached_by_content(cut):
    Path("events.csv").unlink()
    assert ran(cutflow.run(inputs={"events": {"x": [5, 6, 7]}})) == ["events", "kept", "total"]
    again = cutflow.run(inputs={"events": {"x": [5, 6, 7]}})
    assert ran(again) == []
    assert cutflow.run(inputs={"events": {"x": [5, 0, 7]}})["kept"].rows == 2
    [file] = again._session.inputs.values()
    result = again["kept"]
    del again
    assert result.to_polars("x")["x"].to_list() == [5, 6, 7]
    del result
    assert not os.path.exists(file)


def test_a_large_result_reaches_polars_in_the_mapped_file():
    x = np.arange(500_000.0)
    frame = cutflow.run(COPY, inputs={"events": {"x": x, "y": -x}})["copy"].to_polars()
    assert np.array_equal(frame["y"].to_numpy(), -x)
    if sys.platform == "linux":
        maps = [
            line.split()[0].split("-") for line in Path("/proc/self/maps").read_text().split("\n") if " r--s " in line
        ]
        for chunk in frame["y"].get_chunks():
            address = chunk.to_numpy(allow_copy=False).ctypes.data
            assert any(int(low, 16) <= address < int(high, 16) for low, high in maps)


def test_a_histogram_is_that_of_hist_with_flow_and_categories():
    rng = np.random.default_rng(1)
    events = {name: rng.normal(size=2000) for name in "xyw"} | {"q": rng.choice([-1, 1], 2000)}
    edges = [[-1, -0.5, 0, 0.5, 1], [-np.inf, 0, 0.1, 2]]
    settings = {"column": ["x", "y"], "edges": edges, "weight": "w * $item.scale", "by": "q", "flow": "quiet"}
    stage = {"uses": "histogram", "in": "events", "foreach": {"scale": {"one": 1, "two": 2}}, "with": settings}
    run = cutflow.run({"stages": {"map": stage}}, inputs={"events": events})
    ours = run.histogram("map")
    categories = hist.axis.StrCategory(["one", "two"], overflow=False), hist.axis.IntCategory([-1, 1], overflow=False)
    theirs = hist.Hist(*categories, hist.axis.Regular(4, -1, 1), hist.axis.Variable(edges[1]), storage="weight")
    for label, scale in (("one", 1), ("two", 2)):
        theirs.fill(label, events["q"], events["x"], events["y"], weight=scale * events["w"])
    assert isinstance(ours, PlottableHistogram)
    assert [axis.name for axis in ours.axes] == ["scale", "q", "x", "y"]
    for made in (ours, hist.Hist(ours)):
        assert [list(axis) for axis in made.axes] == [list(axis) for axis in theirs.axes]
        for flow in (False, True):
            np.testing.assert_allclose(made.values(flow), theirs.values(flow), atol=1e-9)
            np.testing.assert_allclose(made.variances(flow), theirs.variances(flow), atol=1e-9)
    np.testing.assert_allclose(ours.counts(), theirs.values() ** 2 / theirs.variances(), atol=1e-9)
    np.testing.assert_allclose(run["map@scale=two"].values(), theirs.values()[1], atol=1e-9)


def test_mistakes_raise_the_usual_message(cut):
    wrong = {"stages": {"kept": {"uses": "select", "in": "events", "with": {"cuts": ["ptt > 1"]}}}}
    with pytest.raises(cutflow.Error, match=r'(?s)`pt`.*python\.yaml:6.*"ptt > 1"'):
        cutflow.run(wrong, inputs={"events": {"pt": [1]}})
    with pytest.raises(cutflow.Error, match="`inputs`.*evnts.*`events`"):
        cutflow.run(inputs={"evnts": {"x": [1]}})
    with pytest.raises(cutflow.Error, match="lwo.*`low`"):
        cutflow.run(params={"lwo": 1})
    with pytest.raises(cutflow.Error, match="kpt.*`kept`"):
        cutflow.run()["kpt"]
    with pytest.raises(cutflow.Error, match="is read by this pipeline"):
        cutflow.run()["kept"].save("events.csv")
    with pytest.raises(cutflow.Error, match="give 1 or more"):
        cutflow.run(jobs=0)
    with pytest.raises(TypeError, match="params="):
        cutflow.run(low=2)
    with pytest.raises(TypeError, match="input `events` is a list"):
        cutflow.run(inputs={"events": [1, 2]})


def test_warnings_and_progress_reach_the_caller_once():
    stage = {"uses": "histogram", "in": "events", "with": {"column": "x", "bins": 2, "range": (0, 1)}}
    seen = []
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        run = cutflow.run({"stages": {"mass": stage}}, inputs={"events": {"x": [0.5, 7]}}, progress=seen.append)
        assert run["mass"].values().tolist() == [0, 1]
    assert [(warning.category, warning.filename) for warning in heard] == [(cutflow.StageWarning, __file__)]
    assert (seen[0].done, seen[-1].done, seen[-1].stages, seen[-1].running) == (0, 2, 2, {})
    assert run["mass.figure"].to_bytes("png").startswith(b"\x89PNG")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_ends_with_its_caller(how, tmp_path):
    script = f"echo $$ > {tmp_path}/pid.new; mv {tmp_path}/pid.new {tmp_path}/pid; exec sleep 600"
    pipeline = {"stages": {"slow": {"uses": "command", "with": {"run": script, "outputs": {"o": "o.txt"}}}}}
    Path("caller.py").write_text(f"""
import cutflow, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    cutflow.run({pipeline})
except KeyboardInterrupt:
    print("interrupted", flush=True)
    input()
""")
    with subprocess.Popen([sys.executable, "caller.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as caller:
        wait_for(Path("pid").exists)
        caller.send_signal(how)
        assert caller.stdout.readline() == (b"interrupted\n" if how == signal.SIGINT else b"")
        state = ["ps", "-o", "stat=", "-p", Path("pid").read_text().strip()]
        wait_for(lambda: subprocess.run(state, capture_output=True, check=False).stdout[:1] in (b"", b"Z"))
        caller.kill()

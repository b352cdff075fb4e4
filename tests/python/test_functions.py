"""`uses: python`."""

import json
from pathlib import Path

import cutflow
import pytest

EVENTS = {"x": [1.0, 2.0], "pt": [[1.0, 2.0], []]}


def call(source, inputs="events", **settings):
    Path("tools").mkdir(exist_ok=True)
    Path("tools/steps.py").write_text(source)
    stage = {"uses": "python", "in": inputs, "with": {"script": "tools/steps.py", "function": "step", **settings}}
    return cutflow.run({"stages": {"step": stage}}, inputs={"events": EVENTS})


@pytest.mark.parametrize(
    "source",
    [
        "def step(t, k): return t.select(y=t['x'] * k)",
        "import polars as pl\ndef step(t: pl.LazyFrame, k): return t.collect().lazy().select(y=pl.col.x * k)",
        "import pandas as pd\ndef step(t: 'pd.DataFrame | None', k): return t.assign(y=t.x * k)",
        "import awkward as ak\ndef step(t: ak.Array, k): return ak.with_field(t, t.x * k, 'y')",
        "import pyarrow as pa\ndef step(t: pa.Table, k): return {'y': t['x'].to_numpy() * k}",
    ],
    ids=["plain", "lazy", "pandas", "awkward", "pyarrow"],
)
def test_a_function_gets_the_table_that_it_asks_for(source):
    assert call(source, arguments={"k": 3})["step"].to_arrow()["y"].to_pylist() == [3, 6]


def test_an_input_may_only_give_a_value():
    Path("steps.py").write_text("def step(events, low): return events.filter(events['x'] > low)")
    settings = {"script": "steps.py", "function": "step", "arguments": {"low": "$in.best.threshold"}}
    stage = {"uses": "python", "in": {"events": "events", "best": "best"}, "with": settings}
    run = cutflow.run({"stages": {"step": stage}}, inputs={"events": EVENTS, "best": {"threshold": [1.5]}})
    assert run["step"].to_arrow()["x"].to_pylist() == [2]


def test_several_inputs_and_outputs_and_what_reruns():
    Path("tools").mkdir()
    Path("tools/helper.py").write_text("N = 1")
    source = "from helper import N\ndef step(b, a, v): return {'rows': a.vstack(b), 'note': [N, repr(v)]}"

    def note(source, value):
        outputs = {"rows": "rows.parquet", "note": "note.json"}
        settings = {"arguments": {"v": value}, "files": "tools/helper.py", "outputs": outputs}
        run = call(source, {"a": "events", "b": "events"}, **settings)
        assert run["step.rows"].rows == 4
        return run.stages["step"].status, json.loads(run["step.note"].to_bytes())

    assert note(source, 1) == ("ran", [1, "1"])
    assert note(source, 1) == ("cached", [1, "1"])
    assert note(source, "1") == ("ran", [1, "'1'"])
    Path("tools/helper.py").write_text("N = 2")
    assert note(source, "1") == ("ran", [2, "'1'"])
    assert note(source.replace("[N,", "[-N,"), "1") == ("ran", [-2, "'1'"])
    awkward = [float("-inf"), {"it's": '"; $(exit 1)'}, None, 0.10]
    assert note(source, awkward) == ("ran", [2, repr(awkward)])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def stepp(t): return t", r"(?s)`stepp`.*python\.yaml:7"),
        ("def step(t):\n    return 1 / 0", r'(?s)last\):\s+File "tools/steps.py", line 2.*ZeroDivisionError'),
        ("def step(t): pass", "returned NoneType"),
        ("def step(t, k): pass", r"step\(t, k\) is given t: missing.*'k'"),
        ("def step(t: list): pass", "cannot be given as <class 'list'>"),
    ],
)
def test_a_failure_names_its_cause(source, message):
    with pytest.raises(cutflow.Error, match=message):
        call(source)


def test_the_file_of_an_environment_that_is_not_needed_is_never_written_over():
    Path("steps.py").write_text("def step(): pass")
    Path("env.md").write_text("")
    settings = {"script": "steps.py", "function": "step", "environment": {"pip": "env.md"}}
    run = cutflow.run(
        {"stages": {"step": {"uses": "python", "with": settings}, "events": {}}}, "events", inputs={"events": EVENTS}
    )
    with pytest.raises(cutflow.Error, match="is read by this pipeline"):
        run["events"].save("env.md")

"""`cutflow schema` under the jsonschema package: it takes every pipeline here, and refuses typing mistakes."""

import json
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

PIPELINES = Path(__file__).resolve().parents[2] / "pipelines"


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(subprocess.check_output([PROGRAM, "schema"]))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def faults(validator, text):
    # Through JSON, where a key such as `true` or `2` is text.
    tree = json.loads(json.dumps(YAML(typ="safe", pure=True).load(text)))
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(tree)]


@pytest.mark.parametrize("path", sorted(PIPELINES.glob("**/*.yaml")), ids=lambda path: path.name)
def test_every_pipeline_is_valid(validator, path):
    assert faults(validator, path.read_text()) == []


def test_each_default_that_an_editor_would_insert_is_valid(validator):
    def with_defaults(schema):
        if isinstance(schema, dict) and "default" in schema:
            yield schema
        for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else []:
            yield from with_defaults(inner)

    settings = list(with_defaults(validator.schema))
    assert len(settings) > 100
    assert [setting for setting in settings if not validator.evolve(schema=setting).is_valid(setting["default"])] == []


def test_a_pipeline_from_a_file_is_valid(validator, tmp_path):
    (tmp_path / "a.csv").write_text("mass,pt\n1,2\n3,4\n")
    subprocess.run([PROGRAM, "init", "--from", "a.csv"], cwd=tmp_path, check=True)
    assert faults(validator, (tmp_path / "pipeline.yaml").read_text()) == []


@pytest.mark.parametrize(
    ("right", "wrong", "place"),
    [
        ("publish:", "publsh:", "$:"),
        ("uses: fit_v0", "uses: fit_vo", "candidates.uses"),
        ("uses: fit_v0", "use: fit_v0", "candidates:"),
        ("max_dr:", "max_dz:", "candidates.with:"),
        ("max_dr: 0.5", "max_dr: large", "with.max_dr"),
        ("max_dr: 0.5", "max_dr: [1]", "with.max_dr"),
        ("decay: k0s", "decay: kos", "with.decay"),
        ("{length: mm}", "{length: inch}", "with.units"),
        ("{length: mm}", "{lenght: mm}", "with.units"),
        ("field: [0, 0, 0]", "field: [0, 0]", "with.field"),
        ("signal: gaussian", "signal: gauss", "with.signal"),
        ("caption: Tracks.", "captoin: Tracks.", "with.sections"),
        ("assert:", "asert:", "checks"),
        ("stage: peak", "tolerance: {mean: {absolute: 1}}", "tolerance"),
        ("uses: train", "uses: train\n    resources: {memroy: 4GB}", "resources"),
    ],
)
def test_a_typing_mistake_is_refused_at_its_place(validator, right, wrong, place):
    text = (PIPELINES / "combined.yaml").read_text()
    assert right in text
    [fault] = faults(validator, text.replace(right, wrong, 1))
    assert place in fault

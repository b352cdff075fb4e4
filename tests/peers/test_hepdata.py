"""HEPData's own validator accepts a published record, and its parser reads our numbers back."""

import subprocess
import tarfile
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import yaml
from conftest import PROGRAM
from hepdata_validator.full_submission_validator import FullSubmissionValidator

PIPELINE = r"""
description: "A search: no 'signal'"
stages:
  data: {uses: read, with: {path: data.parquet}}
  varied: {uses: select, in: data, with: {define: {w: 1.0}, vary: {sf_up: {w: 1.1}, sf_down: {w: 0.8}}}}
  counts:
    uses: histogram
    in: varied
    with: {column: pt, edges: [0, 0.1, 0.3, 50, 60, .inf], by: region, weight: w, x_label: '$p_T$ [GeV]'}
  spectrum: {uses: systematics, in: counts@*, with: {sources: {lumi: {relative: 0.025}}}}
  drawn: {uses: plot, in: spectrum, with: {x: low, y: count, by: region}}
  map: {uses: histogram, in: data, with: {column: [pt, eta], bins: [3, 2]}}
  turn_on: {uses: efficiency, in: data, with: {column: pt, edges: [0, 1, 2, 4], passing: pt > 1.5}}
  typed: {uses: read, with: {path: typed.csv}}
publish:
  record.hepdata.tar.gz:
    Table 1:
      table: spectrum
      description: The $p_T$ spectrum.
      location: Figure 2
      headings: {low: '$p_{T}$ [GeV]', count: Events}
      qualifiers: {'SQRT(S) [GeV]': 13000, RE: P P --> Z X}
      keywords: {cmenergies: 13000, reactions: [P P --> Z X]}
    counts ${item.variation}: counts
    http/map: map
    efficiency: {table: turn_on, y: efficiency, figure: []}
    typed: typed
  lone.hepdata.tar.gz: map
"""
TYPED = "centrality,on,rate,rate_error,rate_syst\n0-10,no,1.23456789e-7,1e-8,2e-8\n10-20,yes,,,\nall,null?,5,0,0\n"


@pytest.fixture
def rows(tmp_path):
    rng = np.random.default_rng(2)
    columns = {"pt": rng.exponential(2, 5000), "eta": rng.normal(size=5000), "region": rng.choice(["no", "SR"], 5000)}
    pl.DataFrame(columns).write_parquet(tmp_path / "data.parquet")
    (tmp_path / "typed.csv").write_text(TYPED)
    return pl.DataFrame(columns)


def read_record(file):
    """Each table's entry in submission.yaml, with its data, by name."""
    validator = FullSubmissionValidator()
    assert validator.validate(archive=str(file)), [m.message for ms in validator.get_messages().values() for m in ms]
    with tarfile.open(file) as archive:
        _, *tables = yaml.safe_load_all(archive.extractfile("submission.yaml"))
        for resource in (resource for table in tables for resource in table.get("additional_resources", [])):
            assert archive.extractfile(resource["location"]).read(4) == b"\x89PNG"
        return {table["name"]: table | yaml.safe_load(archive.extractfile(table["data_file"])) for table in tables}


def test_a_record_has_bins_units_both_errors_and_figures(run, rows):
    results = run(PIPELINE)
    tables = read_record(results / "record.hepdata.tar.gz")
    assert [name for name in tables if "additional_resources" not in tables[name]] == ["efficiency", "typed"]
    assert tables["Table 1"]["keywords"][1] == {"name": "cmenergies", "values": [13000]}

    edges = [0, 0.1, 0.3, 50, 60, np.inf]
    for name in ["Table 1", "counts nominal"]:
        [pt] = tables[name]["independent_variables"]
        assert pt["header"] == {"name": "$p_{T}$", "units": "GeV"}
        assert [(bin["low"], bin["high"]) for bin in pt["values"]] == list(pairwise(edges))
    assert len(tables["Table 1"]["dependent_variables"]) == 2
    for events in tables["Table 1"]["dependent_variables"]:
        energy, _, region = events["qualifiers"]
        assert energy == {"name": "SQRT(S)", "units": "GeV", "value": 13000}
        counts, _ = np.histogram(rows.filter(region=region["value"])["pt"], edges)
        assert [bin["value"] for bin in events["values"]] == counts.tolist()
        stat, sf, lumi = events["values"][2]["errors"]
        assert [error["label"] for error in (stat, sf, lumi)] == ["stat", "sys,sf", "sys,lumi"]
        found = [stat["symerror"], sf["asymerror"]["plus"], sf["asymerror"]["minus"], lumi["symerror"]]
        assert found == pytest.approx(np.array([counts[2] ** -0.5, 0.1, -0.2, 0.025]) * counts[2], rel=1e-3)

    assert [axis["header"]["name"] for axis in tables["http/map"]["independent_variables"]] == ["pt", "eta"]
    [efficiency] = tables["efficiency"]["dependent_variables"]
    assert efficiency["values"][2]["value"] == 1 and efficiency["values"][2]["errors"][0]["asymerror"]["plus"] == 0

    centrality, on = tables["typed"]["independent_variables"]
    assert centrality["values"] == [{"low": 0, "high": 10}, {"low": 10, "high": 20}, {"value": "all"}]
    assert on["values"][0] == {"value": "no"}
    errors = [{"label": "stat", "symerror": 1e-8}, {"label": "sys", "symerror": 2e-8}]
    [rate] = tables["typed"]["dependent_variables"]
    assert rate["values"] == [{"value": 1.2346e-7, "errors": errors}, {"value": "-"}, {"value": 5}]
    assert list(read_record(results / "lone.hepdata.tar.gz")) == ["map"]


def test_a_record_follows_its_settings_and_has_the_same_bytes_each_time(run, rows):
    first = (run(PIPELINE) / "record.hepdata.tar.gz").read_bytes()
    edited = run(PIPELINE.replace("Figure 2", "Figure 3")) / "record.hepdata.tar.gz"
    assert read_record(edited)["Table 1"]["location"] == "Figure 3"
    assert (run(PIPELINE, "--cache", "another", "-j1") / "record.hepdata.tar.gz").read_bytes() == first


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("y: efficiency", "y: eficiency", "`efficiency`"),
        ("location:", "locaton:", "`location`"),
        ("cmenergies:", "energy:", "cmenergies"),
        ("http/map: map", "map: map.figure", "not a table"),
        ("figure: []", "figure: typed", "not a figure"),
        ("figure: []", "figure: counts.figure", "an axis that the table lacks"),
        ("typed: typed", f"{'n' * 65}: typed", "1 to 64 letters"),
    ],
)
def test_mistakes_are_found_before_any_work(tmp_path, rows, old, new, message):
    (tmp_path / "pipeline.yaml").write_text(PIPELINE.replace(old, new))
    done = subprocess.run([PROGRAM, "status"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and message in done.stderr

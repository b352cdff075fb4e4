"""A command's ROOT files, as uproot writes them."""

import numpy as np
import pytest
import uproot


@pytest.mark.parametrize("has_tree", [False, True])
def test_histograms_are_published_byte_for_byte(run, tmp_path, has_tree):
    with uproot.recreate(tmp_path / "made.root") as file:
        file["pt"] = np.histogram([1, 2, 2], 3)
        if has_tree:
            file.mktree("candidates", {"x": "f8"}).extend({"x": np.arange(2.0)})
    stage = "{uses: command, with: {run: cp made.root $out.o, files: [made.root], outputs: {o: o.root}}}"
    as_table = "rows.csv: tool" if has_tree else ""
    results = run(f"stages: {{tool: {stage}}}\npublish: {{shapes.root: tool, {as_table}}}")
    assert (results / "shapes.root").read_bytes() == (tmp_path / "made.root").read_bytes()
    if has_tree:
        assert (results / "rows.csv").read_text() == "x\n0.0\n1.0\n"

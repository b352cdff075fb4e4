"""The report in a real browser, at desktop and phone widths, and in print."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

PIPELINE = r"""
description: A peak and a scan
params: {cut: 0.5}
stages:
  data: {uses: read, with: {path: data.parquet}}
  peak: {uses: fit_mass, in: data, with: {column: mass, range: [0.4, 0.6]}}
  shapes: {uses: histogram, in: data, foreach: {v: [mass, score, 2 * score]}, with: {column: $item.v, by: label}}
  scan: {uses: scan, in: data, with: {variable: score, keep: above, thresholds: [-1, 0, 1, 2, 3]}}
  report:
    uses: report
    in: [peak, peak.figure, shapes.figure@*, scan]
    with:
      sections:
        - {title: The $K^0_S$ peak, text: "<script>document.title = 'ran'</script>", show: [peak.figure, peak]}
        - {title: Selection, show: [shapes.figure@*, scan]}
checks:
  peak: {assert: [signal > 0]}
publish: {report.html: report, scan.csv: scan}
"""

# Runs beside a frame that holds the report, since headless Chromium has no window as narrow as a phone.
PROBE = """
const view = document.querySelector("iframe").contentWindow, page = view.document;
const all = (selector) => [...page.querySelectorAll(selector)];
const handle = page.querySelector(".slider input");
const readings = [0, 2, 4].map((stop) => {
  handle.value = stop;
  handle.dispatchEvent(new Event("input"));
  return all(".slider output").map((output) => output.value);
});
document.body.textContent = JSON.stringify({
  title: page.title,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  figures: all(".panel > svg").map((svg) => svg.getBoundingClientRect().width),
  broken: all("use, a[href^='#']").map((link) => link.getAttribute("href")).filter((id) => !page.querySelector(id)),
  requests: view.performance.getEntriesByType("resource").length,
  contents: all("nav a").map((link) => link.textContent),
  download: atob(all("a[download]").at(-1).href.split(",")[1]),
  readings,
});
"""


def chromium(folder, *arguments):
    command = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


@pytest.fixture
def results(run, tmp_path):
    rng, label = np.random.default_rng(1), np.arange(3000) < 1000
    mass = np.where(label, rng.normal(0.5, 0.005, 3000), rng.uniform(0.4, 0.6, 3000))
    table = {"event": np.arange(3000), "mass": mass, "score": rng.normal(2.0 * label), "label": label}
    pl.DataFrame(table).write_parquet(tmp_path / "data.parquet")
    return run(PIPELINE)


@pytest.mark.parametrize("width", [1400, 800, 360])
def test_it_fits_the_screen_and_its_slider_follows_the_scan(results, tmp_path, width):
    report = html.escape((results / "report.html").read_text())
    frame = f'<meta charset="utf-8"><iframe width="{width}" height="800" srcdoc="{report}"></iframe>'
    (tmp_path / "probe.html").write_text(f"{frame}<script>onload = () => {{{PROBE}}}</script>")
    document = chromium(tmp_path, "--dump-dom", (tmp_path / "probe.html").as_uri())
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", document, re.DOTALL)[1]))

    assert (seen["title"], seen["overflow"], seen["broken"], seen["requests"]) == ("A peak and a scan", 0, [], 0)
    assert len(seen["figures"]) == 4 and all(260 < figure < width for figure in seen["figures"])
    assert seen["contents"] == ["The K0S peak", "Selection", "Checks", "Provenance"]
    assert seen["download"] == (results / "scan.csv").read_text()
    scan = pl.read_csv(results / "scan.csv").sort("threshold")[::2]
    for reading, row in zip(seen["readings"], scan.iter_rows(named=True), strict=True):
        threshold, purity, efficiency, true, false = (float(text.split()[0]) for text in reading)
        assert (threshold, true, false) == (row["threshold"], row["true"], row["false"])
        assert (purity, efficiency) == pytest.approx((100 * row["purity"], 100 * row["efficiency"]), abs=0.06)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_it_prints_every_column_and_no_controls(results, tmp_path):
    chromium(tmp_path, f"--print-to-pdf={tmp_path / 'report.pdf'}", (results / "report.html").as_uri())
    text = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
    assert all(part in text for part in ["Figure 2.", "Table 2.", "window_purity", "efficiency", "Stages"])
    assert "CSV" not in text and "rows pass" not in text

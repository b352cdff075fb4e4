"""The report in a real browser: at desktop and phone widths, after Back, in a dark theme and in print."""

import io
import json
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from conftest import PROGRAM
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("pdftotext")), reason="needs chromium and pdftotext"
)

PIPELINE = r"""
description: A peak and a scan
params: {events: {nominal: 3000, side: $params.events.nominal}, low: 0.4, unused: 7}
stages:
  data: {uses: read, with: {path: data.parquet}}
  peak: {uses: fit_mass, in: data, with: {column: mass, range: [$params.low, 0.6]}}
  shapes:
    uses: histogram
    in: data
    foreach: {bins: {from: 11, to: 21, step: 1}}
    with: {column: mass, bins: $item.bins, by: label, title: panel$item.bins}
  scan:
    uses: scan
    in: data
    foreach: {variable: [score, weak]}
    with: {variable: $item.variable, keep: above, thresholds: THRESHOLDS}
  wide: {uses: read, with: {path: wide.csv}}
  report:
    uses: report
    in: {peak: peak, fit: peak.figure, shapes: shapes.figure@*, scan: scan@*, wide: wide}
    with:
      sections:
        - {title: The $K^0_S$ peak, text: "<script>document.title = 'ran'</script>", show: [fit, peak]}
        - title: Selection
          show:
            - shapes
            - scan
            - {input: wide, cuts: species == "k0s", columns: [method, quantity*], decimals: {quantity0: 2}}
            - {input: wide, cuts: species == "lambda", columns: [method, quantity*]}
            - {image: sketch.svg, caption: A sketch.}
checks:
  a_sane: {stage: peak, assert: [signal > 0]}
  b_paper: {stage: peak, published: paper.csv, tolerance: {abs: 0.001}, enforce: false}
  c_a_rather_long_name_for_a_check_on_a_phone: {stage: wide, assert: [quantity1 > 1300.5]}
publish: {report.html: report, scan.csv: scan@*, peak.csv: peak, fit.png: peak.figure}
""".replace("THRESHOLDS", str([step / 20 for step in range(-40, 61)]))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    rng, label = np.random.default_rng(1), np.arange(3000) < 1000
    mass = np.where(label, rng.normal(0.5, 0.005, 3000), rng.uniform(0.4, 0.6, 3000))
    scores = {"score": rng.normal(2.0 * label), "weak": rng.normal(0.5 * label)}
    pl.DataFrame({"event": np.arange(3000), "mass": mass, "label": label} | scores).write_parquet(
        folder / "data.parquet"
    )
    quantities = {f"quantity{number}": [-0.001, 1234.5678, 2345.6789, 3456.789] for number in range(15)}
    labels = {"species": ["k0s", "k0s", "lambda", "lambda"], "method": ["cuts", "network"] * 2}
    pl.DataFrame(labels | quantities).write_csv(folder / "wide.csv")
    (folder / "paper.csv").write_text("mean,sigma\n0.51,0.005\n")
    (folder / "sketch.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="100"><circle cx="50" cy="50" r="40"/></svg>'
    )
    (folder / "pipeline.yaml").write_text(PIPELINE)
    subprocess.run([PROGRAM, "run"], cwd=folder, check=True, capture_output=True)
    return folder / "results" / "pipeline"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, results):
    """Opens a page with no network. A script's error or a request for anything else fails the test."""
    faults, contexts = [], []

    def open_page(width=1280, file=results / "report.html", **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def widths(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map((one) => one.getBoundingClientRect().width)")


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def printed_pages(page, tmp_path, **options):
    page.pdf(path=tmp_path / "printed.pdf", **options)
    return subprocess.check_output(["pdftotext", tmp_path / "printed.pdf", "-"], text=True).split("\f")[:-1]


def assert_slider_reads(page, results, variable, threshold):
    row = pl.read_csv(results / "scan.csv").filter(variable=variable, threshold=threshold).row(0, named=True)
    texts = page.locator(".slider output").all_inner_texts()
    purity, efficiency, true, false = (float(text.split()[0]) for text in texts)
    assert page.input_value(".slider select") == variable
    assert (float(page.inner_text(".scanned")), true, false) == (threshold, row["true"], row["false"])
    assert (purity, efficiency) == pytest.approx((100 * row["purity"], 100 * row["efficiency"]), abs=0.06)


@pytest.mark.parametrize("width", [1280, 800, 390])
def test_it_fits_the_screen(visit, width):
    page = visit(width)
    assert page.title() == "A peak and a scan"
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("nav a").all_text_contents() == ["The K0S peak", "Selection", "Checks", "Provenance"]
    links = page.eval_on_selector_all("use, a[href^='#']", "all => all.map((link) => link.getAttribute('href'))")
    assert page.evaluate("links => links.filter((id) => !document.querySelector(id))", links) == []
    own_width = float(page.get_attribute("#figure-2 .panel > svg", "width"))
    figures = widths(page, ".panel > svg")
    assert len(figures) == 12 and min(figures) >= min(0.85 * own_width, width - 32)


def test_the_slider_keeps_its_scan_and_its_numbers_after_back(visit, results):
    page = visit()
    page.select_option(".slider select", "weak")
    page.fill(".slider [type=range]", "0.5")
    assert_slider_reads(page, results, "weak", 0.5)
    (results / "other.html").write_text("Another page")
    page.goto((results / "other.html").as_uri())
    page.go_back()
    assert_slider_reads(page, results, "weak", 0.5)
    page.fill(".slider [type=range]", "0.95")
    assert_slider_reads(page, results, "weak", 0.95)


def test_a_typed_threshold_that_the_scan_lacks_is_not_passed_off_as_scanned(visit, results):
    page = visit()
    page.fill(".slider [type=number]", "1.5")
    assert_slider_reads(page, results, "score", 1.5)
    assert not page.is_visible(".nearest")
    page.fill(".slider [type=number]", "1.54")
    assert_slider_reads(page, results, "score", 1.55)
    assert page.is_visible(".nearest")


def test_failed_checks_come_first_with_their_cells_and_can_be_read_on_a_phone(visit, results):
    page = visit(390)
    assert page.locator("#failed").bounding_box()["y"] < 250
    assert page.locator("#failed td").all_inner_texts() == ["1", "−0.001", "2", "1234.6"]
    assert page.locator("#checks .verdict").all_inner_texts() == ["failed", "differs", "passed"]
    assert "1 check differs" in page.inner_text(".verdicts")
    cell, stored, now, _, tolerance = page.locator("#checks li:has(.differs) td").all_inner_texts()
    assert (cell, stored, tolerance) == ("mean row 1", "0.51", "0.001")
    assert float(now) == pytest.approx(pl.read_csv(results / "peak.csv")["mean"][0], abs=1e-5)
    assert not re.search(r"`|\d{10}", page.inner_text("#checks"))
    assert min(widths(page, "#checks li")) > 350 and page.locator("#checks").bounding_box()["height"] < 800


def test_a_figure_is_enlarged_and_saved(visit, results, tmp_path):
    page = visit()
    page.click("#figure-1 .panel > svg")
    assert widths(page, ".view > svg")[0] > 1000
    name, svg = saved(page, page.get_by_role("button", name="SVG"))
    letters = set(re.findall(r'href="#(\w+)"', svg.decode()))
    assert name == "figure-1_fit.svg" and len(letters) > 20
    assert letters <= set(re.findall(r' id="(\w+)"', svg.decode()))

    _, png = saved(page, page.get_by_role("button", name="PNG"))
    ours, published = imread(io.BytesIO(png))[:, :, :3], imread(results / "fit.png")
    assert ours.shape == published.shape and np.mean(np.abs(ours - published) > 0.5) < 0.001
    [text] = printed_pages(page, tmp_path, prefer_css_page_size=True)
    assert "mass" in text and "Selection" not in text

    page.keyboard.press("Escape")
    page.click("#figure-3 img")
    assert b"<circle" in saved(page, page.get_by_role("button", name="SVG"))[1]


def test_a_figure_leads_to_its_stages_settings_and_parameters(visit):
    page = visit()
    assert "events.side\n3000" in page.inner_text(".params")
    page.click("#figure-1 >> text=from peak")
    page.wait_for_selector(".graph .maker")
    assert page.locator(".stages summary b:visible").all_inner_texts() == ["data", "peak"]
    assert page.locator(".params dt:visible").all_inner_texts() == ["low"]
    assert page.locator(".graph [data-stage]:not(.faint)").count() == 2
    assert page.locator(".graph [data-from]:not(.faint)").count() == 1
    page.hover(".graph .maker")
    assert page.locator(".graph .lit").count() == 2
    page.click(".graph .maker")
    assert "range.0\n0.4" in page.inner_text("#stage-peak")
    page.go_back()
    page.wait_for_selector(".graph .maker", state="detached")
    assert page.locator(".stages summary:visible").count() == 6


def test_a_table_that_is_cut_off_says_so(visit):
    page = visit(390)
    page.wait_for_selector("#table-3 .cut")
    assert re.fullmatch(r"1\d more columns →", page.inner_text("#table-3 .more"))
    assert not page.is_visible("#table-1 .more")


def test_downloads_have_their_own_names_and_say_which_rows_they_hold(visit, results):
    page = visit()
    files = dict(saved(page, link) for link in page.locator("a.download").all())
    assert list(files) == ["table-1_peak.csv", "table-2_scan.csv", "table-3_wide.csv", "table-4_wide.csv"]
    assert files["table-2_scan.csv"] == (results / "scan.csv").read_bytes()
    assert pl.read_csv(files["table-4_wide.csv"])["species"].to_list() == ["lambda"] * 2
    assert page.locator("#table-3 td").nth(1).inner_text() == "0.00"


def test_a_dark_theme_gives_a_dark_page(visit):
    style = "({backgroundColor, color} = getComputedStyle(document.body), [backgroundColor, color])"
    paper, ink = (json.loads(f"[{colour[4:-1]}]") for colour in visit(color_scheme="dark").evaluate(style))
    assert max(paper) < 50 and min(ink) > 200


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_each_figure_prints_on_one_page_and_each_column_can_be_read(visit, tmp_path, paper):
    page = visit()
    pages = printed_pages(page, tmp_path, format=paper)
    [grid] = [text for text in pages if "Figure 2." in text]
    assert all(f"panel{bins}" in grid for bins in range(11, 22))
    text = "".join(pages)
    assert all(f"quantity{number}" in text for number in range(15)) and "Stages" in text
    assert "CSV" not in text and "rows pass" not in text and "Enlarge" not in text
    boxes = subprocess.check_output(["pdftotext", "-bbox", tmp_path / "printed.pdf", "-"], text=True)
    words = re.findall(r'yMin="([\d.]+)" xMax="[\d.]+" yMax="([\d.]+)">(?:3456\.8|fit_mass)<', boxes)
    assert len(words) > 15 and min(float(bottom) - float(top) for top, bottom in words) > 7


def test_diff_shows_both_variants_side_by_side(visit, results, tmp_path):
    command = [PROGRAM, "diff", "-S", "low=0.45", "--html"]
    (tmp_path / "diff.html").write_bytes(subprocess.check_output(command, cwd=results.parents[1]))
    page = visit(file=tmp_path / "diff.html")
    assert page.locator("h2").all_inner_texts() == ["peak.figure", "peak", "The same in both"]
    assert "params.low: 0.4 → 0.45" in page.inner_text("header")
    left, right = (figure.bounding_box() for figure in page.locator(".panel > svg").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
    rows = page.locator("tr:has(mark) th").all_inner_texts()
    assert rows.count("entries") == 2 and "status" not in rows

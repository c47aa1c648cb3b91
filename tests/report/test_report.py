"""The HTML report in a real browser, the plots, and the notebook displays."""

import base64
import csv
import io
import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

import fsconstraints as fs
from fsconstraints.problem.page import write_report
from fsconstraints.report.scripts import as_csv

NAMES = ["<script>", "=1+1", r"$\frac{a$", "血糖値", '"><img src=x>', "{{ 6 * 7 }}"]
RULES = "require `<script>`\nbudget: sum(cost) <= 30\ncount(features) <= 7"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 10)), columns=[*NAMES, *"abc", "long_name_" * 12])
    y = (X[NAMES].sum(axis=1) > 0).rename("</title><script>alert(1)</script>")
    return fs.Problem(X, y, RULES, {"cost": dict.fromkeys(X, 4)}, "f", holdout=0.3)


@pytest.fixture(scope="module")
def written(problem, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    return path, problem.report(path, n_sets=2, size=6, tau=0.1, section_time_limit=None)


def test_the_page_opens_offline_and_names_stay_text(written):
    path, result = written
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not on PATH.")
    assert chromium, "Install Chromium."
    from playwright.sync_api import sync_playwright

    requests, problems = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_context(offline=True).new_page()
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror"):
            page.on(event, lambda message: problems.append(str(message)))
        page.goto(path.as_uri())
        assert (requests, problems) == ([path.as_uri()], [])
        assert page.locator("script, .missing").count() == 0
        assert page.title() == "Features to predict </title><script>alert(1)</script>"
        assert page.locator("section").first.get_attribute("id") == "recommendation"
        assert page.locator(".names li").all_inner_texts() == list(result[0].features)
        rows = [
            row.locator("td").all_inner_texts() for row in page.locator(".matrix tbody tr").all()
        ]
        for i, selection in enumerate(result):
            assert {row[0] for row in rows if row[2 + i] == "●"} == selection.features
        assert set(NAMES) <= {row[0] for row in rows}
        assert f"{result[0].holdout:.3f}" in page.inner_text("#recommendation dl")
        for key in ("slack", "model", "calibration", "left-out", "sign", "impact", "frontier"):
            assert page.locator(f"#{key} td").count()
        assert "require `<script>`" in page.inner_text("#inputs")
        for media, width, inside in (("screen", 360, "html"), ("print", 680, "html, .scroll")):
            page.emulate_media(media=media)  # A4 has 680 pixels between its margins.
            page.set_viewport_size({"width": width, "height": 800})
            overflows = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
            assert not page.locator(inside).evaluate_all(overflows)
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 2 and all(widths)
        plot = base64.b64decode(page.get_attribute("#stability img", "src").split(",")[1])
        assert set(NAMES) <= set(ElementTree.fromstring(plot).itertext())


def test_names_stay_text_in_csv(written):
    row = next(csv.DictReader(io.StringIO(as_csv(written[1].records()))))
    assert next(csv.reader([row["features"]], delimiter=";"))[:2] == ["<script>", "'=1+1"]


def test_notebooks_get_escaped_tables(problem, written):
    for shown in (written[1], problem.stability(6, 3)):
        page = shown._repr_html_()
        assert "<table>" in page and "&lt;script&gt;" in page
        assert "<script" not in page and "<img" not in page


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plots_are_figures_of_the_answers(problem, written):
    result = written[1]
    stability, scores = problem.stability(6, 3), problem.held_out(result)
    figures = [each.plot() for each in (result, stability, scores)]
    for figure in figures:
        assert isinstance(figure, Figure)
        # What a notebook asks for, with or without pyplot. A name with broken maths would raise.
        assert figure._repr_png_().startswith(b"\x89PNG")
    matrix, bars, _ = (figure.axes[0] for figure in figures)
    assert {label.get_text() for label in matrix.get_yticklabels()} == set(result.scores)
    frontier = problem.frontier("budget", (1, 5))
    points = frontier.plot().axes[0].collections[0].get_offsets().tolist()
    assert points == [[point.cost, point.objective] for point in frontier]
    with pytest.raises(fs.Error, match="has no plot"):
        problem.audit(result[0]).plot()
    assert [bar.get_width() for bar in bars.patches] == list(stability.frequencies.values())


def test_without_a_holdout_the_procedure_is_cross_validated(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 4))
    fs.Problem(X, X[:, 0] > 0, quality="f").report(tmp_path / "r.html", size=2)
    assert "Cross-validated ROC AUC" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_sections_say_why_they_are_missing(problem, written, tmp_path):
    path = tmp_path / "r.html"
    fs.Problem.from_scores({"a": 1, "b": 2, "c": 0}).report(path, size=1)
    assert "Not available. Stability needs the table" in path.read_text(encoding="utf-8")
    write_report(path, problem._prepared, written[1], {"size": 6}, section_time_limit=1e-9)
    assert path.read_text(encoding="utf-8").count("Cut short") >= 2


def test_a_failed_write_leaves_the_old_page(tmp_path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "r.html"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(fs.Error, match="No space left"):
        fs.Problem.from_scores({"a": 1, "b": 2}).report(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", ["table.csv", "absent/r.html", "folder.html"])
def test_a_bad_path_is_refused(problem, tmp_path, name):
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(fs.Error):
        problem.report(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.html"]


@pytest.mark.parametrize("rule", ["pvalue(features) <= 0.05", "positive(bmi)"])
def test_a_report_shows_rules_on_the_coefficients_of_sets_that_differ(rule, tmp_path):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    fs.Problem(X, y, rule, quality="linear").report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("(tightest: ") == 1

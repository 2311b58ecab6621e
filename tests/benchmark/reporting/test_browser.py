"""The page in a browser, for each kind of run, on a phone and on a desk."""

import re
import shutil

import PIL.Image
import pytest
from playwright.sync_api import sync_playwright

import vstbench as vb
from vstbench.reporting.page import write_report
from vstbench.results.merging import as_results
from vstbench.verdict.findings import Findings

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

NASTY = "</pre><script>alert(1)</script>'$(x)"
SIZE = "cells=220,genes=400,markers=10,types=3"
HEIGHT = 800
QUIET = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"]


def broken(counts):
    raise KeyError(NASTY)


RUNS = {
    "one file": lambda file: vb.run(
        file, "scanpy,raw,pearson", "heldout,planted.genes,depth.injected", current="raw", names={"raw": NASTY}
    ),
    "several data sets": lambda _: vb.run(
        [f"cell_types[{SIZE}]", "null[cells=120,genes=200]"], "scanpy,pearson", "heldout.neighbours", replicates=3
    ),
    "samples": lambda _: vb.run(f"samples[{SIZE}]", "scanpy,raw", "heldout.neighbours", sample="sample", replicates=3),
    "labels": lambda file: vb.run(
        file, "scanpy,raw", "known.purity,neighbours.label_f1", labels="cell_type", truth="cell_type"
    ),
    "a failed method": lambda file: vb.run(file, ["scanpy", "raw", broken], "heldout.neighbours", replicates=3),
    "no verdict": lambda file: vb.run(file, "raw,log1p,pearson", "depth.leakage,depth.cell_sum_r2"),
}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Each is made when it is first asked for."""
    file = tmp_path_factory.mktemp("data") / "my cells.h5ad"
    vb.simulate(f"cell_types[{SIZE}]").write_h5ad(file)
    made = {}

    def report(kind):
        if kind not in made:
            findings = Findings(as_results(RUNS[kind](file)))
            folder = tmp_path_factory.mktemp(kind.replace(" ", "_"))
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr("vstbench.running.executors.thread_count", lambda: 1)  # a helper would only compete
                write_report(findings, folder)
            made[kind] = findings, folder / "report.html"
        return made[kind]

    return report


def opened(browser, page, width):
    """The tab, and all that it has asked for or complained of."""
    context = browser.new_context(viewport={"width": width, "height": HEIGHT})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab = context.new_page()
    events = []
    for kind in "request", "console", "pageerror", "dialog":
        tab.on(kind, lambda event: events.append(getattr(event, "url", event)))
    tab.goto(page.as_uri())
    return tab, events


@pytest.mark.parametrize("kind", RUNS)
def test_the_answer_comes_first_and_nothing_sticks_out(browser, reports, kind):
    findings, page = reports(kind)
    for width in 390, 1280:
        tab, events = opened(browser, page, width)
        answer = findings.advice[0].headline if findings.advice[0].was_scored else "This run lacks the metrics"
        box = tab.get_by_text(answer).locator("visible=true").first.bounding_box()
        assert box["y"] + box["height"] < HEIGHT

        tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        targets = tab.evaluate("[...document.querySelectorAll('a[href^=\"#\"]')].map(link => link.hash.slice(1))")
        assert set(targets) <= set(tab.evaluate("[...document.querySelectorAll('[id]')].map(part => part.id)"))
        n_images = tab.evaluate("[...document.images].filter(image => image.naturalWidth).length")
        assert tab.locator("figcaption b").all_text_contents() == [f"Figure {n + 1}." for n in range(n_images)]
        assert n_images == len(list(page.parent.glob("figures/*.png"))) > 0
        assert not re.search(r"\b(nan|NA|Undefined)\b", tab.locator("main").inner_text())
        assert [event for event in events if not str(event).startswith("data:")] == [page.as_uri()]
        tab.close()


def test_each_kind_of_run_says_what_is_particular_to_it(browser, reports):
    expected = {
        "one file": [f"you now run {NASTY} with 50", "What would change"],
        "several data sets": ["No recommendation: no structure was found", "now run the scanpy pipeline"],
        "samples": ["The samples"],
        "labels": ["Your own truth decides this", "Purity of true labels"],
        "a failed method": ["Some methods failed", "broken (it failed)", "KeyError"],
        "no verdict": ["lacks the metrics that judge clustering, choosing genes"],
    }
    for kind, facts in expected.items():
        tab, _ = opened(browser, reports(kind)[1], 1280)
        text = tab.locator("main").text_content()
        assert [fact for fact in facts if fact not in text] == [], kind


def test_the_buttons_copy_download_and_sort(browser, reports):
    findings, page = reports("one file")
    tab, _ = opened(browser, page, 1280)
    command = tab.locator("[data-tool=Command]").first
    command.get_by_role("button").click()
    command.get_by_text("Copied").wait_for()
    copied = tab.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("vstbench transform '") and f"--method '{findings.advice[0].pipeline}'" in copied

    for form in "PNG", "PDF":
        with tab.expect_download() as download:
            tab.get_by_role("link", name=form).first.click()
        saved = page.parent / "figures" / download.value.suggested_filename
        if form == "PDF":
            assert download.value.path().read_bytes() == saved.read_bytes()
        else:
            assert PIL.Image.open(download.value.path()).size == PIL.Image.open(saved).size

    table = tab.locator("table.standings").first
    scores = [float(text.strip("%")) for text in table.locator("td[data-label=score]").all_text_contents()]
    assert scores == sorted(scores, reverse=True) and table.locator("tr.recommended").count() == 1
    for expected in scores, scores[::-1]:
        table.get_by_role("button", name="Neighbour agreement").click()
        assert [
            float(text.strip("%")) for text in table.locator("td[data-label=score]").all_text_contents()
        ] == expected


def test_a_score_without_an_interval_is_sorted_but_not_marked(browser, reports):
    findings, page = reports("no verdict")
    tab, _ = opened(browser, page, 1280)
    best_first = findings.results.scores.query("metric == 'depth.leakage'").sort_values("value")["method"]
    assert tab.locator("#diagnostics tbody th").all_text_contents() == list(map(findings.names.method, best_first))
    assert tab.locator(".best").count() == 0


def test_it_prints_whole(browser, reports):
    tab, _ = opened(browser, reports("one file")[1], 680)  # the width of a sheet within its margins
    tab.emulate_media(media="print")
    parts = "[...document.querySelectorAll('table, img, pre')]"
    assert tab.evaluate(f"{parts}.every(part => part.checkVisibility())")
    assert tab.evaluate(f"Math.max(...{parts}.map(part => part.getBoundingClientRect().right))") <= 680

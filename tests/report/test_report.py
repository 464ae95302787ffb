"""The report, in a real browser, with text that tries to be code."""

import csv
import os
import shutil
import subprocess

import pytest
import tiny

import wuglab

NAMES = {"noun": "<script>alert(1)</script>", "verb": "=$x$ 5%_\\frac"}
SENTENCE = "=2+2 ___ </script> $x$ 5%"


@pytest.fixture(scope="module")
def results(tmp_path_factory, saved):
    folder = tmp_path_factory.mktemp("report")
    rows = [
        (split, NAMES[c], s, "@me")
        for split, c, s in [*tiny.rows(test=12), ("test", "noun", SENTENCE)]
    ]
    words = [(NAMES["noun"], w) for w in tiny.NOUNS] + [(NAMES["verb"], w) for w in tiny.VERBS]
    return wuglab.run(
        tiny.write_table(folder / "s.csv", rows, ("split", "category", "sentence", "+own")),
        exemplars=tiny.write_table(folder / "e.csv", words, ("category", "word")),
        model=shutil.copytree(saved("bert"), folder / "model"),
        output=folder / "out",
        seeds=3,
        steps=8,
        quiet=True,
    )


@pytest.fixture(params=[1280, 390], ids=["laptop", "phone"])
def page(results, browse, request):
    with browse(results, request.param, unfolded=True) as page:
        yield page


@pytest.mark.slow
def test_the_page_works(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert all(name in page.inner_text("#plane-legend") for name in NAMES.values())

    page.locator(".exemplar").first.hover(force=True)
    assert page.inner_text("#plane-word") in tiny.WORDS
    paths = [page.get_attribute(".path", "points")]
    page.select_option("#plane-seed", "2")
    paths.append(page.get_attribute(".path", "points"))
    page.fill("#plane-step", "0")
    paths.append(page.get_attribute(".path", "points"))
    assert len(set(paths)) == 3

    neighbours = page.inner_text("#neighbours")
    page.select_option("#neighbour-seed", "1")
    assert page.inner_text("#neighbours") != neighbours

    assert page.locator("#items tbody tr").count() == 25
    page.fill("#item-search", "2+2")
    assert page.locator("#items td.long").all_inner_texts() == [SENTENCE]


def test_no_cell_is_a_formula_and_load_gives_the_text_as_typed(results):
    for path in results.path.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            for cell in {cell for row in csv.reader(file) for cell in row}:
                assert not cell.startswith(tuple("=+-@")) or float(cell) < 0
    items = wuglab.load(results.path).items
    assert set(items.category) == set(NAMES.values())
    assert SENTENCE in set(items.sentence)
    assert set(items["+own"]) == {"@me"}


def pdf_text(path):
    return subprocess.run(["pdftotext", path, "-"], capture_output=True, text=True).stdout


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler")
def test_names_stay_text_in_figures(results):
    assert all(name in pdf_text(results.path / "figures" / "plane.pdf") for name in NAMES.values())


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="no LaTeX")
def test_the_latex_compiles_and_names_stay_text(results):
    tables = "".join(path.read_text("utf-8") for path in (results.path / "latex").iterdir())
    with open("all.tex", "w", encoding="utf-8") as file:
        file.write(r"\documentclass{article}\usepackage{booktabs}\begin{document}")
        file.write(f"\n{tables}\\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], check=True, stdin=subprocess.DEVNULL)
    assert "<script>alert(1)</script>" in pdf_text("all.pdf")
    assert "$x$ 5%" in pdf_text("all.pdf")


@pytest.mark.slow
def test_the_report_is_rebuilt_without_the_model(results, command):
    page = results.path / "report.html"
    before = page.read_bytes()
    os.remove(page)
    shutil.rmtree(results.path.parent / "model")
    assert command("report", results.path)[0] == 0
    assert page.read_bytes() == before
    assert len(before) < 10e6


def test_in_a_notebook(results):
    shown = results._repr_html_()
    assert "<script>" not in shown and "&lt;script&gt;" in shown
    assert "data:image/png" in shown

"""The page as a reader meets it: by email, on paper and on a phone."""

import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import tiny
from PIL import Image

import wuglab
from wuglab.contract.numbers import number
from wuglab.contract.sections import Grid
from wuglab.report.latex import to_latex

pytestmark = pytest.mark.slow

QUICK = {"seeds": 2, "steps": 4, "quiet": True}


@pytest.fixture(scope="module")
def results(tmp_path_factory, saved):
    folder = tmp_path_factory.mktemp("reading")
    categories = ("adj", "noun", "verb")
    study = tiny.write_study(folder / "study", categories)
    rows = [(*row, ("long", "short")[len(row[2]) < 20]) for row in tiny.rows(categories)]
    tiny.write_table(study / "stimuli.csv", rows, ("split", "category", "sentence", "size"))
    options = QUICK | {"seeds": 7, "exposure_sets": 4, "layers": True}
    return wuglab.run(study, model=saved("bert"), output=folder / "out", **options)


def column(page, name):
    place = page.locator("#items th").all_inner_texts().index(name) + 1
    return page.locator(f"#items td:nth-child({place})").all_inner_texts()


def numbers(page, name):
    return [float(text.replace("−", "-")) for text in column(page, name)]


def test_the_answer_comes_first_and_the_controls_are_folded(results, browse):
    with browse(results) as page:
        assert page.locator("#overview img").bounding_box()["y"] < 400
        assert page.is_visible("#table-accuracy") and not page.is_visible("#section-intrusion")
        link = page.locator("#findings a").last
        link.click()
        page.wait_for_selector(link.get_attribute("href"), state="visible", timeout=5000)


def test_the_top_says_what_was_done_and_the_methods_are_complete(results, browse):
    exposures = [sentence for _, sentence in results.manifest["contrasts"][0]["exposures"]]
    with browse(results) as page:
        top, methods = page.inner_text("#overview"), page.inner_text("#methods")
        assert all(words in top for words in ("language model", "made-up", "one example"))
        assert all(sentence in page.inner_text("#stimuli") for sentence in exposures)
        assert any(sentence in page.inner_text("#example") for sentence in results.items.sentence)
        for words in ("Misra & Kim (2023)", "adj, noun", "12 test items", "swapped", *exposures):
            assert words in methods
        assert "@" in page.text_content("#bibtex") and "Misra" in page.text_content("#bibtex")
        for link in page.locator("#contents a").all():
            assert page.locator(link.get_attribute("href")).count() == 1
        assert "5 of the 7 seeds" in page.text_content("main")
        assert not re.search(r"[-−]0\.0+(?!\d)", page.text_content("main").partition('{"')[0])
    assert number(-0.001) == "0.00"


def test_the_plane_has_one_scale_and_serves_the_keyboard(results, browse):
    with browse(results, unfolded=True) as page:
        scales = []
        for axis in "xy":
            first, second = page.locator(f".tick-{axis}").all()[:2]
            pixels = float(second.get_attribute(axis)) - float(first.get_attribute(axis))
            values = float(second.text_content()) - float(first.text_content())
            scales.append(abs(pixels / values))
        assert scales[0] == pytest.approx(scales[1], rel=1e-3)
        assert page.locator(".centroid").count() == 2
        near = page.locator("#plane-near button").first
        near.focus()
        assert page.inner_text("#plane-word") == near.inner_text()
    assert results.plot.plane(contrast="adj-noun").axes[0].get_aspect() == 1


def test_the_controls_and_the_page_agree(results, browse):
    with browse(results, unfolded=True) as page:
        page.locator(".exemplar").first.click(force=True)
        assert page.is_visible("#plane-word")
        page.select_option("#plane-panel", "noun-verb")
        assert not page.is_visible("#plane-word")
        page.select_option("#item-menus select[name=contrast]", "adj-verb")
        page.goto("data:text/html,elsewhere")
        page.go_back()
        page.locator("details").evaluate_all("all => all.forEach(d => d.open = true)")
        page.wait_for_timeout(200)
        shown = re.findall(r"\w+", page.inner_text("#plane-legend"))
        assert shown == page.input_value("#plane-panel").split("-")
        chosen = page.input_value("#item-menus select[name=contrast]")
        assert (set(column(page, "contrast")) == {chosen}) == bool(chosen)


def test_items_can_be_found_and_sorted(results, browse):
    with browse(results) as page:
        page.fill("#item-search", "verb-noun")
        assert set(column(page, "contrast")) == {"noun-verb"}
        page.fill("#item-search", "adj-verb very")
        assert set(column(page, "category")) == {"adj"} and len(column(page, "category")) == 6
        page.fill("#item-search", "")
        page.select_option("#item-menus select[name=contrast]", "adj-noun")
        page.select_option("#item-menus select[name=size]", "short")
        page.select_option("#item-condition", "untrained")
        page.click("#items th:has-text('margin') button")
        rows = results.item_summary.query(
            "contrast == 'adj-noun' and size == 'short' and condition == 'untrained'"
        )
        margins = numbers(page, "margin (nats)")
        assert margins == pytest.approx(sorted(rows.margin), abs=0.011)
        assert page.inner_text("#item-count") == (
            f"{len(rows)} of {len(rows)}, for 'untrained', where contrast is adj-noun, "
            "where size is short, the lowest margin (nats) first"
        )
        with page.expect_download() as download:
            page.click("#item-save")
        assert list(pd.read_csv(download.value.path()).margin) == pytest.approx(margins, abs=0.011)


def test_items_that_tie_go_by_the_chosen_conditions_margin(results, browse):
    with browse(results) as page:
        page.select_option("#item-condition", "analogy")
        page.click("#item-more")
        shown = list(zip(numbers(page, "accuracy"), numbers(page, "margin (nats)"), strict=True))
    assert len(dict(shown)) < len(shown) and shown == sorted(shown)


def test_without_scripts_no_section_is_empty(results, browse):
    with browse(results, scripts=False) as page:
        for section in page.locator("section[id^=section]").all():
            assert section.locator("img, tbody tr").count()
        assert page.locator("#items tbody tr").count() == 15
        assert not page.locator("select:visible, input:visible").count()


def test_nothing_needs_swiping_on_a_phone(results, browse):
    with browse(results, 390, unfolded=True) as page:
        ends = "all => all.map(part => part.getBoundingClientRect().right)"
        assert max(page.locator("img, td").evaluate_all(ends)) <= 390
        assert page.locator("#table-accuracy td.number").first.is_visible()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler")
@pytest.mark.parametrize("scripts", [True, False])
def test_all_of_it_prints_on_a4(results, browse, scripts):
    with browse(results, 673, scripts) as page:  # A4 less the margins, in CSS pixels.
        folded = page.locator("details .caption").all_text_contents()
        page.pdf(path="page.pdf", format="A4")
        page.emulate_media(media="print")
        for part in page.locator("table, img").all():
            assert (box := part.bounding_box()) is None or box["x"] + box["width"] <= 674
    printed = subprocess.run(["pdftotext", "page.pdf", "-"], capture_output=True, text=True).stdout
    letters = re.compile(r"[^a-z]")
    assert len(folded) > 3
    for caption in folded:
        assert letters.sub("", caption[:30]) in letters.sub("", printed.replace("ﬁ", "fi"))


def test_figures_and_tables_are_saved_from_the_page(results, browse):
    def saved(name):
        with page.expect_download() as download:
            page.click(f"a[download='{name}']")
        return Path(download.value.path()).read_bytes()

    with browse(results, unfolded=True) as page:
        assert saved("plane.pdf") == (results.path / "figures" / "plane.pdf").read_bytes()
        assert saved("accuracy.tex") == (results.path / "latex" / "accuracy.tex").read_bytes()
        table = list(csv.reader(io.StringIO(saved("accuracy.csv").decode("utf-8-sig"))))
        assert saved("wuglab.bib").startswith(b"@")
    assert table[0][1:4] == ["adj-noun", "adj-noun low", "adj-noun high"]
    assert [row[0] for row in table[1:3]] == ["untrained", "trained"]


def test_right_to_left_text_has_its_blank_at_the_right_end(faults, saved, browse):
    results = wuglab.run(faults / "hebrew.csv", model=saved("gpt2"), **QUICK)
    blank_is_leftmost = """cell => {
        const [text, range] = [cell.firstChild, document.createRange()];
        range.setStart(text, text.data.indexOf("_"));
        range.setEnd(text, text.data.indexOf("_") + 3);
        return range.getBoundingClientRect().left - cell.getBoundingClientRect().left < 2;
    }"""
    for scripts in (True, False):
        with browse(results, scripts=scripts) as page:
            for sentence in page.locator("#items td.long bdi").all():
                assert sentence.get_attribute("dir") == "rtl"
                ends_in_blank = sentence.text_content().endswith("___")
                assert not scripts or sentence.evaluate(blank_is_leftmost) == ends_in_blank


def test_latex_names_its_engine_where_pdflatex_would_stop():
    plain, ipa = (to_latex(Grid("t", "", ["word"], [[word]])) for word in ("café", "ʃwə"))
    assert "xelatex" in ipa and "xelatex" not in plain


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="no LaTeX")
def test_a_wide_and_long_table_fits_its_pages_at_one_size():
    header = ["condition", *(f"adjective-verb{n}" for n in range(9))]
    rows = [[f"row{n}", *["-0.51 [-0.62, -0.40]"] * 9] for n in range(50)]
    table = to_latex(Grid("t", "Wide.", header, rows))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("t.tex").write_text(f"{start}\n{table}\\end{{document}}", "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], check=True, stdin=subprocess.DEVNULL)
    assert not re.search("Overfull|too large", Path("t.log").read_text("latin-1"))
    printed = subprocess.run(["pdftotext", "t.pdf", "-"], capture_output=True, text=True).stdout
    assert printed.count("−0.51") == 450 and "resizebox" not in table


def test_many_learners_are_summarised_by_factor(saved):
    sentences = [f"the {a} {{wug}} {v} it." for a in tiny.ADJECTIVES for v in tiny.VERBS][:140]
    taught = pd.DataFrame({"split": "train", "sentence": sentences})
    taught["half"] = ["odd", "even"] * (len(taught) // 2)
    tests = pd.DataFrame({"split": "test", "sentence": ["a {wug} now.", "this {wug} is very."]})
    options = QUICK | {"seeds": 1, "learners": "each", "by": "half", "analogy": False}
    results = wuglab.run(pd.concat([taught, tests]), model=saved("gpt2"), **options)
    heights = [Image.open(path).height for path in (results.path / "figures").glob("*.png")]
    assert heights and max(heights) < 1500
    assert f"{len(taught)} independent learners" in (results.path / "report.html").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("family", "settings"), [("gpt_neox", {"in_context": True}), ("bert", {"score": "sentence"})]
)
def test_other_kinds_of_run_have_a_working_page(study, saved, browse, family, settings):
    results = wuglab.run(study, model=saved(family), **QUICK, **settings)
    with browse(results, 390) as page:
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert set(page.locator("#item-condition option").all_inner_texts()) == set(
            results.summary.condition
        )
        assert page.locator(".path").count() == 2

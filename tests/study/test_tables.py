"""Tables as people save them give the same study as the clean file."""

import codecs
import csv
import io
import unicodedata
from pathlib import Path

import openpyxl
import pytest
import tiny
from hypothesis import example, given
from hypothesis import strategies as st

from wuglab import InputError, csvs, files
from wuglab.study.loading import load_study

HEADER = ["split", "category", "sentence", "note"]
ROWS = [
    ["train", "féminin", "Voilà, une ___ est tombée; c’est tout.", "007"],
    ["train", "masculin", "Un ___ coûte 5 €.", "null"],
    ["test", "féminin", 'Élise dit "la ___" deux fois.', ""],
    ["test", "masculin", "Où est le ___ ?", "a, b"],
]


def text(rows=(HEADER, *ROWS), delimiter=",", end="\n", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=end, **options).writerows(rows)
    return out.getvalue()


def read(content, name="s.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    study = load_study(name, {})
    assert not [problem for problem in study.problems if problem.fatal]
    return [[i.split, i.category, i.sentence, *i.extra.values()] for i in study.items]


def workbook(*sheets, merge=None):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(out)
    return out.getvalue()


SAVED = {
    "clean": text(),
    "semicolons": text(delimiter=";"),
    "tabs": text(delimiter="\t"),
    "tabs, unquoted": "\n".join("\t".join(row) for row in [HEADER, *ROWS]),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "doubled CR": text(end="\r\r\n"),
    "BOM": text().encode("utf-8-sig"),
    "UTF-16": text(delimiter="\t", end="\r\n").encode("utf-16"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + text().encode("utf-16-be"),
    "Windows": text(delimiter=";", end="\r\n").encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", text()),
    "title": "My study, version 2\n\n" + text(),
    "Excel's hint": "sep=;\n" + text(delimiter=";"),
    "empty rows": text(end="\n,,,\n\n"),
    "empty columns": text([["", *row, "", ""] for row in [HEADER, *ROWS]]),
    "stray spaces": text([[f" {cell}\xa0" for cell in row] for row in [HEADER, *ROWS]]),
    "letter case": text([[a.upper(), b.title(), c, d] for a, b, c, d in [HEADER, *ROWS]]),
    "long blanks": text().replace("___", "______"),
    "[MASK]": text().replace("___", "[MASK]"),
    "<mask>": text().replace("___", "<mask>"),
    "columns reordered": text([row[::-1] for row in [HEADER, *ROWS]]),
    "header repeated": text([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_files(way):
    assert read(SAVED[way]) == ROWS


def test_workbooks():
    assert read(workbook([["notes"]], [["A title"], [], HEADER, *ROWS]), "s.xlsx") == ROWS
    assert read(workbook([HEADER, *ROWS], merge="A2:A3"), "s.xlsx") == ROWS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("s.csv", "", "no column headed 'split'"),
        ("s.csv", text([HEADER]), "no rows under the header"),
        ("s.csv", text().replace("category", "kind"), "no column headed 'category'"),
        ("s.csv", text().replace("note", "Sentence"), "two columns are headed 'sentence'"),
        ("s.csv", text() + 'test,x,"never ___ closed\n', "row 6: a double quote is left open"),
        ("s.csv", b"\x89PNG\0\0\x81\x8d", "not text"),
        ("s.xls", "x", "Save it as .xlsx"),
        ("s.xlsx", text(), "not a readable workbook"),
        ("s.xlsx", workbook([HEADER, *ROWS], [HEADER, *ROWS]), "each hold such a table"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_is_ambiguous_names_its_cause(name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


def test_an_unquoted_comma_is_not_read_as_a_shorter_sentence():
    Path("s.csv").write_text("split,category,sentence\ntrain,a,The ___ ran, and fell.\n")
    assert "row 2: more cells than the header" in str(load_study("s.csv", {}).problems[0])


@given(
    st.text(st.characters(exclude_categories=["Cs", "Cc", "Cf"])),
    st.sampled_from(["utf-8", "utf-16"]),
)
@example("credit: 景匆凯基景匆凯基景匆凯基 \x1b[32m", "utf-8")
def test_unicode_is_never_taken_for_windows_text(typed, encoding):
    Path("t.txt").write_bytes(f"word: {typed}".encode(encoding))
    assert files.read_text(Path("t.txt"), 1) == f"word: {typed}"


def test_limits(monkeypatch):
    with Path("big.csv").open("wb") as file:
        file.truncate(51 * 2**20)
    with pytest.raises(InputError, match="limit of 50 MB"):
        load_study("big.csv", {})
    monkeypatch.setattr("wuglab.study.tables.layout.MAX_ROWS", 3)
    with pytest.raises(InputError, match="limit of 3 rows"):
        read(text())


def test_exemplars_go_by_rank_and_keep_their_case(study):
    (study / "exemplars.csv").write_bytes(
        "Word;CATEGORY;rank\r\nÄrzte; Noun;2\r\nNA;noun;1\r\ntrue;verb;3\r\n".encode("cp1252")
    )
    assert [e.word for e in load_study(study, {}).exemplars] == ["NA", "Ärzte", "true"]


def test_extra_columns_reach_the_results_even_when_they_clash(run, saved, tmp_path):
    rows = [(*row, "007", "=1+1", "mine") for row in tiny.rows()]
    header = ("split", "category", "sentence", "item", "Frame", "user_item")
    items = run(tiny.write_table(tmp_path / "s.csv", rows, header), model=saved("bert")).items
    kept = items[["user_user_item", "Frame", "user_item"]].drop_duplicates()
    assert kept.to_numpy().tolist() == [["007", "=1+1", "mine"]]
    assert items["item"].nunique() == 12


@given(st.text("'=+-@\t1a. ", max_size=6))
def test_the_formula_guard_has_an_exact_inverse(typed):
    cell = csvs.as_cell(typed)
    assert csvs.from_cell(cell) == typed
    if cell.startswith(tuple("=+-@\t")):
        assert float(cell) == float(typed)

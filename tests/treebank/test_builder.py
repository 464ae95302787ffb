"""Studies from treebanks."""

from pathlib import Path

import pandas as pd
import pytest

import wuglab
from wuglab.study.loading import load_study
from wuglab.treebank.harvest import blanks_in, content_words
from wuglab.treebank.reading import read_treebank


def conllu(name, text, words):
    """Each word is its number, form, part of speech and last column."""
    rows = [
        "\t".join([number, form, form, upos, *"_____", misc])
        for number, form, upos, misc in map(str.split, words)
    ]
    return "\n".join([f"# sent_id = {name}", *[f"# text = {text}"] * bool(text), *rows, "", ""])


def blanks(content):
    Path("t.conllu").write_text(content, encoding="utf-8")
    (sentence,) = read_treebank(Path("t.conllu"))
    return [blank.sentence for blank in blanks_in(sentence, lambda w: w.upos in ("NOUN", "VERB"))]


@pytest.mark.parametrize("text", ["猫が魚を食べる。", ""])
def test_a_script_without_spaces(text):
    tagged = ["1 猫 NOUN", "2 が ADP", "3 魚 NOUN", "4 を ADP", "5 食べる VERB", "6 。 PUNCT"]
    found = blanks(conllu("a", text, [f"{word} SpaceAfter=No" for word in tagged]))
    assert found == ["___が魚を食べる。", "猫が___を食べる。", "猫が魚を___。"]


def test_multiword_tokens_and_empty_nodes():
    words = ["1-2 Dale _ _", "1 Da VERB _", "2 le PRON _", "3 pan NOUN _", "3.1 da VERB _"]
    words += ["4-5 al _ _", "4 a ADP _", "5 el DET _", "6 perro NOUN SpaceAfter=No", "7 . PUNCT _"]
    assert blanks(conllu("a", "", words)) == ["Dale ___ al perro.", "Dale pan al ___."]


def test_too_little_data_says_what_was_found(command):
    words = ["1 The DET _", "2 dog NOUN _", "3 sees VERB _", "4 it PRON _"]
    Path("t.conllu").write_text(conllu("a", "", words))
    status, _, err = command("build", "t.conllu", "-o", "out", "--categories", "NOUN,VERB")
    assert status == 2
    assert "noun: 0 train, 0 spare, 0 dev, 1 test" in err
    assert not Path("out").exists()


def test_another_kind_of_file_is_refused():
    Path("t.conllu").write_text("split,category\n")
    with pytest.raises(wuglab.InputError, match="not CoNLL-U"):
        wuglab.build("t.conllu", "out")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "options", "categories"),
    [
        ("en", {}, "adj adverb noun verb"),
        ("es", {}, "adj adverb noun verb"),
        ("de", {"by": "Gender", "upos": "NOUN", "categories": ["Masc", "Fem"]}, "fem masc"),
    ],
)
def test_a_real_treebank(shared, language, options, categories):
    paths = sorted((shared / "ud").glob(f"{language}_*.conllu"))
    wuglab.build(paths, "out", **options)
    study = load_study("out", {})
    assert not [problem for problem in study.problems if problem.fatal]
    assert study.settings.language == language
    assert "Universal Dependencies" in study.about["credit"]
    sources = {sentence.id: sentence for path in paths for sentence in read_treebank(path)}
    rows = pd.DataFrame([vars(item) | dict(item.extra) for item in study.items])
    assert sorted(set(rows.category)) == categories.split()
    assert set(rows.split) == {"train", "spare", "dev", "test"}
    assert rows.groupby("sent_id").split.nunique().max() == 1
    taught = set().union(*(content_words(sources[i]) for i in rows.sent_id[rows.split == "train"]))
    for row in rows.itertuples():
        assert row.sentence.replace("___", row.original) == sources[row.sent_id].text
        if row.split in ("dev", "test"):
            assert taught.isdisjoint(content_words(sources[row.sent_id]))


def test_the_seed_decides(shared):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        wuglab.build(shared / "ud" / "de_gsd-ud-dev.conllu", name, seed=seed)
    a, b, c = (Path(name, "stimuli.csv").read_bytes() for name in "abc")
    assert a == b != c


def test_built_tables_have_a_byte_order_mark(shared):
    wuglab.build(shared / "ud" / "de_gsd-ud-dev.conllu", "out")
    assert all(path.read_bytes().startswith(b"\xef\xbb\xbf") for path in Path("out").glob("*.csv"))


def test_lost_or_extra_empty_lines_are_harmless():
    words = ["1 The DET _", "2 dog NOUN _", "3 sees VERB _"]
    clean = conllu("a", "", words) + conllu("b", "", ["1-2 Dale _ _", *words])
    found = []
    for text in (clean, clean.replace("\n\n", "\n"), clean.replace("\n", "\n\n")):
        Path("t.conllu").write_text(text)
        found.append(list(read_treebank(Path("t.conllu"))))
    assert len(found[0]) == 2
    assert found[0] == found[1] == found[2]

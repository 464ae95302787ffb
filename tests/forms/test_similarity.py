"""Similarity by states."""

import numpy as np
import pandas as pd
import plain_meaning
import pytest
import tiny
from plain import Plain

import wuglab
from wuglab import InputError
from wuglab.analyses.people_report import finding
from wuglab.report.methods import methods

PROBES = ["dog", "sees", "zebra", "red cow"]
DESIGN = {"learners": "who", "probe": "probe", "language": "en"}


def trials(learners, probes=PROBES):
    rows = [("train", who, f"the {who} {{wug}} sleeps.", "") for who in learners]
    rows += [("test", who, "", probe) for who in learners for probe in probes]
    return pd.DataFrame(rows, columns=["split", "who", "sentence", "probe"])


def expected(lab, model, tokenizer, vectors, word="{wug}", before=""):
    plain, encoder = Plain(model, tokenizer, ["wug"], 0.0), lab.model.encoder
    plain.vectors = vectors
    known = (list(encoder.whole_words.values()), encoder.ordinary)
    return plain_meaning.similarities(plain, word, PROBES, *known, before)


@pytest.mark.parametrize("family", ["bert", "roberta", "bert-untied", "gpt2", "gpt_neox", "bloom"])
def test_every_condition_agrees_with_the_plain_way(run, tiny_lab, family):
    lab, *stock = tiny_lab(family)
    options = {"in_context": True, "spellings": ["jux", "ve"], "analogy": True}
    results = run(trials(["big", "old"]), model=lab, **DESIGN, **options)
    stack = results.words(condition="trained", learner="old", model=lab).value.stacked()[1]
    for name in results.summary.condition:
        words = results.words(condition=name, learner="old", model=lab)
        rows = results.items.query("condition == @name and learner == 'old'")
        rows = rows[rows.seed == words.seeds[-1]]
        word = "ve" if "spelled" in name else "{wug}"
        before = f"the old {word} sleeps." if name.startswith("in-context") else ""
        vectors = stack if "spelled" in name else words.value.stacked()[-1]
        wanted = expected(lab, *stock, vectors, word, before)
        np.testing.assert_allclose(rows.similarity, wanted, atol=1e-3, err_msg=name)
        live = words.similarity(PROBES).query("seed == @words.seeds[-1]")
        np.testing.assert_allclose(live.similarity, wanted, atol=1e-3, err_msg=name)
    assert "A ___ is a kind of" in methods(results)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_score_does_not_depend_on_the_other_probes_or_learners(run, tiny_lab, family):
    lab, keys = tiny_lab(family)[0], ["condition", "seed", "learner", "probe"]
    few = run(trials(["old"], ["zebra"]), model=lab, output="few", **DESIGN).items
    many = run(trials(["big", "old", "red"]), model=lab, output="many", **DESIGN).items
    both = few.merge(many, on=keys)
    assert len(both) == len(few)
    np.testing.assert_allclose(both.similarity_x, both.similarity_y, atol=1e-4)


@pytest.mark.parametrize("language", ["en", "fr", "German", "zh", "tr"])
def test_a_known_word_is_its_own_best_match_in_any_language(tiny_lab, language):
    lab = tiny_lab("gpt2")[0]
    words = lab.words({"wug": lab.known("cow")[0, 0]})
    found = words.similarity(["cow", "dog", "zebra"], language=language).similarity
    assert found[0] == pytest.approx(1, abs=1e-4) and (found[1:] < 0.95).all()


def test_the_carriers_are_in_the_studys_language(run, tiny_lab):
    rows = trials(["a"]).replace("the a {wug} sleeps.", "Il a vu un {wug} dans la maison.")
    results = run(rows, model=tiny_lab("gpt2")[0], learners="who", probe="probe")
    assert "est une sorte de" in methods(results)


def test_vectors_are_still_on_offer(tiny_lab):
    lab = tiny_lab("gpt_neox")[0]
    words, mean = lab.learn("the {wug} sleeps.", seeds=1), lab.model.vocabulary.mean
    for side, name in enumerate(["input", "output"]):
        pair = (words.value.stacked()[0, 0, side], lab.known("dog")[0, side])
        first, second = (plain_meaning.unit(vector - mean[side]) for vector in pair)
        assert words.similarity("dog", name).similarity[0] == pytest.approx(
            first @ second, abs=1e-5
        )
    found = words.similarity("dog", similarity="vectors").similarity[0]
    assert found == pytest.approx(first @ second, abs=1e-5)
    with pytest.raises(InputError, match="only vectors have one"):
        words.similarity("dog", "input", similarity="states")
    with pytest.raises(InputError, match="the probe is longer"):
        words.similarity("dog " * 70)
    with pytest.raises(InputError, match="a probe is a known word"):
        words.similarity("{wug}")


def test_probes_that_suit_every_word_give_no_yes(run, tiny_lab):
    lab, rows = tiny_lab("bert")[0], trials(tiny.ADJECTIVES + tiny.NOUNS[:6], tiny.VERBS)
    scores = run(rows, model=lab, output="pilot", **DESIGN).item_summary
    usual = scores.query("condition == 'trained'").groupby("probe").similarity.mean()
    results = run(rows.assign(rating=rows.probe.map(usual)), model=lab, human="rating", **DESIGN)
    assert finding(results).answer.startswith("Only in which probes suit every word.")


def test_similarity_needs_probes(study, saved):
    with pytest.raises(InputError, match="similarity would have no effect"):
        wuglab.run(study, model=saved("bert"), similarity="vectors")

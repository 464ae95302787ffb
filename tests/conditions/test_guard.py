"""Nothing but a word's own rows decides how far it is trained."""

import compare
import numpy as np
import pandas as pd
import pytest
import tiny
from plain import Plain

import wuglab
from wuglab.scoring.writing import sentences_of
from wuglab.study.design import OrdinaryText
from wuglab.study.loading import load_study

FRENCH = ["Zoé dessine la {fem}.", "Luc dessine le {masc}."]
FINNISH = ["Näin eilen metsässä pienen {wug}.", "Se {wug} juoksi nopeasti pois."]


def study(exposures, tests):
    splits = ["train"] * len(exposures) + ["test"] * len(tests)
    return pd.DataFrame({"split": splits, "sentence": [*exposures, *tests]})


def many(count, dev=False):
    rows = []
    for n, (noun, verb) in enumerate(zip(tiny.NOUNS[:count], tiny.VERBS, strict=False)):
        rows += [("train", "", f"the {noun} {verb} a {{w{n}}}.", "")]
        rows += [("dev", "", f"we {verb} {{w{n}}} now.", f"we {{w{n}}} {verb} now.")] * dev
        rows += [("test", "", f"this {{w{n}}} is here.", f"this is {{w{n}}} here.")]
    return compare.frame(rows)


@pytest.mark.parametrize(
    ("exposures", "language"),
    [
        (["Ada {pilked} her it."], "English"),
        (["{wug} isn't here, Kim said."], "English"),
        (["the dog sees a {wug}."], "English"),
        (FRENCH, "French"),
        (["Ich sehe einen {wug} im Garten."], "German"),
        (["我昨天在公园里看见了一只{wug}。"], "Chinese"),
        (FINNISH, "the model wrote"),
    ],
)
def test_the_text_is_in_the_language_of_the_exposures(exposures, language):
    word = exposures[0][exposures[0].index("{") : exposures[0].index("}") + 1]
    texts = [
        load_study(study(exposures, [test]), {"language": typed}).ordinary
        for test in (f"This is the {word} that they saw.", f"Это наш {word}.")
        for typed in (None, "fr", "en")
    ]
    assert len(set(texts)) == 1 and language in texts[0].description
    assert len(texts[0].sentences) >= 60 or texts[0].prompts


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_the_model_writes_text_for_any_other_language(run, tiny_lab, family):
    rows, lab = study(FINNISH, ["Tämä {wug} on iso."]), tiny_lab(family)[0]
    first, second = (
        run(rows, model=lab, paper_only=True, **own) for own in ({}, {"language": "fi"})
    )
    assert len(first.ordinary_text) > 30
    np.testing.assert_allclose(
        *(compare.stack(own, "trained") for own in (first, second)), atol=1e-4
    )
    stored = first.intrusion.query("condition == 'trained'").intrusion
    np.testing.assert_allclose(first.words().intrusion().intrusion, stored, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize("dev", [False, True])
def test_unrelated_words_change_nothing_about_a_word(run, tiny_lab, family, dev):
    lab, model, tokenizer = tiny_lab(family)
    alone, among = (
        run(many(n, dev), model=lab, steps=40, rate_unit="spread", rates=[0.1], guard=True)
        for n in (1, 7)
    )
    for condition in ("trained", "analogy"):
        key = f"all/{condition}/w0"
        np.testing.assert_allclose(alone.vectors[key], among.vectors[key], atol=2e-3)
    pd.testing.assert_frame_equal(alone.stops, among.stops.query("word == 'w0'"))
    row = compare.items(among).iloc[3]
    plain = Plain(model, tokenizer, ["w3"], among.manifest["model"]["output_bias"])
    plain.vectors = compare.stack(among, "trained")[3:4]
    assert row.logprob == pytest.approx(plain.token_scores(row.sentence).sum().item(), abs=1e-3)
    assert among.words().score(row.sentence).logprob[0] == pytest.approx(row.logprob, abs=1e-3)


def test_words_that_share_a_row_or_a_contrast_are_learned_together(run, tiny_lab):
    rows = [("train", "", "a {wug} sees a {dax}."), ("train", "", "the {tor} sleeps.")]
    rows += [
        ("train", "x", "we {ex} now."),
        ("train", "y", "a big {why}."),
        ("test", "", "{tor} and {wug}."),
    ]
    stops = run(compare.frame(rows), model=tiny_lab("bert")[0], score="words", seeds=1).stops
    assert sorted(stops.groupby("group").word.agg(sorted)) == [
        ["dax", "wug"],
        ["ex", "why"],
        ["tor"],
    ]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"stop_probability": 0.02, "intrusion_limit": 1}, "probability"),
        ({"stop_probability": 1.0}, "intrusion"),
        ({"steps": 2}, "steps"),
    ],
)
def test_stops_says_why_each_word_stopped(run, tiny_lab, settings, reason):
    rows, options = compare.frame(tiny.rows(dev=0)), {"steps": 200, "paper_only": True} | settings
    results = run(rows, model=tiny_lab("bert")[0], exemplars="none", **options)
    assert len(results.stops) == 4 and set(results.stops.reason) == {reason}
    assert list(results.stops.groupby("seed").step.max()) == list(results.training.step)
    assert results.comparisons.at_quarter.notna().any() == (reason == "intrusion")


def test_another_budget_is_a_run_with_that_budget(run, tiny_lab):
    """The low bias makes the start rare, so that the limit itself is what stops the word."""
    options = {"model": tiny_lab("bert")[0], "output_bias": -6, "score": "words", "seeds": 1}
    rows = study(["the {wug} sees it."], ["a {wug} is here.", "we saw a {wug}."])
    usual, *others = (
        run(rows, steps=200, paper_only=True, intrusion_limit=limit, **options).comparisons.iloc[0]
        for limit in (0.0004, 0.0001, 0.0016)
    )
    assert others[0].difference + 0.2 < usual.difference < others[1].difference - 0.2
    assert [usual.at_quarter, usual.at_four_times] == pytest.approx(
        [o.difference for o in others], abs=0.01
    )


def test_settings_that_are_gone(tiny_lab):
    rows, lab = compare.frame(tiny.rows()), tiny_lab("bert")[0]
    checked = wuglab.check(rows, model=lab, resamples=500, random_plane="matched")
    assert checked.ok and "resamples has no effect" in str(checked)
    with pytest.raises(wuglab.InputError, match="random_plane is gone"):
        wuglab.check(rows, model=lab, random_plane="projected")


def test_writing_with_a_cache_is_writing_without_one(tiny_lab):
    lab, text = (
        tiny_lab("llama")[0],
        OrdinaryText("", (), tuple(FINNISH + FRENCH[:1] + ["a {wug}."])),
    )
    plain = lab.scorer(0)
    plain.shortcuts = False
    cached, recomputed = (sentences_of(text, scorer) for scorer in (lab.scorer(0), plain))
    assert len(set(cached) & set(recomputed)) > 40  # Rounding may change a rare token.

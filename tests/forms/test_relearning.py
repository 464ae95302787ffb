"""A real word as the ceiling."""

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from plain import Plain

import wuglab
from wuglab import InputError
from wuglab.report.findings import main_findings
from wuglab.study.relearning import forms_among

REAL = {"noun": "cat", "verb": "sees"}
PASSES, GENERALISES = "Do the real words pass the test?", "Do the trained words generalise?"


def with_real_words(folder, real=REAL):
    rows = pd.read_csv(folder / "stimuli.csv")
    rows["real"] = rows.category.map(real).where(rows.split == "train")
    rows.to_csv(folder / "stimuli.csv", index=False)
    return folder


@pytest.mark.parametrize("family", ["bert", "gpt_neox"])
def test_no_other_condition_has_the_hidden_word(run, study, tiny_lab, family):
    lab = tiny_lab(family)[0]
    usual = run(study, model=lab, output="usual", robustness=False)
    best = usual.analogues.query("analogue.str.len() > 2").groupby("word").analogue.first()
    real = {"noun": best["noun"], "verb": "sees"}
    results = run(with_real_words(study, real), model=lab, relearn="real", robustness=False)
    assert not set(real.values()) & {*results.analogues.analogue, *results.exemplars.word}
    known = results.words(condition="known", model=lab).value.stacked()[0]
    np.testing.assert_array_equal(known, lab.known(list(real.values())))
    with pytest.raises(InputError, match="would give away"):
        run(study, model=lab, relearn="real", init_words=["sees"], output="start")


def test_a_words_other_forms_are_hidden_with_it():
    hidden, kept = (
        "Cat cats CAT cities run runs baked".split(),
        "car scat ran a catastrophe".split(),
    )
    assert forms_among(hidden + kept, ["cat", "city", "running", "baking"]) == set(hidden)


def oriented(lab, count, sign):
    """Pairs that the real word gets right, or with a `sign` of -1 wrong."""
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(tiny.WORDS, 3)) for _ in range(2 * count)]
    rows = pd.DataFrame({"sentence": texts[:count], "bad": texts[count:]})
    rows = rows.map(lambda text: f"a {{wug}} {text}.")
    real = lab.words({"wug": lab.known("cat")[0, 0]}).score(rows).margin * sign
    start = lab.learn("a {wug}.", condition="untrained", seeds=2).score(rows).margin[::2] * sign
    turned = rows.rename(columns={"sentence": "bad", "bad": "sentence"})
    rows = rows.where(real > 0, turned)[real.to_numpy() * start.to_numpy() < 0]
    taught = pd.DataFrame([{"split": "train", "sentence": "a {wug} sleeps.", "real": "cat"}])
    return pd.concat([taught, rows.assign(split="test")])


def test_the_share_and_the_rank_agree_with_the_plain_way(tiny_lab):
    lab, model, tokenizer = tiny_lab("gpt2")
    results = wuglab.run(oriented(lab, 400, 1), model=lab, relearn="real", seeds=8, quiet=True)
    assert dict(main_findings(results))[PASSES].startswith("Yes. The real words score 1.00")
    for outcome in ("accuracy", "margin"):
        means = results.item_summary.groupby("condition")[outcome].mean()
        shares = results.relearning.query("outcome == @outcome").set_index("condition").share
        wanted = (means - means["untrained"]) / (means["known"] - means["untrained"])
        np.testing.assert_allclose(shares, wanted[shares.index], atol=1e-3)

    plain = Plain(model, tokenizer, ["wug"], 0.0)
    plain.vectors, first = lab.known("cat"), results.items.query("condition == 'known'").iloc[0]
    assert first.logprob == pytest.approx(plain.token_scores(first.sentence).sum().item(), abs=1e-3)

    table, encoder = model.get_input_embeddings().weight.detach(), lab.model.encoder
    mean = table[encoder.ordinary].mean(0)
    learned = torch.tensor(results.vectors["all/trained/wug"][0]) - mean
    cosines = torch.cosine_similarity(table[list(encoder.whole_words)] - mean, learned[None])
    order = [list(encoder.whole_words.values())[n] for n in cosines.argsort(descending=True)]
    ranks = results.real_words.query("condition == 'trained' and seed == 0")
    assert list(ranks["rank"]) == [order.index("cat") + 1]
    assert "closes" in (results.path / "report.html").read_text("utf-8")


def test_a_test_that_real_words_fail_is_at_fault(run, tiny_lab):
    lab = tiny_lab("gpt2")[0]
    found = dict(main_findings(run(oriented(lab, 400, -1), model=lab, relearn="real")))
    assert found[PASSES].startswith("No, so the test is at fault")
    assert found[GENERALISES].startswith("Not shown.") and "at fault" in found[GENERALISES]
    assert "closes" not in " ".join(found.values())


def test_a_test_that_frequency_passes_sets_no_ceiling(run):
    model, tokenizer = tiny.make("bert")
    lab = wuglab.Lab(model, tokenizer)
    model.cls.predictions.transform.LayerNorm.bias.data += 2  # What all states have in common.
    model.get_input_embeddings().weight.data[tokenizer.convert_tokens_to_ids("cat")] += 0.15
    frames = [f"{a} {n} @." for a in tiny.ADJECTIVES for n in tiny.VERBS[:5]]
    rows = [("test", f.replace("@", "{wug}"), f.replace("@", "cow"), "") for f in frames]
    rows = pd.DataFrame(
        [("train", "a {wug}.", "", "cat"), *rows], columns="split sentence bad real".split()
    )
    found = dict(main_findings(run(rows, model=lab, relearn="real")))
    assert "as frequent would score" in found[PASSES] and "at fault" in found[PASSES]
    assert "closes" not in " ".join(found.values())


@pytest.mark.parametrize(
    ("real", "said"),
    [
        ({"noun": "cat"}, "no real word for {verb}"),
        ({"noun": "cat", "verb": "zebra"}, "one token"),
        ({"noun": "cat", "verb": "sees, likes"}, "a real word for each novel word"),
    ],
)
def test_faulty_real_words_are_named(study, tiny_lab, real, said):
    with pytest.raises(InputError, match=said):
        wuglab.run(with_real_words(study, real), model=tiny_lab("bert")[0], relearn="real")


def test_a_row_with_two_novel_words_lists_two_real_ones(tiny_lab):
    lab = tiny_lab("bert")[0]
    rows = pd.DataFrame({"sentence": ["the {wug} sees a {dax}."], "real": ["cat, dog"]})
    vectors = lab.learn(rows, relearn="real", condition="known").vectors
    np.testing.assert_array_equal([vectors["wug"], vectors["dax"]], lab.known(["cat", "dog"]))

"""Both paths against the plain implementation, on tiny models of every family."""

import compare
import numpy as np
import pandas as pd
import pytest
import tiny
import torch

import wuglab
from wuglab.seeding import named_rng

ROWS = compare.frame(tiny.rows())
TESTS = ROWS[ROWS.split == "test"]
PAIRS = compare.frame(
    [
        ("train", "singular", "this {wug} likes it. the {wug} {daxes} a zebra.", ""),
        ("train", "plural", "two {wugs} are here and we saw a {wug} now.", ""),
        ("test", "singular", "the {wug} is old.", "the {wug} are old."),
        (
            "test",
            "singular",
            "a {wug} {daxes} the {wugs}.",
            "a {wugs} {daxes} the {wug} and a yak.",
        ),
        ("test", "plural", "the {wugs} are small.", "the {wugs} is small."),
        ("test", "plural", "{wugs} are here.", "dog are here."),
    ]
)
AS_GIVEN = {"rates": [0.01], "steps": 6, "selection": "last", "seeds": 1}


@pytest.mark.parametrize("family", tiny.MASKED + tiny.CAUSAL)
@pytest.mark.parametrize("score", ["slot", "sentence"])
def test_vectors_and_margins(tiny_lab, family, score):
    lab, model, tokenizer = tiny_lab(family)
    compare.assert_exact(lab, ROWS, model, tokenizer, score=score, loss=score)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_three_categories(tiny_lab, family):
    lab, model, tokenizer = tiny_lab(family)
    compare.assert_exact(lab, compare.frame(tiny.rows(("adj", "noun", "verb"))), model, tokenizer)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt2", "gpt_neox"])
def test_a_run_gives_what_the_library_gives(run, tiny_lab, family):
    lab = tiny_lab(family)[0]
    stored = run(ROWS, model=lab, paper_only=True).items.query("condition == 'trained'")
    live = lab.learn(ROWS, seeds=2, steps=6).score(TESTS).sort_values("seed", kind="stable")
    for column in ("margin", "logprob", "logprob_other", "n_tokens"):
        np.testing.assert_allclose(stored[column], live[column], atol=1e-4)
    np.testing.assert_allclose(stored.margin, stored.logprob - stored.logprob_other, atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "gpt_neox", "gemma2"])
def test_slot_path_and_full_path_agree(tiny_lab, family):
    """Also with a bias of our own, which a soft-capped model caps with the rest of the logit."""
    options = {"score": "slot", "output_bias": 3.0, **AS_GIVEN}
    slot, full = (tiny_lab(family)[0].learn(ROWS, path=p, **options) for p in ("auto", "full"))
    pd.testing.assert_frame_equal(slot.score(TESTS), full.score(TESTS), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "loss"), [("bert", "slot"), ("bert", "authors"), ("llama", "sentence")]
)
def test_a_seed_does_not_depend_on_its_company(run, saved, three, family, loss):
    options = {"model": saved(family), "loss": loss, "controls": True, "robustness": False}
    options |= {"analogy": False, "selection": "last"}
    among = run(three, seeds=3, **options).items.query("seed == 2 and contrast == 'noun-verb'")
    alone = run(three, seeds=1, first_seed=2, contrast="noun-verb", batch_size=1, **options).items
    scores = ["condition", "item", "margin", "logprob"]
    pd.testing.assert_frame_equal(among[scores].reset_index(drop=True), alone[scores], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "loss"),
    [("bert", "slot"), ("roberta", "sentence"), ("gemma2", "sentence"), ("gpt_neox", "sentence")],
)
@pytest.mark.parametrize("per_token", [False, True])
def test_named_words_and_minimal_pairs(tiny_lab, family, loss, per_token):
    lab, model, tokenizer = tiny_lab(family)
    options = {"loss": loss, "weight_decay": 0.5, **AS_GIVEN}
    start, words = (lab.learn(PAIRS, condition=c, **options) for c in ("untrained", "trained"))
    assert sorted(words.names) == ["daxes", "wug", "wugs"]
    plain = compare.plain_for(start, model, tokenizer)
    list(plain.train(plain.exposure_loss(compare.exposures(PAIRS), loss == "slot"), 0.01, 6, 0.5))
    np.testing.assert_allclose(words.value.stacked()[0], plain.vectors, atol=1e-3)
    reduce = torch.mean if per_token else torch.sum
    for row in words.score(PAIRS[2:], per_token=per_token).itertuples():
        good, bad = (reduce(plain.token_scores(s)).item() for s in (row.sentence, row.bad))
        assert (row.logprob, row.margin) == pytest.approx((good, good - bad), abs=1e-3)


def test_a_blank_beside_a_visible_word(tiny_lab):
    lab, model, tokenizer = tiny_lab("bert")
    rows = [("train", "noun", "the {wug} sees it."), ("train", "verb", "a cat {dax} it.")]
    rows = compare.frame([*rows, ("test", "noun", "a fox {dax} the ___.")])
    words = lab.learn(rows, **AS_GIVEN)
    plain = compare.plain_for(words, model, tokenizer)
    wug, dax = (plain.token_scores(f"a fox {{dax}} the {{{w}}}.", True)[1] for w in ("wug", "dax"))
    assert words.score(rows[2:]).margin[0] == pytest.approx((wug - dax).item(), abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_in_context(tiny_lab, family):
    lab, model, tokenizer = tiny_lab(family)
    words = lab.learn(ROWS, condition="in-context", seeds=1)
    plain, context = compare.plain_for(words, model, tokenizer), " ".join(compare.exposures(ROWS))
    for row in words.score(TESTS).itertuples():
        texts = {w: f"{context} {row.sentence.replace('___', f'{{{w}}}')}" for w in words.names}
        scores = {w: plain.token_scores(text, plain.masked) for w, text in texts.items()}
        scores = {w: (s[-1] if plain.masked else s.sum()).item() for w, s in scores.items()}
        expected = scores.pop(row.category) - max(scores.values())
        assert row.margin == pytest.approx(expected, abs=1e-3)


def test_swapped_is_training_on_the_other_exposure(tiny_lab):
    lab, model, tokenizer = tiny_lab("bert")
    start, swapped = (lab.learn(ROWS, condition=c, **AS_GIVEN) for c in ("untrained", "swapped"))
    noun, verb = compare.exposures(ROWS)
    plain = compare.plain_for(start, model, tokenizer)
    exchanged = [noun.replace("{noun}", "{verb}"), verb.replace("{verb}", "{noun}")]
    list(plain.train(plain.exposure_loss(exchanged, True), 0.01, 6))
    np.testing.assert_allclose(swapped.value.stacked()[0], plain.vectors, atol=1e-4)


def test_the_authors_protocol(tiny_lab):
    """The stock masked-LM loss with dropout on, given the same random numbers."""
    lab, model, tokenizer = tiny_lab("bert")
    options = AS_GIVEN | {"loss": "authors", "steps": 25}
    start, words = (lab.learn(ROWS, condition=c, **options) for c in ("untrained", "trained"))
    plain = compare.plain_for(start, model, tokenizer)
    plain.model.train()
    ordinary = range(6, len(tokenizer))

    def loss(step):
        rng = named_rng("masks", "noun-verb", 0, step)
        ids = [plain.encode(sentence)[0] for sentence in compare.exposures(ROWS)]
        batch = tokenizer.pad({"input_ids": ids}, return_tensors="pt")
        labels = torch.full_like(batch.input_ids, -100)
        for row, size in enumerate(batch.attention_mask.sum(1)):
            for place in range(1, size - 1):
                if rng.random() < 0.15:
                    labels[row, place] = batch.input_ids[row, place]
                    if (fate := rng.random()) < 0.8:
                        batch.input_ids[row, place] = tokenizer.mask_token_id
                    elif fate < 0.9:
                        batch.input_ids[row, place] = ordinary[rng.integers(len(ordinary))]
        if (labels < 0).all():
            return plain.tables[0].sum() * 0
        torch.manual_seed(int(rng.integers(2**31)))
        return plain.model(**batch, labels=labels).loss

    list(plain.train(loss, 0.01, 25, clip=1.0))
    np.testing.assert_allclose(words.value.stacked()[0], plain.vectors, atol=1e-3)


def test_pretokenised_sentences_are_closed_up_for_causal_models(tiny_lab):
    words = tiny_lab("gpt2")[0].learn("a {wug} sees it.", seeds=1)
    natural, closed = words.score(["the {wug} is old, now.", "the {wug} is old , now ."]).logprob
    assert natural == pytest.approx(closed, abs=1e-4)
    assert abs(words.score("the {wug} is old , now .", detokenize=False).logprob[0] - natural) > 0.1


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_batch_is_halved_when_memory_runs_out(family, monkeypatch):
    lab = wuglab.Lab(*tiny.make(family))
    options = AS_GIVEN | {"seeds": 4, "path": "full"}
    roomy, states = lab.learn(ROWS, **options).score(TESTS), lab.model.network.states

    def cramped(ids, *rest, **more):
        if len(ids) > most or ids.numel() > 16 * most:  # A tree is one long row.
            raise torch.OutOfMemoryError("CUDA out of memory")
        return states(ids, *rest, **more)

    monkeypatch.setattr(lab.model.network, "states", cramped)
    most = 3
    pd.testing.assert_frame_equal(lab.learn(ROWS, **options).score(TESTS), roomy, atol=1e-4)
    most = 0
    with pytest.raises(wuglab.InputError, match="ran out of memory. Try --dtype"):
        lab.learn(ROWS, **options)

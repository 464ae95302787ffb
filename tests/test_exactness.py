"""Both paths against the plain implementation, on tiny models of every family."""

import compare
import numpy as np
import pandas as pd
import pytest
import tiny
import torch

from wuglab.learning.training import learn
from wuglab.models.batches import can_share_prefixes
from wuglab.models.loading import load_model
from wuglab.seeding import named_rng
from wuglab.study.settings import Settings

PAIRS = [
    ("train", "singular", "this {wug} likes it. the {wug} {daxes} a zebra.", ""),
    ("train", "plural", "two {wugs} are here and we saw a {wug} now.", ""),
    ("test", "singular", "the {wug} is old.", "the {wug} are old."),
    ("test", "singular", "a {wug} {daxes} the {wugs}.", "a {wugs} {daxes} the {wug} and a yak."),
    ("test", "plural", "the {wugs} are small.", "the {wugs} is small."),
    ("test", "plural", "{wugs} are here.", "dog are here."),
]
PAIR_HEADER = ("split", "category", "good", "bad")


@pytest.mark.parametrize("family", tiny.MASKED + tiny.CAUSAL)
@pytest.mark.parametrize("score", ["slot", "sentence"])
def test_vectors_and_margins(run, study, family, score):
    model, tokenizer = tiny.make(family)
    options = {"score": score, "loss": score, "rates": [0.003, 0.02], "paper_only": True}
    results = run(study, model=model, tokenizer=tokenizer, steps=10, **options)
    assert results.manifest["path"] == ("slot" if score == "slot" else "full")
    compare.assert_exact(results, model, tokenizer, seed=1)


@pytest.mark.parametrize("family", [f for f in tiny.CAUSAL if f != "bloom"])
def test_prefixes_are_shared(family):
    assert can_share_prefixes(load_model(Settings(), *tiny.make(family)).network)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_three_categories(run, three, family):
    model, tokenizer = tiny.make(family)
    results = run(three, model=(model, tokenizer), contrast="Verb-adj-noun", rates=0.02)
    assert set(results.summary.contrast) == {"adj-noun-verb"}
    np.testing.assert_allclose(results.summary.chance, 1 / 3, atol=1e-6)
    compare.assert_exact(results, model, tokenizer)


def test_selection_is_the_best_on_dev_and_the_latest_on_a_tie():
    """The dev scores are planted, so that rounding cannot decide the choice."""
    planted = np.full((5, 2, 3), 0.5)  # [steps from 0, rates, seeds]
    planted[0] = 1.0  # The start is never a candidate.
    planted[2, 0, 0] = 0.9
    planted[[1, 3], [1, 0], 1] = 0.8
    scores = iter(planted)

    def objective(vectors, step):
        return torch.zeros(vectors.shape[:2]), -torch.ones_like(vectors)

    settings = Settings(steps=4, rates=(0.01, 0.3), dev_every=1, optimizer="sgd")
    start = np.zeros((3, 1, 1, 1))
    learned = learn(start, objective, lambda vectors: next(scores), settings, lambda *_: None)
    assert (list(learned.step), list(learned.rate)) == ([2, 3, 4], [0.01, 0.01, 0.3])
    np.testing.assert_allclose(learned.vectors.ravel(), [0.02, 0.03, 1.2], rtol=1e-5)


def test_test_items_do_not_influence_training(run, saved, tmp_path):
    tables = [tiny.write_table(tmp_path / f"{n}.csv", tiny.rows(test=n)) for n in (2, 9)]
    first, second = (run(table, model=saved("bert")) for table in tables)
    np.testing.assert_allclose(*(compare.vectors(r, "trained") for r in (first, second)), atol=1e-5)


def test_without_dev_items_the_last_step_at_the_highest_rate(run, saved, tmp_path):
    results = run(tiny.write_table(tmp_path / "s.csv", tiny.rows(dev=0)), model=saved("bert"))
    chosen = results.trajectories.query("selected == 1")
    assert set(zip(chosen.rate, chosen.step, strict=True)) == {(0.01, 6)}


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "gpt_neox"])
def test_slot_path_and_full_path_agree(run, study, saved, family):
    slot, full = (run(study, model=saved(family), score="slot", path=p) for p in ("auto", "full"))
    assert (slot.manifest["path"], full.manifest["path"]) == ("slot", "full")
    pd.testing.assert_frame_equal(slot.items, full.items, atol=1e-4)
    pd.testing.assert_frame_equal(slot.trajectories, full.trajectories, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "loss"), [("bert", "slot"), ("bert", "authors"), ("llama", "sentence")]
)
def test_a_seed_does_not_depend_on_its_company(run, saved, three, family, loss):
    options = {"model": saved(family), "loss": loss, "controls": True, "robustness": False}
    among = run(three, seeds=3, **options).items.query("seed == 2 and contrast == 'noun-verb'")
    alone = run(three, seeds=1, first_seed=2, contrast="noun-verb", batch_size=1, **options).items
    pd.testing.assert_frame_equal(among.reset_index(drop=True), alone, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "loss"),
    [("bert", "slot"), ("roberta", "sentence"), ("gemma2", "sentence"), ("gpt_neox", "sentence")],
)
@pytest.mark.parametrize("per_token", [False, True])
def test_named_words_and_minimal_pairs(run, tmp_path, family, loss, per_token):
    model, tokenizer = tiny.make(family)
    table = tiny.write_table(tmp_path / "pairs.csv", PAIRS, PAIR_HEADER)
    results = run(table, model=(model, tokenizer), loss=loss, per_token=per_token, weight_decay=0.5)
    assert sorted(results.manifest["contrasts"][0]["words"]) == ["daxes", "wug", "wugs"]
    plain = compare.retrain(results, model, tokenizer)
    np.testing.assert_allclose(compare.vectors(results, "trained"), plain.vectors, atol=1e-3)
    reduce = torch.mean if per_token else torch.sum
    for row in compare.items(results).itertuples():
        good, bad = (reduce(plain.token_scores(s)).item() for s in (row.sentence, row.bad))
        assert row.margin == pytest.approx(good - bad, abs=1e-3)


def test_a_blank_beside_a_visible_word(run, tmp_path):
    model, tokenizer = tiny.make("bert")
    rows = [("train", "noun", "the {wug} sees it."), ("train", "verb", "a cat {dax} it.")]
    rows += [("test", "noun", "a fox {dax} the ___."), ("test", "verb", "the {wug} ___ a cow.")]
    results = run(tiny.write_table(tmp_path / "s.csv", rows), model=(model, tokenizer))
    plain = compare.plain_for(results, model, tokenizer, "trained")
    wug, dax = (plain.token_scores(f"a fox {{dax}} the {{{w}}}.", True)[1] for w in ("wug", "dax"))
    assert compare.items(results).margin.iloc[0] == pytest.approx((wug - dax).item(), abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_in_context(run, study, family):
    model, tokenizer = tiny.make(family)
    results = run(study, model=(model, tokenizer), in_context=True)
    plain, context = (
        compare.plain_for(results, model, tokenizer),
        " ".join(compare.exposures(results)),
    )
    for row in compare.items(results, "in-context").itertuples():
        texts = {
            w: f"{context} {row.sentence.replace('___', f'{{{w}}}')}" for w in ("noun", "verb")
        }
        scores = {w: plain.token_scores(text, plain.masked) for w, text in texts.items()}
        scores = {w: (s[-1] if plain.masked else s.sum()).item() for w, s in scores.items()}
        assert row.margin == pytest.approx(
            scores.pop(row.category) - max(scores.values()), abs=1e-3
        )


def test_swapped_is_training_on_the_other_exposure(run, study):
    model, tokenizer = tiny.make("bert")
    results = run(study, model=(model, tokenizer), selection="last")
    noun, verb = compare.exposures(results)
    plain = compare.plain_for(results, model, tokenizer)
    exchanged = [noun.replace("{noun}", "{verb}"), verb.replace("{verb}", "{noun}")]
    list(plain.train(plain.exposure_loss(exchanged, True), 0.01, 6))
    np.testing.assert_allclose(compare.vectors(results, "swapped"), plain.vectors, atol=1e-4)


def test_the_authors_protocol(run, study):
    """The stock masked-LM loss with dropout on, given the same random numbers."""
    model, tokenizer = tiny.make("bert")
    results = run(
        study, model=(model, tokenizer), loss="authors", selection="last", steps=25, rates=0.01
    )
    plain = compare.plain_for(results, model, tokenizer)
    plain.model.train()
    ordinary = range(6, len(tokenizer))

    def loss(step):
        rng = named_rng("masks", "noun-verb", 0, step)
        batch = tokenizer.pad(
            {"input_ids": [plain.encode(s)[0] for s in compare.exposures(results)]},
            return_tensors="pt",
        )
        labels = torch.full_like(batch.input_ids, -100)
        for row, size in enumerate(batch.attention_mask.sum(1)):
            for place in range(1, size - 1):
                if rng.random() < 0.15:
                    labels[row, place] = batch.input_ids[row, place]
                    if (fate := rng.random()) < 0.9:
                        other = (
                            tokenizer.mask_token_id
                            if fate < 0.8
                            else ordinary[rng.integers(len(ordinary))]
                        )
                        batch.input_ids[row, place] = other
        if (labels < 0).all():
            return plain.tables[0].sum() * 0
        torch.manual_seed(int(rng.integers(2**31)))
        return plain.model(**batch, labels=labels).loss

    list(plain.train(loss, 0.01, 25, clip=1.0))
    np.testing.assert_allclose(compare.vectors(results, "trained"), plain.vectors, atol=1e-3)


def test_pretokenised_sentences_are_closed_up_for_causal_models(run, saved, tmp_path):
    spaced = [(split, category, s.replace(".", " .")) for split, category, s in tiny.rows()]
    tables = [
        tiny.write_table(tmp_path / f"{n}.csv", r) for n, r in enumerate([tiny.rows(), spaced])
    ]
    natural, closed = (run(table, model=saved("gpt2")).items.margin for table in tables)
    np.testing.assert_allclose(natural, closed, atol=1e-5)
    assert not np.allclose(
        natural, run(tables[1], model=saved("gpt2"), detokenize=False).items.margin
    )

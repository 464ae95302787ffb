"""Words made from known words and from remembered states."""

import compare
import numpy as np
import plain_methods
import pytest
import tiny
import torch

from wuglab.analyses.abstraction import COUNTS

ROWS = compare.frame(tiny.rows())


@pytest.mark.parametrize("family", ["bert", "roberta", "bert-untied", "gpt2", "gpt_neox"])
@pytest.mark.parametrize(
    "exposures", [["the big ___ sees it."], ["a ___ sleeps.", "we fed this ___ now."]]
)
def test_analogy_is_the_plain_one(tiny_lab, family, exposures):
    lab, model, tokenizer = tiny_lab(family)
    words = lab.learn(exposures, condition="analogy", analogy_words=7)
    ranked, found = plain_methods.substitutes(model, tokenizer, exposures), words.analogues
    assert words.seeds == (0,)
    np.testing.assert_allclose(found.logprob, list(ranked.values())[:7], atol=1e-3)
    np.testing.assert_allclose(found.logprob, [ranked[word] for word in found.analogue], atol=1e-3)
    token_of = {word: token for token, word in plain_methods.whole_words(tokenizer).items()}
    tokens = [token_of[word] for word in found.analogue]
    tables = (model.get_input_embeddings().weight, model.get_output_embeddings().weight)
    for side, table in zip(words.value.sides, tables, strict=False):
        np.testing.assert_allclose(side[0, 0], table[tokens].mean(0).detach(), atol=1e-6)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_named_words_and_a_word_in_first_place(tiny_lab, family):
    words = tiny_lab(family)[0].learn(
        "{wug} can {dax} the {wug}.", condition="analogy", analogy_words=5
    )
    lists = words.analogues.groupby("word").analogue.agg(tuple)
    assert len(set(lists)) == 2 and np.isfinite(words.analogues.logprob).all()


def test_a_weak_prefix_gets_more_candidates(tiny_lab, monkeypatch):
    lab = tiny_lab("gpt2")[0]
    monkeypatch.setattr("wuglab.scoring.substitutes._FROM_PREFIX", 2)
    for weak, count in ((0.0, 2), (0.99, 9)):
        monkeypatch.setattr("wuglab.scoring.substitutes._WEAK", weak)
        assert (
            len(lab.learn("a ___ sleeps.", condition="analogy", analogy_words=9).analogues) == count
        )


def test_the_number_of_words_is_chosen_on_dev(tiny_lab):
    lab, dev = tiny_lab("bert")[0], ROWS[ROWS.split == "dev"]
    chosen = lab.learn(ROWS, condition="analogy", intrusion_limit=1)
    fixed = [lab.learn(ROWS, condition="analogy", analogy_words=n) for n in (10, 30, 100)]
    assert chosen.score(dev).correct.mean() == max(
        words.score(dev).correct.mean() for words in fixed
    )


def test_init_analogy_starts_there(tiny_lab):
    lab = tiny_lab("gpt_neox")[0]
    start = lab.learn(ROWS, condition="untrained", init="analogy", seeds=2).value.stacked()
    np.testing.assert_allclose(
        start[1], lab.learn(ROWS, condition="analogy").value.stacked()[0], atol=1e-6
    )


def test_memory_is_the_exposures_state_and_stops_at_its_limit(tiny_lab, tmp_path):
    lab, model, tokenizer = tiny_lab("bert")
    (tmp_path / "o.txt").write_text(ordinary := "we saw the dog in the sun now.")
    options = {"ordinary_text": "o.txt", "stop_probability": 0.1, "intrusion_limit": 1}
    words = lab.learn("the big {wug} sees it.", condition="memory", **options)
    plain = compare.plain_for(words, model, tokenizer)
    state = plain_methods.read(plain, tokenizer.encode("the big [MASK] sees it."))[0][3]
    mean = torch.nn.functional.normalize(
        plain_methods.in_ordinary_text(plain, [ordinary])[0], dim=0
    )
    added = torch.tensor(words.vectors["wug"][0] - lab.model.vocabulary.mean[0]).float()
    assert torch.cosine_similarity(added, state - (state @ mean) * mean, 0) > 0.9999
    assert plain.token_scores("the big {wug} sees it.", True).exp().item() == pytest.approx(
        0.1, abs=1e-3
    )


def test_words_kept_apart_have_their_probabilities_summed(run, tiny_lab):
    lab, model, tokenizer = tiny_lab("bert")
    results = run(ROWS, model=lab, analogy_words=COUNTS[2], robustness=False)
    assert set(results.items.query("condition == 'analogy'").seed) == {0}
    lists = results.analogues.groupby("word").analogue.agg(tokenizer.convert_tokens_to_ids)
    gaps = []
    for row in ROWS[ROWS.split == "test"].itertuples():
        ids = tokenizer.encode(row.sentence.replace("___", "[MASK]"))
        found = model(torch.tensor([ids])).logits[0, ids.index(tokenizer.mask_token_id)].softmax(-1)
        sums = {word: found[tokens].sum().item() for word, tokens in lists.items()}
        gaps.append(np.log(sums.pop(row.category) / sums.popitem()[1]))
    curve = results.abstraction.set_index(["form", "words"]).accuracy
    gaps = np.array(gaps)
    assert (gaps > 1e-3).mean() - 1e-6 <= curve["apart", 10] <= (gaps > -1e-3).mean() + 1e-6
    assert curve["averaged", 10] == pytest.approx(
        results.accuracy_table().loc["analogy"].item(), abs=1e-6
    )

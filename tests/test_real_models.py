"""Pretrained models: exactness, agreement with minicons, and the paper's result."""

import compare
import numpy as np
import pandas as pd
import plain_text
import pytest
import tiny
import torch
import transformers as tf
from minicons import scorer

import wuglab
from wuglab.treebank.reading import read_treebank

pytestmark = pytest.mark.real

BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"
PYTHIA, CHAT = "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct"
PAIRS = [
    ("train", "one", "This {wug} sleeps.", ""),
    ("train", "two", "Two {wugs} sleep.", ""),
    ("test", "one", "The {wug} symbolises hope.", "The {wug} symbolise hope."),
    ("test", "two", "A doctor fed several {wugs}, then left.", "A doctor fed one {wugs}."),
]


def test_bert_is_exact():
    model, tokenizer = (
        tf.AutoModelForMaskedLM.from_pretrained(BERT),
        tf.AutoTokenizer.from_pretrained(BERT),
    )
    rows = compare.frame(tiny.rows(dev=0, test=4))
    compare.assert_exact(wuglab.Lab(model), rows, model, tokenizer, rate=0.01, steps=10)


def test_pythia_with_its_huge_logits_matches_and_does_not_hang_on_the_batch(faults):
    rows = pd.read_csv(faults / "pairs.csv")
    alone, words = (wuglab.Lab(PYTHIA, batch_size=n).learn(rows, seeds=6) for n in (1, 128))
    found = words.score(rows[2:])
    # Training magnifies the model's rounding in a few seeds, and which ones depends on the CPU.
    assert (found.margin - alone.score(rows[2:]).margin).abs().median() < 0.1
    same_words = wuglab.Lab(PYTHIA, batch_size=1).words(words.vectors)
    np.testing.assert_allclose(found.margin, same_words.score(rows[2:]).margin, atol=0.05)
    model = tf.AutoModelForCausalLM.from_pretrained(PYTHIA).float()
    plain = compare.plain_for(words, model, tf.AutoTokenizer.from_pretrained(PYTHIA))
    for row in found.query("seed == 0").itertuples():  # Within its own float32 rounding.
        assert row.logprob == pytest.approx(plain.token_scores(row.sentence).sum().item(), abs=0.05)
    with pytest.raises(wuglab.InputError, match="in bfloat16"):
        wuglab.Lab(PYTHIA, dtype="bfloat16")


@pytest.mark.parametrize("name", [BERT, GPT2])
def test_the_default_words_leave_an_exported_model_intact(run, shared, name):
    """Measured on stock `transformers`, in text that training never saw."""
    results = run(wuglab.new("mine"), model=name, steps=70, seeds=1, paper_only=True)
    model, tokenizer = results.export()
    rng, shares = np.random.default_rng(0), []
    texts = [sentence.text for sentence in read_treebank(shared / "ud" / "en_ewt-ud-test.conllu")]
    for text in rng.choice([text for text in texts if 20 < len(text) < 100], 60):
        ids = tokenizer.encode(text if name == BERT else tokenizer.bos_token + text)
        places = range(len(ids))
        if name == BERT:
            places = [rng.integers(1, len(ids) - 1)]
            ids[places[0]] = tokenizer.mask_token_id
        with torch.no_grad():
            shares += (
                model(torch.tensor([ids])).logits[0, places].softmax(-1)[:, -2:].sum(1).tolist()
            )
    assert np.mean(shares) < 0.005
    assert results.accuracy_table().loc["trained"].item() > 0.7


def test_a_chat_model_answers_and_scores_as_the_stock_one():
    model = tf.AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.float32)
    words = wuglab.Lab(CHAT).learn("She played a sonata on the {wug}.", seeds=1, steps=5)
    plain = compare.plain_for(words, model, tf.AutoTokenizer.from_pretrained(CHAT))
    question, answer = "What is a {wug}?", "A {wug} is a kind of instrument."
    rows = pd.DataFrame({"context": [question], "sentence": [answer]})
    for system in (None, "You are a dictionary."):
        expected = plain_text.answer_score(plain, question, answer, system)
        scores = words.score(rows, chat=True, system=system)
        assert scores.logprob[0] == pytest.approx(expected, abs=1e-3)
    ids = plain_text.with_words(plain, plain_text.rendered(plain, question))
    expected = plain_text.squeezed(plain, plain_text.greedy(plain, ids, 8))
    assert "".join(words.generate(question, chat=True, max_tokens=8).text[0].split()) == expected


def test_surprisals_agree_with_minicons_under_its_own_breaks(monkeypatch):
    """Its correction counts no line break and no end of the text as a break between words."""
    sentences = [
        "The keys to the wheelbarrow, she said, are lost.",
        "While he ate the soup boiled.",
    ]
    lab, judge = wuglab.Lab(GPT2), scorer.IncrementalLMScorer(GPT2)

    def gaps(correction):
        options = {"bos_token": True, "surprisal": True, "base_two": True}
        theirs = []
        for sentence in sentences:
            tokens = judge.token_score(sentence, bow_correction=correction, decode=False, **options)
            for place, (token, bits) in enumerate(tokens[0][1:]):
                theirs += [0.0] if token.startswith("Ġ") or not place else []
                theirs[-1] += bits
        return np.abs(lab.surprisal(sentences, correction=correction).surprisal - theirs)

    assert gaps(False).max() < 1e-3 and gaps(True).max() > 0.1
    monkeypatch.setattr(lab.model.encoder, "spaced", judge.bow_subword_idx)
    monkeypatch.setattr("wuglab.scoring.surprisal.ends_of_text", lambda *_: ())
    assert gaps(True).max() < 1e-3


def test_plain_sentences_agree_with_minicons(run):
    study = wuglab.new("mine", "ity-ness")
    rows = wuglab.run(study, quiet=True).items
    judge = scorer.IncrementalLMScorer(GPT2)
    for column, ours in ((rows.sentence, rows.logprob), (rows.bad, rows.logprob_other)):
        theirs = judge.conditional_score(
            list(rows.context), list(column), reduction=lambda s: s.sum().item(), bos_token=True
        )
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("name", [BERT, GPT2])
def test_sentence_scores_agree_with_minicons(run, tmp_path, name):
    study = tiny.write_table(tmp_path / "s.csv", PAIRS, ("split", "category", "good", "bad"))
    results = run(study, model=name, seeds=1, steps=3, paper_only=True)
    results.export("out")
    if name == BERT:
        judge, options = scorer.MaskedLMScorer("out"), {"PLL_metric": "within_word_l2r"}
        judge.tokenizer.batch_encode_plus = judge.tokenizer  # minicons calls it by its old name.
    else:
        judge, options = scorer.IncrementalLMScorer("out"), {"bos_token": True}
    rows = compare.items(results)
    good, bad = (
        judge.sequence_score(
            list(column.str.replace("[{}]", "", regex=True)), lambda s: s.sum().item(), **options
        )
        for column in (rows.sentence, rows.bad)
    )
    np.testing.assert_allclose(rows.margin, np.subtract(good, bad), atol=1e-3)


def test_the_largest_built_in_studys_page_fits_in_an_email(shared):
    results = wuglab.run(shared / "kim-smolensky", quiet=True, exposure_sets=10)
    assert 1e6 < (results.path / "report.html").stat().st_size < 10e6


def test_the_paper_on_bert_base(run, shared):
    results = run(shared / "kim-smolensky", seeds=20, steps=70, robustness=False)
    table, summary = results.accuracy_table(), results.summary
    assert table.shape[1] == 6
    assert summary.query("condition in ['trained', 'region']").ci_low.min() > 0.5
    assert table.loc["trained"].mean() >= 0.85
    assert table.loc["analogy"].mean() >= 0.90
    assert results.intrusion.query("condition in ['trained', 'analogy']").intrusion.max() < 0.005
    assert table.loc["region"].mean() >= 0.80
    for condition in ("untrained", "shuffled", "random-plane"):
        assert table.loc[condition].mean() == pytest.approx(0.5, abs=0.05)
    assert summary.query("condition == 'swapped'").ci_high.max() < 0.5
    assert table.loc["centroid"].min() > 0.9

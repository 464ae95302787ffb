"""Pretrained models: exactness, agreement with minicons, and the paper's result."""

import compare
import numpy as np
import pytest
import tiny
import transformers as tf
from minicons import scorer

pytestmark = pytest.mark.real

BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"
PAIRS = [
    ("train", "one", "This {wug} sleeps.", ""),
    ("train", "two", "Two {wugs} sleep.", ""),
    ("test", "one", "The {wug} symbolises hope.", "The {wug} symbolise hope."),
    ("test", "two", "A doctor fed several {wugs}, then left.", "A doctor fed one {wugs}."),
]


def test_bert_is_exact(run, tmp_path):
    model = tf.AutoModelForMaskedLM.from_pretrained(BERT)
    study = tiny.write_table(tmp_path / "s.csv", tiny.rows(dev=0, test=4))
    results = run(study, model=model, steps=20, paper_only=True)
    compare.assert_exact(results, model, tf.AutoTokenizer.from_pretrained(BERT))


def test_pythia_with_its_huge_logits_is_accepted_and_matches(run, tmp_path):
    name = "EleutherAI/pythia-70m"
    model = tf.AutoModelForCausalLM.from_pretrained(name).float()
    results = run(tiny.write_table(tmp_path / "s.csv", tiny.rows(dev=0, test=3)), model=name)
    plain = compare.plain_for(results, model, tf.AutoTokenizer.from_pretrained(name), "trained")
    rows = compare.items(results)
    margins = [plain.margin(row.sentence, row.category, False) for row in rows.itertuples()]
    np.testing.assert_allclose(rows.margin, margins, atol=0.02)  # Its own float32 rounding.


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


def test_the_paper_on_bert_base(run, shared):
    results = run(shared / "kim-smolensky", seeds=20, steps=70, resamples=2000, robustness=False)
    table, summary = results.accuracy_table(), results.summary
    assert table.shape[1] == 6
    assert summary.query("condition in ['trained', 'region']").ci_low.min() > 0.5
    assert table.loc["trained"].mean() >= 0.85
    assert table.loc["region"].mean() >= 0.80
    for condition in ("untrained", "shuffled", "random-plane"):
        assert table.loc[condition].mean() == pytest.approx(0.5, abs=0.07)
    assert summary.query("condition == 'swapped'").ci_high.max() < 0.5
    assert table.loc["centroid"].min() > 0.9

"""The baselines that need no pass of the model, against passes of the stock model."""

import compare
import numpy as np
import pandas as pd
import plain_methods
import pytest
import tiny
import torch

from wuglab.scoring.frequency import Frequencies

ORDINARY = ["we saw the dog in the sun.", "this child is very happy now.", "two cow can feed it."]


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize("categories", [("noun", "verb"), ("adj", "noun", "verb")])
def test_counterbalancing_is_exchanging_the_starts(run, tiny_lab, family, categories):
    lab, model, tokenizer = tiny_lab(family)
    rows = compare.frame(tiny.rows(categories, dev=0, test=2))
    options = {"contrast": "-".join(categories), "init": "gaussian", "paper_only": True}
    results = run(rows, model=lab, seeds=1, path="full", **options)
    plain = compare.plain_for_run(results, model, tokenizer, "untrained")
    ours, margins = results.item_summary.query("condition == 'untrained'"), []
    for _ in categories:
        plain.vectors = np.roll(plain.vectors, 1, 0)
        margins.append(
            [plain.margin(r.sentence, r.category, plain.masked) for r in ours.itertuples()]
        )
    np.testing.assert_allclose(ours.margin, np.mean(margins, 0), atol=1e-3)
    np.testing.assert_allclose(ours.accuracy, 1 / len(categories), atol=1e-5)


def test_a_pair_is_counterbalanced_only_if_exchanging_its_words_turns_it_round(run, tiny_lab):
    rows = [("train", "", "the {wug} sees a {dax}.", "")]
    rows += [
        ("test", "", "a {wug} likes {dax}.", "a {dax} likes {wug}."),
        ("test", "", "we {wug}.", "we {dax}."),
    ]
    rows += [
        ("test", "", "{wug} and {wug}.", "{wug} and {dax}."),
        ("test", "", "a {wug}.", "two {dax}."),
    ]
    results = run(compare.frame(rows), model=tiny_lab("gpt2")[0], paper_only=True)
    margins = results.item_summary.query("condition == 'untrained'").margin
    assert list(margins == 0) == [True, True, False, False]


@pytest.mark.parametrize("per_token", [False, True])
def test_the_frequent_start_is_the_start_with_a_higher_bias(
    run, tiny_lab, tmp_path, monkeypatch, per_token
):
    lab, model, tokenizer = tiny_lab("bert")
    monkeypatch.setattr(Frequencies, "_other_places", None)
    (tmp_path / "o.txt").write_text("\n".join(ORDINARY))
    rows = [
        ("train", "", "the {wug} sees it."),
        ("test", "", "a {wug} is here."),
        ("test", "", "{wug} and {wug}."),
    ]
    options = {
        "ordinary_text": "o.txt",
        "output_bias": -8,
        "rates": [0.005],
        "per_token": per_token,
    }
    results = run(compare.frame(rows), model=lab, steps=15, paper_only=True, **options)
    start, end = (
        compare.plain_for_run(results, model, tokenizer, c) for c in ("untrained", "trained")
    )
    before, after = (plain_methods.in_ordinary_text(own, ORDINARY)[1] for own in (start, end))
    assert after / before > 1.5
    start.model.get_output_embeddings().bias.data[-1] += torch.log(after / before)[0]
    ours = compare.items(results)
    scores = [start.token_scores(sentence) for sentence in ours.sentence]
    expected = [float(own.mean() if per_token else own.sum()) for own in scores]
    np.testing.assert_allclose(ours.as_frequent, expected, atol=2e-3)


def test_a_prompt_that_only_repeats_a_word_has_its_own_frequency(run, tiny_lab):
    rows = pd.DataFrame(
        {
            "split": ["train", "test", "test"],
            "sentence": ["the {wug} sees it.", "a {wug} is here.", "we saw {wug}."],
        }
    )
    items = run(rows, model=tiny_lab("gpt2")[0], in_context=True, paper_only=True).items.set_index(
        "condition"
    )
    moved = items.as_frequent["in-context"].to_numpy() - items.logprob["no-prompt"].to_numpy()
    assert np.abs(moved).min() > 1e-3
    np.testing.assert_allclose(moved[::2], moved[1::2], atol=1e-4)  # One factor in every context.

"""Learned vectors going out to a stock model, and coming in as a start."""

import compare
import numpy as np
import pytest
import safetensors.numpy
import tiny
import torch
import transformers as tf

import wuglab


@pytest.mark.parametrize("family", ["bert", "bert-untied", "roberta", "albert", "gpt2", "gpt_neox"])
def test_an_exported_model_gives_the_runs_margins(run, command, study, saved, family):
    results = run(study, model=saved(family), score="slot")
    assert command("export", results.path, "-o", "out", "--seed", 1)[0] == 0
    masked = family in tiny.MASKED
    model = (tf.AutoModelForMaskedLM if masked else tf.AutoModelForCausalLM).from_pretrained("out")
    tokenizer = tf.AutoTokenizer.from_pretrained("out")
    noun, verb = tokenizer.convert_tokens_to_ids(["<noun>", "<verb>"])
    for row in compare.items(results, seed=1).itertuples():
        ids = [0] * (not masked) + tokenizer(row.sentence.replace("___", "<noun>")).input_ids
        place = ids.index(noun)
        ids[place] = tokenizer.mask_token_id
        logits = model(torch.tensor([ids])).logits[0, place - (not masked)]
        margin = (logits[noun] - logits[verb]).item() * (1 if row.category == "noun" else -1)
        assert row.margin == pytest.approx(margin, abs=1e-4)


def test_export_refuses_another_model(run, study, saved):
    model, tokenizer = tiny.make("bert", seed=1)
    with pytest.raises(wuglab.InputError, match="no longer has the weights"):
        run(study, model=saved("bert")).export(model=model, tokenizer=tokenizer)


def test_starting_from_listed_words(run, study):
    model, tokenizer = tiny.make("bert")
    listed = {"noun": ["dog", "cat"], "verb": "sees"}
    results = run(study, model=(model, tokenizer), init="words", init_words=listed)
    ids = tokenizer.convert_tokens_to_ids(["dog", "cat", "sees"])
    dog, cat, sees = model.get_input_embeddings().weight[ids].detach().numpy()
    start = compare.vectors(results, "untrained")[:, 0]
    np.testing.assert_allclose(start, [(dog + cat) / 2, sees], atol=1e-6)


def test_starting_from_a_file(run, study, saved):
    first = run(study, model=saved("gpt_neox"))
    file = first.path / "vectors.safetensors"
    second = run(study, model=saved("gpt_neox"), init="file", init_file=file)
    np.testing.assert_array_equal(
        compare.vectors(first, "trained", 1), compare.vectors(second, "untrained", 1)
    )
    safetensors.numpy.save_file({"noun": np.zeros(3, np.float32)}, "short.safetensors")
    with pytest.raises(wuglab.InputError, match=r"'noun' must be finite, and \[32\]"):
        run(study, model=saved("bert"), init="file", init_file="short.safetensors")

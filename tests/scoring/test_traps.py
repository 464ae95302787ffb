"""Faults that people have reported against other tools for novel tokens."""

import copy

import compare
import numpy as np
import pytest
import tiny
import torch

import wuglab
from wuglab.scoring import full_path
from wuglab.scoring.outcomes import judge
from wuglab.scoring.queries import whole_sentence
from wuglab.words import Words


def loaded(family):
    return wuglab.Lab(*tiny.make(family)).model


def scores(lab, sentences, vectors, bias=0.0):
    """Each sentence's summed log-probability, with the vectors [1, sides, dim] in its blank."""
    words = lab.words(Words.from_stack(["wug"], [0], vectors[None]), output_bias=bias)
    return list(words.score(sentences).logprob)


@pytest.mark.parametrize(
    "family", ["bert", "albert", "gpt2", "gpt_neox", "gemma2", "gemma3_text", "granite"]
)
def test_a_copy_of_dog_scores_like_dog(family):
    """A tied head sees the new vector, and the embedding scale is kept."""
    lab = wuglab.Lab(*tiny.make(family))
    model = lab.model
    (dog,) = model.encoder.single(["dog"])
    vectors, bias = model.vocabulary.vectors([dog]), float(model.network.head.bias[dog])
    novel, real, other = scores(
        lab, [f"the {w} sees it." for w in ("___", "dog", "cat")], vectors, bias
    )
    assert novel == pytest.approx(real, abs=1e-4)
    assert novel != pytest.approx(other, abs=1e-2)


def test_an_untied_output_row_is_trained_whatever_the_config_says(run, study):
    model, tokenizer = tiny.make("gpt_neox")
    model.config.tie_word_embeddings = True
    results = run(study, model=(model, tokenizer))
    assert not results.manifest["model"]["tied"]
    assert set(results.movement.side) == {"input", "output"}
    model.config.tie_word_embeddings = False
    sentence = compare.exposures(compare.frame(tiny.rows()))[0]
    before, after = (
        compare.plain_for_run(results, model, tokenizer, c).token_scores(sentence, True)
        for c in ("untrained", "trained")
    )
    assert after > before


def test_novel_words_share_the_mean_bias_and_leave_real_logits_alone(run, study):
    model, tokenizer = tiny.make("bert")
    exported, extended = run(study, model=(model, tokenizer)).export(
        model=model, tokenizer=tokenizer
    )
    mean = model.get_output_embeddings().bias[6:].mean()
    torch.testing.assert_close(exported.get_output_embeddings().bias[-2:], mean.expand(2))
    inputs = extended("the [MASK] sleeps.", return_tensors="pt")
    torch.testing.assert_close(exported(**inputs).logits[..., :-2], model(**inputs).logits)


@pytest.mark.slow
@pytest.mark.parametrize("init", ["gaussian", "mean"])
def test_new_rows_start_distinct(run, study, saved, init):
    results = run(study, model=saved("bert"), init=init)
    starts = np.concatenate([compare.stack(results, "untrained", seed)[:, 0] for seed in (0, 1)])
    assert torch.pdist(torch.tensor(starts)).min() > 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "loss"), [("bert", "slot"), ("bert", "authors"), ("gpt2", "sentence")]
)
def test_the_callers_model_and_tokenizer_are_untouched(run, study, family, loss):
    model, tokenizer = tiny.make(family)
    model.train()
    tokenizer.backend_tokenizer.enable_truncation(4)
    weights, text = copy.deepcopy(model.state_dict()), tokenizer.backend_tokenizer.to_str()
    modules, random = repr(model), torch.get_rng_state()
    run(study, model=(model, tokenizer), loss=loss, steps=20, weight_decay=0.1)
    assert all(torch.equal(weights[name], tensor) for name, tensor in model.state_dict().items())
    assert all(p.requires_grad and p.grad is None for p in model.parameters())
    assert (model.training, repr(model)) == (True, modules)
    assert tokenizer.backend_tokenizer.to_str() == text
    assert torch.equal(random, torch.get_rng_state())


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "gpt2", "llama"])
@pytest.mark.parametrize(
    "sentence", ["The ___ sleeps.", "___ bark.", "I saw a ___.", "a ___, the ___"]
)
def test_no_stray_or_swallowed_space(family, sentence):
    model, tokenizer = tiny.make(family)
    ours = loaded(family).encoder.encode(tuple(sentence.split("___"))).ids
    real = tokenizer(sentence.replace("___", "dog")).input_ids
    real = [tokenizer.bos_token_id, *real] if family == "gpt2" else real
    assert sum(a != b for a, b in zip(ours, real, strict=True)) == sentence.count("___")
    assert sum(token < 0 for token in ours) == sentence.count("___")


def test_a_slot_inside_a_token_and_special_tokens_as_text():
    tokens = loaded("bert").encoder
    assert tokens.encode(("the Ж", "Ж sleeps")).ids.count(~0) == 1
    assert tokens.encode(("a [SEP] ", "")).ids.count(3) == 1  # 3 is [SEP].


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_novel_word_does_not_match_inside_another(run, tmp_path, family):
    model, tokenizer = tiny.make(family)
    rows = [("train", "x", "a {tor} sees a {wug} and two {wugs}.", "")]
    rows += [("test", "x", "the doctor fed two {wugs}.", "the doctor fed two {wug}.")]
    table = tiny.write_table(tmp_path / "s.csv", rows, ("split", "category", "sentence", "bad"))
    results = run(table, model=(model, tokenizer))
    plain = compare.plain_for_run(results, model, tokenizer, "trained")
    good, bad = (plain.token_scores(s).sum().item() for s in rows[1][2:])
    assert compare.items(results).margin.iloc[0] == pytest.approx(good - bad, abs=1e-3)
    exported, extended = results.export(model=model, tokenizer=tokenizer)
    ids = extended("the doctor fed two wugs.").input_ids
    real = tokenizer("the doctor fed two dog.").input_ids
    assert [a for a, b in zip(ids, real, strict=True) if a != b] == [
        extended.convert_tokens_to_ids("wugs")
    ]


def test_padding_and_unused_rows_stay_out_of_the_statistics():
    for family, odd in (("qwen2", slice(-28, None)), ("bert", slice(0, 6))):
        model, tokenizer = tiny.make(family)
        table = model.get_input_embeddings().weight.data
        table[odd] = 5.0
        rows = table[(table != 5).all(1)][5 if family == "qwen2" else 0 :]
        vocabulary = wuglab.Lab(model, tokenizer).model.vocabulary
        np.testing.assert_allclose(vocabulary.mean[0], rows.mean(0), atol=1e-5)
        np.testing.assert_allclose(vocabulary.spread[0], rows.std(0, correction=0), atol=1e-5)
    assert loaded("bert").encoder.single(["[unused0]", "[PAD]", "Ж"]) == [None] * 3


@pytest.mark.parametrize("family", ["gemma2", "cohere", "granite", "llama", "gpt2"])
def test_log_probabilities_are_the_models_own_with_one_bos(family):
    """Soft-capping and logit scales apply, and the first word is scored."""
    model, tokenizer = tiny.make(family)
    ids = torch.tensor([[0, *tokenizer("the dog sees it.", add_special_tokens=False).input_ids]])
    logits = torch.nn.functional.pad(model(ids).logits[0, :-1], (0, 1))
    own = logits.log_softmax(-1).gather(1, ids[0, 1:, None]).sum().item()
    ours = wuglab.Lab(model, tokenizer)
    assert ours.model.encoder.encode(("", " sees it.")).ids[:2] == (0, ~0)
    # The novel word joins the softmax with a logit of 0, so the stock logits get one too.
    assert scores(ours, ["the dog sees it."], np.zeros((1, len(ours.model.vocabulary.sides), 32)))[
        0
    ] == pytest.approx(own, abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "modernbert", "roberta", "gpt2", "gemma2"])
def test_padding_changes_no_score(tiny_lab, family):
    """The batch is put together here, since sentences of such lengths would be kept apart."""
    model = tiny_lab(family)[0].model
    vectors, owners = torch.tensor(model.vocabulary.vectors([20]))[None], torch.tensor([0])
    short, long = (
        whole_sentence(model.encoder, model.encoder.encode(pieces), tally=cell)
        for cell, pieces in enumerate(
            [("a ", " sees it."), ("we saw the big ", " in the sun now.")]
        )
    )

    def first_sentence(queries):
        cuts = [full_path.Cut(q, full_path.fixed_length(q, True) * model.causal) for q in queries]
        with torch.no_grad():
            found = [r.read(vectors, owners, 0) for r in full_path.readers(model.network, cuts, 99)]
        return sum(reading.values[reading.tallies == 0].sum().item() for reading in found)

    assert len(short[0].ids) < len(long[0].ids) - 3
    assert first_sentence(short) == pytest.approx(first_sentence(short + long), abs=1e-4)


def test_a_tie_counts_as_chance():
    found = np.array([[[1.0, 1, 1, 0], [1, 1, 0, 1], [1, 0, 0, 1]]])
    assert list(judge(found, 1, "chance").correct[0]) == [1 / 3, 1 / 2, 1, 0]


def test_a_word_of_several_tokens_is_left_out_and_counted(run, study, saved):
    with (study / "exemplars.csv").open("a") as file:
        file.write("verb,symbolised\nverb,dogs\n")
    results = run(study, model=saved("bert"))
    assert set(results.exemplars.word) == {*tiny.NOUNS, *tiny.VERBS}
    assert any("2 of 25 exemplars are not one token" in n for n in results.manifest["notes"])
    with pytest.raises(wuglab.InputError, match="'symbolised' is not one token"):
        run(study, model=saved("bert"), init="words", init_words=["symbolised"])


def test_words_are_not_read_as_missing_values(run, study, saved):
    results = wuglab.load(run(study, model=saved("bert")).path)
    assert {"null", "nan", "none"} <= set(results.exemplars.word)

"""Common prefixes are computed once, and every number stays that of the stock model."""

import compare
import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import transformers as tf
from hypothesis import given
from hypothesis import strategies as st

import wuglab
from wuglab.scoring.full_path import can_share_prefixes
from wuglab.scoring.queries import Query, Target
from wuglab.scoring.tries import FIXED, tries

CONTEXTS = [
    "we saw the big dog in the sun and the old cat sees a young bird now and they fed it.",
    "we saw the big {wug} in the sun and the old {dax} sees a young bird now and they fed it.",
]
SENTENCES = [f"the {n} {v} a {{wug}} now." for n in tiny.NOUNS[:4] for v in tiny.VERBS[:3]]
SENTENCES += ["the {wug} is old.", "the {wug} is old now.", "the {dax} is old.", "the dog is old."]


def two_words(lab, seeds=2):
    shape = (seeds, 2, *lab.model.vocabulary.mean.shape)
    stack = np.random.default_rng(0).normal(0, 0.3, shape)
    return lab.words(wuglab.Words.from_stack(["wug", "dax"], range(seeds), stack))


def plain_scores(words, model, tokenizer, context, sentences):
    """Of the first seed."""
    plain = compare.plain_for(words, model, tokenizer)
    skipped = len(plain.encode(context)[0]) - 1 if context else 0
    texts = (f"{context} {sentence}".strip() for sentence in sentences)
    return [plain.token_scores(text)[skipped:].sum().item() for text in texts]


@pytest.fixture
def fed(monkeypatch):
    """Watches a lab, and gives the number of tokens in each of its passes."""

    def watch(lab):
        sizes, call = [], lab.model.network._call

        def counting(ids, *rest, **more):
            sizes.append(ids.numel())
            return call(ids, *rest, **more)

        monkeypatch.setattr(lab.model.network, "_call", counting)
        return sizes

    return watch


@pytest.mark.parametrize("family", tiny.CAUSAL)
def test_how_each_family_shares(tiny_lab, family):
    network = tiny_lab(family)[0].model.network
    assert network.reads_trees == (family not in ("bloom", "gpt_neo"))
    assert can_share_prefixes(network) == (family != "bloom")


@pytest.mark.parametrize("batch_size", [1, None])
@pytest.mark.parametrize("family", tiny.CAUSAL)
def test_scores_after_a_context_longer_than_any_window(family, batch_size):
    model, tokenizer = tiny.make(family)
    words = two_words(wuglab.Lab(model, tokenizer, batch_size=batch_size))
    rows = pd.DataFrame([(c, s) for c in CONTEXTS for s in SENTENCES], columns=["c", "sentence"])
    found = words.score(rows, context="c").query("seed == 0").logprob
    expected = [plain_scores(words, model, tokenizer, c, SENTENCES) for c in CONTEXTS]
    np.testing.assert_allclose(found, np.ravel(expected), atol=1e-3)


@pytest.mark.parametrize("family", ["gemma2", "gpt_neox", "bloom", "bert"])
def test_states_and_predictions_of_many_sentences_are_those_of_each_alone(family):
    model, tokenizer = tiny.make(family)
    words = two_words(wuglab.Lab(model, tokenizer, batch_size=2))
    plain = compare.plain_for(words, model, tokenizer)
    texts = [f"{CONTEXTS[0]} {sentence}" for sentence in SENTENCES[8:-1]]
    states = words.states(texts).query("seed == 0")
    for (text, position), rows in states.groupby(["sentence", "position"]):
        ids = torch.tensor([plain.encode(text)[0]])
        layers = torch.cat(plain.model(input_ids=ids, output_hidden_states=True).hidden_states)
        np.testing.assert_allclose(np.stack(rows.state), layers[:, position], atol=1e-4)
    asked = [f"{context} the {noun} ___" for context in CONTEXTS for noun in tiny.NOUNS[:3]]
    best = words.predict(asked, 1).query("seed == 0")
    for text, row in zip(asked, best.itertuples(), strict=True):
        ids = plain.encode(text.replace("___", "{wug}"))[0]
        place = len(ids) - 2
        ids[place] = tokenizer.mask_token_id if plain.masked else ids[place]
        expected = plain._log_probabilities(ids)[place].max().item()
        assert (row.sentence, row.logprob) == (text, pytest.approx(expected, abs=1e-4))


@pytest.mark.parametrize("family", ["gemma3_text", "gpt_neox"])
def test_training_on_exposures_that_begin_alike(family):
    model, tokenizer = tiny.make(family)
    lab, exposures = wuglab.Lab(model, tokenizer, batch_size=1), SENTENCES[8:14]
    options = {"rates": [0.01], "steps": 4, "seeds": 2}
    start, end = (lab.learn(exposures, condition=c, **options) for c in ("untrained", "trained"))
    plain = compare.plain_for(start, model, tokenizer)
    list(plain.train(plain.exposure_loss(exposures, False), 0.01, 4))
    np.testing.assert_allclose(end.value.stacked()[0], plain.vectors, atol=1e-3)


@pytest.mark.parametrize("batch_size", [1, None])
def test_a_context_is_read_once(batch_size, fed):
    lab = wuglab.Lab(*tiny.make("gemma2"), batch_size=batch_size)
    words, sizes = two_words(lab, seeds=3), fed(lab)
    words.score(pd.DataFrame({"c": CONTEXTS[0], "sentence": SENTENCES}), context="c")
    pieces = [f"{CONTEXTS[0]} {s}".replace("dax", "wug").split("{wug}") for s in SENTENCES]
    texts = [lab.model.encoder.encode(tuple(own)).ids[:-1] for own in pieces]
    texts[-2] = tuple(~1 if token < 0 else token for token in texts[-2])
    prefixes = {ids[: end + 1] for ids in texts for end in range(len(ids))}
    least = sum(3 if min(prefix) < 0 else 1 for prefix in prefixes)
    # Between passes only keys and values are handed on, so a few scored tokens are read again.
    assert least <= sum(sizes) <= least * (1.25 if batch_size else 1)


def test_a_prompt_with_novel_words_is_read_once_for_each_seed(fed):
    lab = wuglab.Lab(*tiny.make("gpt2"))
    bare = two_words(lab, seeds=3)
    prompted, sizes = lab.words(bare.value.with_context(CONTEXTS[1])), fed(lab)
    prompted.score(SENTENCES)
    assert sum(sizes) < 3 * (len(CONTEXTS[1].split()) + 5 * len(SENTENCES))
    sizes.clear()
    prompted.predict([f"the {noun} ___" for noun in tiny.NOUNS])
    assert sum(sizes) < 3 * (len(CONTEXTS[1].split()) + 2 * len(tiny.NOUNS))


def test_a_long_text_does_not_change_how_short_ones_are_placed():
    """LongRoPE switches to other frequencies for a whole pass, once any position is past 16."""
    _, tokenizer = tiny.make("llama")
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    size = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    size |= {"vocab_size": len(tokenizer), "intermediate_size": 48, "initializer_range": 0.3}
    size |= {"max_position_embeddings": 64, "original_max_position_embeddings": 16}
    torch.manual_seed(0)
    config = tf.Phi3Config(**size, rope_parameters=rope, pad_token_id=1, eos_token_id=2)
    model = tf.AutoModelForCausalLM.from_config(config).eval()
    words = two_words(wuglab.Lab(model, tokenizer))
    texts = ["we saw the big {wug}.", *CONTEXTS]
    assert words.model.network.reads_trees
    found = words.score(texts).query("seed == 0").logprob
    np.testing.assert_allclose(found, plain_scores(words, model, tokenizer, "", texts), atol=1e-3)


def test_a_model_that_scales_attention_by_the_place_in_the_row():
    _, tokenizer = tiny.make("llama")
    size = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "head_dim": 8}
    size |= {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "initializer_range": 0.3}
    size |= {"intermediate_size": 48, "intermediate_size_mlp": 48, "num_local_experts": 2}
    torch.manual_seed(0)
    config = tf.Llama4TextConfig(**size, no_rope_layers=[1, 0], floor_scale=24, attn_scale=1.0)
    model = tf.AutoModelForCausalLM.from_config(config).eval()
    words = two_words(wuglab.Lab(model, tokenizer))
    texts = [*SENTENCES, *(f"{CONTEXTS[0]} {sentence}" for sentence in SENTENCES[:2]), CONTEXTS[1]]
    found = words.score(texts).query("seed == 0").logprob
    np.testing.assert_allclose(found, plain_scores(words, model, tokenizer, "", texts), atol=1e-3)


@given(
    st.lists(st.tuples(st.lists(st.integers(-2, 2), max_size=6), st.integers(0, 2)), min_size=1),
    st.integers(1, 30),
)
def test_every_target_ends_its_own_path(texts, most_nodes):
    queries = [
        Query((9, *ids), (Target(len(ids), 0, number),), owner)
        for number, (ids, owner) in enumerate(texts)
    ]
    tallies, before = [], None
    for trie in tries(queries, most_nodes):
        nodes = list(zip(trie.parents, trie.tokens, trie.owners, strict=True))
        assert len(set(nodes)) == len(nodes)
        for node, owner, target in trie.targets:
            path, query = [], queries[target.tally]
            assert trie.owners[node] == (owner if query.sees_words else FIXED)
            while node >= 0:
                path, node = [trie.tokens[node], *path], trie.parents[node]
            assert (tuple(path), owner) == (query.ids, query.owner)
            tallies.append(target.tally)
        if len(trie.inherited):
            handed_on = before.tokens[before.owners == FIXED][trie.inherited]
            assert list(handed_on) == list(trie.tokens[: len(handed_on)])
        before = trie
    assert sorted(tallies) == list(range(len(queries)))

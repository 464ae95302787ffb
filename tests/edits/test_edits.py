"""Each edit, in each use, against a plain hook on the stock model."""

import copy
from contextlib import contextmanager

import numpy as np
import pandas as pd
import plain_edits
import plain_text
import pytest
import tiny
import torch
import transformers

import wuglab
from wuglab import Edit, InputError
from wuglab.models.blocks import find_blocks

SENTENCES = ["the old {wug} sees a {dax} now.", "{dax} can feed the big red cow.", "we saw a dog."]
NEAR = {"atol": 1e-3, "rtol": 0}


def cases(width, layers, scale=1.0):
    """Each as the plain hook takes it. `value` and `along` have a row for each of two seeds."""
    rng = np.random.default_rng(1)
    state, one, three = (scale * rng.normal(size=(2, *n, width)) for n in ((), (), (3,)))
    middle, last = layers // 2, layers - 1
    return [
        ("set", 0, "wug", state, None),
        ("set", middle, 2, state, three),
        ("add", middle, None, state, None),
        ("add", last, 3, state[[0, 0]], None),
        ("remove", middle, "dax", None, three),
        ("remove", last, None, None, one[[0, 0]]),
        ("take", 0, "wug", ["dax"] * 2, one),
        ("take", middle, None, ["dog"] * 2, three),
        ("take", middle, "dax", ["wug"] * 2, None),
        ("take", middle, 4, ["cat"] * 2, None),
    ]


def as_edit(kind, layer, at, value, along):
    along = along if along is None or along.ndim == 3 else along[:, None]
    if kind == "remove":
        return Edit.remove(layer, along, at=at)
    if kind == "add":
        return Edit.add(layer, value, at=at)
    if kind == "take":
        value = f"{{{value[0]}}}" if value[0] in ("wug", "dax") else value[0]
    return getattr(Edit, kind)(layer, value, along=along, at=at)


@contextmanager
def plainly(plains, kind, layer, at, value, along):
    def hooked(seed):
        plain, own = plains[seed], (None if v is None else v[seed] for v in (value, along))
        plain.unhooked = getattr(plain, "unhooked", None) or copy.deepcopy(plain.model)
        change = plain_edits.change_of(plain, plain.unhooked, kind, layer, at, *own)
        return plain_edits.hooked(plain.model, layer, change)

    with torch.no_grad(), hooked(0), hooked(1):
        yield


def plain_scores(plains, sentences=SENTENCES):
    return [plain.token_scores(text).sum().item() for text in sentences for plain in plains]


def assert_scores_as_plain(words, plains, scale=1.0, sentences=SENTENCES):
    blocks, unedited = words.model.blocks, plain_scores(plains, sentences)
    listed = cases(blocks.width, blocks.count, scale)
    edits = {number: as_edit(*case) for number, case in enumerate(listed)} | {"none": []}
    swept = words.score(sentences, edits=edits).groupby("edit", sort=False).logprob
    for number, case in enumerate(listed):
        with plainly(plains, *case):
            expected = plain_scores(plains, sentences)
        alone = words.with_edits(edits[number]).score(sentences).logprob
        np.testing.assert_allclose(alone, expected, **NEAR, err_msg=str(case[:3]))
        np.testing.assert_allclose(swept.get_group(number), expected, **NEAR)
        # In a masked model nothing reads the last layer's state of a word that is not hidden.
        is_idle = plains[0].masked and case[1] == blocks.count - 1 and case[2] is None
        assert is_idle or not np.allclose(expected, unedited, **NEAR), case[:3]
    np.testing.assert_allclose(swept.get_group("none"), unedited, **NEAR)
    np.testing.assert_allclose(words.score(sentences).logprob, unedited, **NEAR)


@pytest.mark.parametrize("family", tiny.MASKED + tiny.CAUSAL)
def test_every_edit_scores_as_a_plain_hook(planted, family):
    words, plains = planted(*tiny.make(family))
    assert words.model.blocks.can_skip
    assert words.model.blocks.count == 3 - (family == "opt")  # Its last states are narrower.
    assert_scores_as_plain(words, plains)


@pytest.mark.real
@pytest.mark.filterwarnings("ignore:These words take")
@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-bert/bert-base-uncased"])
def test_every_edit_in_a_real_model(planted, name):
    auto = (
        transformers.AutoModelForMaskedLM if "bert" in name else transformers.AutoModelForCausalLM
    )
    stock = auto.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)
    words, plains = planted(*stock, spread=0.03)
    assert words.model.blocks.count == 13 and words.model.blocks.can_skip
    assert_scores_as_plain(words, plains, 0.3, ["The {wug} saw a {dax}."])


@pytest.mark.parametrize("family", ["bert", "gpt_neox", "bloom"])
def test_an_edit_at_the_blank(planted, family):
    words, plains = planted(*tiny.make(family))
    rows = pd.DataFrame({"sentence": ["we saw the old ___ now.", "a ___ can."], "category": "wug"})
    for case in cases(32, 3)[:2]:
        kind, layer, _, value, along = case
        edited = words.with_edits(as_edit(kind, layer, "___", value, along))
        scores, best = edited.score(rows).logprob, edited.predict(rows.sentence, k=1).logprob
        for row, text in enumerate(rows.sentence.str.replace("___", "{wug}")):
            ids = plains[0].encode(text)[0]
            place = ids.index(plains[0].first)
            at, own = place - (family != "bert"), slice(2 * row, 2 * row + 2)
            ids[place] = plains[0].tokenizer.mask_token_id
            with plainly(plains, kind, layer, at, value, along):
                expected = [p.token_scores(text, p.masked).sum().item() for p in plains]
                likeliest = [plain_text.logprobs(p.model, ids)[at].max() for p in plains]
            np.testing.assert_allclose(scores[own], expected, **NEAR)
            np.testing.assert_allclose(best[own], likeliest, **NEAR)


@pytest.mark.filterwarnings("ignore:Edit.*no effect")
@pytest.mark.parametrize("family", ["gpt2", "gemma2", "bloom"])
def test_surprisal_and_generation_under_edits(planted, family):
    words, plains = planted(*tiny.make(family), spread=0.6)
    prompts, texts = ["the {wug} sees a {dax}", "{dax} and the {wug} can"], set()
    for plain in plains:
        plain.model.generation_config.use_cache = False
    for case in cases(32, 3)[::2]:
        edited = words.with_edits(as_edit(*case))
        with plainly(plains, *case):
            bits = np.array([plain_text.surprisals(p, SENTENCES[0]) for p in plains])
            written = [
                plain_text.squeezed(p, plain_text.greedy(p, p.encode(prompt)[0], 6))
                for prompt in prompts
                for p in plains
            ]
        np.testing.assert_allclose(edited.surprisal(SENTENCES[0]).surprisal, bits.ravel(), **NEAR)
        table = edited.generate(prompts, max_tokens=6)
        assert ["".join(text.split()) for text in table.text] == written
        assert list(table.seed) == [0, 1, 0, 1]
        texts.add(tuple(written))
    assert len(texts) > 1


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_states_show_an_edit_and_can_be_put_back(planted, family):
    words, _ = planted(*tiny.make(family))
    before = words.states("the {wug} sleeps.")
    other = np.stack(words.states("the {dax} sleeps.").query("layer == 1").state)
    edited = words.with_edits(Edit.set(1, other))
    after = edited.states("the {wug} sleeps.")
    np.testing.assert_allclose(np.stack(after.query("layer == 1").state), other, atol=1e-5)
    np.testing.assert_allclose(*(np.stack(t.query("layer == 0").state) for t in (before, after)))
    taken = words.with_edits(Edit.take(1, "{dax}")).states("the {wug} sleeps.")
    np.testing.assert_allclose(np.stack(taken.state), np.stack(after.state), atol=1e-4)


@pytest.mark.parametrize(
    "edit",
    [
        Edit.take(1, "{dax}", along=np.random.default_rng(0).normal(size=(3, 32))),
        Edit.add(1, np.ones(32)),
        Edit.set(1, np.ones(32)),
    ],
    ids=repr,
)
def test_a_random_control_changes_the_state_by_as_much(planted, edit):
    words, _ = planted(*tiny.make("gpt2"))

    def state(*edits):
        return np.stack(words.with_edits(*edits).states("a {wug}.").query("layer == 1").state)

    true, random, other = (state(e) - state() for e in (edit, edit.at_random(), edit.at_random(1)))
    sizes = [np.linalg.norm(change, axis=1) for change in (true, random, other)]
    np.testing.assert_allclose(sizes[1:], sizes[:1] * 2, rtol=1e-4)
    assert not np.allclose(true, random, atol=0.01) and not np.allclose(other, random, atol=0.01)


def test_edits_at_two_layers_are_both_made(planted):
    words, plains = planted(*tiny.make("gpt2"))
    first, second = (cases(32, 3)[n] for n in (6, 2))
    with plainly(plains, *first), plainly(plains, *second):
        expected = plain_scores(plains)
    edits = {"both": [as_edit(*second)], "first": []}
    table = words.with_edits(as_edit(*first)).score(SENTENCES, edits=edits)
    np.testing.assert_allclose(table.query("edit == 'both'").logprob, expected, **NEAR)
    stacked = words.with_edits(as_edit(*first)).with_edits(as_edit(*second))
    np.testing.assert_allclose(stacked.score(SENTENCES).logprob, expected, **NEAR)


def test_an_edit_that_finds_no_place_is_never_silent(planted):
    words, _ = planted(*tiny.make("gpt2"))
    live, dead = (Edit.add(1, np.ones(32), at=word) for word in ("wug", "dax"))
    with pytest.raises(InputError, match="at 'dax'.*no effect"):
        words.score("a {wug} sleeps.", edits={"live": live, "dead": dead})
    with pytest.warns(UserWarning, match="at 'dax'.*no effect"):
        words.with_edits(live, dead).score("a {wug} sleeps.")
    with pytest.warns(UserWarning, match="at 'dax'.*no effect"):
        words.with_edits(dead).generate("a {wug}", max_tokens=1)
    with pytest.raises(InputError, match="no novel word here"):
        wuglab.Lab(*tiny.make("gpt2")).words({}).with_edits(Edit.add(1, np.ones(32)))


def test_a_bare_word_is_the_known_one_even_if_a_novel_one_has_its_name(planted):
    words, _ = planted(*tiny.make("gpt2"), names=("wug", "dog"))
    known = words.model.vocabulary.known("dog")[0, 0]
    edits = {n: Edit.take(0, other) for n, other in enumerate(("dog", known, "{dog}"))}
    bare, by_vector, novel = words.score("a {wug} sleeps.", edits=edits).query("seed == 0").logprob
    assert bare == pytest.approx(by_vector, abs=1e-4) and abs(bare - novel) > 0.01


def test_the_layers_below_an_edit_are_computed_once(planted):
    words, _ = planted(*tiny.make("bert"))
    calls, (low, high) = [], words.model.blocks.modules
    for name, block in {"low": low, "high": high}.items():
        block.attention.register_forward_hook(lambda *_, name=name: calls.append(name))
    words.score("a {wug}.", edits={n: Edit.add(1, np.full(32, n)) for n in range(5)})
    assert (calls.count("low"), calls.count("high")) == (1, 5)


def test_a_model_with_the_users_own_hook(planted):
    model, tokenizer = tiny.make("gpt2")
    model.transformer.h[0].register_forward_hook(lambda module, args, states: states * 1.5)
    words, plains = planted(model, tokenizer)
    assert not words.model.blocks.can_skip
    assert_scores_as_plain(words, plains)


def test_layers_that_read_more_than_their_input_are_never_skipped(planted):
    network, embedded = planted(*tiny.make("gpt2"))[0].model.network, []
    body = network.model.transformer
    body.drop.register_forward_hook(lambda module, args, states: embedded.append(states))
    body.h[1].mlp.register_forward_hook(lambda module, args, added: added + embedded[-1])
    assert not find_blocks(network).can_skip


def test_a_model_with_no_layers_to_find_is_refused_for_edits_alone():
    tokenizer = tiny.make("roberta")[1]
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"vocab_size": len(tokenizer), "attention_window": 16, "pad_token_id": 1}
    model = transformers.LongformerForMaskedLM(transformers.LongformerConfig(**sizes)).eval()
    words = wuglab.Lab(model, tokenizer).words({"wug": np.zeros(32)})
    with pytest.raises(InputError, match="cannot be edited.*All else works"):
        words.with_edits(Edit.add(0, np.ones(32)))
    assert np.isfinite(words.score("a {wug} sleeps.").logprob).all()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: Edit.add(3, np.ones(32)), "has the layers 0 to 2"),
        (lambda: Edit.add(-1, np.ones(32)), "whole number, from 0"),
        (lambda: Edit.add(1, np.ones(31)), "has 32 numbers, and not 31"),
        (lambda: Edit.add(1, np.ones((3, 32))), "for 3 seeds, and the words have 2"),
        (lambda: Edit.add(1, np.full(32, np.nan)), "must be finite"),
        (lambda: Edit.add(1, np.ones(32), at="wog"), "no novel word {wog}.*wug"),
        (lambda: Edit.add(1, np.ones(32), at=1.5), "a token's position"),
        (lambda: Edit.take(1, "{wog}"), "no novel word {wog}"),
        (lambda: Edit.take(1, "doghouse"), "not one token"),
        (lambda: Edit.take(1, "dog").at_random(), "needs directions"),
        (lambda: Edit.take(1, "dax"), "in braces"),
        (lambda: Edit.take(1, "dog", at="___"), "no effect.*has read the novel one"),
        (lambda: np.ones(32), "expected a wuglab.Edit"),
        (lambda: Edit.add(1, np.ones(32), at=40), "no effect.*count tokens"),
        (lambda: Edit.add(1, np.ones(32), at="wug"), "no effect.*at='___'"),
    ],
)
def test_a_bad_edit_says_why(planted, edit, message):
    words, _ = planted(*tiny.make("bert"))
    rows = pd.DataFrame({"sentence": ["a ___ sleeps."], "category": "wug"})
    with pytest.raises(InputError, match=message):
        words.with_edits(edit()).score(rows)

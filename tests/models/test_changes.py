"""A model in memory can change. Each number is of the model as it is at that call."""

import copy
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import accelerate
import compare
import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from torch import nn
from torch.nn.utils import prune
from transformers.models.bert import modeling_bert

import wuglab
from wuglab import plain_data
from wuglab.models import cache, widened

ROWS = compare.frame(tiny.rows())
TESTS = ROWS[ROWS.split == "test"]
QUICK = {"paper_only": True, "exemplars": "none"}


def dense(model):
    return model.bert.encoder.layer[0].output.dense


def fine_tune(model, undo):
    ids = torch.tensor([[2, 8, 9, 10, 3]])
    model(input_ids=ids, labels=ids).loss.backward()
    torch.optim.SGD(model.parameters(), 0.1).step()


def swap_two_rows(model, undo):
    values = dense(model).weight.detach().numpy()  # torch counts no write through numpy.
    values[[0, 1]] = values[[1, 0]]


def patch_a_method(model, undo):
    forward = modeling_bert.BertIntermediate.forward
    patched = mock.patch.object(
        modeling_bert.BertIntermediate, "forward", lambda self, x: forward(self, x) * 0.5
    )
    undo.enter_context(patched)


def hook_every_module(model, undo):
    def halve(module, inputs, output):
        return output * 0.5 if isinstance(module, modeling_bert.BertIntermediate) else None

    undo.enter_context(nn.modules.module.register_module_forward_hook(halve))


def patch_torch(model, undo):
    norm = nn.functional.layer_norm
    halved = mock.MagicMock(side_effect=lambda *arguments: norm(*arguments) * 0.5)
    undo.enter_context(mock.patch.object(nn.functional, "layer_norm", halved))


def other_weights(model, undo, **options):
    model.load_state_dict(tiny.make("bert", 1)[0].state_dict(), **options)
    model.tie_weights()


READABLE = {
    "fine-tuned": fine_tune,
    "two rows swapped": swap_two_rows,
    "a checkpoint loaded": other_weights,
    "a checkpoint assigned": lambda model, undo: other_weights(model, undo, assign=True),
    "a layer dropped": lambda model, undo: model.bert.encoder.layer.pop(1),
    "an activation replaced": lambda model, undo: setattr(
        model.bert.encoder.layer[0].intermediate, "intermediate_act_fn", nn.Tanh()
    ),
    "a setting edited": lambda model, undo: setattr(model.bert.embeddings.LayerNorm, "eps", 0.1),
    "one function for another": lambda model, undo: undo.enter_context(
        mock.patch.object(nn.LayerNorm, "forward", nn.Identity.forward)
    ),
    "a buffer edited": lambda model, undo: model.bert.embeddings.token_type_ids.fill_(1),
}
UNREADABLE = {
    "a hook": lambda model, undo: dense(model).register_forward_hook(lambda m, i, out: out * 0.5),
    "a hook before": lambda model, undo: dense(model).register_forward_pre_hook(
        lambda m, inputs: inputs[0] * 0.5
    ),
    "a hook on the embedding": lambda model, undo: (
        model.get_input_embeddings().register_forward_hook(lambda m, i, out: out.roll(1, -1))
    ),
    "pruned": lambda model, undo: prune.l1_unstructured(dense(model), "weight", 0.5),
    "a forward replaced": lambda model, undo: setattr(
        dense(model), "forward", lambda rows: rows[..., :32]
    ),
    "a method patched": patch_a_method,
    "torch patched": patch_torch,
    "a hook on every module": hook_every_module,
}
CHANGES = READABLE | UNREADABLE


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("WUGLAB_CACHE", str(tmp_path / "cache"))


def stock_margins(words, model, tokenizer):
    plain = compare.plain_for(words, model, tokenizer)
    return np.array([plain.margin(row.sentence, row.category, True) for row in TESTS.itertuples()])


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_live_words_follow_the_model(change):
    model, tokenizer = tiny.make("bert")
    words = wuglab.Lab(model, tokenizer).learn(ROWS, seeds=1, steps=5)
    before = words.score(TESTS).margin
    with ExitStack() as undo, torch.set_grad_enabled(change == "fine-tuned"):
        CHANGES[change](model, undo)
        after = words.score(TESTS).margin
        np.testing.assert_allclose(after, stock_margins(words, model, tokenizer), atol=1e-4)
    assert np.abs(after - before).max() > 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("change", ["two rows swapped", "a setting edited", "torch patched"])
def test_nothing_stale_is_served_or_cached(run, study, change):
    model, tokenizer = tiny.make("bert")
    lab = wuglab.Lab(model, tokenizer)
    first = run(study, model=lab, **QUICK)
    shutil.rmtree("cache")
    with ExitStack() as undo:
        CHANGES[change](model, undo)
        changed = run(study, model=lab, **QUICK)
        assert bool(cache.entries()) == (change in READABLE)
        plain = compare.plain_for_run(changed, model, tokenizer)
        rows = compare.items(changed)
        expected = [plain.margin(row.sentence, row.category, True) for row in rows.itertuples()]
        np.testing.assert_allclose(rows.margin, expected, atol=1e-4)
        with pytest.raises(wuglab.InputError, match="holds other results"):
            run(study, model=lab, output=first.path, **QUICK)
    assert changed.path != first.path
    again = run(study, model=tiny.make("bert"), output="again", **QUICK)
    pd.testing.assert_frame_equal(again.items, wuglab.load(first.path).items, atol=1e-4)


def test_a_hook_whose_strength_changes(run, study):
    model, tokenizer = tiny.make("bert")
    strength = [1.0]
    dense(model).register_forward_hook(lambda module, inputs, output: output * strength[0])
    lab = wuglab.Lab(model, tokenizer)
    words, first = lab.learn(ROWS, seeds=1, steps=5), run(study, model=lab, **QUICK)
    words.score(TESTS)
    assert run(study, model=lab, **QUICK).path == first.path
    strength[0] = 0.2
    expected = stock_margins(words, model, tokenizer)
    np.testing.assert_allclose(words.score(TESTS).margin, expected, atol=1e-4)
    assert run(study, model=lab, **QUICK).path != first.path
    assert not cache.entries()


def test_a_hook_on_one_late_position_of_a_causal_model():
    model, tokenizer = tiny.make("gpt2")

    def late(module, inputs, output):
        return output + 3 * (torch.arange(output.shape[1]) == 14)[:, None] * output

    model.transformer.h[0].mlp.register_forward_hook(late)
    words = wuglab.Lab(model, tokenizer).learn("the {wug} sleeps.", seeds=1, steps=2)
    sentence = "the dog sees the cat and the cow and the fox and a {wug} likes the old horse now."
    expected = compare.plain_for(words, model, tokenizer).token_scores(sentence).sum().item()
    assert words.score(sentence).logprob[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("place", [np.s_[:, -1], np.s_[0]])
def test_a_hook_that_depends_on_the_batch_is_refused(place):
    model, tokenizer = tiny.make("gpt2")

    def steer(module, inputs, output):
        output[place] *= 3

    model.transformer.h[0].mlp.register_forward_hook(steer)
    with pytest.raises(wuglab.InputError, match="A hook must treat each sentence"):
        wuglab.Lab(model, tokenizer)


@pytest.mark.parametrize(
    ("module", "place"),
    [
        ("transformer.h.1.mlp", np.s_[:1, 14:15]),
        ("transformer.h.0.mlp", np.s_[:, :-14]),
        ("lm_head", np.s_[:, 14:]),
    ],
)
def test_so_is_one_that_acts_only_on_long_sentences(module, place):
    model, tokenizer = tiny.make("gpt2")

    def steer(module, inputs, output):
        output[place] *= 3

    model.get_submodule(module).register_forward_hook(steer)
    long = "the dog sees the cat and the cow and the fox and a bird likes the old horse now."
    with pytest.raises(wuglab.InputError, match="cannot be reproduced exactly in a batch"):
        wuglab.Lab(model, tokenizer).words({}).score([long, long.replace("dog", "cow")])


def test_so_is_one_that_knows_its_module_by_identity():
    model, tokenizer = tiny.make("bert")
    factors = {dense(model): 0.5}
    dense(model).register_forward_hook(lambda module, _, out: out * factors.get(module, 1))
    with pytest.raises(wuglab.InputError, match="a copy of its modules gives other scores"):
        wuglab.Lab(model.train(), tokenizer)
    assert all(module.training for module in model.modules())


def test_the_trainers_mixed_precision_is_no_hook():
    model, tokenizer = tiny.make("bert")
    lab = wuglab.Lab(model, tokenizer)
    words = lab.learn(ROWS, seeds=1, steps=5)
    expected = words.score(TESTS)
    try:
        accelerate.Accelerator(mixed_precision="bf16", cpu=True).prepare(model)
    finally:
        accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    assert "forward" in vars(model)
    pd.testing.assert_frame_equal(words.score(TESTS), expected, atol=1e-5)
    assert lab.model.is_identified
    dense(model).register_forward_hook(lambda module, _, out: setattr(module, "saved", out))
    pd.testing.assert_frame_equal(words.score(TESTS), expected, atol=1e-4)
    assert not hasattr(dense(model), "saved")


def test_an_unchanged_model_is_still_cached_after_the_caller_has_used_it(run, study):
    model, tokenizer = tiny.make("bert")
    lab = wuglab.Lab(model, tokenizer)
    first, view = run(study, model=lab, **QUICK), lab.model
    model.train()(input_ids=torch.tensor([[2, 8, 3]]), output_hidden_states=True)
    with mock.patch("wuglab.api.filling.Execution", None):
        assert run(study, model=lab, **QUICK).path == first.path
    assert lab.model is view and cache.entries()


@pytest.mark.parametrize("change", ["two rows swapped", "a hook"])
def test_a_change_within_a_run_is_refused(run, study, change):
    model, tokenizer = tiny.make("bert")

    class Ablation(wuglab.Analysis):
        def tables(self, cell):
            CHANGES[change](model, None)
            margins = cell.test(cell.words("trained")).margin
            raise AssertionError(f"{margins} are of no model")

    with pytest.raises(wuglab.InputError, match="changed or hooked while it was in use"):
        run(study, model=(model, tokenizer), analyses=Ablation(), **QUICK)


@pytest.mark.slow
def test_libraries_that_load_within_a_run_change_nothing(saved):
    script = f"""if True:
        import torch, wuglab
        class Fitted(wuglab.Condition):
            def words(self, cell):
                weight = torch.ones(2, requires_grad=True)
                torch.optim.Adam([weight]).step()
                torch.compile(torch.nn.Linear(2, 2), backend="eager")(weight)
                wuglab.Lab({saved("gpt2")!r})
                return cell.words("trained")
        lab = wuglab.Lab({saved("bert")!r})
        lab.learn("the {{wug}} sleeps.", condition=Fitted(), seeds=1, steps=1)
        assert lab.model.is_identified
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert not done.returncode, done.stderr


def test_stored_words_are_refused_once_the_model_has_changed(run, study):
    model, tokenizer = tiny.make("bert")
    results = run(study, model=(model, tokenizer), **QUICK)
    results.words()
    swap_two_rows(model, None)
    with pytest.raises(wuglab.InputError, match="no longer has the weights"):
        results.words()


def test_a_token_that_is_added_later_is_read():
    model, tokenizer = tiny.make("gpt_neox")
    words = wuglab.Lab(model, tokenizer).learn("the {wug} sleeps.", seeds=1, steps=2)
    assert words.score("zebra").n_tokens[0] > 1
    tokenizer.add_tokens(["zebra"])
    assert words.score("zebra").n_tokens[0] == 1


def test_weights_that_are_overwritten_in_their_file():
    words = wuglab.Lab(tiny.save(*tiny.make("bert"))).learn(ROWS, seeds=1, steps=2)
    tiny.save(*tiny.make("bert", 1), "other")
    os.utime("other/model.safetensors", (0, 0))
    shutil.copy2("other/model.safetensors", "model/model.safetensors")
    with pytest.raises(wuglab.InputError, match="was overwritten"):
        words.score(TESTS)


def test_the_first_versions_cache_is_never_read(run, study, saved, command):
    expected = run(study, model=saved("bert"), output="first", **QUICK).items
    current = Path("cache/slot-states-2").rename("cache/slot-states-1")
    with mock.patch.object(cache, "_rows", None):
        found = run(study, model=saved("bert"), output="second", **QUICK).items
    pd.testing.assert_frame_equal(found, expected)
    command("cache", "clear")
    assert not list(current.rglob("*.safetensors"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_checksum_on_a_device_sees_what_plain_sums_miss(dtype):
    weight = torch.randn(6, 8, dtype=dtype)
    nudged = weight.clone()
    nudged.view(torch.int16)[0, 0] ^= 1
    variants = [weight, -weight, weight.flip(0), weight.flip(1), nudged, weight.clone()]
    sums = [plain_data._sums_on_device(own).tolist() for own in variants]
    assert sums[0] == sums[-1] and len(set(map(tuple, sums))) == len(variants) - 1


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt2", "gemma2", "opt", "albert"])
def test_a_half_precision_model_is_not_copied_and_computes_in_float32(family):
    model, tokenizer = tiny.make(family)
    wide = copy.deepcopy(model.bfloat16()).float()
    labs = wuglab.Lab(model, tokenizer), wuglab.Lab(wide, tokenizer)
    ours = [widened.stored(p) for p in labs[0].model.network.model.parameters() if p.ndim > 1]
    assert {p.data_ptr() for p in ours} == {p.data_ptr() for p in model.parameters() if p.ndim > 1}
    assert not labs[0].model.network.head.packed
    options = {"loss": "sentence", "rates": [0.01], "steps": 3, "seeds": 1, "selection": "last"}
    found, expected = (lab.learn(ROWS, **options).score(TESTS) for lab in labs)
    pd.testing.assert_frame_equal(found, expected, atol=1e-3)
    assert labs[0].model.weight_hashes == labs[1].model.weight_hashes
    assert labs[0].model.sample_hash == labs[1].model.sample_hash

"""A large model keeps its weights as they are stored, and gives the numbers of float32."""

import json
from pathlib import Path

import compare
import pytest
import safetensors.torch
import tiny
import torch
import transformers as tf

import wuglab
from wuglab.models import checkpoint, products
from wuglab.models.spec import ModelSpec
from wuglab.models.widened import stored

ROWS = compare.frame(tiny.rows())


@pytest.fixture(autouse=True)
def every_model_is_large(monkeypatch):
    monkeypatch.setattr(checkpoint, "LARGE_BYTES", 0)
    monkeypatch.setattr(products, "_MOST_PACKED_BYTES", 0)


def held(lab):
    return {stored(w).dtype for w in lab.model.network.model.parameters() if w.ndim > 1}


def stock(folder, family):
    auto = tf.AutoModelForMaskedLM if family in tiny.MASKED else tf.AutoModelForCausalLM
    return auto.from_pretrained(folder, dtype=torch.float32)


@pytest.mark.parametrize(
    ("family", "dtype"),
    [
        ("llama", torch.bfloat16),
        ("gemma2", torch.bfloat16),  # Its embedding scale, the root of 32, has no exact half.
        ("gpt_neox", torch.float16),
        ("gpt2", torch.float16),
        ("bert", torch.bfloat16),
        ("llama", torch.float32),
    ],
)
def test_it_learns_as_the_stock_model_does_in_float32(family, dtype):
    model, tokenizer = tiny.make(family)
    folder = tiny.save(model.to(dtype), tokenizer)
    lab = wuglab.Lab(folder)
    assert held(lab) == {dtype} and not lab.model.network.head.packed
    assert (
        checkpoint.held_bytes(ModelSpec(folder)) == Path("model/model.safetensors").stat().st_size
    )
    compare.assert_exact(
        lab, ROWS, stock(folder, family), tokenizer, score="sentence", loss="sentence"
    )


def test_it_is_the_same_model_as_when_it_is_widened(monkeypatch):
    model, tokenizer = tiny.make("gemma2")
    narrow = wuglab.Lab(tiny.save(model.bfloat16(), tokenizer))
    monkeypatch.setattr(checkpoint, "LARGE_BYTES", 2**30)
    wide = wuglab.Lab("model")
    assert (held(narrow), held(wide)) == ({torch.bfloat16}, {torch.float32})
    assert narrow.model.identity == wide.model.identity
    assert narrow.model.computation_hash == wide.model.computation_hash


@pytest.mark.parametrize("wide", ["", "norm"])
def test_files_that_hold_more_than_their_config_claims_are_not_rounded(wide):
    model, tokenizer = tiny.make("llama")
    config, weights = Path(tiny.save(model, tokenizer), "config.json"), "model/model.safetensors"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"dtype": "bfloat16"}))
    mixed = {name: w if wide in name else w.bfloat16() for name, w in model.state_dict().items()}
    safetensors.torch.save_file(mixed, weights, {"format": "pt"})
    loaded = wuglab.Lab("model").model.network.model.state_dict()
    assert all(torch.equal(loaded[name], weight.float()) for name, weight in mixed.items())


def test_a_pickled_checkpoint_stays_narrow_too():
    model, tokenizer = tiny.make("opt")
    Path(tiny.save(model.half(), tokenizer), "model.safetensors").unlink()
    torch.save(model.state_dict(), "model/pytorch_model.bin")
    assert held(wuglab.Lab("model")) == {torch.float16}


def test_an_export_is_float32_and_keeps_the_scores(run):
    model, tokenizer = tiny.make("gemma2")
    results = run(ROWS, model=tiny.save(model.bfloat16(), tokenizer), paper_only=True)
    results.export("exported")
    exported = tf.AutoModelForCausalLM.from_pretrained("exported")
    assert exported.dtype == torch.float32
    ids = torch.tensor([tokenizer("the dog sees it.").input_ids])
    logprobs = exported(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])
    ours = results.words().score("the dog sees it.").logprob[0]
    assert ours == pytest.approx(logprobs.sum().item(), abs=1e-3)

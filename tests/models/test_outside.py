"""Where other libraries, tokenizers and hardware do what one would not expect."""

import errno
import json
import os
from pathlib import Path
from unittest import mock

import compare
import numpy as np
import pytest
import sentencepiece
import tiny
import torch
import transformers as tf
from huggingface_hub.errors import GatedRepoError
from tokenizers import processors

import wuglab
from wuglab.models import devices, hub
from wuglab.models.spec import ModelSpec

ROWS = compare.frame(tiny.rows())
TESTS = ROWS[ROWS.split == "test"]
AS_GIVEN = {"rates": [0.01], "steps": 4, "selection": "last", "seeds": 1}


def causal(kind, tokenizer, **sizes):
    torch.manual_seed(0)
    sizes |= {"vocab_size": len(tokenizer), "num_hidden_layers": 2}
    return tf.AutoModelForCausalLM.from_config(tf.AutoConfig.for_model(kind, **sizes)).eval()


def test_a_special_token_past_the_table_runs_and_exports(run, study):
    model, tokenizer = tiny.make("gemma3_text")
    tokenizer.add_special_tokens({"additional_special_tokens": ["<image_soft_token>"]})
    results = run(study, model=(model, tokenizer), paper_only=True)
    results.export("out")
    exported, extended = (
        auto.from_pretrained("out") for auto in (tf.AutoModelForCausalLM, tf.AutoTokenizer)
    )
    row = compare.items(results).iloc[0]
    ids = torch.tensor([0, *extended.encode(row.sentence.replace("___", f"<{row.category}>"))])
    found = exported(ids[None]).logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None])
    assert found.sum().item() == pytest.approx(row.logprob, abs=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_model_whose_states_depend_on_the_filler_is_refused(dtype):
    """As one with an embedding table for each layer, which is looked up by the token's id."""
    model, tokenizer = tiny.make("llama")

    def note_ids(module, inputs, options):
        module.ids = options["input_ids"]

    def add_by_id(module, inputs, output):
        output.last_hidden_state += 0.05 * (module.ids[..., None] % 7)

    model.model.register_forward_pre_hook(note_ids, with_kwargs=True)
    model.model.register_forward_hook(add_by_id)
    with pytest.raises(wuglab.InputError, match="reads a word's token as well as its vector"):
        wuglab.Lab(model, tokenizer, dtype=dtype)


def test_in_half_precision_the_head_is_float32():
    """Logits near 100 have steps of 0.5 in bfloat16, and a shared bias should change nothing."""
    model, tokenizer = tiny.make("bert")
    plain = wuglab.Lab(model, tokenizer, dtype="bfloat16").learn(ROWS, condition="untrained")
    head = plain.model.network.head
    states = torch.randn(5, 32) * 20
    exact = (states.double() @ head.weight.double().T + head.bias).logsumexp(1)
    np.testing.assert_allclose(head.logsumexp(states), exact, atol=1e-4)


def test_a_dtype_that_cannot_give_the_scores_is_refused():
    """As in Pythia, the last state is mostly one large constant, whose rounding swamps the rest."""
    model, tokenizer = tiny.make("gpt_neox")
    model.gpt_neox.final_layer_norm.bias.data += 300
    output = model.get_output_embeddings().weight.data
    output -= output.mean(1, keepdim=True)
    wuglab.Lab(model, tokenizer)
    with pytest.raises(wuglab.InputError, match="in bfloat16: rounding moves .* Use float32"):
        wuglab.Lab(model, tokenizer, dtype="bfloat16")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_mamba(dtype):
    tokenizer = tiny.make("gpt2")[1]
    model = causal("mamba", tokenizer, hidden_size=32, state_size=4)
    words = wuglab.Lab(model, tokenizer, dtype=dtype).learn(ROWS, **AS_GIVEN)
    plain, row = compare.plain_for(words, model, tokenizer), words.score(TESTS).iloc[0]
    expected = plain.token_scores(row.sentence.replace("___", "{noun}")).sum().item()
    assert row.logprob == pytest.approx(expected, abs=1e-3 if dtype == "float32" else 0.3)


def test_no_kernels_and_no_conversion_are_asked_of_the_hub(saved, monkeypatch):
    asked, load = {}, tf.AutoModelForMaskedLM.from_pretrained

    def loading(*arguments, **options):
        asked.update(options, conversion_off=os.environ.get("DISABLE_SAFETENSORS_CONVERSION"))
        return load(*arguments, **options)

    monkeypatch.setattr(tf.AutoModelForMaskedLM, "from_pretrained", loading)
    lab = wuglab.Lab(saved("bert"))
    assert (asked["use_kernels"], asked["conversion_off"]) == (False, "1")
    assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ
    monkeypatch.setattr(tf.PreTrainedModel, "train", None)  # It is what fetches training kernels.
    assert lab.learn(ROWS, loss="authors", **AS_GIVEN).names


def test_a_model_with_only_spiece_model():
    Path("model").mkdir()
    Path("text.txt").write_text(
        "\n".join(sentence.replace("___", "dog") for *_, sentence in tiny.rows())
    )
    special = {
        "pad_id": 0,
        "unk_id": 1,
        "bos_id": -1,
        "eos_id": -1,
        "control_symbols": "[CLS],[SEP],[MASK]",
    }
    sentencepiece.SentencePieceTrainer.train(
        input="text.txt",
        model_prefix="model/spiece",
        vocab_size=60,
        hard_vocab_limit=False,
        minloglevel=2,
        **special,
    )
    tiny.make("albert")[0].save_pretrained("model")
    assert len(wuglab.Lab("model").learn(ROWS, **AS_GIVEN).score(TESTS)) == len(TESTS)


def test_the_start_token_is_the_one_that_the_tokenizer_puts_first():
    model, tokenizer = tiny.make("gpt2")
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "</s> $A", special_tokens=[("</s>", 2)]
    )  # As XGLM's, whose start token is another.
    assert wuglab.Lab(model, tokenizer).model.encoder.encode(("a ", ".")).ids[:1] == (2,)
    pieces = tiny.make("bert")[1]
    lab = wuglab.Lab(causal("gpt2", pieces, n_embd=32, n_head=2), pieces)
    assert list(lab.model.encoder.encode(("a dog",)).ids) == pieces.encode("a dog")[:-1]


@pytest.mark.parametrize(
    ("cause", "status", "cure"),
    [
        (GatedRepoError("401", response=mock.MagicMock()), 2, "It is gated. Accept its terms"),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "no space is left for lab/model"),
    ],
)
def test_a_failed_load_names_the_true_cure(command, study, monkeypatch, cause, status, cure):
    def failing(*_, **__):
        raise OSError("Can't load the configuration") from cause

    monkeypatch.setattr(tf.AutoConfig, "from_pretrained", failing)
    found, _, err = command("run", study, "--model", "lab/model")
    assert found == status and cure in err and "Check the name" not in err


def test_a_peft_folder(command, study):
    Path("adapter").mkdir()
    Path("adapter/adapter_config.json").write_text(json.dumps({"peft_type": "LORA"}))
    status, _, err = command("run", study, "--model", "adapter")
    assert status == 2 and "merge_and_unload" in err


@pytest.mark.slow
def test_the_weights_hash_does_not_hang_on_the_configs_form(run, study):
    """Another version of `transformers` writes other keys into the same model's config."""
    model, tokenizer = tiny.make("gemma3_text")
    results = run(study, model=(model, tokenizer), paper_only=True)
    model.config.a_newer_key = {"kind": "default"}
    assert (
        wuglab.Lab(model, tokenizer).model.identity["weights_hash"]
        == results.manifest["model"]["weights_hash"]
    )
    assert wuglab.load(results.path).export(model=model, tokenizer=tokenizer)[0].config.novel_words
    model.model.layers[1].mlp.up_proj.weight.data[3, 3] += 0.01
    with pytest.raises(wuglab.InputError, match="no longer has the weights"):
        results.export(model=model, tokenizer=tokenizer)


def test_auto_passes_over_a_card_that_torch_has_no_kernels_for(study, saved, monkeypatch):
    tried = devices._tried

    def no_kernels(name):
        if name != "cpu":
            raise RuntimeError("CUDA error: no kernel image is available for execution")
        return tried(name)

    monkeypatch.setattr(devices, "_tried", no_kernels)
    monkeypatch.delenv("WUGLAB_DEVICE")
    with mock.patch.object(torch.cuda, "is_available", return_value=True):
        device, reason = devices.choose_device("auto")
    assert device.type == "cpu" and "no kernel image" in reason
    monkeypatch.setattr("wuglab.models.source.choose_device", lambda *_: (device, reason))
    assert "so the CPU runs" in str(wuglab.check(study, model=saved("bert")))


def test_download_builds_no_model_and_takes_one_format(study, saved, monkeypatch):
    asked = []
    monkeypatch.setattr(ModelSpec, "source", saved("bert"))
    monkeypatch.setattr(
        hub.huggingface_hub, "snapshot_download", lambda *_, **o: asked.append(o) or saved("bert")
    )
    monkeypatch.setattr(tf.PreTrainedModel, "__init__", None)
    assert wuglab.download(study, models=["lab/model"]) == ["lab/model"]
    assert len(asked) == 1 and not any(".bin" in pattern for pattern in asked[0]["allow_patterns"])


def test_hub_weights_are_identified_by_their_files(saved, monkeypatch):
    monkeypatch.setattr(hub, "snapshot", lambda spec: Path(saved("bert")))
    monkeypatch.setattr("wuglab.models.hashes.tensor_hashes", None)
    assert list(wuglab.Lab(saved("bert")).model.weight_hashes) == ["model.safetensors"]

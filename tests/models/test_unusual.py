"""Models that are built or stored in unusual ways: each is right, or refused with the reason."""

import json
import os
import subprocess
import sys
from pathlib import Path

import compare
import numpy as np
import pytest
import safetensors.torch
import tiny
import torch
import transformers as tf

import wuglab
from wuglab.models import hub
from wuglab.models.spec import ModelSpec

ROWS = compare.frame(tiny.rows())
AS_GIVEN = {"rates": [0.01], "steps": 3, "selection": "last", "seeds": 1}
SENTENCE = "the old dog sees a cat."


def masked(kind, tokenizer, **sizes):
    sizes |= {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"vocab_size": len(tokenizer), "intermediate_size": 48, "max_position_embeddings": 64}
    torch.manual_seed(0)
    config = tf.AutoConfig.for_model(kind, pad_token_id=tokenizer.pad_token_id, **sizes)
    model = tf.AutoModelForMaskedLM.from_config(config).eval()
    for parameter in model.parameters():
        parameter.data += torch.randn_like(parameter) * 0.1
    return model


def stock_score(model, tokenizer, sentence=SENTENCE):
    ids = torch.tensor([0, *tokenizer.encode(sentence, add_special_tokens=False)])
    found = model(input_ids=ids[None]).logits[0, :-1].log_softmax(-1)
    return found.gather(1, ids[1:, None]).sum().item()


def our_score(lab, sentence=SENTENCE):
    return lab.words({}).score(sentence).logprob[0]


@pytest.mark.parametrize("kind", ["deberta", "deberta-v2"])
def test_deberta_in_half_precision(kind):
    tokenizer = tiny.make("bert")[1]
    model = masked(kind, tokenizer, relative_attention=True, pos_att_type=["c2p", "p2c"])
    half, full = (our_score(wuglab.Lab(model, tokenizer, dtype=d)) for d in ("float16", "float32"))
    assert half == pytest.approx(full, abs=0.1)


def test_longformer_trains_on_the_full_path():
    tokenizer = tiny.make("roberta")[1]
    model = masked("longformer", tokenizer, attention_window=4)
    options = {"steps": 3, "score": "sentence", "loss": "sentence"}
    compare.assert_exact(wuglab.Lab(model, tokenizer), ROWS, model, tokenizer, **options)


def offloaded():
    places = dict.fromkeys(["lm_head", "transformer.wte", "transformer.wpe"], "cpu")
    places |= {"transformer.h": "disk", "transformer.ln_f": "cpu"}
    folder = tiny.save(*tiny.make("gpt2"))
    return tf.AutoModelForCausalLM.from_pretrained(folder, device_map=places, offload_folder="off")


def in_fp8():
    model = tiny.make("llama")[0]
    layer = model.model.layers[0].mlp.up_proj
    layer.weight = torch.nn.Parameter(layer.weight.to(torch.float8_e4m3fn), requires_grad=False)
    return model


def failing():
    model = tiny.make("gpt2")[0]
    model.transformer.h[0].register_forward_hook(lambda *_: 1 / 0)
    return model


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda t: masked("mobilebert", t, embedding_size=16), "not come from one output layer"),
        (lambda t: masked("deberta-v2", t, legacy=False), "not come from one output layer"),
        (
            lambda t: tf.T5ForConditionalGeneration(tf.T5Config(d_model=32, num_layers=1)),
            "it is an encoder-decoder",
        ),
        (lambda t: offloaded(), "offloaded, or spread over several devices"),
        (lambda t: in_fp8(), "its weights are quantised"),
        (lambda t: failing(), "fails on a batch of plain sentences .ZeroDivisionError"),
    ],
)
def test_a_refusal_has_its_reason(make, reason):
    tokenizer = tiny.make("roberta")[1]
    with pytest.raises(wuglab.InputError, match=reason):
        wuglab.Lab(make(tokenizer), tokenizer)


def test_an_fp8_checkpoint_keeps_its_scales_on_a_card_that_would_not_dequantise(monkeypatch):
    model, tokenizer = tiny.make("llama")
    tiny.save(model, tokenizer)
    weights = safetensors.torch.load_file("model/model.safetensors")
    for name in [name for name in weights if name.endswith("proj.weight")]:
        scale = weights[name].abs().max() / 448
        weights[name] = (weights[name] / scale).to(torch.float8_e4m3fn)
        weights[f"{name}_scale_inv"] = scale.expand([n // 16 for n in weights[name].shape]).clone()
        model.get_parameter(name).data = weights[name].float() * scale
    safetensors.torch.save_file(weights, "fp8.safetensors", {"format": "pt"})
    os.replace("fp8.safetensors", "model/model.safetensors")
    config = json.loads(Path("model/config.json").read_text())
    scheme = {"quant_method": "fp8", "weight_block_size": [16, 16], "activation_scheme": "dynamic"}
    Path("model/config.json").write_text(json.dumps(config | {"quantization_config": scheme}))
    quantiser = "transformers.quantizers.quantizer_finegrained_fp8.FineGrainedFP8HfQuantizer"
    monkeypatch.setattr(f"{quantiser}.validate_environment", lambda *_, **__: None)
    assert our_score(wuglab.Lab("model")) == pytest.approx(stock_score(model, tokenizer), abs=1e-3)


def test_a_causal_model_in_a_wrapper_for_images():
    llama, tokenizer = tiny.make("llama")
    vision = {"model_type": "pixtral", "hidden_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    vision |= {"num_attention_heads": 2, "intermediate_size": 16, "image_size": 32}
    text = llama.config.to_dict() | {"model_type": "mistral"}
    config = tf.Mistral3Config(text_config=text, vision_config=vision, image_token_index=4)
    model = tf.Mistral3ForConditionalGeneration(config).eval()
    lab = wuglab.Lab(tiny.save(model, tokenizer))
    assert our_score(lab) == pytest.approx(stock_score(model, tokenizer), abs=1e-3)
    assert lab.model.max_tokens == 64 and lab.learn(ROWS, **AS_GIVEN).names


OWN_CODE = """
import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import MaskedLMOutput

class OwnConfig(PreTrainedConfig):
    model_type = "own"

class Body(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.encoder, self.places = nn.Embedding(config.vocab_size, 32), nn.Embedding(64, 32)
        self.mix = nn.Linear(32, 32)

    def forward(self, ids, mask):
        mask = torch.ones_like(ids) if mask is None else mask
        # The positions come first, as in GPT-BERT.
        states = self.encoder(ids.T) + self.places.weight[: ids.shape[1], None]
        weights = (mask.T / mask.sum(1))[..., None]
        return (states + (self.mix(states).tanh() * weights).sum(0) * 3).transpose(0, 1)

class OwnLMHead(PreTrainedModel):
    config_class, base_model_prefix = OwnConfig, "model"

    def __init__(self, config):
        super().__init__(config)
        self.model, self.decoder = Body(config), nn.Linear(32, config.vocab_size)
        self.post_init()

    def forward(self, input_ids, attention_mask=None, **options):
        return MaskedLMOutput(logits=self.decoder(self.model(input_ids, attention_mask)))
"""
GIVES_THE_WEIGHT = """
    def get_input_embeddings(self):
        return self.model.encoder

    def get_output_embeddings(self):
        return self.decoder.weight
"""


@pytest.mark.parametrize("more", ["", GIVES_THE_WEIGHT], ids=["neobert", "gpt-bert"])
def test_a_masked_model_with_code_of_its_own(run, study, more, monkeypatch, tmp_path):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "hf"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in [name for name in sys.modules if name.startswith("transformers_modules")]:
        monkeypatch.delitem(sys.modules, name)
    tokenizer, folder = tiny.make("bert")[1], Path("own")
    tokenizer.save_pretrained(folder)
    (folder / "own.py").write_text(OWN_CODE + more)
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForMaskedLM": "own.OwnLMHead"}
    config = {"model_type": "own", "architectures": ["OwnLMHead"], "auto_map": classes}
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": len(tokenizer)}))
    config = tf.AutoConfig.from_pretrained(folder, trust_remote_code=True)
    model = tf.AutoModelForMaskedLM.from_config(config, trust_remote_code=True)
    for parameter in model.parameters():
        parameter.data = torch.randn_like(parameter) * 0.3
    safetensors.torch.save_file(model.state_dict(), folder / "model.safetensors", {"format": "pt"})

    results = run(study, model=folder, trust_remote_code=True, paper_only=True)
    assert results.manifest["model"]["kind"] == "masked"
    assert results.manifest["fingerprints"]["model"]
    ids = torch.tensor([tokenizer.encode("the dog [MASK] a cat.")])
    expected = model(ids).logits[0, 3].softmax(-1).topk(3).values.detach()
    dog = tokenizer.convert_tokens_to_ids("dog")
    vectors = {"w": model.model.encoder.weight[dog], "w/output": torch.zeros(32)}
    words = wuglab.Lab(model, tokenizer).words(vectors, output_bias=-50)
    np.testing.assert_allclose(words.predict("the {w} ___ a cat.", 3).probability, expected, 1e-4)
    with pytest.raises(wuglab.InputError, match="cannot be exported"):
        results.export(trust_remote_code=True)


@pytest.mark.slow
def test_gpt_neo_from_a_folder_asks_the_hub_for_no_kernels():
    pytest.importorskip("kernels")
    tokenizer = tiny.make("gpt2")[1]
    script = f"""if True:
        import kernels, sys, torch, transformers as tf, wuglab
        if sys.argv[1] == "save":
            kernels.get_kernel = lambda *_, **__: 1 / 0
            sizes = dict(hidden_size=32, num_layers=2, num_heads=4, vocab_size={len(tokenizer)})
            config = tf.GPTNeoConfig(attention_types=[[["global", "local"], 1]], **sizes)
            tf.GPTNeoForCausalLM(config).save_pretrained("neo")
        else:
            kernels.get_kernel = lambda *asked, **_: print("asked for", asked)
            print(wuglab.Lab("neo"))
    """
    tokenizer.save_pretrained("neo")
    for step in ("save", "load"):
        done = subprocess.run([sys.executable, "-c", script, step], capture_output=True, text=True)
    assert done.stdout == "Lab(neo, causal, on cpu)\n", done.stderr


def test_shards_are_those_that_the_index_names(monkeypatch):
    tiny.make("bert")[0].save_pretrained("all", max_shard_size="40KB")
    index = Path("all/model.safetensors.index.json")
    for path in Path("all").glob("model-*"):
        path.rename(path.with_name(path.name.replace("model-", "part_")))
    index.write_text(index.read_text().replace('"model-', '"part_'))
    Path("all/model-00001-of-00009.safetensors").write_text("left by an earlier save")

    def download(name, revision, allow_patterns):
        Path("got").mkdir(exist_ok=True)
        for path in (path for pattern in allow_patterns for path in Path("all").glob(pattern)):
            Path("got", path.name).write_bytes(path.read_bytes())
        return "got"

    monkeypatch.setattr(hub.huggingface_hub, "snapshot_download", download)
    hub.fetch(ModelSpec("lab/model"))
    shards = sorted(path.name for path in Path("all").glob("part_*"))
    assert len(shards) > 1
    assert list(hub.weight_hashes(Path("got"))) == list(hub.weight_hashes(Path("all"))) == shards


def test_a_file_has_one_hash_with_and_without_xet():
    for folder in ("blobs", "shared", "snapshot"):
        Path(folder).mkdir()
    blob, shared = Path("blobs", "a" * 64), Path("shared", "b" * 64)
    blob.write_text("weights")
    Path("snapshot/model.safetensors").symlink_to(".." / blob)
    plain = hub.weight_hashes(Path("snapshot"))
    blob.rename(shared)
    blob.symlink_to(".." / shared)
    assert hub.weight_hashes(Path("snapshot")) == plain == {"model.safetensors": "a" * 64}

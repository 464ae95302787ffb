"""Loading models: by folder, from the hub's cache, and those that must be refused."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers as tf

import wuglab


@pytest.mark.parametrize("kind", [tf.BertModel, tf.BertForSequenceClassification])
def test_a_checkpoint_with_no_head_is_refused(run, study, kind):
    model, tokenizer = tiny.make("bert")
    with pytest.raises(wuglab.InputError, match="no pretrained language-model head"):
        run(study, model=tiny.save(kind(model.config), tokenizer))


def test_a_model_that_cannot_be_reproduced_is_refused(run, study):
    model, tokenizer = tiny.make("bert")
    model.cls.register_forward_hook(lambda module, inputs, logits: logits.roll(1, 1))
    with pytest.raises(wuglab.InputError, match="cannot be reproduced exactly"):
        run(study, model=(model, tokenizer))


def test_a_folder_with_no_tokenizer_is_refused(run, study):
    tiny.make("bert")[0].save_pretrained("model")
    with pytest.raises(wuglab.InputError, match="tokenizer"):
        run(study, model="model")


def test_a_folder_is_not_passed_off_as_a_revision(run, study, saved):
    with pytest.raises(wuglab.InputError, match="has no revisions"):
        run(study, model=saved("bert"), revision="step1000")


@pytest.mark.slow
def test_scoring_is_in_float32_whatever_the_checkpoint(run, study):
    model, tokenizer = tiny.make("llama")
    stored = run(study, model=tiny.save(model.bfloat16(), tokenizer)).items.margin
    widened = tf.AutoModelForCausalLM.from_pretrained("model", dtype=torch.float32)
    np.testing.assert_allclose(stored, run(study, model=widened, output="b").items.margin)
    asked = run(study, model="model", dtype="bfloat16").items.margin
    assert 1e-3 < np.abs(asked - stored).mean() < 0.5


def test_remote_code_needs_the_flag(command, study, saved):
    folder = Path(shutil.copytree(saved("bert"), "custom"))
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text("open('it-ran', 'w')")
    status, _, err = command("run", study, "--model", folder)
    assert status == 2
    assert "--trust-remote-code" in err
    assert command("run", study, "--model", folder, "--set", "trust_remote_code=true")[0] == 2
    assert not Path("it-ran").exists()


@pytest.mark.slow
def test_revisions_are_read_offline_from_hf_home(study):
    repository = Path("hf/hub/models--lab--tiny")
    (repository / "refs").mkdir(parents=True)
    for seed, revision in enumerate(["main", "step10"]):
        (repository / "refs" / revision).write_text(str(seed) * 40)
        tiny.save(*tiny.make("bert", seed), repository / "snapshots" / (str(seed) * 40))
    folder = repository / "snapshots" / ("1" * 40)
    script = f"""if True:
        import wuglab
        print(*wuglab.download({str(study)!r}, models=["lab/tiny@step10"]))
        results = wuglab.run({str(study)!r}, model="lab/tiny", revision="step10", paper_only=True)
        print(results.manifest["model"]["commit"], *set(results.summary.revision))
        results.export("out", model={str(folder)!r})
        print(wuglab.check({str(study)!r}, model="lab/unknown"))
    """
    environment = os.environ | {"HF_HOME": "hf", "HF_HUB_OFFLINE": "1"}
    environment.pop("HF_HUB_CACHE", None)
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    assert Path("out/config.json").exists()  # From a folder, though the run was from the hub.
    assert f"lab/tiny@step10\n{'1' * 40} step10" in done.stdout
    assert "cannot load the model lab/unknown" in done.stdout
    assert "\x1b" not in done.stderr and "\r" not in done.stderr


@pytest.mark.parametrize("gpu", ["cuda", "mps"])
@pytest.mark.parametrize("family", ["bert", "gpt2", "gemma2"])
def test_a_gpu_agrees_with_the_cpu(run, study, family, gpu, monkeypatch):
    """From a checkpoint in bfloat16, which must be cast as it loads."""
    if not getattr(torch, gpu).is_available():
        pytest.skip(f"needs {gpu}")
    model, tokenizer = tiny.make(family)
    folder = tiny.save(model.bfloat16(), tokenizer)
    on_cpu = run(study, model=folder, device="cpu", output="cpu")
    monkeypatch.setenv("WUGLAB_CACHE", "empty")
    on_gpu = run(study, model=folder, device=gpu, output="gpu")
    assert on_gpu.manifest["device"].startswith(gpu)
    np.testing.assert_allclose(on_gpu.items.margin, on_cpu.items.margin, atol=1e-3)


def test_help_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "wuglab", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sweep" in done.stdout
    assert "click" in done.stderr and "torch" not in done.stderr

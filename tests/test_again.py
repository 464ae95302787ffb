"""Nothing is trained, scored or loaded twice, and nothing stale is ever handed back."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import tiny
import torch
import transformers as tf

import wuglab
from wuglab.contract import training
from wuglab.models import cache, memo, stock
from wuglab.models.network import Network

QUICK = {"seeds": 2, "steps": 3, "quiet": True, "paper_only": True}


@pytest.fixture
def calls(monkeypatch):
    """Notes each time that a function is called."""

    def watch(owner, name):
        noted, function = [], getattr(owner, name)

        def noting(*arguments, **options):
            noted.append(name)
            return function(*arguments, **options)

        monkeypatch.setattr(owner, name, noting)
        return noted

    return watch


@pytest.fixture
def anew(run, study, saved):
    """Runs into a new folder."""
    names = itertools.count()
    return lambda **options: run(
        study, **{"model": saved("gpt_neox"), "output": f"r{next(names)}"} | options
    )


def assert_same(first, second):
    for name in first.manifest["tables"]:
        pd.testing.assert_frame_equal(first.table(name), second.table(name), check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt_neox"])
def test_adding_an_analysis_trains_and_scores_nothing_again(anew, saved, tiny_lab, family, calls):
    lab = wuglab.Lab(saved(family))
    first = anew(model=lab, controls=True)
    trainings, passes = calls(training, "descend"), calls(Network, "states")
    assert_same(first, anew(model=lab, controls=True))
    assert not passes
    assert len(anew(model=lab, controls=True, layers=True).layers) and not trainings


@pytest.mark.slow
def test_whatever_decides_the_words_is_in_their_key(anew, study, monkeypatch):
    """With a warm cache, each change gives what it gives with an empty one."""
    Path("text.txt").write_text("we are here now\nthe sun is big")
    stimuli = study / "stimuli.csv"
    original, warm = stimuli.read_text(), os.environ["WUGLAB_CACHE"]
    changes = [
        {},
        {"first_seed": 1},
        {"loss": "slot", "score": "slot"},
        {"intrusion_limit": 0.05, "weight_decay": 0.1},
        {"output_bias": 2.0},
        {"ordinary_text": "text.txt"},
        {"dev_items": 1},
        {"n_exemplars": 6},
        {"per_token": True},
        {"edit": ("train,noun,the big", "train,noun,the red")},
        {"edit": ("dev,noun,the", "dev,noun,two")},
        {"edit": ("test,verb,a", "test,verb,this")},
    ]
    for number, change in enumerate(changes):
        edit = change.pop("edit", None)
        assert not edit or edit[0] in original
        stimuli.write_text(original.replace(*edit) if edit else original)
        results = []
        for folder in (warm, f"empty-{number}"):
            monkeypatch.setenv("WUGLAB_CACHE", folder)
            results.append(anew(paper_only=True, **change))
        for name in ("items", "trajectories", "stops"):
            pd.testing.assert_frame_equal(*(r.table(name) for r in results), atol=1e-3)


def test_a_users_objective_always_runs(anew, calls):
    class Mine(wuglab.Objective):
        def loss(self, batch):
            return -batch.logprobs().sum(1)

    anew(paper_only=True, conditions=wuglab.Trained(name="mine", objective=Mine()))
    losses = calls(Mine, "loss")
    anew(paper_only=True, conditions=wuglab.Trained(name="mine", objective=Mine()))
    assert losses


@pytest.mark.parametrize(
    "damage", [lambda b: b[:50], lambda b: b"", lambda b: b[:200] + b"xx" + b[202:]]
)
def test_damaged_words_are_trained_again(anew, calls, damage):
    first, trainings = anew(paper_only=True), calls(training, "descend")
    for path in (path for path, _ in cache.entries() if path.suffix == ".npz"):
        path.write_bytes(damage(path.read_bytes()))
    assert_same(first, anew(paper_only=True))
    assert trainings


def test_an_answer_under_another_name_is_not_used(anew):
    first = anew(paper_only=True)
    paths = sorted(path for path, _ in cache.entries() if path.suffix == ".npz")
    contents = [path.read_bytes() for path in paths]
    for path, content in zip(paths, contents[1:] + contents[:1], strict=True):
        path.write_bytes(content)
    assert len(paths) > 1
    assert_same(first, anew(paper_only=True))


def test_other_code_trains_again(anew, calls, monkeypatch):
    anew(paper_only=True)
    trainings = calls(training, "descend")
    monkeypatch.setattr(memo, "code_hash", lambda: "another checkout")
    anew(paper_only=True)
    assert trainings


@pytest.fixture
def finished(study, saved):
    shutil.copytree(saved("bert"), "model")
    return wuglab.run(study, model="model", **QUICK)


def test_a_finished_study_loads_no_model(finished, study, calls):
    loads = calls(stock, "load_stock")
    shutil.copytree(finished.path, "results/a-copy")
    again = wuglab.run(study, model="model", batch_size=2, **QUICK)
    assert again.path == finished.path and repr(again) == repr(finished)
    assert wuglab.run(study, model="model", output="results/a-copy", **QUICK).path.name == "a-copy"
    assert not loads
    assert len(again.words().score("a {noun} sleeps.")) == 2


@pytest.mark.slow
def test_the_command_then_imports_no_torch(study, saved):
    script = "import sys; from wuglab import cli; cli.main(); print('torch' in sys.modules)"
    run = [sys.executable, "-c", script, "run", study, "--model", saved("bert"), "--paper-only"]
    first, again = (subprocess.check_output(run, text=True).splitlines() for _ in range(2))
    assert (first.pop(), again.pop()) == ("True", "False") and first == again


@pytest.mark.slow
@pytest.mark.parametrize("change", ["weights", "config", "stimuli", "setting", "function", "table"])
def test_any_change_is_noticed(finished, study, change, monkeypatch):
    options, weights = {}, Path("model/model.safetensors")
    if change == "weights":  # Of the same size and date.
        before = weights.stat()
        weights.write_bytes(tiny_weights(seed=1))
        os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "config":
        config = Path("model/config.json")
        config.write_text(config.read_text().replace('"gelu"', '"relu"'))
    elif change == "stimuli":
        (study / "stimuli.csv").write_text(
            (study / "stimuli.csv").read_text().replace("big", "red")
        )
    elif change == "setting":
        options = {"output_bias": 5.0}
    elif change == "function":
        monkeypatch.setattr(torch.nn.functional, "gelu", torch.nn.functional.silu)
    else:
        monkeypatch.setitem(tf.activations.ACT2FN, "gelu", torch.nn.ReLU)
    margins = wuglab.run(study, model="model", **QUICK | options).items.logprob
    assert (margins - finished.items.logprob).abs().max() > 1e-3


def tiny_weights(seed):
    return Path(tiny.save(*tiny.make("bert", seed), "other"), "model.safetensors").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["items.csv", "report.html", ".wuglab-receipt.json"])
def test_a_damaged_folder_is_mended(finished, study, name):
    whole = (finished.path / name).read_bytes()
    (finished.path / name).write_text("[")
    wuglab.run(study, model="model", **QUICK)
    assert (finished.path / name).read_bytes() == whole

"""`make gpu-check` can fail. CI runs the whole of its small form."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

FOLDER = Path(__file__).parents[1] / "benchmarks" / "gpu"
ITEMS = pd.DataFrame(
    {"condition": ["untrained", "trained"], "margin": [0.5, -1.0], "logprob": [np.nan, -3.0]}
)


@pytest.fixture
def load(monkeypatch):
    """Imports the check's modules, and forgets them afterwards."""
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setenv("WUGLAB_CACHE", "unused")
    yield importlib.import_module
    for path in FOLDER.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_rounding_passes(load):
    found = {"items": ITEMS.assign(margin=ITEMS.margin + 1e-5)}
    said = load("differences").require_same({"items": ITEMS}, found)
    assert said == "3 numbers agree within 1e-05"


@pytest.mark.parametrize(
    ("found", "said"),
    [
        (ITEMS.assign(margin=[0.5, -1.002]), "margin differs in 1 of 2 rows.*condition=trained"),
        (ITEMS.assign(margin=[np.nan, -1.0]), "margin differs.*nan, against 0.5"),
        (ITEMS.assign(margin=[np.inf, -1.0]), "margin differs.*inf, against 0.5"),
        (ITEMS.assign(logprob=[-2.0, -3.0]), "logprob differs"),
        (ITEMS.assign(condition=["untrained", "analogy"]), "condition differs.*analogy"),
        (ITEMS[:1], "1 rows of .*against 2 rows"),
        (ITEMS.drop(columns="margin"), "rows of condition, logprob, against"),
        (None, "on one side only"),
    ],
)
def test_a_planted_difference_is_named(load, found, said):
    differences = load("differences")
    with pytest.raises(differences.Mismatch, match=f"items: .*{said}"):
        differences.require_same({"items": ITEMS}, {} if found is None else {"items": found})


@pytest.mark.parametrize("tables", [{}, {"items": ITEMS[:0]}, {"items": ITEMS[["condition"]]}])
def test_nothing_to_compare_is_no_pass(load, tables):
    differences = load("differences")
    with pytest.raises(differences.Mismatch):
        differences.require_same(tables, tables)


def test_a_device_that_computes_otherwise_fails_the_check(load, monkeypatch, capsys):
    check, comparisons = load("check"), load("comparisons")
    case = next(case for case in comparisons.CASES if case.in_bfloat16)
    models = comparisons._models

    def with_a_wrong_layer(*arguments):
        for_cpu, for_device, tokenizer = models(*arguments)
        for_device.model.layers[0].mlp.down_proj.weight.data *= 1.02
        return for_cpu, for_device, tokenizer

    parts = {
        "planted": lambda: comparisons.compare(case, torch.device("cpu")),
        "next": lambda: "ran",
    }
    monkeypatch.setattr("wuglab.report.publish.publish", lambda results, progress: None)
    monkeypatch.setattr(comparisons, "_models", with_a_wrong_layer)
    monkeypatch.setattr(check, "parts_for", lambda *_: parts)
    with pytest.raises(SystemExit, match="^Failed: planted$"):
        check.main(["--small"])
    said = capsys.readouterr().out
    assert "items: margin differs" in said and "vectors: value differs" in said and "ran" in said


def test_a_run_that_starts_over_has_not_resumed(load):
    def run(analyses):
        for _ in range(3):
            analyses[0].tables(type("Cell", (), {"names": ["wug"]}))

    with pytest.raises(load("differences").Mismatch, match="3 of 3 cells again"):
        load("interruption").interrupted_and_resumed(run, 3)


@pytest.mark.parametrize("name", [None, "cpu", "cuda"])
def test_the_full_form_never_runs_on_the_cpu(load, name, monkeypatch):
    for backend in (torch.cuda, torch.backends.mps):
        monkeypatch.setattr(backend, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="Nothing was checked"):
        load("hardware").choose(name, cpu_may_stand_in=False)


def test_a_model_that_does_not_fit_is_skipped(load, monkeypatch):
    monkeypatch.setattr(load("hardware"), "free_bytes", lambda device: 4e9)
    size = load("sizes").FULL
    for shape, needed in zip(size.llamas.values(), (5, 23), strict=True):
        said = load("large_models").time_llama(shape, size, torch.device("cpu"))
        assert said == f"SKIPPED. It needs about {needed} GB, and 4 GB are free."

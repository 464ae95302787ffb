"""What GPUs need of us, as far as a CPU can show it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import compare
import pandas as pd
import pytest
import tiny
import torch
import transformers as tf
from transformers import core_model_loading

import wuglab
from wuglab.models import devices, ordered, stock
from wuglab.models.spec import ModelSpec

ROWS = compare.frame(tiny.rows())


def test_one_thread_loads_a_bfloat16_checkpoint_to_mps(monkeypatch):
    """`transformers` is told of the CPU, so that its own loader runs."""
    model, tokenizer = tiny.make("llama")
    spec, threads = ModelSpec(tiny.save(model.bfloat16(), tokenizer)), []
    load, copy = tf.AutoModelForCausalLM.from_pretrained, core_model_loading._materialize_copy

    def copying(*arguments, **options):
        threads.append(threading.current_thread())
        return copy(*arguments, **options)

    monkeypatch.setattr(core_model_loading, "_materialize_copy", copying)
    monkeypatch.setattr(
        tf.AutoModelForCausalLM,
        "from_pretrained",
        lambda *arguments, **options: load(*arguments, **options | {"device_map": None}),
    )
    stock.load_stock(spec, torch.device("mps"))
    assert set(threads) == {threading.current_thread()}
    stock.load_stock(spec, torch.device("cpu"))
    assert len(set(threads)) > 1  # Elsewhere it is faster so.


def test_no_other_thread_touches_a_tensor_in_a_run(run, study, saved, monkeypatch):
    lab, threads = wuglab.Lab(saved("gpt2")), set()

    def watched(method):
        def call(*arguments, **options):
            threads.add((threading.current_thread(), torch._C._is_multithreading_enabled()))
            return method(*arguments, **options)

        return call

    for name in ("cpu", "detach", "to", "numpy"):
        monkeypatch.setattr(torch.Tensor, name, watched(getattr(torch.Tensor, name)))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    run(study, model=lab, paper_only=True)
    assert threads == {(threading.current_thread(), False)}


def test_threads_that_share_a_lab_get_their_own_numbers(saved):
    words = wuglab.Lab(saved("gpt2")).learn("the {wug} sleeps.", seeds=2, steps=2)
    sentences = [f"the {noun} sees {'a ' * n}{{wug}}." for n, noun in enumerate(tiny.NOUNS)]
    with ThreadPoolExecutor(4) as pool:
        found = pd.concat(pool.map(words.score, sentences), ignore_index=True)
    pd.testing.assert_frame_equal(found, words.score(sentences), atol=1e-4)
    assert not torch.backends.cudnn.deterministic


def test_auto_follows_the_variable_and_else_stays_on_the_models_gpu(monkeypatch):
    with mock.patch.object(torch.backends.mps, "is_available", return_value=True):
        assert devices.choose_device("auto") == (torch.device("cpu"), "")
    monkeypatch.delenv("WUGLAB_DEVICE")
    assert devices.choose_device("auto", torch.device("cuda:1"))[0] == torch.device("cuda:1")


def test_no_tf32_and_no_timed_kernels_and_the_callers_settings_come_back():
    def settings():
        cudnn = torch.backends.cudnn
        return cudnn.conv.fp32_precision, cudnn.benchmark, torch.get_default_dtype()

    torch.backends.cudnn.benchmark = True
    torch.set_default_dtype(torch.float64)
    try:
        before = settings()
        with devices.exact_arithmetic():
            assert settings() == ("ieee", False, torch.float32)
            assert not torch.backends.cudnn.allow_tf32
        assert settings() == before and torch.backends.cudnn.allow_tf32
    finally:
        torch.backends.cudnn.benchmark = False
        torch.set_default_dtype(torch.float32)


def test_off_the_cpu_sums_take_the_way_that_keeps_its_order(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    for name in ("index_add_", "index_select"):
        monkeypatch.setattr(torch.Tensor, name, None)
    sums, places = torch.zeros(2), torch.tensor([1, 1, 0])
    ordered.add_at(sums, places, torch.tensor([1.0, 2, 4]))
    assert ordered.rows_at(sums, places).tolist() == [3, 3, 4]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "said"),
    [
        ("bert", "DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes."),
        ("gpt2", "Invalid buffer size: 20.00 GB"),
        ("gpt2", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_every_kind_of_pass_halves_its_batch(run, family, said, study, monkeypatch):
    """We ship no text in the exposures' language, so the model writes the guard's text too."""
    lab = wuglab.Lab(*tiny.make(family))
    call = lab.model.network._call

    def cramped(ids, *rest, **more):
        if len(ids) > 3 or ids.numel() > 128:
            raise RuntimeError(said)
        return call(ids, *rest, **more)

    exposures = ["kuna {wug} mkubwa sana hapa.", "mtoto anapenda {wug}."]
    with monkeypatch.context() as patch:
        patch.setattr(lab.model.network, "_call", cramped)
        words = lab.learn(exposures, seeds=4, steps=3)
        guesses, states = words.predict("a {wug} ___ it.", 2), words.states("a {wug}.")
        layers = run(study, model=lab, layers=True, in_context=True, paper_only=True).layers
    words = lab.learn(exposures, seeds=4, steps=3)
    pd.testing.assert_frame_equal(guesses, words.predict("a {wug} ___ it.", 2), atol=1e-3)
    assert len(states) == 4 * 3 and len(layers)

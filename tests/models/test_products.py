"""Each way to multiply by a frozen weight, against the stock one."""

import compare
import pandas as pd
import pytest
import tiny
import torch

import wuglab
from wuglab.models import products

ROWS = compare.frame(tiny.rows())
TESTS = ROWS[ROWS.split == "test"]
AS_GIVEN = {"rates": [0.01], "steps": 4, "selection": "last", "seeds": 1}


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_packed_and_stock_layers_agree(family, monkeypatch):
    found = []
    for available in {products.onednn_available(), False}:
        monkeypatch.setattr(products, "onednn_available", lambda available=available: available)
        lab = wuglab.Lab(*tiny.make(family))
        assert lab.model.network.head.packed == available
        found.append(lab.learn(ROWS, loss="sentence", **AS_GIVEN).score(TESTS))
    pd.testing.assert_frame_equal(found[0], found[-1], atol=1e-4)


def test_a_large_model_is_not_packed(monkeypatch):
    monkeypatch.setattr(products, "_MOST_PACKED_BYTES", 1000)
    model, tokenizer = tiny.make("llama")
    network = wuglab.Lab(model, tokenizer).model.network
    assert not network.head.packed
    assert {p.data_ptr() for p in network.model.parameters()} == {
        p.data_ptr() for p in model.parameters()
    }


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_widened_product_is_the_exact_one_rounded_once(dtype, transposed, monkeypatch):
    """Sums of small whole numbers are exact in float32, and too long for half precision."""
    monkeypatch.setattr(products, "_WIDENED_AT_ONCE", 1000)  # The last tile is a short one.
    torch.manual_seed(0)
    weight, bias, rows, slopes = (
        torch.randint(-50, 50, shape).double() for shape in [(70, 40), (70,), (3, 5, 40), (5, 70)]
    )
    stored = (weight.T.contiguous().T if transposed else weight).to(torch.bfloat16)
    matrix = products.matrix_of(stored, packed=False)
    found = matrix.times(rows.to(dtype), bias.to(dtype))
    assert torch.equal(found, (rows @ weight.T + bias).to(dtype))
    assert torch.equal(matrix.back(slopes.to(dtype)), (slopes @ weight).to(dtype))
    assert matrix.times(rows[0, :0].to(dtype)).shape == (0, 70)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_widened_and_stock_layers_learn_as_in_float32(family, dtype, monkeypatch):
    model, tokenizer = tiny.make(family)
    model.to(getattr(torch, dtype)).float()  # So that both dtypes have the same weights.
    wide = wuglab.Lab(model, tokenizer)
    start = wide.learn(ROWS, condition="untrained", seeds=1).vectors["noun"]
    end = wide.learn(ROWS, loss="sentence", **AS_GIVEN).vectors["noun"]
    for native in (True, False):
        monkeypatch.setattr(products, "multiplies_natively", lambda _, native=native: native)
        lab = wuglab.Lab(model, tokenizer, dtype=dtype)
        replaced = ["forward" in vars(module) for module in lab.model.network.model.modules()]
        assert any(replaced) != native
        found = lab.learn(ROWS, loss="sentence", **AS_GIVEN).vectors["noun"]
        assert abs(found - end).mean() < 0.1 * abs(start - end).mean()

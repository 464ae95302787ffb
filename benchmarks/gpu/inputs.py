"""Made-up sentences and random models, and an empty cache for each run of them."""

import os
import tempfile
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import pandas as pd
import tiny
import torch
import transformers
from sizes import Shape

WORD = "pilked"
RATE = 0.001  # A rate that is spelled out turns the guard off, so that every step is taken.
_DEV_PAIRS, _TEST_PAIRS = 4, 12


def empty_cache() -> None:
    """With another run's cache, a run would compute nothing and agree in everything."""
    os.environ["WUGLAB_CACHE"] = os.path.abspath(tempfile.mkdtemp(prefix="cache-", dir="."))


def exposures() -> Iterator[str]:
    """Over ten thousand, all distinct."""
    for adjective, agent, recipient, theme in product(tiny.ADJECTIVES, *[tiny.NOUNS] * 3):
        yield f"the {agent} {{{WORD}}} the {recipient} a {adjective} {theme}."


def pairs() -> pd.DataFrame:
    """Dev and test rows."""
    chosen = islice(product(("we", "they"), tiny.NOUNS), _DEV_PAIRS + _TEST_PAIRS)
    rows = [
        (f"{agent} {{{WORD}}} this {noun} a sun.", f"{agent} this {noun} {{{WORD}}} a sun.")
        for agent, noun in chosen
    ]
    splits = ["dev"] * _DEV_PAIRS + ["test"] * _TEST_PAIRS
    return pd.DataFrame(rows, columns=["sentence", "bad"]).assign(split=splits)


def learner_study(learners: int) -> pd.DataFrame:
    """One exposure for each learner, and the dev and test rows that they share."""
    taught = pd.DataFrame({"sentence": list(islice(exposures(), learners)), "split": "train"})
    assert len(taught) == learners
    return pd.concat([taught, pairs()], ignore_index=True).fillna("")


def causal_tokenizer() -> Any:
    """Each word of the sentences here is one token."""
    return tiny.make("gpt2")[1]


def random_model(kind: str, shape: Shape, dtype: torch.dtype, device: torch.device) -> Any:
    """Its weights are made on the device, in the dtype."""
    special = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(kind, **shape, **special)
    torch.manual_seed(0)
    with device:
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()

"""A sweep of one edit over all layers, against plain hooks. Loading is not timed.

python benchmarks/edits.py
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import resources
from itertools import product, starmap
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from measure import publish_table  # It makes the tests' plain judges importable.

import wuglab
from wuglab.process import tune_memory

MODELS = {
    "openai-community/gpt2": transformers.AutoModelForCausalLM,
    "google-bert/bert-base-uncased": transformers.AutoModelForMaskedLM,
}
KNOWN = {"wug": ["dog", "cat"], "wugs": ["dogs", "cats"]}  # Each seed's words, so stock has them.
# By the edits at each layer. The analysis has eight. A masked model reads a sentence many times.
PAIRS = {1: {"causal": 56, "masked": 10}, 8: {"causal": 20, "masked": 3}}
BATCH, TOLERANCE = 128, 5e-3


def timed(work: Callable[[], Any]) -> tuple[float, np.ndarray]:
    """The seconds, and the margins [edits, pairs, seeds]."""
    start, margins = time.perf_counter(), np.array(work())
    return time.perf_counter() - start, margins


@contextmanager
def nothing_skipped(words: wuglab.LiveWords) -> Iterator[None]:
    blocks = words.model.blocks
    vars(words.model)["blocks"] = replace(blocks, can_skip=False)
    yield
    vars(words.model)["blocks"] = blocks


@torch.no_grad()
def by_stock(name: str, pairs: pd.DataFrame, added: np.ndarray) -> Callable[[], np.ndarray]:
    import plain_edits

    model = MODELS[name].from_pretrained(name).eval()
    tokenizer, blocks = (
        transformers.AutoTokenizer.from_pretrained(name),
        plain_edits.blocks_of(model),
    )
    masked, rows = tokenizer.mask_token_id is not None, []
    for number, text in enumerate(pairs[["sentence", "bad"]].to_numpy().ravel()):
        for seed in range(2):
            fill = {word: known[seed] for word, known in KNOWN.items()}
            ids = [tokenizer.bos_token_id] * (not masked) + tokenizer.encode(text.format(**fill))
            place = len(tokenizer.tokenize(text.partition(" {")[0])) + 1
            for hidden in range(1, len(ids) - 1) if masked else [None]:
                rows.append((2 * number + seed, ids, place, hidden))
    rows.sort(key=lambda row: len(row[1]))

    def scores(layer: int, batch: list[Any]) -> torch.Tensor:
        _, texts, places, hidden = zip(*batch, strict=True)
        every, at = torch.arange(len(batch)), torch.tensor(places)
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, texts)), True, -1)
        mask, fed = ids >= 0, ids.clamp(min=0)
        seen = every
        if masked:
            fed[every, hidden] = tokenizer.mask_token_id
            seen = every[at != torch.tensor(hidden)]

        def add(states: torch.Tensor) -> torch.Tensor:
            states[seen, at[seen]] += torch.tensor(added)
            return states

        def after(module: Any, args: Any, output: Any) -> None:
            add(output.last_hidden_state)

        with (
            blocks[layer].register_forward_pre_hook(lambda _, args: (add(args[0]), *args[1:]))
            if layer < len(blocks)
            else model.base_model.register_forward_hook(after)
        ):
            logits = model(input_ids=fed, attention_mask=mask.long()).logits
        if masked:
            return logits[every, hidden].log_softmax(-1)[every, ids[every, hidden]]
        found = logits[:, :-1].log_softmax(-1).gather(2, fed[:, 1:, None])[:, :, 0]
        return (found * mask[:, 1:]).sum(1)

    @torch.no_grad()
    def sweep() -> np.ndarray:
        margins = []
        for layer in range(len(blocks) + 1):
            batches = (rows[first : first + BATCH] for first in range(0, len(rows), BATCH))
            values = torch.cat([scores(layer, batch) for batch in batches])
            sums = np.bincount([row[0] for row in rows], values).reshape(-1, 2, 2)
            margins.append(sums[:, 0] - sums[:, 1])
        return np.array(margins)

    return sweep


def row_for(name: str, count: int) -> tuple[list[str], float]:
    lab = wuglab.Lab(name, device="cpu")
    study = resources.files("wuglab.study") / "data/studies/number-agreement/stimuli.csv"
    pairs = pd.read_csv(str(study)).query("split == 'test'")[["sentence", "bad"]]
    pairs = pairs[: PAIRS[count]["causal" if lab.model.causal else "masked"]]
    vectors = {word: lab.known(known)[:, 0] for word, known in KNOWN.items()}
    words = lab.words(vectors, output_bias=-30)  # So that they add nothing to the softmax.
    added = np.random.default_rng(0).normal(0, 0.2, lab.model.blocks.width).astype(np.float32)
    layers = product(range(lab.model.blocks.count), range(1, count + 1))
    edits = {f"{layer}, {n}": wuglab.Edit.add(layer, added / n) for layer, n in layers}

    def sweep() -> np.ndarray:
        margins = words.score(pairs, edits=edits)["margin"].to_numpy()
        return margins.reshape(len(pairs), len(edits), 2).swapaxes(0, 1)

    words.score(pairs[:2])  # Packs the weights.
    ours, margins = timed(sweep)
    with nothing_skipped(words):
        whole, of_whole = timed(sweep)
    row = [name, str(len(pairs)), str(count), f"{ours:.1f} s", f"**{whole / ours:.2f}**", ""]
    gap = np.abs(margins - of_whole).max()
    if count == 1:
        stock, of_stock = timed(by_stock(name, pairs, added))
        row[-1], gap = f"**{stock / ours:.2f}**", max(gap, np.abs(margins - of_stock).max())
    return row, gap


if __name__ == "__main__":
    tune_memory()
    table, gaps = zip(*starmap(row_for, product(MODELS, PAIRS)), strict=True)
    header = ["Model", "Pairs", "Edits at each layer", "The sweep"]
    header += ["Times as fast as whole passes", "As stock"]
    figures = {"The largest difference between their margins, in nats": f"{max(gaps):.0e}"}
    publish_table("speed-edits", header, table, figures, write=max(gaps) < TOLERANCE)
    assert max(gaps) < TOLERANCE, "the margins differ, so the times are not those of the same work"

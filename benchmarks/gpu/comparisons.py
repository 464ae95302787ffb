"""The same studies on the CPU and on the device, on tiny random models."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import inputs
import numpy as np
import pandas as pd
import tiny
import torch
from differences import Mismatch, Tables, require_same
from interruption import interrupted_and_resumed

import wuglab

_LEARNERS = 132  # More than the 128 that are stored at a time.
# The CPU's batches are not the device's, so that rounding differs even where the CPU stands in.
_CPU_BATCH = 48
_ITEM_COLUMNS = ["contrast", "condition", "learner", "seed", "item", "margin", "logprob"]
_BRIEF = {"seeds": 2, "steps": 6}


def _categories() -> Path:
    return tiny.write_study(Path("study"))


def _choices() -> pd.DataFrame:
    return pd.DataFrame(tiny.rows(), columns=["split", "category", "sentence"])


def _after_a_long_context() -> pd.DataFrame:
    """All rows share it, and it is many times the model's window."""
    clauses = zip(cycle(tiny.ADJECTIVES), cycle(tiny.NOUNS), cycle(tiny.VERBS))
    context = " ".join(f"the {' '.join(clause)} it." for clause in islice(clauses, 16))
    return _choices().assign(context=context)


def _learners(count: int) -> pd.DataFrame:
    """Their contexts differ in length, so that batches are padded."""
    rows = inputs.learner_study(count)
    return rows.assign(context=[" ".join(["we saw it."] * (n % 4)) for n in range(len(rows))])


class Case(NamedTuple):
    name: str
    family: str
    study: Callable[[], Any]
    settings: Mapping[str, Any]
    path: str = "full"
    in_bfloat16: bool = False
    interrupted_at: int | None = None  # The study's number of cells.


_LEAN = {**_BRIEF, "exemplars": "none", "robustness": False}
_OF_LEARNERS = {"learners": "each", "context": "context", "seeds": 1, "steps": 4}
CASES = [
    Case(
        "A masked model, on the slot path",
        "bert",
        _categories,
        {**_BRIEF, "exposure_sets": 4, "null_draws": 2, "interventions": True},
        path="slot",
    ),
    Case(
        "A tied causal model with a sliding window, a long context and prompts",
        "gemma2",
        _after_a_long_context,
        {**_LEAN, "context": "context", "in_context": True},
    ),
    Case("An untied causal model", "gpt_neox", _choices, _LEAN),
    Case("Weights in bfloat16, arithmetic in float32", "llama", _choices, _LEAN, in_bfloat16=True),
    Case("Learners in a masked model", "roberta", partial(_learners, 8), _OF_LEARNERS),
    Case(
        "Learners in a causal model, interrupted and resumed",
        "gpt2",
        partial(_learners, _LEARNERS),
        _OF_LEARNERS,
        interrupted_at=_LEARNERS,
    ),
]


def compare(case: Case, device: torch.device) -> str:
    study, (model_for_cpu, model_for_device, tokenizer) = case.study(), _models(case, device)

    def tables(model: Any, on: torch.device, is_reference: bool) -> Tables:
        batch_size, output = (_CPU_BATCH, "on-cpu") if is_reference else (None, "on-device")
        new_lab = partial(wuglab.Lab, model, tokenizer, device=str(on), batch_size=batch_size)

        def run(**options: Any) -> wuglab.Results:
            inputs.empty_cache()
            options |= {"output": output, "quiet": True, **case.settings}
            return wuglab.run(study, model=new_lab(), **options)

        cells = None if is_reference else case.interrupted_at
        results = interrupted_and_resumed(run, cells) if cells else run()
        require_ran_on(results, on, case.path)
        return {**_stored_tables(results), **_live_tables(new_lab())}

    expected = tables(model_for_cpu, torch.device("cpu"), is_reference=True)
    return require_same(expected, tables(model_for_device, device, is_reference=False))


def require_ran_on(results: wuglab.Results, device: torch.device, path: str) -> None:
    took = (torch.device(results.manifest["device"]).type, results.manifest["path"])
    if took != (device.type, path):
        raise Mismatch(f"the run's device and path were {took}, and not {(device.type, path)}")


def _models(case: Case, device: torch.device) -> tuple[Any, Any, Any]:
    """The CPU's, the device's, and their tokenizer. Weights in bfloat16 lie on the device already,
    and are held against their float32 copy. Others are loaded from a folder."""
    model, tokenizer = tiny.make(case.family)
    if case.family == "gemma2":  # Its positions are rotary, so it can take the long context.
        model.config.max_position_embeddings = 512
    if case.in_bfloat16:
        widened = copy.deepcopy(model.bfloat16()).float()
        return widened, model.to(device), tokenizer
    folder = tiny.save(model, tokenizer)
    return folder, folder, None


def _stored_tables(results: wuglab.Results) -> Tables:
    """`correct` is left out: it follows from the margin, and rounding may decide a near tie."""
    return {"items": results.items.filter(_ITEM_COLUMNS), "vectors": _long(results.vectors)}


def _live_tables(lab: wuglab.Lab) -> Tables:
    """Two words that see each other, which takes a masked model along the full path too."""
    inputs.empty_cache()
    words = lab.learn("the {wug} sees a {dax} now.", **_BRIEF)
    states = words.states("a {wug} likes this {dax}.")
    prompts = ["we saw a {wug}", "the big dog and a {dax} can"]
    written = {"text": words.generate(prompts, max_tokens=6)} if lab.model.causal else {}
    along = np.stack(states.state[:2])
    edits = {layer: wuglab.Edit.take(layer, "dog", along=along) for layer in range(3)}
    edits[3] = wuglab.Edit.add(1, along[0], at="___")
    return written | {
        "edits": words.score("we saw the {dax} now.", edits=edits)[["edit", "seed", "logprob"]],
        "surprisal": words.surprisal(prompts),
        "similarity": words.similarity(["dog", "red cow"]),
        "live vectors": _long(words.vectors),
        "score": words.score(["we saw the {dax}.", "a {wug} feeds it."])[["seed", "logprob"]],
        "predict": words.predict("the {wug} sees a ___", k=5)[["seed", "rank", "logprob"]],
        "states": _long(dict(enumerate(states.state))),
    }


def _long(arrays: Mapping[Any, np.ndarray]) -> pd.DataFrame:
    """One row for each number."""
    keys = sorted(arrays)
    names = np.repeat([str(key) for key in keys], [arrays[key].size for key in keys])
    values = np.concatenate([arrays[key].ravel() for key in keys])
    return pd.DataFrame({"of": names, "value": values})

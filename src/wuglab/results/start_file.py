"""Starting vectors from a safetensors file: the user's own, or an earlier run's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors

from wuglab import files
from wuglab.arrays import as_rows
from wuglab.errors import InputError, first_few
from wuglab.results import format_1
from wuglab.study.design import Contrast
from wuglab.words import OUTPUT_KEY


def read_start(
    file: str, contrast: Contrast, seeds: Sequence[int], sides: int, dim: int
) -> np.ndarray:
    """A stack with a run for each of the `seeds`, of the words of a `contrast`. The `file` has each
    under its name, or as a run's trained word, with so many `sides` of `dim` numbers."""
    stack = np.empty((len(seeds), len(contrast.words), sides, dim), np.float32)
    path = files.user_path(file)
    prefix = "/".join(filter(None, [contrast.name, contrast.learner, "trained"]))
    try:
        with safetensors.safe_open(path, "pt") as stored:
            keys, first_seed = stored.keys(), (stored.metadata() or {}).get("first_seed")
            for place, side in np.ndindex(stack.shape[1:3]):
                word, suffix = contrast.words[place], OUTPUT_KEY * side
                of_a_run = f"{prefix}/{word}"
                name = word if word in keys else of_a_run
                if name + suffix not in keys:
                    raise InputError(
                        f"{file}: no tensor '{word}{suffix}' or '{of_a_run}{suffix}'. Add it."
                    )
                rows = as_rows(stored.get_tensor(name + suffix))
                if rows.shape[1:] != (dim,) or not np.isfinite(rows).all():
                    shapes = f"[{dim}] or [seeds, {dim}]"
                    raise InputError(f"{file}: '{name}' must be finite, and {shapes}.")
                first = first_seed or format_1.first_seed(path) if name == of_a_run else None
                stack[:, place, side] = rows[_rows_for(file, seeds, len(rows), first)]
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{file}: not a readable safetensors file ({error}).") from None
    return stack


def _rows_for(file: str, seeds: Sequence[int], count: int, first_seed: Any) -> list[int]:
    """One row serves every seed. Unnumbered rows go to the run's seeds in order if they are as
    many, and else are seeds 0, 1, 2 and so on."""
    if count == 1:
        return [0] * len(seeds)
    unnumbered = seeds[0] if count == len(seeds) else 0
    first = unnumbered if first_seed is None else int(first_seed)
    if absent := [str(seed) for seed in seeds if not first <= seed < first + count]:
        raise InputError(
            f"{file} has vectors for the seeds {first} to {first + count - 1}, and none for "
            f"{first_few(absent)}. Set first_seed and seeds to match."
        )
    return [seed - first for seed in seeds]

"""The vectors that learning starts from."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import safetensors

from wuglab import files
from wuglab.conditions.base import Condition
from wuglab.errors import InputError, first_few
from wuglab.seeding import named_rng
from wuglab.study.settings import Resolved
from wuglab.words import OUTPUT, OUTPUT_KEY, Words, as_rows

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell

_CENTRES = {
    "words": "the mean of listed words",
    "file": "vectors from a file",
    "analogy": "the mean of the known words that best fit the exposures",
}


@dataclass(frozen=True)
class Untrained(Condition):
    """The vectors that training starts from."""

    init: str = "mean"
    noise: float = 0.1  # In units of the vocabulary's spread.
    level: bool = True  # Whether the noise keeps clear of the mean state.
    listed: tuple[str, ...] | Mapping[str, tuple[str, ...]] = ()
    file: str | None = None

    baselines = ()
    question = ""
    is_null = True
    is_start = True

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self:
        s = settings
        return cls(s.init, s.init_noise, s.guard, s.init_words, s.init_file)

    def methods(self) -> str:
        centre = _CENTRES.get(self.init, "the vocabulary's mean")
        return (
            f"Each vector started at {centre}, plus Gaussian noise of {self.noise:g} times the "
            "vocabulary's spread."
        )

    def words(self, cell: "Cell") -> Words:
        return self.draws(cell, 1)[0]

    def draws(self, cell: "Cell", count: int) -> list[Words]:
        """A seed's noise is named by its contrast, word and learner. Learners who shared a
        start would share its luck, and could not be counted as a sample."""
        vocabulary = cell.model.vocabulary
        noise = np.empty((count, len(cell.seeds), len(cell.names), *vocabulary.mean.shape))
        for row, place in np.ndindex(noise.shape[1:3]):
            name = (cell.contrast.name, cell.names[place], cell.seeds[row])
            rng = named_rng("start", *name, *filter(None, [cell.learner]))
            noise[:, row, place] = rng.standard_normal((count, *vocabulary.mean.shape))
        noise *= self.noise * vocabulary.spread
        if self.level and cell.names:
            outputs = cell.scorer.tensor(noise[:, :, :, OUTPUT])
            noise[:, :, :, OUTPUT] = cell.ordinary.level(outputs).cpu().numpy()
        centres = self.centres(cell)
        return [Words.from_stack(cell.names, cell.seeds, centres + own) for own in noise]

    def centres(self, cell: "Cell") -> np.ndarray:
        """[seeds or 1, words, sides, dim]"""
        if self.init == "words":
            return np.array([[self._mean_of_listed(cell, word) for word in cell.names]])
        if self.init == "file":
            return np.stack([self._from_file(cell, word) for word in cell.names], 1)
        if self.init == "analogy":
            return cell.words("analogy").stacked()
        return cell.model.vocabulary.mean[None, None]

    def _mean_of_listed(self, cell: "Cell", word: str) -> np.ndarray:
        given = self.listed
        listed = given.get(word.casefold(), ()) if isinstance(given, Mapping) else given
        if not listed or not all(listed):
            raise InputError(f"init is 'words', but init_words lists none for '{word}'. Add some.")
        tokens = cell.model.encoder.single(listed)
        if None in tokens:
            raise InputError(
                f"init_words: '{listed[tokens.index(None)]}' is not one token in "
                f"{cell.model.name}. Choose another word."
            )
        return cell.model.vocabulary.vectors([t for t in tokens if t is not None]).mean(0)

    def _from_file(self, cell: "Cell", word: str) -> np.ndarray:
        """Under the word's name, or as an earlier run's `vectors.safetensors` has it."""
        if self.file is None:
            raise InputError("init is 'file', but init_file is not set. Name a safetensors file.")
        mean, contrast = cell.model.vocabulary.mean, cell.contrast
        of_a_run = "/".join(filter(None, [contrast.name, contrast.learner, "trained", word]))
        sides = []
        try:
            with safetensors.safe_open(files.user_path(self.file), "pt") as stored:
                keys = stored.keys()
                name = word if word in keys else of_a_run
                for suffix in ("", OUTPUT_KEY)[: len(mean)]:
                    if name + suffix not in keys:
                        wanted = f"'{word}{suffix}' or '{of_a_run}{suffix}'"
                        raise InputError(f"{self.file}: no tensor {wanted}. Add it.")
                    rows = as_rows(stored.get_tensor(name + suffix))
                    if rows.shape[1:] != mean.shape[1:] or not np.isfinite(rows).all():
                        shapes = f"[{mean.shape[1]}] or [seeds, {mean.shape[1]}]"
                        raise InputError(f"{self.file}: '{name}' must be finite, and {shapes}.")
                    first = self._first_seed(stored.metadata()) if name == of_a_run else None
                    sides.append(rows[self._rows_for(cell.seeds, len(rows), first)])
        except (OSError, safetensors.SafetensorError) as error:
            raise InputError(f"{self.file}: not a readable safetensors file ({error}).") from None
        return np.stack(sides, 1)

    def _first_seed(self, metadata: Mapping[str, str] | None) -> int | None:
        """A run's vectors record it. In format 1 only the manifest beside them does."""
        if metadata and "first_seed" in metadata:
            return int(metadata["first_seed"])
        with suppress(OSError, ValueError, KeyError):
            manifest = files.user_path(self.file or "").with_name("manifest.json")
            return int(json.loads(manifest.read_bytes())["settings"]["first_seed"])
        return None

    def _rows_for(self, seeds: Sequence[int], count: int, first: int | None) -> list[int]:
        """One row serves every seed. Unnumbered rows go to the run's seeds in order if they are
        as many, and else are seeds 0, 1, 2 and so on."""
        if count == 1:
            return [0] * len(seeds)
        if first is None:
            first = seeds[0] if count == len(seeds) else 0
        if absent := [str(seed) for seed in seeds if not first <= seed < first + count]:
            raise InputError(
                f"{self.file} has vectors for the seeds {first} to {first + count - 1}, and none "
                f"for {first_few(absent)}. Set first_seed and seeds to match."
            )
        return [seed - first for seed in seeds]

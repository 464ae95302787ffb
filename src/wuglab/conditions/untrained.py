"""The vectors that learning starts from."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from wuglab.contract import START, Cell, Condition, Run, Words
from wuglab.contract.numbers import listed
from wuglab.contract.piece import Unused, run_setting, setting
from wuglab.contract.study import NOWHERE, InputError, Problem, first_few, forms_among, real_words
from wuglab.contract.vectors import OUTPUT, named_rng, read_start

_CENTRES = {
    "words": "the mean of known words",
    "file": "vectors from a file",
    "analogy": "the mean of the known words that best fit the exposures",
}
_NOISE = {"mean": 0.1, "gaussian": 1.0}
_PROBE_NOISE = 0.01  # Similarity reads the whole vector, so noise would hide what was learned.


class Untrained(Condition):
    """The vectors that training starts from.

    Args:
        name: With a name of its own, it is a second start, which `Trained(start=...)` can take.
        init: The centre: `mean` (the default) or `gaussian` for the vocabulary's mean, `words`,
            `file` for the study's `init_file`, or `analogy`.
        noise: In units of the vocabulary's spread. Default: 0.1 for `mean` (0.01 with probes), 1
            for `gaussian`, else 0. With more, a seed's luck counts for more.
        words: Known words of one token to average: a list, or a list for each novel word.
    """

    init: str = setting()
    noise: float = setting(key="init_noise")
    listed: Any = setting(key="init_words", argument="words")
    file: str | None = run_setting("init_file")
    avoids_mean_state: bool = run_setting("guard")

    baselines = ()
    question = ""
    is_null = True
    is_start = True

    def in_run(self, run: Run) -> Self:
        piece = super().in_run(run)
        vars(piece)["uses_conditions"] = ("analogy",) if piece.init == "analogy" else ()
        return piece

    @property
    def is_exchangeable(self) -> bool:  # type: ignore[override]
        return self.init in _NOISE and self.noise > 0

    def default_settings(self, run: Run) -> Iterator[tuple[str, Any]]:
        yield "init", "words" if self.listed else "file" if self.file else "mean"
        for_probes = run.settings.probe and self.init == "mean"
        yield "noise", _PROBE_NOISE if for_probes else _NOISE.get(self.init, 0.0)

    def unused_settings(self, run: Run) -> Iterator[Unused]:
        for init in ("words", "file"):
            if self.init != init:
                yield Unused(f"init_{init}", f"init is '{self.init}'", "init")
        if isinstance(self.listed, dict) and not run.settings.contrasts:
            words = {word.casefold() for contrast in run.study.contrasts for word in contrast.words}
            if unknown := sorted(self.listed.keys() - words):
                yield Unused("init_words", f"it names no novel word: {first_few(unknown)}")

    def problems_in(self, cell: Cell) -> Iterator[Problem]:
        try:
            if self.init in ("words", "file"):
                self._centres(cell)
        except InputError as error:
            yield Problem(NOWHERE, str(error))

    def methods(self) -> str:
        centre = _CENTRES.get(self.init, "the vocabulary's mean")
        if self.init == "words":
            lists = self.listed if isinstance(self.listed, Mapping) else {"": self.listed}
            said = (listed(words, 20) + (name and f" for {name}") for name, words in lists.items())
            centre += f" ({'; '.join(said)})"
        subject = "Each" if self.name == START else f"In the condition '{self.name}', each"
        if not self.noise:
            return f"{subject} vector started at {centre}."
        apart = ", with no part along the model's mean state" if self.avoids_mean_state else ""
        return (
            f"{subject} vector started at {centre}, plus Gaussian noise of {self.noise:g} times "
            f"the vocabulary's spread (its standard deviation in each dimension){apart}."
        )

    def words(self, cell: Cell) -> Words:
        return Untrained.draws(self, cell, 1)[0]

    def draws(self, cell: Cell, count: int) -> list[Words]:
        """A seed's noise is named by its contrast, word and learner. Learners who shared a
        start would share its luck, and could not be counted as a sample."""
        vocabulary = cell.vocabulary
        noise = np.empty((count, len(cell.seeds), len(cell.names), *vocabulary.mean.shape))
        for row, place in np.ndindex(noise.shape[1:3]):
            name = (cell.contrast.name, cell.names[place], cell.seeds[row])
            rng = named_rng("start", *name, *filter(None, [cell.learner]))
            noise[:, row, place] = rng.standard_normal((count, *vocabulary.mean.shape))
        noise *= self.noise * vocabulary.spread
        if self.avoids_mean_state and cell.names:
            outputs = cell.tensor(noise[:, :, :, OUTPUT])
            noise[:, :, :, OUTPUT] = cell.ordinary.without_mean_state(outputs).cpu().numpy()
        return [Words.from_stack(cell.names, cell.seeds, s) for s in self._centres(cell) + noise]

    def _centres(self, cell: Cell) -> np.ndarray:
        """[seeds or 1, words, sides, dim]"""
        if self.init == "words":
            return np.array([[self._mean_of_listed(cell, word) for word in cell.names]])
        if self.init == "file":
            if self.file is None:
                raise InputError("init is 'file', but init_file is not set. Name one.")
            return read_start(self.file, cell.contrast, cell.seeds, *cell.vocabulary.mean.shape)
        if self.uses_conditions:
            return cell.words(self.init).stacked()
        return cell.vocabulary.mean[None, None]

    def _mean_of_listed(self, cell: Cell, word: str) -> np.ndarray:
        given = self.listed
        listed = given.get(word.casefold(), ()) if isinstance(given, Mapping) else given
        if not listed or not all(listed):
            raise InputError(f"init is 'words', but init_words lists none for '{word}'. Add some.")
        if hidden := forms_among(listed, real_words(cell.whole.contrast).values()):
            raise InputError(
                f"init_words would give away a word that relearn hides: {min(hidden)}."
            )
        return cell.vocabulary.known(listed).mean(0)


class NoPrompt(Untrained):
    """The untrained vectors with as much noise as known words differ by, and no prompt.

    The default starts are all but the same vector. A prompt could not tell such words apart, and
    would seem to teach nothing.

    Args:
        name: What the results call it.
    """

    init, noise, listed = "mean", 1.0, ()
    switched_on_by = ("in_context",)

    def is_wanted(self, run: Run) -> bool:
        are_too_alike = run.settings.init == "mean" and (run.settings.init_noise or 0) < 1
        return super().is_wanted(run) and are_too_alike

    def unused_settings(self, run: Run) -> Iterator[Unused]:
        yield from ()

    def methods(self) -> str:
        return (
            f"For the prompt and its baseline '{self.name}', the start's noise was raised to the "
            "vocabulary's spread, so that the model could tell the words apart."
        )

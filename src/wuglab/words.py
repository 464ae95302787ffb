"""Novel words as a value: what every condition gives, and every score is of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from wuglab.arrays import as_rows
from wuglab.edits import Edit, Edits, as_edits
from wuglab.errors import InputError, first_few
from wuglab.study import markup

# Where the two sides lie in a stack [runs, words, sides, dim]. In a tied model they are one.
INPUT, OUTPUT = 0, -1
OUTPUT_KEY = "/output"


class Line(NamedTuple):
    """A sentence, and the category whose word fills its blank."""

    sentence: str
    category: str = ""


Context = tuple[Line, ...]
Records = Mapping[str, Mapping[str, Any]]  # Tables by name, each with its columns by name.


@dataclass(frozen=True, eq=False)
class Words:
    """Each seed's vectors for some novel words.

    Args:
        names: The words, without braces.
        seeds: Their numbers.
        inputs: [seeds, words, dim].
        outputs: The same for the output side of an untied model. None in a tied one.
        context: Placed before each test sentence.
        records: Tables that a condition kept on the way, for `Cell.records`.
        spellings: Of words from `Words.spelled`, which have no vectors.
        edits: Made to the model's states whenever the words are tested.
    """

    names: tuple[str, ...]
    seeds: tuple[int, ...]
    inputs: np.ndarray
    outputs: np.ndarray | None = None
    context: Context = ()
    records: Records | None = None
    spellings: tuple[tuple[str, ...], ...] = ()
    edits: Edits = ()

    def __post_init__(self) -> None:
        """Conditions build on each other's words, and must not alter them."""
        for name in ("inputs", "outputs"):
            if (given := getattr(self, name)) is not None:
                frozen = np.array(as_rows(given))
                frozen.setflags(write=False)
                object.__setattr__(self, name, frozen)
        for name in ("names", "seeds", "context"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        object.__setattr__(self, "edits", as_edits(self.edits))
        if self.edits and self.spellings:
            raise InputError("these words are spelled out as ordinary text, and take no edits.")

    @property
    def sides(self) -> tuple[np.ndarray, ...]:
        """`inputs`, and `outputs` if there are any."""
        if self.spellings:
            raise InputError("these words are spelled out as ordinary text, and have no vectors.")
        return (self.inputs,) if self.outputs is None else (self.inputs, self.outputs)

    @property
    def vectors(self) -> dict[str, np.ndarray]:
        """[seeds, dim] under each word's name, and in an untied model also `NAME/output`."""
        if self.spellings:
            return {}
        return {
            name + suffix: side[:, place].copy()
            for suffix, side in zip(("", OUTPUT_KEY), self.sides, strict=False)
            for place, name in enumerate(self.names)
        }

    def stacked(self) -> np.ndarray:
        """A copy [seeds, words, sides, dim]."""
        return np.stack(self.sides, 2)

    @staticmethod
    def from_stack(names: Sequence[str], seeds: Sequence[int], stack: np.ndarray) -> "Words":
        """From a `stack` [seeds, words, sides, dim], with these `names` and `seeds`."""
        sides = [stack[:, :, side] for side in range(stack.shape[2])]
        return Words(tuple(names), tuple(seeds), sides[INPUT], sides[OUTPUT] if sides[1:] else None)

    @staticmethod
    def spelled(
        names: Sequence[str], seeds: Sequence[int], spellings: Sequence[Sequence[str]]
    ) -> "Words":
        """Words with these `names` that are read as text. Each of the `seeds` has `spellings` of
        its own, as many as there are words."""
        empty, listed = np.zeros((len(seeds), len(names), 0)), tuple(map(tuple, spellings))
        if list(map(len, listed)) != [len(names)] * len(seeds):
            raise InputError("give each seed as many spellings as there are words.")
        return Words(tuple(names), tuple(seeds), empty, spellings=listed)

    def rotations(self) -> list[tuple[int, tuple[str, ...]]]:
        """Each seed with its spellings in several orders, so that every word has each one once."""
        seeds = zip(self.seeds, self.spellings, strict=False)
        return [(seed, some[n:] + some[:n]) for seed, some in seeds for n in range(len(some))]

    def of_first_seeds(self, count: int) -> "Words":
        """Those of at most `count` seeds."""
        return self.of_seeds(slice(count))

    def of_seeds(self, places: slice) -> "Words":
        """Those of the seeds at some `places`."""
        fields = ("seeds", "inputs", "outputs", "spellings")
        cut = {n: value[places] for n in fields if (value := getattr(self, n)) is not None}
        return replace(self, **cut, edits=tuple(edit.of_seeds(places) for edit in self.edits))

    def only(self, names: Sequence[str]) -> "Words":
        """The vectors of the words with these `names`, in that order."""
        places = [self.names.index(name) for name in names]
        return Words.from_stack(names, self.seeds, self.stacked()[:, places])

    @staticmethod
    def joined(names: Sequence[str], parts: Sequence["Words"]) -> "Words":
        """Several `parts` as one value, in the order of `names`."""
        stack = np.concatenate([part.stacked() for part in parts], 1)
        listed = [name for part in parts for name in part.names]
        if any(part.edits for part in parts):
            raise InputError("words that are made group by group take no edits. Unset by_group.")
        return Words.from_stack(listed, parts[0].seeds, stack).only(names)

    def with_context(self, *sentences: str) -> "Words":
        """The same words, tested after these `sentences` and no others."""
        if not all(isinstance(text, str) for text in sentences):
            raise InputError("with_context takes sentences, each as an argument of its own.")
        texts = [markup.normalise_context(text) for text in sentences]
        for fault in filter(None, map(markup.fault_in, texts)):
            raise InputError(f"the context holds {fault}")
        return replace(self, context=tuple(map(Line, filter(None, texts))))

    def with_edits(self, *edits: Edit) -> "Words":
        """The same words, tested under these `edits`, after any that they have."""
        return replace(self, edits=(*self.edits, *edits))

    def __repr__(self) -> str:
        edits = "".join(f"; {edit!r}" for edit in self.edits)
        return f"Words({first_few(self.names)}; {len(self.seeds)} seeds{edits})"


def words_from_vectors(
    vectors: Mapping[str, Any], names: Sequence[str], seeds: Sequence[int], sides: int, dim: int
) -> Words:
    """From arrays keyed as in `Words.vectors`. One of [dim] serves every seed."""
    by_key = {str(key).casefold(): value for key, value in vectors.items()}
    stack = np.empty((len(seeds), len(names), sides, dim), np.float32)
    for place, side in np.ndindex(len(names), sides):
        key = names[place] + OUTPUT_KEY * side
        if key.casefold() not in by_key:
            why = " In this untied model a word has an output vector too." if side else ""
            raise InputError(f"no vector for '{key}'.{why} Given: {first_few(list(by_key))}.")
        rows = as_rows(by_key[key.casefold()])
        if rows.shape not in ((1, dim), (len(seeds), dim)) or not np.isfinite(rows).all():
            raise InputError(
                f"the vector for '{key}' must be finite, and [{dim}] or [{len(seeds)}, {dim}] with "
                f"a row for each seed. It is {list(rows.shape)}."
            )
        stack[:, place, side] = rows
    return Words.from_stack(names, seeds, stack)


class Supplied(NamedTuple):
    """Vectors from the user, keyed as in `Words.vectors`, and the text that goes before each test.
    There, a blank's category is the name of the word that fills it."""

    vectors: dict[str, np.ndarray]
    context: Context = ()
    edits: Edits = ()

    @staticmethod
    def of(given: Any) -> "Supplied":
        """From a dict of vectors, `Words` or live words."""
        if hasattr(given, "supplied"):
            return given.supplied
        vectors = getattr(given, "vectors", given)
        if not isinstance(vectors, Mapping):
            raise InputError(f"expected Words or a dict of vectors, not {type(given).__name__}.")
        copies = {str(name): np.array(as_rows(value)) for name, value in vectors.items()}
        return Supplied(copies, getattr(given, "context", ()), getattr(given, "edits", ()))

    def context_among(self, word_of: Mapping[str, str]) -> Context:
        """For a contrast whose categories have these words."""
        category_of = {word.casefold(): category for category, word in word_of.items()}
        return tuple(
            Line(text, category_of[word.casefold()])
            if word.casefold() in category_of
            else Line(text.replace(markup.BLANK, f"{{{word}}}") if word else text)
            for text, word in self.context
        )

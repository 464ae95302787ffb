"""Novel words as a value: what every condition gives, and every score is of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from wuglab.errors import InputError, first_few

# Where the two sides lie in a stack [runs, words, sides, dim]. In a tied model they are one.
INPUT, OUTPUT = 0, -1
OUTPUT_KEY = "/output"


class Line(NamedTuple):
    """A sentence, and the category whose word fills its blank."""

    sentence: str
    category: str = ""


@dataclass(frozen=True, eq=False)
class Words:
    """Each seed's vectors for some novel words.

    `inputs` is [seeds, words, dim]. So is `outputs` in an untied model, and in a tied one it is
    None. `context` is placed before each test sentence.
    """

    names: tuple[str, ...]
    seeds: tuple[int, ...]
    inputs: np.ndarray
    outputs: np.ndarray | None = None
    context: tuple[Line, ...] = ()

    def __post_init__(self) -> None:
        for side in self.sides:  # Conditions build on each other's words, and must not alter them.
            side.setflags(write=False)

    @property
    def sides(self) -> tuple[np.ndarray, ...]:
        return (self.inputs,) if self.outputs is None else (self.inputs, self.outputs)

    @property
    def vectors(self) -> dict[str, np.ndarray]:
        """[seeds, dim] under each word's name, and in an untied model also `NAME/output`."""
        return {
            name + suffix: side[:, place].copy()
            for suffix, side in zip(("", OUTPUT_KEY), self.sides, strict=False)
            for place, name in enumerate(self.names)
        }

    def stacked(self) -> np.ndarray:
        return np.stack(self.sides, 2)

    @staticmethod
    def from_stack(names: Sequence[str], seeds: Sequence[int], stack: np.ndarray) -> "Words":
        sides = [stack[:, :, side].astype(np.float32) for side in range(stack.shape[2])]
        return Words(tuple(names), tuple(seeds), sides[INPUT], sides[OUTPUT] if sides[1:] else None)

    def only(self, names: Sequence[str]) -> "Words":
        places = [self.names.index(name) for name in names]
        return Words.from_stack(names, self.seeds, self.stacked()[:, places])

    @classmethod
    def joined(cls, names: Sequence[str], parts: Sequence[Any]) -> "Words":
        """Several groups' words as one value, in the order of `names`."""
        stack = np.concatenate([part.stacked() for part in parts], 1)
        listed = [name for part in parts for name in part.names]
        return Words.from_stack(listed, parts[0].seeds, stack).only(names)

    def with_context(self, *sentences: str) -> "Words":
        """The same words, tested after these sentences."""
        return replace(self, context=tuple(map(Line, sentences)))

    def __repr__(self) -> str:
        return f"Words({first_few(self.names)}; {len(self.seeds)} seeds)"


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


def as_rows(value: Any) -> np.ndarray:
    """From an array, a tensor or a list."""
    try:
        plain = value.detach().cpu().float().numpy() if hasattr(value, "detach") else value
        return np.atleast_2d(np.asarray(plain, dtype=np.float32))
    except (TypeError, ValueError):
        raise InputError(f"a vector must be numbers, not {type(value).__name__}.") from None

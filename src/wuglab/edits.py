"""A change to the model's states at one layer and place, as a value that words can carry."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from wuglab.arrays import as_rows
from wuglab.errors import InputError
from wuglab.seeding import named_rng
from wuglab.study.markup import BLANK

Place = str | int | None
_ARRAYS = ("vector", "along", "into")
_DEPENDENT = 1e-5  # A direction with less than this outside the others' span adds nothing to them.


@dataclass(frozen=True, eq=False, repr=False)
class Edit:
    """A change to the states that enter a layer. Make one with `set`, `add`, `remove` or `take`.

    A *state* is [width], or [seeds, width] with one for each seed. *Directions* are [width],
    [directions, width] or [seeds, directions, width], of any length.

    Args:
        kind: `set`, `add` or `take`.
        layer: As in `words.states`. 0 is the embedding's, and the last is the model's output.
        at: A novel word's name, wherever the model reads it. `___` is the place from which the
            blank is predicted, and a number is a token's position. Default: every novel word.
        vector: [1 or seeds, width]: what is set or added, or the vector of the word to take from.
        word: The word to take from, unless that is a vector.
        along: [1 or seeds, directions, width], orthonormal. Without any, the whole state changes.
        into: The same shape. The change along each direction, or else all of it, is made along one
            of these instead.
    """

    kind: str
    layer: int
    at: Place = None
    vector: np.ndarray | None = None
    word: str | None = None
    along: np.ndarray | None = None
    into: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not _is_count(self.layer):
            raise InputError(f"an edit's layer is {self.layer!r}. Give a whole number, from 0.")
        if not (self.at is None or isinstance(self.at, str) or _is_count(self.at)):
            wanted = f"a novel word's name, {BLANK} or a token's position, from 0"
            raise InputError(f"an edit is at {self.at!r}. Give {wanted}.")
        at = self.at.strip("{} ") if isinstance(self.at, str) else self.at
        vars(self).update(layer=int(self.layer), at=int(at) if isinstance(at, Integral) else at)
        for name, given in self.arrays.items():
            vars(self)[name] = frozen = np.array(given, np.float32)
            frozen.setflags(write=False)

    @staticmethod
    def set(layer: int, state: Any, *, along: Any = None, at: Place = None) -> "Edit":
        """At a `layer` and the place `at`, put in a `state`, or its value `along` directions."""
        return Edit("set", layer, at, _state(state), along=_orthonormal(along))

    @staticmethod
    def add(layer: int, vector: Any, *, at: Place = None) -> "Edit":
        """At a `layer` and the place `at`, add a `vector` to the state."""
        return Edit("add", layer, at, _state(vector))

    @staticmethod
    def remove(layer: int, directions: Any, *, at: Place = None) -> "Edit":
        """At a `layer` and the place `at`, make the state zero along some `directions`."""
        width = as_rows(directions).shape[-1]
        return Edit.set(layer, np.zeros(width), along=directions, at=at)

    @staticmethod
    def take(layer: int, word: Any, *, along: Any = None, at: Place = None) -> "Edit":
        """At a `layer` and the place `at`, put in the state that there would be with another
        `word` in the novel word's stead, or its value `along` some directions. The word is a novel
        one in braces, a known one of one token, or an input vector."""
        named = isinstance(word, str)
        vector, name = (None, word.strip()) if named else (_state(word), None)
        return Edit("take", layer, at, vector, name, _orthonormal(along))

    def at_random(self, seed: object = 0, draws: int = 1) -> "Edit":
        """Its control: a change of the same size, along as many random directions. They depend on
        the `seed`, the layer and the place. With as many `draws` as seeds, each has its own."""
        if self.along is not None:
            shape = self.along.shape[1:]
        elif self.vector is not None and self.kind != "take":
            shape = (1, self.vector.shape[-1])
        else:
            raise InputError("a random control for `take` needs directions. Give it along=.")
        drawn = named_rng("edit", seed, self.layer, self.at).standard_normal((draws, *shape))
        return replace(self, into=_orthonormal(drawn))

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name in _ARRAYS if (value := getattr(self, name)) is not None}

    @property
    def is_at_words(self) -> bool:
        return self.at != BLANK and not isinstance(self.at, int)

    def of_seeds(self, seeds: slice) -> "Edit":
        """For a slice of the words' `seeds`."""
        own: dict[str, Any] = {n: v[seeds] for n, v in self.arrays.items() if len(v) > 1}
        return replace(self, **own)

    def as_json(self) -> str:
        return json.dumps(vars(self) | {name: v.tolist() for name, v in self.arrays.items()})

    @staticmethod
    def from_json(text: str) -> "Edit":
        return Edit(**json.loads(text))

    def __repr__(self) -> str:
        place = "every novel word" if self.at is None else repr(self.at)
        return f"Edit.{self.kind}(layer {self.layer}, at {place})"


Edits = tuple[Edit, ...]


def as_edits(given: Any) -> Edits:
    """From one edit, or a list of them."""
    listed = tuple(given) if isinstance(given, Iterable) else (given,)
    for other in (edit for edit in listed if not isinstance(edit, Edit)):
        raise InputError(f"expected a wuglab.Edit, not {type(other).__name__}.")
    return listed


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _state(given: Any) -> np.ndarray:
    rows = as_rows(given)
    if rows.ndim > 2 or not rows.size or not np.isfinite(rows).all():
        raise InputError("an edit's state or vector must be finite, and [width] or [seeds, width].")
    return rows


def _orthonormal(directions: Any) -> np.ndarray | None:
    """A basis of their span, with a row of zeros for each direction that adds nothing to it."""
    if directions is None:
        return None
    rows = as_rows(directions).astype(np.float64)
    if rows.ndim > 3 or not rows.size or not np.isfinite(rows).all():
        shapes = "[width], [directions, width] or [seeds, directions, width]"
        raise InputError(f"an edit's directions must be finite, and {shapes}.")
    rows = rows.reshape(-1, *rows.shape[-2:])
    rows /= np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1e-30)
    _, sizes, basis = np.linalg.svd(rows, full_matrices=False)
    # A singular vector's sign is the library's choice, and a random control would inherit it.
    agreement = (basis * np.arange(1, basis.shape[-1] + 1)).sum(-1)
    return basis * (np.where(agreement < 0, -1, 1) * (sizes > _DEPENDENT))[..., None]

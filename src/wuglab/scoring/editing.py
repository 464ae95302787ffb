"""Edits, checked against a model and its novel words, and made to the states of a pass."""

from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from wuglab.edits import Edit, Edits
from wuglab.errors import InputError, suggest
from wuglab.models.blocks import require_blocks
from wuglab.models.loading import LanguageModel
from wuglab.scoring.queries import Query
from wuglab.scoring.readings import Passage
from wuglab.study.markup import BLANK
from wuglab.words import INPUT


class Editing:
    """Several sets of edits. Each is made alone, to the same runs."""

    def __init__(
        self, model: LanguageModel, names: Sequence[str], runs: int, sets: Sequence[Edits]
    ) -> None:
        self.blocks = require_blocks(model.blocks, model.name)
        self.sets = [[Change(edit, model, names, runs) for edit in edits] for edits in sets]
        self.changes = [change for changes in self.sets for change in changes]
        self._unmade = self.changes

    def note_places_in(self, queries: Sequence[Query]) -> None:
        self._unmade = [change for change in self._unmade if not any(map(change.reaches, queries))]

    def idle(self) -> list[str]:
        """A sentence on each edit that has found no place in any text so far."""
        return list(dict.fromkeys(change.why_idle for change in self._unmade))

    def require_made(self) -> None:
        """Scores under a set that changed nothing would pass for a null effect."""
        for changes in self.sets:
            if changes and set(changes) <= set(self._unmade):
                raise InputError(changes[0].why_idle)


class Change:
    """One edit, on the model's device.

    Attributes:
        donor: Of an edit that takes from another word: equal for those that need the same pass.
    """

    def __init__(self, edit: Edit, model: LanguageModel, names: Sequence[str], runs: int) -> None:
        self.edit, self.layer, self._names = edit, edit.layer, [n.casefold() for n in names]
        if edit.is_at_words and not names:
            raise InputError(f"{edit!r}: there is no novel word here. Give a position as at=.")
        self._causal = model.causal
        is_named = edit.is_at_words and edit.at is not None
        self._word = self._place_of(str(edit.at)) if is_named else None
        _require_fit(edit, model, runs)
        arrays, self._other_word = dict(edit.arrays), None
        if (word := edit.word) is not None:
            if word.startswith("{"):
                self._other_word = self._place_of(word.strip("{}"))
            elif word.casefold() in self._names and None in model.encoder.single([word]):
                raise InputError(f"{edit!r}: write the novel word in braces, as '{{{word}}}'.")
            else:
                arrays["vector"] = model.vocabulary.known([word])[:, INPUT]
        self._arrays = {n: torch.tensor(v, device=model.network.device) for n, v in arrays.items()}
        self.is_seeded = any(len(array) > 1 for array in arrays.values())
        self.donor: Hashable = None
        if edit.kind == "take":
            self.donor = (self._word, self._other_word, arrays.get("vector", np.empty(0)).tobytes())

    def _place_of(self, name: str) -> int:
        if name.casefold() not in self._names:
            cure = suggest(name, self._names)
            raise InputError(f"{self.edit!r}: no novel word {{{name}}}. {cure}")
        return self._names.index(name.casefold())

    def reaches(self, query: Query) -> bool:
        if self.edit.is_at_words:
            return query.sees_words if self._word is None else ~self._word in query.ids
        position = query.blank if self.edit.at == BLANK else self.edit.at
        if not isinstance(position, int) or position >= len(query.ids):
            return False
        read = query.ids[: position + 1] if self._causal else query.ids
        return self.edit.kind != "take" or min(read) < 0

    @property
    def why_idle(self) -> str:
        if self.edit.is_at_words:
            cure = f"It does not read a word that it predicts. For that, edit at='{BLANK}'."
        elif self.edit.kind == "take":
            cure = "Another word changes a state only where the model has read the novel one."
        else:
            cure = "Positions count tokens, from 0."
        return f"{self.edit!r} would have no effect: this text has no such place. {cure}"

    def tokens_in(self, passage: Passage) -> tuple[Tensor, ...]:
        """Their rows and columns. Any place but a word's needs a pass in rows."""
        ids, at = passage.ids, self.edit.at
        if self.edit.is_at_words:
            return torch.where(ids < 0 if self._word is None else ids == ~self._word)
        assert passage.blanks is not None
        wanted = passage.blanks[:, None] if at == BLANK else torch.full_like(ids, int(at or 0))
        return torch.where(torch.arange(ids.shape[1], device=ids.device) == wanted)

    def donors_table(self, table: Tensor, runs: Tensor) -> Tensor:
        """The `table` [runs, words, dim] of input vectors, with the other word standing in."""
        other = self._of("vector", runs) if self._other_word is None else table[:, self._other_word]
        changed = table.clone()
        changed[:, slice(None) if self._word is None else [self._word]] = other[:, None]
        return changed

    def made(self, states: Tensor, runs: Tensor, donated: Tensor | None) -> Tensor:
        """The new `states` [tokens, width], from each token's run and the other word's states."""
        target = self._of("vector", runs) if donated is None else donated
        change = target.expand_as(states) if self.edit.kind == "add" else target - states
        if self.edit.along is not None:
            lengths = change[:, None] @ self._of("along", runs).mT
        elif self.edit.into is not None:
            lengths = change.norm(dim=1)[:, None, None]
        else:
            return states + change if self.edit.kind == "add" else target.expand_as(states)
        written = self._of("along" if self.edit.into is None else "into", runs)
        return states + (lengths @ written)[:, 0]

    def _of(self, name: str, runs: Tensor) -> Tensor:
        array = self._arrays[name]
        return array[runs] if len(array) > 1 else array


def _require_fit(edit: Edit, model: LanguageModel, runs: int) -> None:
    blocks = require_blocks(model.blocks, model.name)
    if edit.layer >= blocks.count:
        raise InputError(f"{edit!r}: {model.name} has the layers 0 to {blocks.count - 1}.")
    for name, array in edit.arrays.items():
        is_input = edit.kind == "take" and name == "vector"
        width, what = (model.network.dim, "vector") if is_input else (blocks.width, "state")
        if array.shape[-1] != width:
            raise InputError(f"{edit!r}: a {what} has {width} numbers, and not {array.shape[-1]}.")
        if len(array) not in (1, runs):
            raise InputError(f"{edit!r} is for {len(array)} seeds, and the words have {runs}.")

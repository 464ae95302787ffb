"""What the caller adds to a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wuglab.analyses.base import Analysis
from wuglab.conditions.base import Condition
from wuglab.conditions.given import Given
from wuglab.errors import InputError


@dataclass(frozen=True)
class Extras:
    conditions: Sequence[Condition] = ()
    analyses: Sequence[Analysis] = ()
    many_models: bool = False  # Whether the run is one of a sweep's.


def extras_of(conditions: Any, analyses: Any, many_models: bool) -> Extras:
    """Each may be one, or a list. A condition may be a dict of vectors, or live words, and
    `{NAME: vectors}` names it."""
    found = [own for given in _listed(conditions) for own in _conditions(given)]
    for analysis in _listed(analyses):
        if not isinstance(analysis, Analysis):
            raise InputError(f"analyses= takes instances of wuglab.Analysis, not {analysis!r:.80}.")
    return Extras(tuple(found), tuple(_listed(analyses)), many_models)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def _conditions(given: Any) -> list[Condition]:
    if isinstance(given, Condition):
        return [given]
    vectors = getattr(given, "vectors", given)
    if not isinstance(vectors, Mapping):
        raise InputError(
            "conditions= takes instances of wuglab.Condition, or dicts of vectors, not "
            f"{given!r:.80}."
        )
    if all(isinstance(getattr(own, "vectors", own), Mapping) for own in vectors.values()):
        return [Given(own, name) for name, own in vectors.items()]
    return [Given(given)]

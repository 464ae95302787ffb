"""What the caller or the study file adds to the built-in conditions and analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wuglab.conditions import BUILT_IN
from wuglab.contract.analysis import Analysis
from wuglab.contract.condition import Condition
from wuglab.contract.given import Given
from wuglab.errors import InputError, suggest

_KINDS = {kind.name: kind for kind in BUILT_IN}


@dataclass(frozen=True)
class Extras:
    conditions: Sequence[Condition] = ()
    analyses: Sequence[Analysis] = ()
    many_models: bool = False  # Whether the run is one of a sweep's.


def extras_of(conditions: Any, analyses: Any, many_models: bool) -> Extras:
    """Each may be one, or a list. A condition may be a dict of vectors, or live words, and
    `{NAME: vectors}` names it. `{NAME: {"like": ...}}` is as in a study file."""
    listed = [condition for given in _listed(conditions) for condition in _conditions(given)]
    for analysis in _listed(analyses):
        if not isinstance(analysis, Analysis):
            raise InputError(f"analyses= takes instances of wuglab.Analysis, not {analysis!r:.80}.")
    return Extras(tuple(listed), tuple(_listed(analyses)), many_models)


def built_in_condition(name: str, keys: Mapping[str, Any]) -> Condition:
    """From an entry of `conditions` in a study file."""
    arguments = {key.lower().replace("-", "_"): value for key, value in keys.items()}
    like = str(arguments.pop("like", name)).casefold()
    try:
        if like not in _KINDS:
            raise InputError(
                "`like` must name a built-in condition, if its name does not. "
                f"{suggest(like, _KINDS)}"
            )
        return _KINDS[like](**arguments | {"name": name})
    except InputError as error:
        raise InputError(f"the condition '{name}': {error}") from None


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def _conditions(given: Any) -> list[Condition]:
    if isinstance(given, Condition):
        return [given]
    vectors = getattr(given, "vectors", given)
    if not isinstance(vectors, Mapping):
        wanted = "instances of wuglab.Condition, or dicts of vectors"
        raise InputError(f"conditions= takes {wanted}, not {given!r:.80}.")
    if not all(isinstance(getattr(entry, "vectors", entry), Mapping) for entry in vectors.values()):
        return [Given(given)]
    entries = {name: entry for name, entry in vectors.items() if isinstance(entry, Mapping)}
    likes = {name for name, entry in entries.items() if isinstance(entry.get("like"), str)}
    return [built_in_condition(n, v) if n in likes else Given(v, n) for n, v in vectors.items()]

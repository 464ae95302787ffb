"""What conditions, analyses and objectives have in common: a name, settings and a description."""

import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from wuglab.contract.run import Run
from wuglab.errors import InputError, suggest
from wuglab.results.stored import StoredResults
from wuglab.study.settings import Settings, parse_settings
from wuglab.words import Context


@dataclass(frozen=True)
class Setting:
    default: Any
    key: str  # In a study file.
    argument: str | None  # In Python. None if it is the run's alone.

    def __get__(self, piece: object, kind: type) -> "Setting":
        if piece is None:
            return self
        cure = "Pass it to conditions=, or to cell.words()."
        raise InputError(f"a {kind.__name__} has its {self.key} only within a run. {cure}")


def setting(default: Any = None, *, key: str = "", argument: str = "") -> Any:
    """Declare a class attribute as a setting. In a run, its value is the piece's own argument, or
    else the study's, or else a default.

    Args:
        default: Leave it out to choose one in `default_settings`.
        key: Its name in a study file, if that is not the attribute's.
        argument: Its name as an argument, if that is not the attribute's.
    """
    return Setting(default, key, argument)


def run_setting(key: str = "") -> Any:
    """Declare a class attribute that takes the whole run's value of `key`, and is no argument."""
    return Setting(None, key, None)


class Unused(NamedTuple):
    """Some keys of a study file, divided by spaces, that would have no effect, and why."""

    keys: str
    reason: str
    causes: str = ""  # The keys whose values bring that about.


class Work(NamedTuple):
    """So many passes over a split's rows, each after some text. It goes into the time estimate."""

    split: str
    passes: float
    context: Context = ()
    every_word: bool = False  # Whether whole sentences are scored, whatever the run's `score`.


class Piece:
    """A subclass that sets no `name` is named after its class: `MyIdea` gives `my-idea`."""

    name: str
    # Declaring one says that the code is the same whenever the version is. Results are then
    # resumed and reused. Without one, a user's piece runs again each time.
    version: str | int | None = None
    uses_conditions: tuple[str, ...] = ()  # Those whose words it cannot do without.
    switched_on_by: tuple[str, ...] = ()  # The settings that add it to a run, if all are true.
    needs_plane = False
    needs = ""  # Said where it does not apply.
    declared_settings: ClassVar[Mapping[str, Setting]] = {}

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls) and "name" not in vars(cls).get("__annotations__", {}):
            cls.name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "-", cls.__name__).lower()
        if "methods" in vars(cls) and "methods_in" not in vars(cls):
            cls.methods_in = Piece.methods_in  # type: ignore[method-assign]
        declared = {}
        for name in {**cls.declared_settings, **vars(cls)}:
            if isinstance(value := getattr(cls, name), Setting):
                argument = None if value.argument is None else value.argument or name
                declared[name] = Setting(value.default, value.key or name, argument)
        cls.declared_settings = declared

    def __init__(self, *, name: str | None = None, **arguments: Any) -> None:
        """Each argument is checked as its key in a study file is, and may also go by that key."""
        vars(self).update({"name": name} if name is not None else {})
        settable = {attribute: s for attribute, s in self.declared_settings.items() if s.argument}
        for typed, value in arguments.items():
            attribute = next((a for a, s in settable.items() if typed in (s.argument, s.key)), None)
            if attribute is None:
                hint = suggest(typed, ["name", *(str(s.argument) for s in settable.values())])
                raise InputError(f"{type(self).__name__} '{self.name}' takes no {typed}. {hint}")
            if value is not None:
                key = settable[attribute].key
                is_flat = key in Settings.model_fields
                value = getattr(parse_settings({key: value}), key) if is_flat else value
                vars(self)[attribute] = value

    def __repr__(self) -> str:
        arguments = [f"{key}={value!r}" for key, value in self.flat_settings().items()]
        return f"{type(self).__name__}({', '.join([f'name={self.name!r}', *arguments])})"

    def flat_settings(self) -> dict[str, Any]:
        """Those that have a value so far, under their keys in a study file."""
        declared = self.declared_settings.items()
        known = ((s.key, name) for name, s in declared if s.key in Settings.model_fields)
        return {key: vars(self)[name] for key, name in known if name in vars(self)}

    def in_run(self, run: Run) -> Self:
        """A copy in which every setting has its value."""
        if not self.declared_settings:
            return self
        piece = copy.copy(self)
        for name, declared in self.declared_settings.items():
            source = run.study.settings if declared.argument else run.settings
            value = getattr(source, declared.key, None)
            vars(piece).setdefault(name, declared.default if value is None else value)
        for name, value in piece.default_settings(run):
            if getattr(piece, name) is None:
                vars(piece)[name] = value
        return piece

    def as_stored(self, settings: Mapping[str, Any]) -> Self:
        """A copy with the `settings` of a finished run, to report on it."""
        piece = copy.copy(self)
        vars(piece).update({n: settings.get(s.key) for n, s in self.declared_settings.items()})
        return piece

    def default_settings(self, run: Run) -> Iterator[tuple[str, Any]]:
        """Yield an attribute and its default, where that depends on the run. Each is set before
        the next is asked for."""
        yield from ()

    def unused_settings(self, run: Run) -> Iterator[Unused]:
        """Yield the settings that would have no effect. To give one of them is an error."""
        yield from ()

    def is_wanted(self, run: Run) -> bool:
        """Whether a built-in one joins a run that did not name it."""
        return all(getattr(run.settings, switch) for switch in self.switched_on_by)

    def left_out(self, run: Run) -> Iterator[str]:
        """Yield what the defaults leave out of it, and how to get that."""
        yield from ()

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("wuglab.")

    @property
    def runs_users_code(self) -> bool:
        held = (value for value in vars(self).values() if isinstance(value, Piece))
        return not self.is_built_in or any(piece.runs_users_code for piece in held)

    @property
    def description(self) -> str:
        """For the report: the first paragraph of the class's docstring."""
        text = type(self).__doc__ or ""
        made_up = text.startswith(f"{type(self).__name__}(")  # As a dataclass with none has.
        return "" if made_up else " ".join(text.strip().split("\n\n")[0].split())

    def methods(self) -> str:
        """Its sentences in the report's methods."""
        return self.description

    def methods_in(self, results: StoredResults) -> str:
        """The same, for a piece whose sentences turn on what the `results` came to hold."""
        return self.methods()

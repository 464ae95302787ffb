"""What conditions and analyses have in common: a name, and words about themselves."""

import re
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell
    from wuglab.study.settings import Resolved


class Described:
    """A subclass that sets no `name` is named after its class: `MyIdea` gives `my-idea`."""

    name: str
    # Declaring one says that the code is the same whenever the version is. Results are then
    # resumed and reused. Without one, a user's piece runs again each time.
    version: str | int | None = None

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls) and "name" not in vars(cls).get("__annotations__", {}):
            cls.name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "-", cls.__name__).lower()

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("wuglab.")

    @property
    def description(self) -> str:
        """For the report: the first paragraph of the class's docstring."""
        text = type(self).__doc__ or ""
        made_up = text.startswith(f"{type(self).__name__}(")  # As a dataclass with none has.
        return "" if made_up else " ".join(text.strip().split("\n\n")[0].split())

    def methods(self) -> str:
        """Its sentences in the methods paragraph."""
        return self.description

    def applies(self, cell: "Cell") -> bool:
        """Whether it can run on this contrast."""
        return True

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        """A built-in one as the study's settings ask for it, or None if they turn it off."""
        return cls()

"""Points drawn among the exemplars, with no training."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from wuglab.conditions.in_plane import InPlane
from wuglab.plane.space import PLANE, Space
from wuglab.seeding import named_rng
from wuglab.study.settings import Resolved

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


@dataclass(frozen=True)
class Region(InPlane):
    """Points drawn from each category's region among the known words, with no training."""

    dims: int = PLANE

    baselines = ("shuffled", "trained", "untrained")
    question = "Do untrained points among the known words generalise?"

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self | None:
        return cls(settings.region_dims)

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', each word was drawn from a Gaussian fitted to its "
            f"category's exemplars in their first {self.dims} principal components"
            f"{', after permuting the labels' * self.is_null}."
        )

    def side_draws(self, cell: "Cell", side: str, space: Space, count: int) -> Any:
        rngs = [named_rng("region", cell.contrast.name, side, seed) for seed in cell.seeds]
        return space.draw(rngs, self.dims, count, shuffled=self.is_null)


@dataclass(frozen=True)
class Shuffled(Region):
    """Points drawn from regions that were fitted after mixing up the known words' categories."""

    baselines = ()  # type: ignore[assignment]
    question = ""
    is_null = True

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self | None:
        return cls(settings.region_dims) if settings.controls else None

"""Points drawn among the exemplars, with no training."""

from typing import Any

from wuglab.contract import MAIN, START, Cell, InPlane
from wuglab.contract.piece import run_setting, setting
from wuglab.contract.vectors import PLANE, Space, fit_space, named_rng


class Region(InPlane):
    """Points drawn at random among each category's exemplars, with no training.

    Args:
        name: With a name of its own, it runs beside `region` and is tested against it.
        dims: How many principal components a region has. Default: 2, as in the paper.
    """

    dims: int = setting(PLANE, key="region_dims")

    baselines: tuple[str, ...] = ("shuffled", MAIN, START)
    question = "Do random points among the exemplars generalise, with no training?"
    switched_on_by: tuple[str, ...] = ()

    def methods(self) -> str:
        permuted = ", after permuting the labels" if self.is_null else ""
        capped = ", or in all if they were fewer" if self.dims > PLANE else ""
        return (
            f"In the condition '{self.name}', each word was drawn from a Gaussian fitted to its "
            f"category's exemplars in their first {self.dims} principal "
            f"components{capped}{permuted}."
        )

    def side_draws(self, cell: Cell, side: str, space: Space, count: int) -> Any:
        rngs = [named_rng("region", cell.contrast.name, side, seed) for seed in cell.seeds]
        if self.dims > len(space.axes):
            space = fit_space(space.points, space.labels, self.dims)
        return space.draw(rngs, self.dims, count, shuffled=self.is_null)


class Shuffled(Region):
    """Points drawn at random among the exemplars, after mixing up their categories.

    Args:
        name: What the results call it.
    """

    dims: int = run_setting("region_dims")

    baselines = ()
    question = ""
    switched_on_by = ("controls",)
    is_null = True

"""Sums whose terms are always added in one order, so that a run gives the same bits again.

Of torch's two ways to add at indices, `index_add_` keeps its order on the CPU alone, and
`index_put_` on CUDA alone. They are also the gradients of `index_select` and of indexing.
"""

from torch import Tensor


def add_at(sums: Tensor, places: Tensor, values: Tensor) -> None:
    """Add each of the values to its row of `sums`. Places may repeat."""
    if sums.is_cpu:
        sums.index_add_(0, places, values)
    else:
        sums.index_put_((places,), values, accumulate=True)


def rows_at(values: Tensor, places: Tensor) -> Tensor:
    """`values[places]`, for places that repeat and values that need a gradient."""
    return values.index_select(0, places) if values.is_cpu else values[places]

"""Training again on other exposures, just as on the study's own."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wuglab.contract import MAIN, START, Cell, Words
from wuglab.contract.statistics import Unit, numbered
from wuglab.contract.study import HANDFUL, Item, Pool
from wuglab.contract.vectors import Scores, named_rng

SETS = "independent sets of exposures"
_VECTORS_AT_ONCE = 200  # Few enough for the optimiser's tensors to stay in the processor's cache.
_SCORES_AT_ONCE = 2**22


class Draw(NamedTuple):
    """Sets of exposures. Each has one block of sentences from each pool, and no two blocks share
    a sentence. So sets depend on each other only through whole blocks, which are the units."""

    sets: list[list[Item]]
    blocks: np.ndarray  # [sets, pools]

    def units(self) -> list[Unit]:
        return [Unit(SETS, numbered(column)) for column in self.blocks.T]


def _blocks(cell: Cell, pools: Sequence[Pool], sizes: Sequence[int]) -> list[list[list[Item]]]:
    rng, blocks = named_rng("exposure sets", cell.contrast.name), []
    for (_, candidates), size in zip(pools, sizes, strict=True):
        order = rng.permutation(len(candidates))[: len(candidates) // size * size]
        blocks.append([[candidates[n] for n in block] for block in order.reshape(-1, size)])
    return blocks


def _draw(blocks: list[list[list[Item]]], chosen: np.ndarray) -> Draw:
    sets = [[i for pool, n in zip(blocks, row, strict=True) for i in pool[n]] for row in chosen]
    return Draw(sets, chosen)


def like_the_studys(cell: Cell, pools: Sequence[Pool], most: int) -> Draw:
    """Distinct sets that use each sentence about equally. A word gets as many exposures as in the
    study, if the pool has enough for two such sets."""
    blocks = _blocks(
        cell, pools, [max(1, min(taught, len(candidates) // 2)) for taught, candidates in pools]
    )
    counts, rng = list(map(len, blocks)), named_rng("exposure blocks", cell.contrast.name)
    wanted = min(most, math.prod(counts) if len(pools) <= HANDFUL else min(counts))
    chosen = dict.fromkeys((n,) * len(pools) for n in range(min(counts)))
    while len(chosen) < wanted:
        columns = [np.resize(rng.permutation(count), wanted) for count in counts]
        chosen |= dict.fromkeys(zip(*columns, strict=True))
    return _draw(blocks, np.array(list(chosen)[:wanted]))


def of_size(cell: Cell, pools: Sequence[Pool], size: int, runs: int) -> Draw:
    """Sets with `size` exposures from each pool. They repeat if the pools are used up."""
    blocks = _blocks(cell, pools, [size] * len(pools))
    chosen = np.arange(runs) % min(map(len, blocks))
    return _draw(blocks, np.repeat(chosen[:, None], len(pools), 1))


class Retrained(NamedTuple):
    """Each is [sets, items] under each measure, as the mean over a set's seeds."""

    scores: Scores
    as_frequent: Scores  # Empty where frequency cannot matter.


def retrained(
    cell: Cell, sets: Sequence[list[Item]], seeds: int, measures: Sequence[str]
) -> Retrained:
    """Every run has a start of its own, so that the sets are a sample of the starts too."""
    draws = cell.conditions[START].draws(cell, -(-len(sets) * seeds // len(cell.seeds)))
    starts = np.concatenate([words.stacked() for words in draws])
    width = len(cell.items("dev")) + len(cell.items("test"))
    size = max(1, min(_VECTORS_AT_ONCE // len(cell.names), _SCORES_AT_ONCE // width) // seeds)
    scores: list[Scores] = []
    matched: list[Scores] = []
    with cell.task("other exposures", len(sets)) as advance:
        for first in range(0, len(sets), size):
            some = sets[first : first + size]
            runs = slice(first * seeds, (first + len(some)) * seeds)
            stack = _trained(cell, some, starts[runs], range(runs.start, runs.stop))
            outcome = vars(cell.test(stack))
            scores.append({m: outcome[m].reshape(len(some), seeds, -1).mean(1) for m in measures})
            matched += _as_frequent(cell, stack[::seeds], measures[0])
            advance(len(some))
    return Retrained(_end_to_end(scores), _end_to_end(matched))


def _end_to_end(parts: Sequence[Scores]) -> Scores:
    return {name: np.concatenate([part[name] for part in parts]) for name in next(iter(parts), ())}


def _trained(
    cell: Cell, sets: Sequence[list[Item]], starts: np.ndarray, numbers: range
) -> np.ndarray:
    """At the rate that dev chose most often for the study's own exposures."""
    stack = starts.copy()
    for part in cell.parts:
        taught = [
            [i for i in rows if cell.contrast.words_in(i) <= set(part.names)] for rows in sets
        ]
        places = [cell.names.index(name) for name in part.names]
        rate = statistics.mode(sorted(part.records(MAIN, "training")["rate"]))
        protocol = replace(cell.conditions[MAIN].training_protocol, rates=(rate,))
        stack[:, places] = protocol.train_on(part, taught, starts[:, places], numbers)
    return stack


def _as_frequent(cell: Cell, stack: np.ndarray, measure: str) -> Iterator[Scores]:
    """In choices, frequency wins in one category just what it loses in the others."""
    if cell.baselines().frequency_matters and not all(i.is_choice for i in cell.items("test")):
        for run in stack:
            scores = cell.as_frequent(Words.from_stack(cell.names, cell.seeds[:1], run[None]))
            yield {measure: scores[measure].mean(0, keepdims=True)}

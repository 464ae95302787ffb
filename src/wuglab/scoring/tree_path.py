"""The full path in a causal model that can read trees: every common prefix is computed once.

The *trunk* of a trie has the nodes that no novel word comes before, and one pass serves every run.
The *branches* have the others, of which each run gets a copy.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from wuglab.models.network import Network
from wuglab.models.ordered import rows_at
from wuglab.models.trees import ROOT, Past, Tree
from wuglab.scoring.readings import (
    FixedTargets,
    Passage,
    Reader,
    Reading,
    TargetGrid,
    target_scores,
)
from wuglab.scoring.tries import FIXED, Trie
from wuglab.words import INPUT, OUTPUT

_MOST_PADDING = 4  # Each run's targets are padded to the most that any run has.


def trunks(network: Network, tries: Iterable[Trie], layers: bool = False) -> Iterator["Trunk"]:
    """Computes each when it is asked for. With `layers`, a state is that of every layer."""
    past: Past = []
    for trie in tries:
        at = torch.tensor(trie.inherited, device=network.device)
        past = [(keys[at], values[at]) for keys, values in past if len(at)]
        trunk = Trunk(network, trie, past, layers)
        past = trunk.past
        yield trunk


def readers(trunk: "Trunk", most_tokens: int) -> Iterator[Reader]:
    if trunk.targets:
        head, places = trunk.network.head, trunk.places
        totals = head.logsumexp(trunk.states)
        yield FixedTargets(head, trunk.states[places], totals[places], trunk.targets)
    if trunk.has_branches:
        yield Branches(trunk, most_tokens)


class Trunk:
    """A trie's fixed nodes, computed.

    Attributes:
        targets: Those at fixed nodes, each with its owner.
        states: At those nodes.
        places: Each target's row in the states.
        numbers: Each fixed node's number among the fixed ones, and last that of the root.
    """

    def __init__(self, network: Network, trie: Trie, inherited: Past, layers: bool) -> None:
        self.network, self.trie = network, trie
        is_fixed, known = trie.owners == FIXED, len(trie.inherited)
        self.has_branches = not is_fixed.all()
        self.numbers = np.append(is_fixed.cumsum() - 1, ROOT)
        self.parents, self.depths = self.numbers[trie.parents[is_fixed]], trie.depths[is_fixed]
        own = [entry for entry in trie.targets if is_fixed[entry[0]]]
        self.targets = [(owner, target) for _, owner, target in own]
        nodes, places = np.unique(self.numbers[[node for node, _, _ in own]], return_inverse=True)
        self.places, self.past = torch.tensor(places, device=network.device), inherited
        if len(self.depths) > known:
            tree = Tree(self.parents, self.depths, inherited, True, network.device)
            at = nodes - known if own else np.zeros(1, int)
            self.states = network.tree_states(tree, trie.tokens[is_fixed][known:], at, None, layers)
            self.past = tree.grown

    @property
    def tallies(self) -> Tensor:
        return torch.tensor([t.tally for _, t in self.targets], device=self.network.device)


class Branches:
    """The nodes that each run computes under its own vectors, owner after owner."""

    def __init__(self, trunk: Trunk, most_tokens: int) -> None:
        trie, device = trunk.trie, trunk.network.device
        self._network, self._most_tokens = trunk.network, most_tokens
        self._trunk = (trunk.parents, trunk.depths, trunk.past)
        nodes = np.argsort(trie.owners, kind="stable")[len(trunk.depths) :]
        self._tokens, self._depths, parents = (
            array[nodes] for array in (trie.tokens, trie.depths, trie.parents)
        )
        self._owners, self._firsts, self._sizes = np.unique(
            trie.owners[nodes], return_index=True, return_counts=True
        )
        offsets = np.full(len(trie.tokens) + 1, -1)  # A node's place among its owner's.
        offsets[nodes] = np.arange(len(nodes)) - self._firsts.repeat(self._sizes)
        self._parent_offsets, self._stems = offsets[parents], trunk.numbers[parents]

        # Every branch ends in a target, so the grid has a row for each of these owners.
        own = [entry for entry in trie.targets if offsets[entry[0]] >= 0]
        self._grid = TargetGrid([(owner, target) for _, owner, target in own], device)
        self._offsets = offsets[[node for node, _, _ in own]][self._grid.places.cpu().numpy()]

    def run_batches(self, owners: Tensor, words: int) -> Iterator[Tensor]:
        of_runs = owners.cpu().numpy()
        runs = np.flatnonzero(np.isin(of_runs, self._owners))
        if not len(runs):
            return
        sizes = self._sizes[self._owners.searchsorted(of_runs[runs])]
        ends = sizes.clip(min=self._sizes.max() // _MOST_PADDING).cumsum()
        count = math.ceil(ends[-1] / self._most_tokens)
        pass_of = (ends - 1) * count // ends[-1]  # The passes are of about one size.
        for some in np.split(runs, np.flatnonzero(np.diff(pass_of)) + 1):
            yield torch.tensor(some, device=owners.device)

    def read(self, vectors: Tensor, owners: Tensor, bias: float) -> Reading:
        head = self._network.head
        rows, places, passage = self._laid_out(owners)
        states = passage.read(passage.inputs(vectors[:, :, INPUT]))
        totals = rows_at(head.logsumexp(states), places.flatten()).view(places.shape)
        states = rows_at(states, places.flatten()).unflatten(0, places.shape)
        targets, outputs = (self._grid.tokens[rows], self._grid.rivals[rows]), vectors[:, :, OUTPUT]
        return self._grid.reading(
            rows, target_scores(head, states, totals, *targets, outputs, bias)
        )

    def passage(self, owners: Tensor) -> Passage:
        return self._laid_out(owners)[2]

    def _laid_out(self, owners: Tensor) -> tuple[Tensor, Tensor, Passage]:
        """Each run's row in the grids of targets, each target's place among the distinct states
        [runs, targets], and the pass that gives those."""
        (fixed_parents, fixed_depths, past), device = self._trunk, self._network.device
        rows = self._owners.searchsorted(owners.cpu().numpy())
        sizes = self._sizes[rows]
        starts, run_of = sizes.cumsum() - sizes, np.arange(len(rows)).repeat(sizes)
        nodes = np.arange(len(run_of)) + (self._firsts[rows] - starts)[run_of]
        within = self._parent_offsets[nodes]
        own_parents = len(fixed_depths) + starts[run_of] + within
        parents = np.append(fixed_parents, np.where(within < 0, self._stems[nodes], own_parents))
        tree = Tree(parents, np.append(fixed_depths, self._depths[nodes]), past, False, device)

        # A grid's padding may lie past its run's nodes. It is never read.
        wanted = starts[:, None] + np.minimum(self._offsets[rows], sizes[:, None] - 1)
        at, places = np.unique(wanted, return_inverse=True)
        read = partial(self._network.tree_states, tree, self._tokens[nodes], at)
        arrays = (rows, places.reshape(wanted.shape), self._tokens[nodes][None], run_of[None], at)
        own, among, ids, runs, columns = (torch.tensor(array, device=device) for array in arrays)
        targets = self._grid.reading(own, among)
        return own, among, Passage(ids, runs, (columns * 0, columns), targets, read)

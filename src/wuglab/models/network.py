"""A frozen model, seen as: token ids and novel vectors in, states at chosen positions out.

Nothing here names an architecture. What differs between them (tying, the embedding scale,
the logit scale, soft-capping) is measured, and `verification` holds the result against the stock
model's own logits.
"""

import inspect
import math
import threading
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedConfig

from wuglab.errors import InputError
from wuglab.models.encoder import Encoder
from wuglab.models.head import Head
from wuglab.models.products import Layers, worth_packing
from wuglab.models.trees import Past, Tree
from wuglab.models.view import word_tables
from wuglab.models.widened import Widened, stored

PROBE = "The old dog sleeps in the sun."
_WIDTHS = ("floor_scale", "keep_window_size", "index_topk")  # In configs.

Positions = tuple[Tensor, Tensor]  # Rows and columns.


class _HeadReached(Exception):
    """Ends a forward pass just before the logits would be built."""


class Visit(NamedTuple):
    """Hooks for one pass, which change its states and skip its first few layers."""

    hooks: Callable[[], AbstractContextManager[None]]
    skipped: int


@contextmanager
def forward_replaced(module: nn.Module, forward: Any) -> Iterator[None]:
    patched = vars(module).get("forward")
    module.forward = forward
    try:
        yield
    finally:
        del module.forward
        if patched:
            module.forward = patched


class Network:
    """Takes over `model`, which must be a view of our own. One that is not `stock` has the user's
    hooks or code in it. Those may read any position, so each pass is made whole, and checked."""

    def __init__(self, model: Any, encoder: Encoder, stock: bool) -> None:
        self.model, self.encoder, self.causal = model, encoder, encoder.causal
        self.stock, self.max_tokens = stock, _max_tokens(model, encoder)
        self.embedding, self.output = word_tables(model, len(encoder.ordinary))
        self.one_pass = threading.RLock()  # A pass works through hooks on shared modules.
        rows, columns = self.embedding.weight, self.output.weight
        if rows.shape[1] != columns.shape[1]:
            raise InputError("its input and output vectors differ in length")
        self.probe = encoder.encode((PROBE,)).ids
        # A special token past the table, such as one for images, never comes out of text.
        if max(encoder.ordinary[-1], *self.probe) >= min(len(rows), len(columns)):
            raise InputError("its tokenizer has more tokens than its embedding table has rows")
        self.device, self.dim = rows.device, rows.shape[1]
        self.tied = rows is columns or torch.equal(stored(rows), stored(columns))
        takes = inspect.signature(model.forward).parameters
        # The key-value cache's argument has had two names in the supported `transformers`.
        self._past_name = "cache" if "cache" in takes else "past_key_values"
        self.takes_past = stock and self._past_name in takes and "position_ids" in takes
        self.reads_trees = False  # Set on verification.
        self.longest_shared = min([self.max_tokens, *_lengths_that_matter(model)])
        held = (vars(module).get("config") for module in model.modules())
        configs = {id(c): c for c in held if isinstance(c, PreTrainedConfig)}
        self._configs = list(configs.values())
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in takes.values())
        self._keeps_cache = self.causal and ("use_cache" in takes or takes_any)
        self.filler = self.probe[1]  # Any ordinary token: it holds a novel word's place.
        ids = torch.tensor([self.probe], device=self.device)
        looked_up, plain = self.embedding.forward(ids).float(), rows[ids].float()
        self.embedding_scale = float((looked_up * plain).sum() / (plain * plain).sum())
        self._sequence_first = False  # Whether the embedding gets the ids as [positions, rows].
        self.layers = Layers(model, but=self.output)
        if stock and isinstance(rows, Widened):  # The stock products would copy each whole weight.
            self.layers.replace_products(False, torch.float32)
        self.head = self._measure_head(ids)
        self.tolerance = 0.0  # How far rounding may move a log-probability. Set on verification.
        self.probe_score = 0.0  # The stock model's mean log-probability of the probe's tokens.

    def _measure_head(self, ids: Tensor) -> Head:
        def known_logits(states: Tensor) -> Tensor:
            known = torch.full((*states.shape[:-1], len(weight)), 2.0**-10, device=self.device)
            known[..., 1] = 2.0**40
            return known

        def note_layout(module: nn.Module, inputs: Any) -> None:
            self._sequence_first = len(inputs[0]) > 1

        weight, own_bias = self.output.weight, self.output.bias
        reached: list[bool] = []
        with (
            forward_replaced(self.output, known_logits),
            self.embedding.register_forward_pre_hook(note_layout),
            self.output.register_forward_pre_hook(lambda *_: reached.append(True)),
        ):
            small, huge = self.model(input_ids=ids)["logits"][0, 0, :2].tolist()
        if not reached:
            raise InputError("its logits do not come from one output layer")
        scale = small * 2**10
        bias = torch.zeros(len(weight), device=self.device) if own_bias is None else own_bias
        cap = huge if huge < 2**30 * scale else math.inf
        return Head(weight, bias.float(), scale, cap, worth_packing(self.model))

    def pad(self, rows: Sequence[Sequence[int]], left: bool = False) -> tuple[Tensor, Tensor]:
        """Ids and the attention mask."""
        width = max(map(len, rows))

        def padded(row: Sequence[int], value: int) -> list[int]:
            rest = [value] * (width - len(row))
            return [*rest, *row] if left else [*row, *rest]

        ids = torch.tensor([padded(row, self.filler) for row in rows], device=self.device)
        return ids, torch.tensor([padded([1] * len(row), 0) for row in rows], device=self.device)

    def states(
        self,
        ids: Tensor,
        mask: Tensor,
        at: Positions,
        novel: Tensor | None = None,
        past: Past | None = None,
        visit: Visit | None = None,
        **options: Any,
    ) -> Tensor:
        """What the output layer reads at the positions in `at`, as [positions, dim].

        `novel` has an input vector for each negative id, in reading order. With `past`, `mask`
        also covers the tokens before `ids`. `past` then takes in `ids`, for others to continue.
        """
        layers: list[Tensor] = []
        gathered = False

        def gather(module: nn.Module, inputs: Any, output: Any) -> None:
            nonlocal gathered
            if self.stock and isinstance(output, MutableMapping) and "last_hidden_state" in output:
                gathered = True
                output["last_hidden_state"] = output["last_hidden_state"][at][None]

        def stop(module: nn.Module, inputs: Any) -> None:
            layers.append(inputs[0])
            raise _HeadReached

        if self._keeps_cache:
            options.setdefault("use_cache", past is not None)
        if past is not None:
            cache = DynamicCache()
            for layer, (keys, values) in enumerate(past):
                cache.update(keys, values, layer)
            places = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            options |= {self._past_name: cache, "position_ids": places}
        with self.one_pass, ExitStack() as hooks, suppress(_HeadReached):
            hooks.enter_context(self.layers.computing(mask[:, -ids.shape[1] :], at))
            if visit:
                hooks.enter_context(visit.hooks())
            hooks.enter_context(self.model.base_model.register_forward_hook(gather))
            hooks.enter_context(self.output.register_forward_pre_hook(stop))
            self._call(ids, novel, attention_mask=mask, **options)
        if past is not None:
            past[:] = [(layer.keys, layer.values) for layer in cache.layers]  # type: ignore
        if not (self.stock or visit or self.model.training):  # Dropout differs from pass to pass.
            self._require_same_alone(ids, mask, novel, layers[0])
        return (layers[0][0] if gathered else layers[0][at]).float()

    @torch.no_grad()
    def _require_same_alone(
        self, ids: Tensor, mask: Tensor, novel: Tensor | None, states: Tensor
    ) -> None:
        """The batch's last long row must get the model's own scores for that row alone, with other
        padding. That shows a hook which is written for one sentence, or acts on the logits."""
        lengths = mask.sum(1).tolist()
        length, row = max((n, row) for row, n in enumerate(lengths) if row or len(ids) == 1)
        padding = (0, int(length == ids.shape[1] < self.max_tokens))
        alone = nn.functional.pad(ids[row : row + 1, :length], padding, value=self.filler)
        seen = nn.functional.pad(mask[row : row + 1, :length], padding)
        inputs = None if novel is None else novel[torch.where(ids < 0)[0] == row]
        with self.one_pass:
            logits = self._call(alone, inputs, attention_mask=seen)["logits"][0, :length]
        ours = self.head.real_logits(states[row, :length].float()).log_softmax(-1)
        if not (ours - logits.float().log_softmax(-1)).abs().mean(-1).max() <= self.tolerance:
            raise InputError(
                "the model's scores cannot be reproduced exactly in a batch. A hook must treat "
                "each sentence of a padded batch as it would that sentence alone, and leave the "
                "logits as they are"
            )

    def layer_states(
        self, ids: Tensor, mask: Tensor, at: Positions, novel: Tensor | None, **options: Any
    ) -> Tensor:
        """[positions, layers, width]: the stock model's `hidden_states`, the embeddings first."""
        if not self.stock:
            self.states(ids, mask, at, novel)  # For its check.
        layers = self.hidden_states(ids, mask, novel, **options)
        if not layers or len({layer.shape for layer in layers}) > 1 or layers[0].ndim != 3:
            raise InputError("this model gives no one state for each token and layer.")
        return torch.stack([layer[at].float() for layer in layers], 1)

    def hidden_states(self, ids: Tensor, mask: Tensor, novel: Tensor | None, **options: Any) -> Any:
        """As the stock model gives them, if it does."""
        options |= {"attention_mask": mask, "output_hidden_states": True}
        options |= {"use_cache": False} if self._keeps_cache else {}
        with self.one_pass, forward_replaced(self.output, lambda states: states[..., :1]):
            return self._call(ids, novel, **options).get("hidden_states")

    def tree_states(
        self,
        tree: Tree,
        tokens: np.ndarray,
        at: np.ndarray,
        novel: Tensor | None,
        layers: bool = False,
        visit: Visit | None = None,
    ) -> Tensor:
        """As `states` or `layer_states`, for the `tokens` at a tree's new nodes."""
        ids, columns = (torch.tensor(array, device=self.device) for array in (tokens[None], at))
        read = self.layer_states if layers else partial(self.states, visit=visit)
        mask, places = torch.ones_like(ids), (columns * 0, columns)
        with self.one_pass, tree.attended(self._configs, visit.skipped if visit else 0):
            return read(ids, mask, places, novel, position_ids=tree.positions)

    def _call(self, ids: Tensor, novel: Tensor | None, **options: Any) -> Any:
        def insert(module: nn.Module, inputs: Any, embedded: Tensor) -> Tensor:
            if novel is None:
                return embedded
            vectors = (novel * self.embedding_scale).to(embedded.dtype)
            places = torch.where(ids < 0)
            return embedded.index_put(places[::-1] if self._sequence_first else places, vectors)

        # Before any hook of the user's, which then sees a novel word as it sees the others.
        with self.embedding.register_forward_hook(insert, prepend=True):
            return self.model(input_ids=ids.where(ids >= 0, self.filler), **options)

    @contextmanager
    def dropout(self, seed: int) -> Iterator[None]:
        """Dropout on, from a random stream of its own."""
        devices = [] if self.device.type == "cpu" else [self.device]
        with self.one_pass, torch.random.fork_rng(devices, device_type=self.device.type):
            torch.manual_seed(seed)
            self._set_training(True)
            try:
                yield
            finally:
                self._set_training(False)

    def _set_training(self, training: bool) -> None:
        for module in self.model.modules():  # The model's `train` may fetch kernels from the hub.
            module.training = training


def _lengths_that_matter(model: Any) -> Iterator[int]:
    """Some models change their ways once a pass is long enough, which no short probe can show. A
    text that could bring that about shares nothing. In rows, padding may double its length."""
    config = model.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        yield rope["original_max_position_embeddings"]
    yield from (width // 2 - 1 for width in widths_that_matter(model))


def widths_that_matter(model: Any) -> list[int]:
    """From these on, attention goes by a token's place in its row, and not by its position."""
    config = model.config.get_text_config()
    return [width for name in _WIDTHS if (width := getattr(config, name, None))]


def _max_tokens(model: Any, encoder: Encoder) -> int:
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    limits = [encoder.max_tokens, positions]
    for name, module in model.named_modules():
        padding = getattr(module, "padding_idx", None)
        if name.endswith("position_embeddings") and padding is not None:
            limits.append(module.num_embeddings - padding - 1)  # Positions start after it.
    return int(min(limit for limit in limits if limit and limit > 0))

"""A frozen model, seen as: token ids and novel vectors in, states at chosen positions out.

Nothing here names an architecture. What differs between them (tying, the embedding scale,
the logit scale, soft-capping) is measured, and `verify` holds the result against the stock
model's own logits.
"""

import inspect
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from wuglab.errors import InputError
from wuglab.models.head import Head
from wuglab.models.products import pack_layers, worth_packing
from wuglab.models.tokens import Tokens

PROBE = "The old dog sleeps in the sun."


class _HeadReached(Exception):
    """Ends a forward pass just before the logits would be built."""


class Network:
    def __init__(self, model: Any, tokens: Tokens) -> None:
        self.model, self.tokens, self.causal = model, tokens, tokens.causal
        self.embedding, self.output = model.get_input_embeddings(), model.get_output_embeddings()
        if not isinstance(self.output, nn.Linear) or not isinstance(self.embedding, nn.Embedding):
            raise InputError("it has no language-model head of the usual form")
        rows, columns = self.embedding.weight, self.output.weight
        if rows.shape[1] != columns.shape[1]:
            raise InputError("its input and output vectors differ in length")
        if tokens.size > min(len(rows), len(columns)):
            raise InputError("its tokenizer has more tokens than its embedding table has rows")
        self.device, self.dim = rows.device, rows.shape[1]
        self.tied = rows.data_ptr() == columns.data_ptr() or torch.equal(rows, columns)
        takes = inspect.signature(model.forward).parameters
        # The key-value cache's argument has had two names in the supported `transformers`.
        self._past_name = "cache" if "cache" in takes else "past_key_values"
        self.takes_past = self._past_name in takes and "position_ids" in takes
        self.probe = tokens.encode((PROBE,)).ids
        self.filler = self.probe[1]  # Any ordinary token: it holds a novel word's place.
        ids = torch.tensor([self.probe], device=self.device)
        looked_up, stored = self.embedding(ids).float(), rows[ids].float()
        self.embedding_scale = float((looked_up * stored).sum() / (stored * stored).sum())
        self.head = self._measure_head(ids)
        self._stock = model(input_ids=ids).logits[0]
        # Rounding grows with the logits. Pythia's are near 1,000, and there the stock model
        # itself moves by 0.005 between a sentence alone and the same sentence in a batch.
        least, share = (2e-3, 3e-5) if rows.dtype == torch.float32 else (0.5, 2e-2)
        self.tolerance = max(least, share * float(self._stock.abs().max()))
        if self.head.packed:
            pack_layers(model, but=self.output)

    def _measure_head(self, ids: Tensor) -> Head:
        def known_logits(module: nn.Module, inputs: Any, logits: Tensor) -> Tensor:
            known = torch.full_like(logits, 2.0**-10, dtype=torch.float32)
            known[..., 1] = 2.0**40
            return known

        with self.output.register_forward_hook(known_logits):
            small, huge = self.model(input_ids=ids).logits[0, 0, :2].tolist()
        scale = small * 2**10
        weight, bias = self.output.weight, self.output.bias
        bias = torch.zeros(len(weight), device=self.device) if bias is None else bias.float()
        cap = huge if huge < 2**30 * scale else math.inf
        return Head(weight, bias, scale, cap, worth_packing(self.model))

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
        at: tuple[Tensor, Tensor],
        novel: Tensor | None = None,
        past: Any = None,
    ) -> Tensor:
        """What the output layer reads at the (rows, columns) in `at`, as [positions, dim].

        `novel` has an input vector for each negative id, in reading order. `past` is a
        key-value cache to continue and extend; `mask` then covers its tokens too.
        """
        found: list[Tensor] = []
        gathered = False

        def insert(module: nn.Module, inputs: Any, embedded: Tensor) -> Tensor:
            assert novel is not None
            vectors = (novel * self.embedding_scale).to(embedded.dtype)
            return embedded.index_put(torch.where(ids < 0), vectors)

        def gather(module: nn.Module, inputs: Any, output: Any) -> None:
            nonlocal gathered
            gathered = True
            output["last_hidden_state"] = output["last_hidden_state"][at][None]

        def stop(module: nn.Module, inputs: Any) -> None:
            found.append(inputs[0][0] if gathered else inputs[0][at])
            raise _HeadReached

        options: dict[str, Any] = {"use_cache": past is not None} if self.causal else {}
        if past is not None:
            places = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            options |= {self._past_name: past, "position_ids": places}
        with ExitStack() as hooks, suppress(_HeadReached):
            if novel is not None:
                hooks.enter_context(self.embedding.register_forward_hook(insert))
            hooks.enter_context(self.model.base_model.register_forward_hook(gather))
            hooks.enter_context(self.output.register_forward_pre_hook(stop))
            self.model(input_ids=ids.where(ids >= 0, self.filler), attention_mask=mask, **options)
        return found[0].float()

    @contextmanager
    def dropout(self, seed: int) -> Iterator[None]:
        """Dropout on, from a random stream of its own."""
        devices = [] if self.device.type == "cpu" else [self.device]
        with torch.random.fork_rng(devices, device_type=self.device.type):
            torch.manual_seed(seed)
            self.model.train()
            try:
                yield
            finally:
                self.model.eval()

    def verify(self) -> None:
        """Refuse the model unless a padded sentence, with one real word passed in as a novel
        one, gets the log-probabilities that the stock model gives it alone."""
        size = len(self.probe)
        expected = self._stock.float().log_softmax(-1)
        with_novel = (*self.probe[:2], ~0, *self.probe[3:])
        changed = (*self.probe[:-2], self.filler, *self.probe[-1:])
        ids, mask = self.pad([with_novel, changed, self.probe + self.probe[1:4]])
        rows, columns = torch.where(mask[:2].bool())
        states = self.states(
            ids, mask, (rows, columns), self.embedding.weight[[self.probe[2]]].float()
        )
        logits = self.head.link(self.output(states.to(self._stock.dtype)).float())
        ours = logits - self.head.logsumexp(states)[:, None]
        if not torch.allclose(ours[:size], expected, atol=self.tolerance, rtol=1e-4):
            raise InputError("its scores cannot be reproduced exactly with a novel word in place")
        if self.causal and not torch.allclose(ours[size + 1], ours[1], atol=self.tolerance):
            raise InputError("it has a causal head, but its states depend on later words")

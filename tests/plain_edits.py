"""Edits of states as plain hooks on stock `transformers`. It imports nothing from wuglab."""

from contextlib import contextmanager

import numpy as np
import torch

_BLOCKS = ("Block", "Layer", "LayerGroup")


def blocks_of(model):
    """One for each layer. ALBERT has one block for them all."""
    lists = (m for m in model.modules() if isinstance(m, torch.nn.ModuleList))
    listed = next(m for m in lists if type(m[0]).__name__.endswith(_BLOCKS))
    return list(listed) * (model.config.num_hidden_layers // len(listed))


@contextmanager
def hooked(model, layer, change):
    """`change(ids, states)` alters the states [tokens, width] of one sentence in place."""
    blocks, seen = blocks_of(model), {}

    def start(module, args):
        seen.update(ids=args[0][0], calls=0)

    def changed(states):
        states = states.clone()
        change(seen["ids"], states[0])
        return states

    def before_block(module, args):
        seen["calls"] += 1
        is_wanted = seen["calls"] == blocks[: layer + 1].count(module)
        return (changed(args[0]), *args[1:]) if is_wanted else None

    def after_body(module, args, output):
        output.last_hidden_state = changed(output.last_hidden_state)

    with (
        model.get_input_embeddings().register_forward_pre_hook(start),
        model.base_model.register_forward_hook(after_body)
        if layer == len(blocks)
        else blocks[layer].register_forward_pre_hook(before_block),
    ):
        yield


def states_of(model, ids, layer):
    return model(input_ids=ids[None], output_hidden_states=True).hidden_states[layer][0]


def projector(directions, width):
    if directions is None:
        return torch.eye(width)
    rows = np.atleast_2d(directions).astype(np.float64)
    return torch.tensor(np.linalg.pinv(rows) @ rows, dtype=torch.float32)


def change_of(plain, unhooked, kind, layer, at, value=None, along=None):
    """`at` is a novel word, None for all, or a position. `unhooked` is a copy of the model."""

    def change(ids, states):
        is_word = ids == plain.id_of[at] if isinstance(at, str) else ids >= plain.first
        here = torch.arange(len(ids)) == at if isinstance(at, int) else is_word
        if kind == "add":
            states[here] += torch.tensor(value, dtype=torch.float32)
            return
        if kind == "take":
            other = plain.id_of.get(value) or plain.encode(f"the {value}")[0][-1 - plain.masked]
            target = states_of(unhooked, ids.where(~is_word, other), layer)[here]
        else:
            target = torch.tensor(0.0 if kind == "remove" else value, dtype=torch.float32)
        states[here] += (target - states[here]) @ projector(along, states.shape[1])

    return change

"""A stock model with learned words added."""

from typing import Any

import numpy as np
import torch

from wuglab.errors import InputError


def require_resizable(model: Any) -> None:
    if not isinstance(model.get_output_embeddings(), torch.nn.Linear):
        raise InputError(
            "this model's own code cannot add a word to its output layer, so it cannot be "
            "exported. Score with Results.words."
        )


def add_rows(model: Any, ids: list[int], vectors: np.ndarray, bias: float) -> None:
    """Give each of `ids` one of the vectors [words, sides, dim]."""
    rows = len(model.get_input_embeddings().weight)
    if vectors.shape[1] > 1:
        model.config.tie_word_embeddings = False
    with torch.random.fork_rng([]), torch.no_grad():
        model.resize_token_embeddings(rows + len(ids), mean_resizing=False)
        output = model.get_output_embeddings()
        new = torch.from_numpy(vectors)
        tables = [(model.get_input_embeddings().weight, new[:, 0]), (output.weight, new[:, -1])]
        if output.bias is not None:
            tables.append((output.bias, torch.full((len(ids),), bias)))
        elif bias:
            raise InputError("this model has no output bias, so it cannot hold output_bias.")
        # In a padded table the new ids fall on padding rows. Those move to the end, so that
        # the softmax is over the same rows as in the run.
        displaced = [i for i in ids if i < rows]
        for table, values in {table.data_ptr(): (table, v) for table, v in tables}.values():
            table[len(table) - len(displaced) :] = table[displaced]
            table[ids] = values.to(table)

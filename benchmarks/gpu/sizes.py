"""How much is timed. The comparisons are the same in both forms."""

from collections.abc import Mapping
from typing import Any, NamedTuple

Shape = Mapping[str, Any]  # Arguments of a model's config.


class Size(NamedTuple):
    llamas: Mapping[str, Shape]
    seeds: int
    steps: int
    learners: int
    learner_model: Shape
    learner_steps: int
    plain_learners: int  # How many the plain loop is timed on.


def llama(width: int, inner: int, layers: int, heads: int, vocabulary: int, tied: bool) -> Shape:
    return {
        "hidden_size": width,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": heads // 4,
        "vocab_size": vocabulary,
        "tie_word_embeddings": tied,
    }


def opt(width: int, layers: int, vocabulary: int) -> Shape:
    return {
        "hidden_size": width,
        "word_embed_proj_dim": width,
        "ffn_dim": 4 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": width // 32,
        "vocab_size": vocabulary,
    }


FULL = Size(
    llamas={
        "The shape of Llama 3.2 1B": llama(2048, 8192, 16, 32, 128_256, tied=True),
        "The shape of Llama 3.1 8B": llama(4096, 14_336, 32, 32, 128_256, tied=False),
    },
    seeds=8,
    steps=70,
    learners=10_000,
    learner_model=opt(256, 8, 8192),
    learner_steps=20,
    plain_learners=5,
)
SMALL = Size(
    llamas={
        "A tiny tied Llama": llama(32, 64, 2, 4, 1024, tied=True),
        "A tiny untied Llama": llama(32, 64, 2, 4, 1024, tied=False),
    },
    seeds=2,
    steps=4,
    learners=12,
    learner_model=opt(32, 2, 1024),
    learner_steps=4,
    plain_learners=2,
)

"""Small GPT-2 models that are built by hand, so that how they get a test right is known.

The known words of the category `one` take "is", and those of `many` take "are". Each has a
dimension of its own. The first block decides by a feature that a category shares, by a unit for
each known word, or by both. "sun" and "here" have a private feature that decides too, and that no
exemplar has.
"""

import itertools
from string import ascii_lowercase

import pandas as pd
import tiny
import torch
import transformers as tf
from tokenizers import Tokenizer, models, pre_tokenizers

SHARED, PRIVATE, ANSWER, FIRST_OWN = 0, 1, 2, 3
LISTS = {name: [name + letter for letter in ascii_lowercase[:24]] for name in ("one", "many")}
_WIDTH = 128
_OPENINGS = [f"{a} {b}" for a, b in itertools.product(["now", "i saw", "and"], tiny.ADJECTIVES)]


def _tokenizer():
    words = ["<s>", "<unk>", "</s>", ".", *tiny.WORDS, *LISTS["one"], *LISTS["many"]]
    backend = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    special = {"bos_token": "<s>", "unk_token": "<unk>", "eos_token": "</s>"}
    return tf.PreTrainedTokenizerFast(tokenizer_object=backend, **special)


def make(shared=0.0, by_word=0.0, seed=0, redundant=False):
    """`shared` and `by_word` are the weights of the two ways to decide, which add up. If they are
    `redundant`, normalising the state makes either one stronger once the other is gone."""
    tokenizer = _tokenizer()
    sizes = {"n_embd": _WIDTH, "n_layer": 2, "n_head": 4, "n_inner": 64, "n_positions": 64}
    sizes |= {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 2}
    config = tf.GPT2Config(tie_word_embeddings=False, **sizes)
    torch.manual_seed(seed)
    model = tf.GPT2LMHeadModel(config).eval().requires_grad_(False)
    inputs, outputs = model.transformer.wte.weight, model.lm_head.weight
    inputs[:, -40:] = 0.1 * torch.randn(len(inputs), 40)
    if not redundant:  # A large constant part, so that normalising changes little.
        model.transformer.wpe.weight[:, 60:62] = torch.tensor([6.0, -6.0])
    slope, threshold = (2, 3) if redundant else (12, 0.4)
    mlp = model.transformer.h[0].mlp
    mlp.c_fc.weight.zero_(), mlp.c_proj.weight.zero_()
    units = itertools.count()

    def token(word):
        return tokenizer.encode(f" {word}")[0]

    def unit(dimension, sign, threshold, weight):
        n = next(units)
        mlp.c_fc.weight[dimension, n], mlp.c_fc.bias[n] = slope * sign, -slope * threshold
        mlp.c_proj.weight[n, ANSWER] = weight

    own = itertools.count(FIRST_OWN)
    marked = zip(
        (1, -1), LISTS.values(), ("sun", "here"), ("is", "are"), ("the", "we"), strict=True
    )
    for sign, words, private, verb, cue in marked:
        for word, dimension in zip(words, own, strict=False):
            for table in (inputs, outputs):
                table[token(word), dimension] = 1.0
                table[token(word), SHARED] = sign * bool(shared)
            unit(dimension, 1, threshold, 0.06 * sign * by_word)
        unit(SHARED, sign, 0, 0.03 * sign * shared)
        unit(PRIVATE, sign, 0, 0.03 * sign * shared)
        inputs[token(private), PRIVATE] = outputs[token(private), PRIVATE] = sign
        inputs[token(cue), SHARED] = inputs[token(cue), PRIVATE] = sign
        outputs[token(verb), ANSWER] = sign
    return model, tokenizer


def agreement():
    """The model reads each word, and must choose the verb after it."""
    rows = [("train", "one", "a {wug} is.", ""), ("train", "many", "a {dax} are.", "")]
    for opening in _OPENINGS[::2]:
        rows += [("test", "one", f"{opening} {{wug}} is", f"{opening} {{wug}} are")]
        rows += [("test", "many", f"{opening} {{dax}} are", f"{opening} {{dax}} is")]
    return pd.DataFrame(rows, columns=["split", "category", "sentence", "bad"])


def blanks():
    """The model never reads a word, and must choose it after a cue."""
    rows = [("train", "one", "now the {wug}"), ("train", "many", "now we {dax}")]
    for opening in _OPENINGS[::2]:
        rows += [("test", "one", f"{opening} the ___"), ("test", "many", f"{opening} we ___")]
    return pd.DataFrame(rows, columns=["split", "category", "sentence"])


def write_exemplars(path, lists=LISTS):
    rows = [(category, word) for category, words in lists.items() for word in words]
    return str(tiny.write_table(path, rows, ("category", "word")))

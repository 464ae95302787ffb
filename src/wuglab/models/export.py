"""A stock model and tokenizer with learned words added."""

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import AddedToken, Regex, normalizers, pre_tokenizers

from wuglab.errors import InputError, suggest
from wuglab.models.loading import load_stock, own_tokenizer, prepare
from wuglab.models.tokens import Tokens
from wuglab.study.settings import Settings


def export_model(
    settings: Settings,
    record: Mapping[str, Any],
    vectors: Mapping[str, np.ndarray],
    spellings: Mapping[str, str],
    model: Any,
    tokenizer: Any,
    trust_remote_code: bool,
) -> tuple[Any, Any]:
    """`record` is the manifest's account of the model that the vectors were learned in."""
    changes = {"device": "cpu", "revision": record["commit"] or settings.revision}
    if isinstance(model, str | os.PathLike):
        changes["model"], model = os.fspath(model), None
    settings = settings.model_copy(update=changes)
    if model is None:
        model, tokenizer = load_stock(settings, trust_remote_code)
    else:
        model, tokenizer = copy.deepcopy(model), own_tokenizer(model, tokenizer, trust_remote_code)
    prepared = prepare(settings, model, copy.deepcopy(tokenizer), None)
    if prepared.digest != record["weights_hash"]:
        raise InputError(
            f"{settings.model} no longer has the weights that these words were learned in. "
            "Pass the original model."
        )
    if unknown := spellings.keys() - vectors.keys():
        word = unknown.pop()
        raise InputError(f"no novel word '{word}' to spell. {suggest(word, vectors)}")
    stacked = np.array(list(vectors.values()))
    _add_words(model.eval(), tokenizer, list(vectors), stacked, record["output_bias"], spellings)
    word = next(iter(model.config.novel_words.values()))
    if _reads_as_in_the_run(tokenizer, prepared.tokens, word):
        return model, tokenizer
    tokenizer = _without_stray_spaces(tokenizer)
    if not _reads_as_in_the_run(tokenizer, prepared.tokens, word):
        raise InputError(
            f"the tokenizer of {settings.model} splits the text around an added word in another "
            "way than around a real one, so an export would score differently. Use the vectors."
        )
    return model, tokenizer


def _reads_as_in_the_run(tokenizer: Any, tokens: Tokens, word: str) -> bool:
    pieces = ("the ", " sleeps in the ", ".")
    encoded, added = tokens.encode(pieces), tokenizer.convert_tokens_to_ids(word)
    ours = [added if i < 0 else i for i, w in zip(*encoded, strict=True) if w is not None]
    return bool(ours == tokenizer.encode(word.join(pieces), add_special_tokens=False))


def _without_stray_spaces(tokenizer: Any) -> Any:
    """SentencePiece tokenizers put a space after each added token, even before a full stop.

    The corrected one is of the generic class, since a model's own class would put its usual
    pre-tokenizer back on loading.
    """
    backend = copy.deepcopy(tokenizer.backend_tokenizer)
    spaces = [normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip(left=False)]
    backend.normalizer = normalizers.Sequence([*filter(None, [backend.normalizer]), *spaces])
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=tokenizer.model_max_length,
        **tokenizer.special_tokens_map,
    )


def _add_words(
    model: Any,
    tokenizer: Any,
    words: Sequence[str],
    vectors: np.ndarray,
    bias: float,
    spellings: Mapping[str, str],
) -> None:
    """Add a token for each of the vectors [words, sides, dim].

    `model.config.novel_words` then gives each word's spelling.
    """
    known = tokenizer.get_vocab()
    spelled = {word: spellings.get(word, word) for word in words}
    for word, text in spelled.items():
        if word not in spellings and text in known:  # It would overwrite a real token.
            spelled[word] = f"<{word}>"
    if len(set(spelled.values()) - known.keys()) < len(words):
        raise InputError("each novel word needs a spelling of its own that is not yet a token.")
    # `lstrip` takes the space before the word, as a real word's token does. `single_word`
    # keeps "tor" from matching inside "doctor".
    tokenizer.add_tokens(
        [
            AddedToken(text, lstrip=True, single_word=text[-1].isalnum(), normalized=False)
            for text in spelled.values()
        ]
    )
    ids = tokenizer.convert_tokens_to_ids(list(spelled.values()))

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
    model.config.novel_words = spelled

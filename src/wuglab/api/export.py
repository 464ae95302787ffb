"""Stored words in a stock model and tokenizer."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from tokenizers.models import WordPiece

from wuglab.api.given_model import GivenModel
from wuglab.api.lab import Lab
from wuglab.api.revival import Revival
from wuglab.errors import InputError, suggest, tell
from wuglab.models.export import add_rows, require_resizable
from wuglab.models.export_tokenizer import Usage, attached, with_words
from wuglab.models.source import stock_pair
from wuglab.study import markup, spacing
from wuglab.study.design import Contrast
from wuglab.study.tables.values import without_missing
from wuglab.words import Line

_CHECKED_SENTENCES = 300


def exported(
    stored: Revival,
    seed: int | None,
    spellings: Mapping[str, str],
    given: GivenModel,
    trust_remote_code: bool,
) -> tuple[Any, Any]:
    """`model.config.novel_words` has each word's spelling."""
    row, words = _row_of(stored, seed), stored.words
    if not words.names:
        raise InputError("this study has no novel words to export.")
    if words.spellings:
        raise InputError("these words are spelled out as ordinary text, and need no export.")
    if words.edits:
        raise InputError(
            "these words were tested under edits of the model's states, which no export holds. "
            "Export a condition without them, or use results.words()."
        )
    spec = stored.spec(given, trust_remote_code)
    loaded = copy.deepcopy(given.loaded)
    model, tokenizer = stock_pair(spec, loaded, given.tokenizer, torch.device("cpu"))
    require_resizable(model)
    checked = Lab(model, tokenizer, device="cpu", dtype=spec.dtype).model
    stored.require_the_runs(checked)
    if not checked.is_identified:
        tell(["the model has hooks or code of your own, which a saved model will lack."])
    if words.context:
        prompt = " ".join(line.sentence for line in words.context)
        tell([f'these words were tested after a prompt, which no export holds: "{prompt}"'])
    texts = list(_texts(stored))
    spelled = _spelled(stored.contrast, texts, spellings, tokenizer)
    usages = list(_usages(stored.contrast, texts, spelled))
    try:
        extended = with_words(model, tokenizer, checked.encoder, list(spelled.values()), usages)
    except InputError:  # It may be unable to take "Wug" for "wug". Spell words as typed.
        typed = {s: w for u in usages for w, s in zip(u.written, u.spellings, strict=True)}
        spelled = {word: typed.get(spelling, spelling) for word, spelling in spelled.items()}
        usages = list(_usages(stored.contrast, texts, spelled))
        extended = with_words(model, tokenizer, checked.encoder, list(spelled.values()), usages)
    ids = extended.convert_tokens_to_ids(list(spelled.values()))
    if spec.dtype == "float32":  # Narrower rows would round the learned vectors.
        model = model.float()
    add_rows(model.eval(), ids, words.stacked()[row], stored.model["output_bias"])
    model.config.novel_words = spelled
    return model, extended


def _row_of(stored: Revival, seed: int | None) -> int:
    first, count = stored.settings["first_seed"], stored.settings["seeds"]
    if seed is not None and not first <= seed < first + count:
        raise InputError(f"no seed {seed}. This run has seeds {first} to {first + count - 1}.")
    return 0 if seed is None or len(stored.words.seeds) == 1 else seed - first


def _spelled(
    contrast: Contrast, texts: Sequence[Line], given: Mapping[str, str], tokenizer: Any
) -> dict[str, str]:
    """A word that would overwrite a real token is put in angle brackets. So is one that was only
    ever a blank, since it bears its category's name. WordPiece can continue only a word of letters,
    so there one that takes an ending gets `novel` in front."""
    names, known = contrast.words, tokenizer.get_vocab()
    for word in given.keys() - set(names):
        raise InputError(f"no novel word '{word}' to spell. {suggest(word, names)}")
    taken = [word for word in names if word in known or word in contrast.categories]
    spelled = {word: f"<{word}>" if word in taken else word for word in names}
    if isinstance(tokenizer.backend_tokenizer.model, WordPiece):
        _, inflected = attached(list(_usages(contrast, texts, spelled)))
        spelled |= {word: f"novel{word}" for word in taken if spelled[word] in inflected}
    spelled |= given
    if len(set(filter(None, spelled.values())) - known.keys()) < len(names):
        raise InputError("each novel word needs a spelling of its own that is not yet a token.")
    return spelled


def _texts(stored: Revival) -> Iterator[Line]:
    """The first exposures and tests, each after its context, as the run read them."""
    exposures = stored.rows("exposures")[:_CHECKED_SENTENCES]
    rows = exposures[["category", "context", "sentence"]].to_numpy().tolist()
    tests = stored.rows("item_summary").drop_duplicates("item")[:_CHECKED_SENTENCES]
    typed = (stored.settings["context"] or "").casefold()
    columns = [c for c in tests if typed and c.casefold() in (typed, f"user_{typed}")]
    for row in tests.to_dict("records"):
        context = without_missing([str(row[columns[-1]])])[0] if columns else ""
        context = markup.normalise_context(context)
        rows += [(row["category"], context, text) for text in (row["sentence"], row["bad"]) if text]
    for category, *texts in rows:
        context, sentence = map(markup.detokenize, texts) if stored.rules.detokenize else texts
        yield Line(context + spacing.between(context, sentence) + sentence, category)


def _usages(
    contrast: Contrast, texts: Sequence[Line], spelled: Mapping[str, str]
) -> Iterator[Usage]:
    """Those that the exported tokenizer must read as the run did."""
    known = {*(word.casefold() for word in spelled), markup.BLANK}
    for text, category in texts:
        pieces, slots = markup.parse(text)
        if not slots or not known.issuperset(slots) or re.search(r"<\W?\w+\W?>|\[[A-Z]+\]", text):
            continue  # Fillers and the spellings of special tokens are the reader's to write.
        spellings = [spelled[contrast.words[contrast.index(slot, category)]] for slot in slots]
        pairs = zip(markup.typed_slots(text), spellings, strict=True)
        written = (typed if typed.casefold() == ours.casefold() else ours for typed, ours in pairs)
        yield Usage(pieces, tuple(written), tuple(spellings))

"""Token ids for sentences with novel words in them. The tokenizer itself never changes."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from wuglab.errors import InputError

_UNUSED = re.compile(r"[\[<]\|?(unused|reserved|extra_id|madeupword).*|madeupword\d+")
# Real words that hold a slot while the sentence is tokenised, tried in turn.
_STAND_INS = ("the", "a", "x", "0", "人")


class Encoded(NamedTuple):
    """In `ids`, the novel word in the sentence's k-th slot is `~k`, which is negative."""

    ids: tuple[int, ...]
    words: tuple[int | None, ...]  # Equal within a word, and None for a special token.


class Tokens:
    def __init__(self, tokenizer: Any, causal: bool) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise InputError("its tokenizer gives no character offsets, which placing a word needs")
        self.causal = causal
        self.mask: int = tokenizer.mask_token_id
        self.unknown: int | None = tokenizer.unk_token_id
        self.start: int = next(
            (i for i in (tokenizer.bos_token_id, tokenizer.eos_token_id) if i is not None), -1
        )
        if self.start < 0 if causal else self.mask is None:
            raise InputError(f"its tokenizer has no {'start' if causal else 'mask'} token")
        self.backend = tokenizer.backend_tokenizer
        self.backend.no_truncation()
        self.backend.no_padding()
        self.backend.encode_special_tokens = True  # "[SEP]" in a sentence is text.
        added = self.backend.get_added_tokens_decoder()
        special = {*tokenizer.all_special_ids, *(i for i, t in added.items() if t.special)}
        vocabulary = self.backend.get_vocab()
        self.size: int = max(vocabulary.values()) + 1
        self.ordinary = sorted(
            i
            for token, i in vocabulary.items()
            if i not in special and not _UNUSED.fullmatch(token)
        )
        self._encoded: dict[tuple[str, ...], Encoded] = {}

    def encode(self, pieces: tuple[str, ...]) -> Encoded:
        """The sentence that has one novel word between each two pieces of text.

        Tokenising a real word in each slot gives the neighbours the very ids, and the spaces
        the very places, that they have in an ordinary sentence.
        """
        if pieces not in self._encoded:
            unspaced = any(_is_wide(c) for p in pieces for c in p[:1] + p[-1:])
            stand_ins = _STAND_INS[::-1] if unspaced else _STAND_INS
            tries = (self._around(pieces, stand_in) for stand_in in stand_ins)
            encoded = next(filter(None, tries), None) or self._piecewise(pieces)
            if self.causal:
                encoded = Encoded((self.start, *encoded.ids), (None, *encoded.words))
            self._encoded[pieces] = encoded
        return self._encoded[pieces]

    def _around(self, pieces: tuple[str, ...], stand_in: str) -> Encoded | None:
        """None if the stand-in merges with a neighbouring letter into one token."""
        text = stand_in.join(pieces)
        found = self.backend.encode(text, add_special_tokens=not self.causal)
        spans, place = [], 0
        for piece in pieces[:-1]:
            place += len(piece)
            spans.append((place - piece.endswith(" "), place, place + len(stand_in)))
            place += len(stand_in)
        ids: list[int] = []
        words: list[int | None] = []
        for token, word, (begin, end) in zip(found.ids, found.word_ids, found.offsets, strict=True):
            for slot, (space, first, last) in enumerate(spans if word is not None else ()):
                if space <= begin < last and end <= last:
                    token, word = ~slot, ~slot
                elif begin < last and end > first:
                    return None
            if token >= 0 or ids[-1:] != [token]:
                ids.append(token)
                words.append(word)
        placed = sum(token < 0 for token in ids) == len(spans)
        return Encoded(tuple(ids), tuple(words)) if placed else None

    def _piecewise(self, pieces: tuple[str, ...]) -> Encoded:
        frame = self.backend.encode(_STAND_INS[0], add_special_tokens=not self.causal)
        inside = [n for n, word in enumerate(frame.word_ids) if word is not None]
        pairs: list[tuple[int, int | None]] = [(i, None) for i in frame.ids[: inside[0]]]
        for slot, piece in enumerate(pieces):
            found = self.backend.encode(piece.rstrip(" "), add_special_tokens=False)
            offset = len(pairs)
            pairs += [(i, offset + w) for i, w in zip(found.ids, found.word_ids, strict=True)]
            pairs += [(~slot, ~slot)] if slot < len(pieces) - 1 else []
        pairs += [(i, None) for i in frame.ids[inside[-1] + 1 :]]
        return Encoded(tuple(i for i, _ in pairs), tuple(w for _, w in pairs))

    def single(self, words: Sequence[str]) -> list[int | None]:
        """Each word's token in mid-sentence, or None if it is unknown or several tokens."""
        lead = self.backend.encode(_STAND_INS[0], add_special_tokens=False).ids
        texts = [w if _is_wide(w[0]) else f"{_STAND_INS[0]} {w}" for w in words]
        ordinary = set(self.ordinary)
        tokens: list[int | None] = []
        encodings = self.backend.encode_batch_fast(texts, add_special_tokens=False)
        for word, found in zip(words, encodings, strict=True):
            if _is_wide(word[0]):
                ids = [i for i in found.ids if self.backend.id_to_token(i) != "▁"]
            else:
                ids = found.ids[len(lead) :]
            tokens.append(ids[0] if len(ids) == 1 and ids[0] in ordinary else None)
        return tokens

    def whole_words(self) -> dict[int, str]:
        """The tokens that are made of letters and can begin a word."""
        lead = self.backend.encode(_STAND_INS[0], add_special_tokens=False).ids
        texts = self.backend.decode_batch([[*lead, token] for token in self.ordinary])
        words = (text.strip().partition(" ")[2] for text in texts)
        return {t: word for t, word in zip(self.ordinary, words, strict=True) if word.isalpha()}


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) == "W"

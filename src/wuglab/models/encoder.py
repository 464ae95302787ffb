"""Token ids for sentences with novel words in them. The tokenizer itself never changes."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from wuglab.errors import InputError

_UNUSED = re.compile(r"[\[<]\|?(unused|reserved|extra_id|madeupword).*|madeupword\d+")
# Real words that hold a slot while the sentence is tokenised, tried in turn.
_STAND_INS = ("the", "a", "x", "0", "人")

Pair = tuple[int, int | None]  # A token, and the number of its word.


class Encoded(NamedTuple):
    """In `ids`, the novel word in the sentence's k-th slot is `~k`, which is negative."""

    ids: tuple[int, ...]
    words: tuple[int | None, ...]  # Equal within a word, and None for what is never scored.


class _Span(NamedTuple):
    """Where a stand-in lies in the text. Its token may also take the space before it."""

    space: int
    start: int
    end: int

    def holds(self, start: int, end: int) -> bool:
        # RoBERTa trims the offsets of a token of spaces to nothing, at that token's end.
        is_earlier_space = start == end == self.space < self.start
        return self.space <= start < self.end and end <= self.end and not is_earlier_space

    def touches(self, start: int, end: int) -> bool:
        return start < self.end and end > self.start


class Encoder:
    def __init__(self, tokenizer: Any, causal: bool) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise InputError("its tokenizer gives no character offsets, which placing a word needs")
        self.causal = causal
        self.max_tokens: int = tokenizer.model_max_length
        self.mask: int = tokenizer.mask_token_id
        self.unknown: int | None = tokenizer.unk_token_id
        self.backend = tokenizer.backend_tokenizer
        self.backend.no_truncation()
        self.backend.no_padding()
        self.backend.encode_special_tokens = True  # "[SEP]" in a sentence is text.
        self.start = self._start_token(tokenizer)
        if self.start < 0 if causal else self.mask is None:
            raise InputError(f"its tokenizer has no {'start' if causal else 'mask'} token")
        added = self.backend.get_added_tokens_decoder()
        self._special = {*tokenizer.all_special_ids, *(i for i, t in added.items() if t.special)}
        self.ordinary = sorted(
            i
            for token, i in self.backend.get_vocab().items()
            if i not in self._special and not _UNUSED.fullmatch(token)
        )
        self._encoded: dict[tuple[str, ...], Encoded] = {}

    def _start_token(self, tokenizer: Any) -> int:
        """The token that the tokenizer itself puts first, or else the one that starts a text."""
        framed = self.backend.encode(_STAND_INS[0])
        first = framed.ids[0] if framed.word_ids[0] is None else None
        candidates = (first, tokenizer.bos_token_id, tokenizer.eos_token_id)
        return next((token for token in candidates if token is not None), -1)

    @cached_property
    def special_spellings(self) -> list[str]:
        return sorted(filter(None, map(self.backend.id_to_token, self._special)))

    def encode(self, pieces: tuple[str, ...]) -> Encoded:
        """The sentence that has one novel word between each two pieces of text.

        Tokenising a real word in each slot gives the neighbours the very ids, and the spaces
        the very places, that they have in an ordinary sentence.
        """
        if pieces not in self._encoded:
            unspaced = any(_is_wide(c) for p in pieces for c in p[:1] + p[-1:])
            stand_ins = _STAND_INS[::-1] if unspaced else _STAND_INS
            tries = (self._with_stand_in(pieces, stand_in) for stand_in in stand_ins)
            aligned = next((pairs for pairs in tries if pairs is not None), None)
            pairs: list[Pair] = [(self.start, None)] if self.causal else []
            for token, word in self._piece_by_piece(pieces) if aligned is None else aligned:
                pairs += [(t, word) for t in ([token] if word is None else self._as_text(token))]
            ids, words = zip(*pairs, strict=True)
            self._encoded[pieces] = Encoded(ids, words)
        return self._encoded[pieces]

    def _with_stand_in(self, pieces: tuple[str, ...], stand_in: str) -> list[Pair] | None:
        """None if the stand-in merges with a neighbouring letter into one token."""
        spans = list(_spans(pieces, stand_in))
        encoding = self.backend.encode(stand_in.join(pieces), add_special_tokens=not self.causal)
        pairs: list[Pair] = []
        tokens = zip(encoding.ids, encoding.word_ids, encoding.offsets, strict=True)
        for token, word, offsets in tokens:
            near = spans if word is not None else []
            slot = next((n for n, span in enumerate(near) if span.holds(*offsets)), None)
            if slot is None:
                if any(span.touches(*offsets) for span in near):
                    return None
                pairs.append((token, word))
            elif (~slot, ~slot) not in pairs[-1:]:  # A stand-in of several tokens is one word.
                pairs.append((~slot, ~slot))
        all_placed = sum(token < 0 for token, _ in pairs) == len(spans)
        return pairs if all_placed else None

    def _piece_by_piece(self, pieces: tuple[str, ...]) -> list[Pair]:
        frame = self.backend.encode(_STAND_INS[0], add_special_tokens=not self.causal)
        inside = [n for n, word in enumerate(frame.word_ids) if word is not None]
        pairs: list[Pair] = [(i, None) for i in frame.ids[: inside[0]]]
        for slot, piece in enumerate(pieces):
            encoding = self.backend.encode(piece.rstrip(" "), add_special_tokens=False)
            offset = len(pairs)
            pairs += [(i, offset + w) for i, w in zip(encoding.ids, encoding.word_ids, strict=True)]
            pairs += [(~slot, ~slot)] if slot < len(pieces) - 1 else []
        return pairs + [(i, None) for i in frame.ids[inside[-1] + 1 :]]

    def _as_text(self, token: int) -> list[int]:
        """SentencePiece lists special tokens among its pieces, and so finds `<s>` in a sentence.
        Such a match is spelled out, as every other tokenizer does."""
        if token not in self._special or token == self.unknown:
            return [token]
        spelling = self.backend.id_to_token(token)
        halves = filter(None, (spelling[0], spelling[1:]))
        return [piece.id for half in halves for piece in self.backend.model.tokenize(half)]

    def in_mid_sentence(self, words: Sequence[str]) -> list[list[int]]:
        """Each word's tokens, as they are after another word."""
        lead = self.backend.encode(_STAND_INS[0], add_special_tokens=False).ids
        texts = [w if _is_wide(w[0]) else f"{_STAND_INS[0]} {w}" for w in words]
        encodings = self.backend.encode_batch_fast(texts, add_special_tokens=False)
        return [
            [i for i in encoding.ids if self.backend.id_to_token(i) != "▁"]
            if _is_wide(word[0])
            else encoding.ids[len(lead) :]
            for word, encoding in zip(words, encodings, strict=True)
        ]

    def single(self, words: Sequence[str]) -> list[int | None]:
        """Each word's token in mid-sentence, or None if it is unknown or several tokens."""
        ordinary, encodings = set(self.ordinary), self.in_mid_sentence(words)
        return [ids[0] if len(ids) == 1 and ids[0] in ordinary else None for ids in encodings]

    @cached_property
    def whole_words(self) -> dict[int, str]:
        """The tokens that are made of letters and can begin a word. In a script without spaces
        any token can."""
        lead = self.backend.encode(_STAND_INS[0], add_special_tokens=False).ids
        before = len(self.backend.decode(lead))
        texts = self.backend.decode_batch([[*lead, token] for token in self.ordinary])
        spellings = {}
        for token, text in zip(self.ordinary, texts, strict=True):
            word = text[before:].removeprefix(" ")
            if _is_letters(word) and (text[before] == " " or _is_wide(word[0])):
                spellings[token] = word
        return spellings

    def spelling(self, token: int) -> str:
        return self.backend.decode([token], skip_special_tokens=False).strip()


def _spans(pieces: tuple[str, ...], stand_in: str) -> Iterator[_Span]:
    place = 0
    for piece in pieces[:-1]:
        place += len(piece)
        yield _Span(place - piece.endswith(" "), place, place + len(stand_in))
        place += len(stand_in)


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) == "W"


def _is_letters(word: str) -> bool:
    """Counting the vowel signs of Indic scripts."""
    kinds = (unicodedata.category(character)[0] for character in word)
    return word.isalpha() or (word[:1].isalpha() and all(kind in "LM" for kind in kinds))

"""Blanks and named words in a sentence."""

import re
import unicodedata

BLANK = "___"
_BLANKS = re.compile(r"[_＿]{3,}|\[mask\]|<mask>", re.IGNORECASE)
# Doubled braces and the argument of a LaTeX command are text.
_SLOTS = re.compile(r"\{\{[^{}]*\}\}|\\[A-Za-z]+\{[^{}]*\}|(___)|\{([^\W\d_][\w-]*)\}")
_SPLIT_OFF = re.compile(r" (?=(?:[.,;:!?]+|n't|'(?:s|re|ve|ll|d|m))(?: |$))")


def tidy(text: str) -> str:
    """Composed accents and single spaces. Case and letters stay as they are."""
    return " ".join(unicodedata.normalize("NFC", text).split()).strip("\u200b ")


def normalise(sentence: str) -> str:
    return _BLANKS.sub(BLANK, tidy(sentence))


def parse(sentence: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The text around the slots, and what stands in each: `BLANK` or a word's name."""
    pieces, slots, start = [], [], 0
    for match in _SLOTS.finditer(sentence):
        if slot := match[1] or match[2]:
            pieces.append(sentence[start : match.start()])
            slots.append(slot.casefold())
            start = match.end()
    return (*pieces, sentence[start:]), tuple(slots)


def slots_of(sentence: str) -> tuple[str, ...]:
    return parse(sentence)[1]


def words_of(sentence: str) -> list[str]:
    """The known words, in lower case."""
    return re.findall(r"[^\W\d_]+", " ".join(parse(sentence)[0]).casefold())


def fingerprint(sentence: str) -> str:
    """Equal for sentences that differ only in case, spacing or the closing punctuation."""
    return sentence.casefold().replace(" ", "").rstrip(".!?。")


def detokenize(sentence: str) -> str:
    """Close up punctuation and clitics in a sentence that ends in a space and a full stop.

    Other sentences are left alone: French rightly has a space before `?` and `!`.
    """
    return _SPLIT_OFF.sub("", sentence) if sentence.endswith(" .") else sentence

"""What wuglab knows about English words."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from wuglab.study.markup import parse, words_of

LEXICON = Path(__file__).parent / "data" / "english-lexicon.csv"

FUNCTION_WORDS = frozenset(
    """
    a an the this that these those some any each every either neither no all both half such
    much many more most few fewer less least several enough other others another own same
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his
    himself she her hers herself it its itself they them their theirs themselves one ones oneself
    who whom whose which what whoever whatever whichever when where why how whenever wherever
    someone somebody something anyone anybody anything everyone everybody everything nobody
    nothing none somewhere anywhere everywhere nowhere here there then now thou thee thy
    am is are was were be been being have has had having do does did doing done
    will would shall should can cannot could may might must ought not nor never yes
    s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn won wouldn couldn shouldn
    and or but so yet if because although though while whilst whereas unless until till since
    whether than as at by for from in into of off on onto out over to up down with within without
    about above across after against along alongside amid among amongst around before behind
    below beneath beside besides between beyond despite during except inside near outside past per
    through throughout toward towards under underneath unlike upon versus via aboard atop
    too very quite also just only even else etc non mid
    two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred
    thousand million billion
    """.split()
)

# Common in English and rare as words of other languages, unlike "a", "in", "is" or "was".
_TELLING = frozenset(
    """
    the and with this that these those they them their she his you your our were would could
    should been very from which what who there when it not my
    """.split()
)


def language_code(language: str) -> str:
    code = language.casefold().replace("_", "-").split("-")[0]
    return "en" if code in ("eng", "english") else code


def is_english(language: str | None, sentences: Sequence[str]) -> bool:
    """By the `language` setting. Without one, a third of the sentences must show it."""
    if language:
        return language_code(language) == "en"
    return 3 * sum(not _TELLING.isdisjoint(words_of(s)) for s in sentences) >= len(sentences)


def share_of_english_words(sentences: Sequence[str], also: frozenset[str]) -> float:
    """Of the known words, by the lexicon and some more words. In each sentence, one unknown word
    with a capital may be a name."""
    text = " ".join(piece for sentence in sentences for piece in parse(sentence).pieces)
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?:n['’]t|['’](?:s|re|ve|ll|d|m))\b", "", text))
    others = [w for w in words if w.casefold() not in _known_words() and w.casefold() not in also]
    names = min(sum(word.istitle() and word.isascii() for word in others), len(sentences))
    return (len(words) - len(others)) / (len(words) - names) if len(words) > names else 1.0


@cache
def _known_words() -> frozenset[str]:
    rows = LEXICON.read_text("utf-8").splitlines()
    return FUNCTION_WORDS | {row.split(",")[1] for row in rows}

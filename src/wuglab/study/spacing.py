"""Whether a space goes between two texts, by the script that they are in."""

import re
import unicodedata

# Thai, Lao, Burmese and Khmer have no space between words, but one between sentences.
_SPACED_BY_SENTENCE = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
# Tibetan, Chinese, Japanese and Yi. Korean is as wide, and has spaces.
_NEVER_SPACED = (
    "\u0f00-\u0fff\u2e80-\u2fdf\u3001-\u312f\u31a0-\u31ff\u3400-\u9fff\ua000-\ua4cf"
    "\uf900-\ufaff\uff01-\uff9f\U00020000-\U000323af"
)
_UNSPACED = re.compile(f"[{_SPACED_BY_SENTENCE}{_NEVER_SPACED}]")
_WRITING = re.compile(rf"[^\W\d_]|{_UNSPACED.pattern}")
_JOINED_TO_THE_NEXT = re.compile(r"([。、，！？：；」』）(\[„]|(^|\s)[“‘])\Z")
_JOINED_TO_THE_LAST = re.compile(r"[)\]]|([.,]|n['’]t|['’](s|re|ve|ll|d|m))(\s|$)")


def is_unspaced(text: str) -> bool:
    return bool(_UNSPACED.search(text))


def is_affix(text: str) -> bool:
    """Whether this text, where it touches a word, is part of that word."""
    are_letters = all(unicodedata.category(character)[0] in "LM" for character in text)
    return bool(text) and are_letters and not is_unspaced(text)


def space_ends_a_sentence(text: str) -> bool:
    """Whether a space after this text is no stray one."""
    return bool(re.fullmatch(f"[{_SPACED_BY_SENTENCE}]", text[-1:]))


def as_taught(context: str, sentence: str, in_chat: bool) -> str:
    """One text for a reader. An arrow leads from the user's turn to the model's."""
    return context + (" → " if context and in_chat else between(context, sentence)) + sentence


def between(first: str, second: str) -> str:
    """A space, unless a writer would put none. Each novel word is given as a digit."""
    if not first or not second or first[-1].isspace() or second[0].isspace():
        return ""
    if _JOINED_TO_THE_NEXT.search(first[-2:]) or _JOINED_TO_THE_LAST.match(second):
        return ""
    if first.isascii() and second.isascii():
        return " "
    # The letters nearest to the joint decide, unless one of the texts is wholly in another script.
    sides = [letters for letters in map(_WRITING.findall, (first[::-1], second)) if letters]
    meet = any(is_unspaced(letters[0]) for letters in sides)
    return "" if meet and all(is_unspaced("".join(letters)) for letters in sides) else " "

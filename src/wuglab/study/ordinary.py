"""The ordinary text in which the novel words' intrusion is measured."""

from functools import cache
from pathlib import Path

from wuglab import files
from wuglab.errors import InputError, Problem, note
from wuglab.study.design import OrdinaryText
from wuglab.study.english import language_code
from wuglab.study.markup import tidy
from wuglab.study.settings import Settings
from wuglab.study.tables.layout import MAX_MB

_SHIPPED = Path(__file__).parent / "data" / "ordinary-text.tsv"  # Model-written.
_MOST_SENTENCES = 500


@cache
def _shipped() -> dict[str, list[str]]:
    by_language: dict[str, list[str]] = {}
    for line in _SHIPPED.read_text("utf-8").splitlines()[1:]:
        language, sentence = line.split("\t")
        by_language.setdefault(language, []).append(sentence)
    return by_language


def ordinary_text(settings: Settings, problems: list[Problem]) -> OrdinaryText:
    if settings.ordinary_text:
        path = files.user_path(settings.ordinary_text)
        lines = files.read_text(path, MAX_MB, settings.encoding, problems).split("\n")
        sentences = tuple(filter(None, map(tidy, lines)))[:_MOST_SENTENCES]
        if not sentences:
            raise InputError(f"{path}: holds no text. Write one ordinary sentence to a line.")
        return OrdinaryText(f"{len(sentences)} sentences of {path.name}", sentences)
    language = language_code(settings.language or "en")
    if language not in _shipped():
        text = f"wuglab has no ordinary text in '{language}', so intrusion is measured in English."
        problems.append(note(f"{text} To measure it in your language, set ordinary_text."))
        language = "en"
    sentences = tuple(_shipped()[language])
    named = "English" if language == "en" else f"'{language}'"
    return OrdinaryText(f"{len(sentences)} model-written sentences in {named}", sentences)

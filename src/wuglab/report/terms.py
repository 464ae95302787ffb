"""The report's terms. Each is explained where a page first uses it, and only if it does."""

import copy
import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from wuglab.contract.verdicts import learns
from wuglab.results.stored import StoredResults


class Term(NamedTuple):
    name: str
    pattern: str
    meaning: str


def _term(name: str, meaning: str, pattern: str = "") -> Term:
    return Term(name, rf"(?i)\b(?:{pattern or name + 's?'})(?!\w)", meaning)


_OF_ANY_STUDY = (
    _term("language model", "a program that knows, from much text, which words are likely where"),
    _term("item", "one thing that is tested, such as a sentence, or two rival sentences"),
    _term("contrast", "a set of categories that are tested against each other"),
    _term("accuracy", "the share of the items in which the model prefers the right answer"),
    _term("margin", "how much higher one alternative's log-probability is than its best rival's"),
    _term("log-probability", "how likely the model finds something", "log-probabilit(y|ies)"),
    _term("nats", "the unit of log-probability. One more is 2.7 times as likely", "nats?"),
    _term("token", "a word, or a piece of one, as the model reads it"),
    _term("form", "one kind of alternative, such as an ending"),
    _term("level", "one value in a column of the stimuli"),
    Term(
        "interval",
        r"(?i)\bintervals?\b|[\d%] \[[-−+]?\d",
        "the range, in brackets or as a bar, that a figure could have with another sample",
    ),
    _term("reliable", "passes a statistical test, allowing for the number of tests", "reliabl[ey]"),
    _term("Holm", "the correction of a p-value for the number of tests"),
    Term(
        "not shown",
        r"(?i)\bnot shown\b|\bneither show\b",
        "the effect is not established, but nor is one that matters ruled out",
    ),
    _term(
        "correlation",
        "Spearman's, which is 1 if two things rank the items alike, and 0 if they are unrelated",
        "correlations?|spearman",
    ),
)
_OF_LEARNING = (
    Term(
        "___ or {name}",
        r"___|\{[^\s{}_]+\}",
        "a made-up word. The model never sees its letters",
    ),
    Term("{_}", r"\{_\}", "a gap that is left open"),
    _term("exposure", "an example that a word is taught from"),
    _term("learner", "a separate copy of the made-up words, with examples of its own"),
    _term(
        "training",
        "nudging a word's vector until the model expects the word in its examples. The model "
        "itself does not change",
        "train(ed|ing)",
    ),
    _term("vector", "the list of numbers that stands for a word inside the model"),
    _term(
        "start, seed", "the vector that a word begins with. Each seed is one try", "starts?|seeds?"
    ),
    _term("condition", "one way to get the made-up words"),
    _term(
        "frequency",
        "learning makes a word likelier everywhere, and that alone can raise a score",
        "frequency|(as|equally|more) frequent",
    ),
    _term("probe", "a known word that the made-up one is compared with"),
    _term("similarity", "how alike the model treats two words, from −1 to 1", "similarit(y|ies)"),
    _term("exemplar", "a known word from the list for a category"),
    _term("centroid", "the mean of a category's exemplars"),
    _term("plane", "the flat map of the vectors that spreads the exemplars out most"),
    _term("full space", "all of a vector's numbers, and not only its place in the plane"),
    _term(
        "whole movement", "a vector's change in training. Its parts are compared as squared lengths"
    ),
    _term(
        "input and output vectors",
        "this model has one to read a word, and one to predict it",
        "(in|out)put vectors?",
    ),
    _term("state", "the model's summary of the sentence, at one place in it"),
    _term("layer", "one of the steps in which the model works on a sentence"),
    _term("dev", "practice items that choose when training stops, and are not among the tests"),
    _term(
        "budget",
        "how likely a word may become in ordinary text, before a guard stops its training",
        "budget|guard",
    ),
)


class Glossary:
    """It remembers what it has explained."""

    def __init__(self, results: StoredResults) -> None:
        self._left = list(_OF_ANY_STUDY)
        if learns(results):
            self._left += _OF_LEARNING
            for record in results.manifest["conditions"]:
                name, said = record["name"], record.get("description", "").rstrip(".")
                pattern = rf"(?m)'{re.escape(name)}'|^{re.escape(name)}$"
                self._left += (
                    [Term(f"'{name}'", pattern, said[0].lower() + said[1:])] if said else []
                )

    def explain(self, *texts: str | Iterable[str]) -> list[Term]:
        """The terms that are new in the `texts`, and those that their meanings use. A condition
        counts where its name is in quotes, or is a whole text."""
        unread = "\n".join(text if isinstance(text, str) else "\n".join(text) for text in texts)
        explained: list[Term] = []
        while found := [
            (at.start(), t) for t in self._left if (at := re.search(t.pattern, unread))
        ]:
            terms = [term for _, term in sorted(found)]
            self._left = [term for term in self._left if term not in terms]
            explained += terms
            unread = " ".join(term.meaning for term in terms)
        return explained

    def within(self, is_folded: bool) -> Self:
        """For a part of the page. What is explained in a fold may never be read."""
        return copy.copy(self) if is_folded else self

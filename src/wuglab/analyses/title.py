"""The question in the paper's title, answered from the other analyses' tables."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from wuglab.contract import MAIN, START, Analysis, StoredResults, verdicts
from wuglab.contract.gains import claims_of, verdicts_by_contrast
from wuglab.contract.numbers import number
from wuglab.contract.sections import Finding, Grid, Section
from wuglab.contract.statistics import NO, NOT_SHOWN, YES
from wuglab.contract.verdicts import share_of

MOST = verdicts.MOST_OF_A_GAIN
_ANALOGY, _REST = "analogy", "plane-removed"


class _Evidence(NamedTuple):
    """
    Attributes:
        supports: For each contrast, each thing that the paper's account needs.
        is_against: Whether it rules out that training goes by way of known words.
        claims: For the table.
    """

    supports: list[bool]
    is_against: bool
    sentences: str
    claims: dict[str, pd.Series]


class Title(Analysis):
    uses_conditions = (MAIN,)

    def section(self, results: StoredResults) -> Section | None:
        evidence = [*_of_vectors(results), *_of_states(results)]
        if not evidence:
            return None
        supports = [holds for part in evidence for holds in part.supports]
        if any(supports):
            verdict = "Yes." if all(supports) else "In part."
        else:
            verdict = "No." if all(part.is_against for part in evidence) else "Not shown."
        verdict = verdicts.NOT_JUDGED if results.caveat else verdict
        answer = " ".join([verdict, *(part.sentences for part in evidence)])
        rows = [
            [claim, share_of(holds)] for part in evidence for claim, holds in part.claims.items()
        ]
        text = (
            "Misra & Kim ask whether a model comes to a word's category by way of known words. "
            "That is two claims: known words are enough to make a word that generalises, and "
            "the trained word itself depends on them."
        )
        grid = Grid("title", "The evidence, from the sections below.", ["claim", "holds in"], rows)
        question = "Is it abstraction via exemplars?"
        return Section("Abstraction via exemplars?", text, [Finding(question, answer)], [], [grid])


def _of_vectors(results: StoredResults) -> Iterator[_Evidence]:
    if not (results.has("plane_shares") and results.has("analogues")):
        return
    can = verdicts.gain_over(results, _ANALOGY, START)
    rest = results.plane_shares.query(f"condition == '{_REST}'").dropna(subset="share")
    if can.empty or rest.empty:
        return
    can["holds"] = verdicts_by_contrast(results, claims_of(results, _ANALOGY)) == YES
    needs, spares = rest["ci_high"] < 1 - MOST, rest["ci_low"] > 1 - MOST
    against = verdicts.gain_over(results, _ANALOGY, MAIN)
    analogy, trained = (
        number(verdicts.mean_accuracy(results, name, can.index)) for name in (_ANALOGY, MAIN)
    )
    sentences = (
        f"A word made of known words generalises in {share_of(can['holds'])}, and scores {analogy} "
        f"against training's {trained}. The trained word's gain depends on its movement among the "
        f"exemplars in {share_of(needs)}, and partly survives without it in {spares.sum()}."
    )
    if can["holds"].all() and spares.all() and not results.caveat and not _leans(results).any():
        sentences += " So exemplars are enough to make the word, but training does not need them."
    claims = {
        "A word made of known words generalises": can["holds"],
        "It does reliably better than the trained word": against["holds"],
        "It does reliably worse than the trained word": against["fails"],
        f"Without the movement in the plane, under {1 - MOST:.0%} of the gain stays": needs,
        f"Without it, over {1 - MOST:.0%} stays": spares,
    }
    yield _Evidence([*can["holds"], *needs], bool(spares.all()), sentences, claims)


def _leans(results: StoredResults) -> pd.Series:
    """By contrast, whether removing its nearest exemplars from the states costs the word."""
    accounts = results.mechanism["account"] if results.has("mechanism") else pd.Series(dtype=str)
    return accounts.str.startswith(("exemplars", "both"))


def _of_states(results: StoredResults) -> Iterator[_Evidence]:
    if not results.has("mechanism"):
        return
    feature, accounts = results.mechanism["same_feature"], results.mechanism["account"]
    uses, partly, leans = feature == YES, feature == "In part", _leans(results)
    spares = accounts.isin(["direction", "direction in part", "neither"])
    if (feature == NOT_SHOWN).all() and (accounts == NOT_SHOWN).all():
        yield _Evidence([False], False, "The edits of the model's states settle nothing.", {})
        return
    sentences = (
        f"Inside the model, the trained word mostly uses the known words' own direction in "
        f"{share_of(uses)}, and partly in {partly.sum()}. It leans on its nearest exemplars in "
        f"{leans.sum()}, and surely does not in {spares.sum()}."
    )
    if (accounts == "direction").all() and uses.all():
        sentences += " So it has the known words' abstraction, but not by way of single exemplars."
    claims = {
        "The known words' direction moves most of the trained word's margin": uses,
        "It moves a part": partly,
        "Removing the nearest exemplars from the states costs the word": leans,
        "It surely costs little": spares,
    }
    # A direction that moves a part is some support, and not all that the account needs.
    supports = [*uses, *leans, *[True] * int(partly.any())]
    yield _Evidence(supports, bool((feature == NO).all() and spares.all()), sentences, claims)

"""The question in the paper's title, answered from the other analyses' tables."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from wuglab.contract import MAIN, START, Analysis, StoredResults, verdicts
from wuglab.contract.gains import claims_of, verdicts_by_contrast
from wuglab.contract.numbers import number
from wuglab.contract.sections import Finding, Grid, Section
from wuglab.contract.statistics import IN_PART, NO, NOT_SHOWN, YES
from wuglab.contract.verdicts import share_of, tallies, tally

MOST = verdicts.MOST_OF_A_GAIN
_ANALOGY, _REST = "analogy", "plane-removed"


class _Evidence(NamedTuple):
    """
    Attributes:
        supports: For each contrast, each thing that the paper's account needs.
        is_against: Whether it rules its part of that account out.
        claims: For the table.
    """

    supports: list[bool]
    is_against: bool
    sentences: str
    claims: dict[str, pd.Series]


class ViaExemplars(Analysis):
    uses_conditions = (MAIN,)

    def section(self, results: StoredResults) -> Section | None:
        enough, needed = list(_of_analogy(results)), list(_of_the_plane(results))
        if not ((enough and needed) or results.has("mechanism")):
            return None
        evidence = [*enough, *needed, *_of_states(results)]
        supports = [holds for part in evidence for holds in part.supports]
        if not enough:
            verdict = "Not shown. Whether known words are enough was not tested (analogy)."
        elif any(supports):
            verdict = "Yes." if all(supports) else "In part."
        else:
            verdict = "No." if all(part.is_against for part in evidence) else "Not shown."
        sentences = [verdicts.NOT_JUDGED if results.caveat else verdict]
        sentences += [part.sentences for part in evidence]
        is_spared = needed and needed[0].is_against and not results.has("mechanism")
        if is_spared and all(enough[0].supports) and not results.caveat:
            sentences += ["So known words are enough, but training does not wholly depend on them."]
        claims = (claim for part in evidence for claim in part.claims.items())
        rows = [[claim, tally(holds, "yes", "not shown")] for claim, holds in claims]
        text = (
            "Misra & Kim (2023) call that abstraction via exemplars. It is "
            "two claims: known words are enough to make a word that generalises, and "
            "the trained word itself depends on them."
        )
        grid = Grid(
            "abstraction_via_exemplars", "The evidence for each claim.", ["claim", "holds"], rows
        )
        finding = Finding(
            "Does the word get its category by way of known words?", " ".join(sentences)
        )
        return Section("Abstraction via exemplars?", text, [finding], [], [grid])


def _cases(verbs: dict[str, pd.Series], otherwise: str) -> str:
    """Each verb that holds somewhere. Unless it is everywhere, with the number of contrasts."""
    said = [
        verb if holds.all() else f"{verb} (in {share_of(holds)})"
        for verb, holds in verbs.items()
        if holds.any()
    ]
    return " or ".join(said) or otherwise


def _generalises(results: StoredResults, condition: str) -> pd.Series:
    return verdicts_by_contrast(results, claims_of(results, condition))


def _of_analogy(results: StoredResults) -> Iterator[_Evidence]:
    if not results.has("analogues") or verdicts.gain_over(results, _ANALOGY, START).empty:
        return
    judged, against = _generalises(results, _ANALOGY), verdicts.gain_over(results, _ANALOGY, MAIN)
    analogy, trained = (
        number(verdicts.mean_accuracy(results, name, judged.index)) for name in (_ANALOGY, MAIN)
    )
    fails = "does not generalise" if (judged == NO).all() else "is not shown to generalise"
    sentence = (
        f"A word made of the known words that fit its exposures "
        f"{tally(judged == YES, 'generalises', fails)}, and scores {analogy} against training's "
        f"{trained}."
    )
    claims = {
        "A word made of known words generalises": judged == YES,
        "It does reliably better than the trained word": against["holds"],
        "It does reliably worse than the trained word": against["fails"],
    }
    yield _Evidence(list(judged == YES), bool((judged == NO).all()), sentence, claims)


def _of_the_plane(results: StoredResults) -> Iterator[_Evidence]:
    if not results.has("plane_shares"):
        return
    rest = results.plane_shares.query(f"condition == '{_REST}'").dropna(subset="share")
    needs, spares = rest["ci_high"] < 1 - MOST, rest["ci_low"] > 1 - MOST
    movement = "its movement among the exemplars"
    cases = {f"depends on {movement}": needs, f"partly survives without {movement}": spares}
    sentence = f"The trained word's gain {tallies(cases, f'is not shown to depend on {movement}')}."
    claims = {
        f"Without the movement in the plane, under {1 - MOST:.0%} of the gain stays": needs,
        f"Without it, over {1 - MOST:.0%} stays": spares,
    }
    if len(rest):
        yield _Evidence(list(needs), bool(spares.all()), sentence, claims)


def _of_states(results: StoredResults) -> Iterator[_Evidence]:
    """Only words that are shown to generalise have a say in how they do it."""
    if not results.has("mechanism"):
        return
    table = results.mechanism
    counts = table["contrast"].map(_generalises(results, MAIN)) == YES
    feature, accounts = (table[c].where(counts, NOT_SHOWN) for c in ("same_feature", "account"))
    if (feature == NOT_SHOWN).all() and (accounts == NOT_SHOWN).all():
        why = "" if counts.any() else ", since the trained words are not shown to generalise"
        yield _Evidence([False], False, f"The edits of the states do not settle it{why}.", {})
        return
    uses, partly = feature == YES, feature == IN_PART
    leans = accounts.str.startswith(("exemplars", "both"))
    spares = accounts.isin(["direction", "direction in part", "neither", "neither at first"])
    direction = _cases({"mostly uses": uses, "partly uses": partly}, "is not shown to use")
    beyond = _cases({"relies": leans, "does not rely": spares}, "is not shown to rely")
    sentences = (
        f"Inside the model, the trained word {direction} the exemplars' common direction. It "
        f"{beyond} on what its nearest exemplars have beyond that."
    )
    if spares.all() and (uses | partly).all():
        extent = "" if uses.all() else ", in part,"
        sentences += f" So it works{extent} by an abstraction that known words share."
    if not table["every_layer"].astype(bool).all():
        sentences += " Only some layers were edited."
    claims = {
        "The exemplars' common direction moves most of the trained word's margin": uses,
        "It moves a part": partly,
        "Removing what the nearest exemplars have beyond it costs the word": leans,
        "That reliably costs little": spares,
    }
    # A direction that moves a part is some support, and not all that the account needs.
    supports = [*uses, *leans, *[True] * int(partly.any())]
    yield _Evidence(supports, bool((feature == NO).all() and spares.all()), sentences, claims)

"""The question in the paper's title, answered from the other analyses' tables."""

from wuglab.contract import MAIN, START, Analysis, StoredResults, verdicts
from wuglab.contract.gains import claims_of, verdicts_by_contrast
from wuglab.contract.numbers import number
from wuglab.contract.sections import Finding, Grid, Section
from wuglab.contract.statistics import YES
from wuglab.contract.verdicts import share_of

MOST = verdicts.MOST_OF_A_GAIN


_ANALOGY, _REST = "analogy", "plane-removed"


class Title(Analysis):
    uses_conditions = (_ANALOGY, _REST)

    def section(self, results: StoredResults) -> Section | None:
        if not (results.has("plane_shares") and results.has("analogues")):
            return None
        can = verdicts.gain_over(results, _ANALOGY, START)
        rest = results.plane_shares.query(f"condition == '{_REST}'").dropna(subset="share")
        if can.empty or rest.empty:
            return None
        can["holds"] = verdicts_by_contrast(results, claims_of(results, _ANALOGY)) == YES
        needs, spares = rest["ci_high"] < 1 - MOST, rest["ci_low"] > 1 - MOST
        against = verdicts.gain_over(results, _ANALOGY, MAIN)
        analogy, trained = (
            number(verdicts.mean_accuracy(results, name, can.index)) for name in (_ANALOGY, MAIN)
        )
        verdict = _verdict([*can["holds"], *needs], spares.all())
        verdict = verdicts.NOT_JUDGED if results.caveat else verdict
        answer = (
            f"{verdict} A word made of known words "
            f"generalises in {share_of(can['holds'])}, and scores {analogy} against "
            f"training's {trained}. The trained word's gain depends on its movement among the "
            f"exemplars in {share_of(needs)}, and partly survives without it in {spares.sum()}."
        )
        if can["holds"].all() and spares.all() and not results.caveat:
            answer += " So exemplars are enough to make the word, but training does not need them."
        claims = {
            "A word made of known words generalises": can["holds"],
            "It does reliably better than the trained word": against["holds"],
            "It does reliably worse than the trained word": against["fails"],
            f"Without the movement in the plane, under {1 - MOST:.0%} of the gain stays": needs,
            f"Without it, over {1 - MOST:.0%} stays": spares,
        }
        rows = [[claim, share_of(holds)] for claim, holds in claims.items()]
        text = (
            "Misra & Kim ask whether a model comes to a word's category by way of known words. "
            "That is two claims: known words are enough to make a word that generalises, and "
            "training itself depends on moving the word among them."
        )
        grid = Grid("title", "The evidence, from the sections below.", ["claim", "holds in"], rows)
        question = "Is it abstraction via exemplars?"
        return Section("Abstraction via exemplars?", text, [Finding(question, answer)], [], [grid])


def _verdict(holds: list[bool], refuted: bool) -> str:
    if any(holds):
        return "Yes." if all(holds) else "In part."
    return "No." if refuted else "Not shown."

"""From one exemplar to an abstraction: accuracy against the number of known words used."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from wuglab.contract import Analysis, Cell, StoredResults, Tables, drawing, verdicts
from wuglab.contract.claims import bounds
from wuglab.contract.numbers import listed, number
from wuglab.contract.sections import Axes, Finding, Plot, Section, by_contrast
from wuglab.contract.statistics import NOT_SAMPLED, SMALLEST, judge
from wuglab.contract.vectors import Substitutes, judge_choices

COUNTS = (1, 3, 10, 30, 100, 500)
_TESTED = 100  # The findings are about this many words, a number fixed before any test.
_SHOWN_BESIDE = "centroid"  # In the figure, where the run has it.
_ITEMS_AT_ONCE = 4096


class Abstraction(Analysis):
    """Accuracy by the number of known words that a word is made of."""

    uses_conditions = ("analogy",)
    switched_on_by = ("controls",)
    columns = {"abstraction": "form words accuracy ci_low ci_high gain gain_low gain_high p p_holm"}
    families = {"abstraction": ("form", "words")}

    def applies(self, cell: Cell) -> bool:
        return not cell.learner and any(item.is_judged for item in cell.items("test"))

    def tables(self, cell: Cell) -> Tables:
        """An averaged word's gain is over one word. Words kept apart gain over their average."""
        substitutes = cell.substitutes(max(COUNTS))
        counts = sorted({min(count, len(substitutes.tokens[0])) for count in COUNTS})
        together = cell.test(substitutes.means(counts)).correct
        forms = {"averaged": (together, together[[0] * len(counts)])}
        if (apart := _kept_apart(cell, substitutes, counts)) is not None:
            forms["apart"] = (apart, together)
        rows = []
        for form, (correct, baseline) in forms.items():
            for place, count in enumerate(counts):
                accuracy = cell.estimator.accuracy(correct[[place]], NOT_SAMPLED)
                gain = cell.estimator.gain(correct[[place]], baseline[[place]], NOT_SAMPLED)
                row = {"form": form, "words": count, "accuracy": accuracy.value, **bounds(accuracy)}
                row |= {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high}
                rows.append(row | {"p": gain.p(0)})
        return pd.DataFrame(rows)

    def methods_in(self, results: StoredResults) -> str:
        table = results.abstraction
        apart = ", and kept apart with their probabilities summed" if _is_kept_apart(table) else ""
        return (
            f"We also tried {listed(sorted(table['words'].unique()))} of the known words that best "
            f"fit the exposures, averaged into one vector{apart}."
        )

    def section(self, results: StoredResults) -> Section:
        table = results.abstraction
        centroids = results.summary[results.summary["condition"] == _SHOWN_BESIDE].set_index(
            "contrast"
        )["accuracy"]

        def draw(ax: Axes, rows: pd.DataFrame) -> None:
            for series, (form, curve) in enumerate(rows.groupby("form", sort=False)):
                drawing.curve(
                    ax, curve, "words", "accuracy", series, {"apart": "kept apart"}.get(form, form)
                )
            if (contrast := rows["contrast"].iloc[0]) in centroids:
                ax.axhline(centroids[contrast], color="C2", ls="--", label="category centroid")
            drawing.log_axis(ax, list(rows["words"]))
            ax.set(xlabel="Known words used", ylabel="Accuracy")

        text = (
            "A made-up word can copy the one known word that best fits its exposures, or be the "
            "mean of hundreds, which is an abstraction."
        )
        if _is_kept_apart(table):
            text += " Words that are kept apart need no new vector: their probabilities are added."
        caption = "Accuracy by the number of known words that are used."
        ways = table.rename(columns={"form": "way"})
        grid = by_contrast("abstraction", caption, ways, ["way", "words"], folded=True)
        plot = Plot("abstraction", caption, draw, table)
        return Section("From one word to many", text, list(_findings(results)), [plot], [grid])


def _is_kept_apart(table: pd.DataFrame) -> bool:
    return "apart" in set(table["form"])


def _kept_apart(cell: Cell, substitutes: Substitutes, counts: list[int]) -> np.ndarray | None:
    """[counts, items]: whether the expected word's analogues are together the most probable. None
    unless each test row is a choice at one hidden place."""
    items, categories = cell.items("test"), cell.contrast.categories
    are_choices = all(item.is_choice for item in items) and not cell.contrast.softmaxes
    places = cell.places("test") if are_choices and cell.hides_words("test") else None
    if places is None or len(places.words) > len(items):
        return None
    scores = np.empty((len(counts), len(categories), len(items)), np.float32)
    for word, tokens in enumerate(substitutes.tokens[: len(categories)]):
        for first in range(0, len(items), _ITEMS_AT_ONCE):
            part = slice(first, first + _ITEMS_AT_ONCE)
            sums = places.known_logits(tokens, part).logcumsumexp(1)
            scores[:, word, part] = sums[:, np.minimum(counts, len(tokens)) - 1].T.cpu().numpy()
    return judge_choices(scores, places.words, cell.settings.ties).correct


def _findings(results: StoredResults) -> Iterator[Finding]:
    table = results.abstraction
    count = table.loc[table["words"] <= _TESTED, "words"].max()
    many = table[table["words"] == count].assign(sure=table["p_holm"] < verdicts.alpha(results))
    averaged, apart = (many[many["form"] == form] for form in ("averaged", "apart"))
    one = table.query("form == 'averaged' and words == 1")["accuracy"].mean()
    holds = averaged["sure"] & (averaged["gain"] > 0)
    verdict = verdicts.verdict(results, judge(holds, averaged["gain_high"], SMALLEST["accuracy"]))
    answer = (
        f"{verdict} The mean of {count} scores {number(averaged['accuracy'].mean())}, against "
        f"{number(one)} for the best-fitting one alone. The gain is {verdicts.reliable_in(holds)}."
    )
    if len(apart):
        ways = {"reliably more": 1, "reliably less": -1}
        cases = {said: apart["sure"] & (sign * apart["gain"] > 0) for said, sign in ways.items()}
        answer += f" The same words kept apart score {number(apart['accuracy'].mean())}, which is "
        answer += f"{verdicts.tallies(cases, 'not reliably different')}."
    if count > 1:
        yield Finding("Do many known words do better than one?", answer)

"""From one exemplar to an abstraction: accuracy against the number of known words used."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses import verdicts
from wuglab.analyses.base import Analysis, Tables
from wuglab.analyses.claims import bounds
from wuglab.experiment.estimator import NOT_SAMPLED
from wuglab.inference.verdict import SMALLEST, judge
from wuglab.report import drawing
from wuglab.report.numbers import accuracy_cell, number
from wuglab.report.sections import Finding, Plot, Section, by_contrast

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results
    from wuglab.study.settings import Resolved

COUNTS = (1, 3, 10, 30, 100, 500)
_TESTED = 100  # The findings are about this many words, a number fixed before any test.
_ITEMS_AT_ONCE = 4096


@dataclass(frozen=True)
class Abstraction(Analysis):
    """We varied the number of analogous words from 1 to 500, both averaged into one vector and
    kept apart with their probabilities summed."""

    columns = {"abstraction": "form words accuracy ci_low ci_high gain gain_low gain_high p p_holm"}
    families = {"abstraction": ("form", "words")}

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        return cls() if settings.controls and not settings.learners else None

    def applies(self, cell: "Cell") -> bool:
        judged = any(item.is_judged for item in cell.items("test"))
        return judged and "analogy" in cell.conditions

    def tables(self, cell: "Cell") -> Tables:
        """An averaged word's gain is over one word. Words kept apart gain over their average."""
        from wuglab.conditions.analogy import averaged

        rankings: Any = cell.words("analogy").rankings  # type: ignore[attr-defined]
        counts = sorted({min(count, len(rankings[0].tokens)) for count in COUNTS})
        together = cell.test(averaged(cell, rankings, counts)).correct
        forms = {"averaged": (together, together[[0] * len(counts)])}
        if cell.tester().slot_states is not None:
            forms["apart"] = (_kept_apart(cell, rankings, counts), together)
        rows = []
        for form, (correct, baseline) in forms.items():
            for count, own, rival in zip(counts, correct[:, None], baseline[:, None], strict=True):
                found = cell.estimator.accuracy(own, NOT_SAMPLED)
                gain = cell.estimator.gain(own, rival, runs=NOT_SAMPLED)
                row = {"form": form, "words": count, "accuracy": found.value, **bounds(found)}
                rows.append(
                    row
                    | {
                        "gain": gain.value,
                        "gain_low": gain.low,
                        "gain_high": gain.high,
                        "p": gain.p(0),
                    }
                )
        return pd.DataFrame(rows)

    def section(self, results: "Results") -> Section | None:
        if not results.has("abstraction"):
            return None
        table = results.abstraction
        centroids = results.summary.query("condition == 'centroid'").set_index("contrast")[
            "accuracy"
        ]

        def draw(ax: "Axes", rows: pd.DataFrame) -> None:
            for series, (form, own) in enumerate(rows.groupby("form", sort=False)):
                drawing.curve(
                    ax, own, "words", "accuracy", series, {"apart": "kept apart"}.get(form, form)
                )
            if (contrast := rows["contrast"].iloc[0]) in centroids:
                ax.axhline(
                    centroids[contrast], color="C2", ls="--", label="the category's centroid"
                )
            drawing.log_axis(ax, list(rows["words"]))
            ax.set(xlabel="Known words used", ylabel="Accuracy")

        text = (
            "One known word is an exemplar, and the mean of hundreds is an abstraction. Words that "
            "are kept apart need no new vector at all: their probabilities are simply added up."
        )
        caption = "Accuracy by the number of analogous words."
        grid = by_contrast(
            "abstraction", caption, table, ["form", "words"], accuracy_cell, folded=True
        )
        plot = Plot("abstraction", caption, draw, table)
        return Section("From one word to many", text, list(_findings(results)), [plot], [grid])


def _kept_apart(cell: "Cell", rankings: Any, counts: list[int]) -> np.ndarray:
    """[counts, items]: whether the expected word's analogues are together the most probable."""
    from wuglab.scoring import outcomes

    head, categories, states = cell.scorer.head, cell.contrast.categories, cell.tester().slot_states
    assert states is not None
    scores = np.empty((len(counts), len(categories), len(states)), np.float32)
    for place, ranking in enumerate(rankings[: len(categories)]):
        weights, biases = head.weight[ranking.tokens].float(), head.bias[ranking.tokens]
        for first in range(0, len(states), _ITEMS_AT_ONCE):
            part = slice(first, first + _ITEMS_AT_ONCE)
            sums = head.link(states[part] @ weights.T + biases).logcumsumexp(1)
            scores[:, place, part] = sums[:, np.minimum(counts, len(weights)) - 1].T.cpu().numpy()
    expected = np.array([categories.index(item.category) for item in cell.items("test")])
    return outcomes.judge(outcomes.expected_first(scores, expected), 1, cell.rules.ties).correct


def _findings(results: "Results") -> Iterator[Finding]:
    table = results.abstraction
    count = table.loc[table["words"] <= _TESTED, "words"].max()
    many = table[table["words"] == count].assign(
        sure=lambda t: t["p_holm"] < verdicts.alpha(results)
    )
    own, apart = (many[many["form"] == form] for form in ("averaged", "apart"))
    one = table.query("form == 'averaged' and words == 1")["accuracy"].mean()
    holds = own["sure"] & (own["gain"] > 0)
    verdict = verdicts.verdict(results, judge(holds, own["gain_high"], SMALLEST["accuracy"]))
    answer = (
        f"{verdict} The mean of {count} scores "
        f"{number(own['accuracy'].mean())}, against {number(one)} for the best one alone. The gain "
        f"is reliable in {verdicts.share_of(holds)}."
    )
    if len(apart):
        answer += (
            f" The same words kept apart score {number(apart['accuracy'].mean())}: reliably more "
            f"than their mean in {(apart['sure'] & (apart['gain'] > 0)).sum()}, and reliably less "
            f"in {(apart['sure'] & (apart['gain'] < 0)).sum()}."
        )
    yield Finding("Do many known words do better than one?", answer)

"""How much of what training gained is owed to the movement in the plane."""

from collections.abc import Iterator, Mapping

import pandas as pd

from wuglab.contract import MAIN, START, Analysis, Cell, Sample, StoredResults, verdicts
from wuglab.contract.numbers import counted, whole_percent
from wuglab.contract.sections import Finding, Section, by_contrast
from wuglab.contract.statistics import judge, share_of_gain

_PARTS = ("plane-only", "plane-removed", "random-plane")

MOST = verdicts.MOST_OF_A_GAIN


class PlaneShares(Analysis):
    """For each part of the movement we took its share of the trained words' gain over the untrained
    ones, with Fieller's interval."""

    uses_conditions = _PARTS
    columns = {"plane_shares": "condition share ci_low ci_high"}

    def applies(self, cell: Cell) -> bool:
        return any(item.is_judged for item in cell.items("test"))

    def pooled(self, sample: Sample) -> Mapping[str, pd.DataFrame]:
        start = sample.values(START, "correct")
        whole, rows = sample.values(MAIN, "correct") - start, []
        for name in _PARTS:
            part = sample.values(name, "correct") - start
            rows.append((name, *share_of_gain(part, whole, sample.estimator)))
        return {"plane_shares": pd.DataFrame(rows, columns=self.columns["plane_shares"].split())}

    def section(self, results: StoredResults) -> Section | None:
        beats = verdicts.gain_over(results, _PARTS[0], _PARTS[2])
        title = "Does the plane explain the learning?"
        text = (
            "Training's movement is split into the part in the plane and the rest. Each part's "
            "share is how much of the gain from 'untrained' to 'trained' it gives alone. The "
            f"plane is enough where its share's interval is above {MOST:.0%} and it beats a random "
            f"plane. It is necessary where that of the rest is below {1 - MOST:.0%}."
        )
        caption = (
            f"Share of the gain, with {verdicts.confidence_of(results)} intervals. Empty where "
            "nothing was gained."
        )
        table = results.plane_shares
        grid = by_contrast("plane_shares", caption, table, ["condition"], "share")
        return Section(title, text, list(_findings(results, beats["holds"])), tables=[grid])


def _findings(results: StoredResults, beats: pd.Series) -> Iterator[Finding]:
    table = results.plane_shares
    questions = ("Is the movement in the plane enough?", "Is the movement in the plane necessary?")
    only, rest, random = (
        table[table["condition"] == name].set_index("contrast").dropna(subset="share")
        for name in _PARTS
    )
    if only.empty:
        answer = "Not shown. Training gave no reliable gain to explain."
        yield from (Finding(question, answer) for question in questions)
        return
    beats = beats[only.index]
    enough, short = beats & (only["ci_low"] > MOST), only["ci_high"] < MOST
    skipped = table["contrast"].nunique() - len(only)
    sides = {
        f"reliably above {MOST:.0%}": only["ci_low"] > MOST,
        f"reliably below {MOST:.0%}": short,
    }
    answer = (
        f"{verdicts.verdict(results, judge(enough, only['ci_high'], MOST))} Alone it recovers "
        f"{_shares(only)} of the gain, against {whole_percent(random['share'].mean())} for a "
        f"random plane. That difference is {verdicts.reliable_in(beats)}. Its share is "
        f"{verdicts.tallies(sides, f'not reliably different from {MOST:.0%}')}."
    )
    answer += f" Left out for lack of a gain: {counted(skipped, 'contrast')}." if skipped else ""
    yield Finding(questions[0], answer)
    necessary, spared = rest["ci_high"] < 1 - MOST, rest["ci_low"] > 1 - MOST
    verdict = verdicts.verdict(results, judge(necessary, 1 - rest["ci_low"], MOST))
    more = f"reliably more than {1 - MOST:.0%}"
    kept = f"{_shares(rest)} of the gain, which is {verdicts.tally(spared, more, f'not {more}')}"
    yield Finding(questions[1], f"{verdict} Without it, the words keep {kept}.")


def _shares(rows: pd.DataFrame) -> str:
    """One contrast's share with its interval. Of several, the mean and the lowest."""
    least = rows.loc[rows["share"].idxmin()]
    share, low, high = map(whole_percent, least[["share", "ci_low", "ci_high"]])
    said, mean = f"{share} [{low}, {high}]", whole_percent(rows["share"].mean())
    return said if len(rows) == 1 else f"on average {mean} (least in {least.name}: {said})"

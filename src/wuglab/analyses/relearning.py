"""Learned words beside the real ones that they stand for."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from wuglab.contract import (
    KNOWN,
    START,
    Analysis,
    Cell,
    Sample,
    StoredResults,
    Tables,
    ceiling,
    claims,
    drawing,
    verdicts,
)
from wuglab.contract.numbers import OUTCOMES, counted, whole_percent
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section, by_contrast
from wuglab.contract.statistics import share_of_gain
from wuglab.contract.study import HANDFUL, real_words

_SEEDS = 5  # For the ranks.
_NEAR = 10
_NOTABLE = 0.1  # Of the gap.


class Relearning(Analysis):
    """For each condition we took its share of the real words' gain over the untrained ones, with
    Fieller's interval, and the real word's rank among the whole words by cosine."""

    uses_conditions = (KNOWN,)
    switched_on_by = ("relearn",)
    columns = {
        "relearning": "condition outcome share ci_low ci_high beyond",
        "real_words": "condition seed word real_word side rank n_words",
    }

    def tables(self, cell: Cell) -> Tables:
        real_of, vocabulary, rows = real_words(cell.contrast), cell.vocabulary, []
        reals = [real_of[name] for name in cell.names]
        for condition in cell.main_conditions:
            words = cell.words(condition).of_first_seeds(_SEEDS)
            # A prompt leaves the vectors as they were.
            for side, stack in enumerate(() if words.spellings or words.context else words.sides):
                ranks = vocabulary.ranks(np.concatenate(stack), reals * len(stack), side)
                for (run, place), rank in zip(np.ndindex(stack.shape[:2]), ranks, strict=True):
                    labels = (condition, words.seeds[run], cell.names[place], reals[place])
                    rows.append(
                        (*labels, vocabulary.sides[side], rank, len(vocabulary.whole_words))
                    )
        return {"real_words": pd.DataFrame(rows, columns=self.columns["real_words"].split())}

    def pooled(self, sample: Sample) -> Mapping[str, pd.DataFrame]:
        """A probe's similarity and a form's share have no better and worse."""
        measures = [m for m in sample.measures if m in ("correct", "margin", "logprob")]
        measures = measures if sample.measures[0] in measures else []
        return {"relearning": pd.DataFrame(row for m in measures for row in _shares(sample, m))}

    def section(self, results: StoredResults) -> Section:
        text = (
            f"Each made-up word stands for a real one, which is the condition '{KNOWN}'. A "
            f"condition's share is how much of the gap from '{START}' to '{KNOWN}' it closes."
        )
        findings = [*fault_finding(results), *gap_finding(results), _rank_finding(results)]
        grids, plots = [_rank_grid(results)], []
        if results.has("relearning") and len(table := results.relearning.dropna(subset="share")):
            caption = f"Share of the gap{verdicts.with_intervals(results, table)}."
            shown, keys = table.replace({"outcome": OUTCOMES}), ["outcome", "condition"]
            grids.insert(0, by_contrast("relearning", caption, shown, keys, "share"))
            main = table[table["outcome"] == table["outcome"].iloc[0]]
            caption = f"Share of the gap in {OUTCOMES[main['outcome'].iloc[0]].lower()}."
            height = 0.4 + 0.13 * main["condition"].nunique()
            plots = [Plot("relearning", caption, _draw, main, height=height)]
        return Section("Beside the real words", text, findings, plots, grids)


def _shares(sample: Sample, measure: str) -> Iterator[dict[str, Any]]:
    start = sample.values(START, measure)
    gap = sample.values(KNOWN, measure) - start
    for name in (name for name in sample.conditions if name not in (START, KNOWN)):
        gain, runs = sample.values(name, measure) - start, sample.runs(name, START)
        share = share_of_gain(gain, gap, sample.estimator, measure, runs)
        row = {"condition": name, "outcome": claims.outcome_of(measure), "share": share.value}
        row |= {"ci_low": share.low, "ci_high": share.high, "beyond": np.nan}
        control = sample.by_repetition(name) if measure == "correct" else None
        control = sample.as_frequent(name, measure) if control is None else control
        if control is not None and sample.conditions[name].question != "":
            left = sample.values(name, measure) - control
            row["beyond"] = share_of_gain(left, gap, sample.estimator, measure, runs).value
        yield row


def _draw(ax: Axes, rows: pd.DataFrame) -> None:
    rows = rows.assign(ci_low=rows["ci_low"].clip(-2), ci_high=rows["ci_high"].clip(upper=3))
    drawing.dot_rows(ax, rows, "share", "condition", list(rows["condition"]), by="contrast")
    for end in (0, 1):
        ax.axvline(end, color=drawing.GREY, lw=0.6, ls=":")
    ax.set_xlabel("Share of the gap")


def fault_finding(results: StoredResults) -> Iterator[Finding]:
    if (table := ceiling.standing(results)).empty:
        return
    openings = {
        ceiling.FAILED: "No, so the test is at fault, and a low score says nothing about learning.",
        ceiling.GIVEN_AWAY: "Yes, but it can be passed with no knowledge, so the test is at fault.",
        ceiling.UNSURE: "Not shown.",
        ceiling.PASSED: "Yes.",
    }
    worst = next(standing for standing in openings if standing in set(table["standing"]))
    rows = table[table["standing"] == worst]
    where = f"in {rows.index[0]}, " if len(table) > 1 else ""
    said = where + rows["said"].iloc[0]
    answer = f"{openings[worst]} {said[0].upper()}{said[1:]}."
    if worst == ceiling.UNSURE:
        gains = pd.concat(verdicts.gain_over(results, KNOWN, n) for n in ("chance", START))
        open_ones = gains[~gains["holds"] & (gains.index == rows.index[0])]
        answer += "".join(map(verdicts.what_would_settle, open_ones[:1].itertuples()))
    if worst == ceiling.FAILED and any(c["has_affixes"] for c in results.manifest["contrasts"]):
        answer += (
            " The cause may be tokens: like a novel word, each was read as a stem and a separate "
            "ending, where the model may only know the whole word, as it knows “cats”."
        )
    if len(table) > 1:
        answer += f" They pass in {verdicts.share_of(table['standing'] == ceiling.PASSED)}."
    yield Finding("Do the real words pass the test?", answer)


def gap_finding(results: StoredResults) -> Iterator[Finding]:
    if not results.has("relearning"):
        return
    table, question = results.relearning, "How near do the learned words come to the real ones?"
    standing = table["contrast"].map(ceiling.standing(results)["standing"])
    if (is_faulty := standing.isin(ceiling.AT_FAULT)).all():
        yield Finding(question, "Not shown. The real words set no ceiling on this test.")
        return
    table = table[~is_faulty & table["condition"].isin(verdicts.asked_about(results))]
    if (table := table.dropna(subset="share")).empty:
        yield Finding(question, "Not shown. The real words' own gain is not reliable here.")
        return
    outcome = table["outcome"].iloc[0]
    table = table[table["outcome"] == outcome]
    parts = []
    for name, rows in table.groupby("condition", sort=False):
        share, low, high = map(_percent, rows[["share", "ci_low", "ci_high"]].mean())
        parts.append(f"'{name}' closes {share}" + (f" [{low}, {high}]" if len(rows) == 1 else ""))
        if (beyond := rows["beyond"].mean()) < rows["share"].mean() - _NOTABLE:
            parts[-1] += f" (but {whole_percent(beyond)} beyond frequency and repetition)"
    mean = ", as the mean over contrasts" if table["contrast"].nunique() > 1 else ""
    gap = f"the gap in {OUTCOMES[outcome].lower()} from the untrained words"
    answer = f"Of {gap}{mean}, {', '.join(parts)}."
    if (standing == ceiling.UNSURE).any():
        answer += " But the real words are not shown to pass the test."
    elif (table["ci_low"] > 1).any():
        answer += " Over 100%, a word suits this test better than the real one does."
    yield Finding(question, answer)


def _percent(share: float) -> str:
    return whole_percent(share) if np.isfinite(share) else "no limit"


def _ranks(results: StoredResults) -> pd.DataFrame:
    groups = results.real_words.groupby(["condition", "side"], sort=False)["rank"]
    table = groups.agg(median="median", first=lambda r: (r == 1).mean())
    return table.assign(near=groups.agg(lambda r: (r <= _NEAR).mean())).reset_index()


def _rank_finding(results: StoredResults) -> Finding:
    side = results.real_words["side"].iloc[-1]
    rows = results.real_words[results.real_words["side"] == side]
    is_each_named, parts = 1 < rows["real_word"].nunique() <= HANDFUL, []
    for name, own in rows.groupby("condition", sort=False):
        by_word = own.groupby("real_word", sort=False)["rank"].median()
        each = " and ".join(f"{rank:,.0f} ({word})" for word, rank in by_word.items())
        parts.append(
            f"{each if is_each_named else format(own['rank'].median(), ',.0f')} for '{name}'"
        )
    among = counted(int(results.real_words["n_words"].iloc[0]), "known word")
    vectors = "vector" if side == "tied" else f"{side} vector"
    answer = f"Among {among}, by its {vectors}, its median rank is {'; '.join(parts)}."
    return Finding("How near is the real word among the learned one's neighbours?", answer)


def _rank_grid(results: StoredResults) -> Grid:
    rows = [
        [r.condition, r.side, f"{r.median:,.0f}", whole_percent(r.first), whole_percent(r.near)]
        for r in _ranks(results).itertuples()
    ]
    caption = "The real word's rank among the learned word's neighbours, by its vector."
    header = ["condition", "side", "median rank", "nearest", f"in the first {_NEAR}"]
    return Grid("real_words", caption, header, rows, labels=2)

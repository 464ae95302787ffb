"""Agreement with people for a reader: its finding, figures, tables and methods."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from wuglab.analyses.agreement import (
    OVERALL_RATINGS,
    OVERALL_SHARES,
    WITHIN,
    WITHIN_FORMS,
    WITHIN_PROBES,
)
from wuglab.contract import MAIN, START, StoredResults, drawing, verdicts
from wuglab.contract.numbers import ALL, as_sentence, counted, interval, listed
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section
from wuglab.contract.statistics import IN_PART, NO, NOT_SHOWN, SMALLEST, YES, judge

_MOST_POINTS, _MOST_GROUPS, _NAMED_POINTS = 3000, 24, 5
_OVERALL = (OVERALL_SHARES, OVERALL_RATINGS)
_ONLY_OVERALL = {
    OVERALL_SHARES: ("which forms are the commoner", "item by item"),
    OVERALL_RATINGS: ("which probes suit every word", "word by word"),
}
_BEYOND_LENGTH, _LEARNED = "beyond beyond_low beyond_high", "learned learned_low learned_high"


def _said(rows: pd.DataFrame, columns: str = "spearman ci_low ci_high") -> str:
    values = rows[columns.split()].dropna(subset=columns.split()[0]).to_numpy()
    return ", ".join(interval(*row) for row in values) or "undefined"


class _Claim:
    """That the main condition agrees with people. Where each learner has items of its own, it is
    about the ranking within learners."""

    def __init__(self, results: StoredResults) -> None:
        self.results, self.table = results, results.correlations
        table, self.main = self.table, verdicts.main_condition(self.table)
        self.group = WITHIN if WITHIN in set(table["group"]) else ALL
        self.overall = table[(table["group"] == self.group) & (table["by"] == "")]
        self.tested = self.overall[self.overall["condition"] == self.main]
        self.start = self.overall[self.overall["condition"] == START]
        reach = self.tested[["ci_high", "beyond_high"]].max(axis=1, skipna=False)
        self.judged = judge(self._is_shown(self.tested), reach, SMALLEST["spearman"])
        self.verdict = verdicts.verdict(results, self.judged).rstrip(".")
        # People's own mean for each form or probe, and the model's agreement within one of those.
        self.alone = table[table["condition"].isin(_OVERALL) & (table["by"] == "")]
        self.of_forms = OVERALL_SHARES in set(self.alone["condition"])
        is_within = table["group"].isin([WITHIN_FORMS, WITHIN_PROBES])
        self.within = table[is_within & (table["condition"] == self.main)]

    def _is_shown(self, rows: pd.DataFrame) -> pd.Series:
        return (rows["p_beyond_holm"] < verdicts.alpha(self.results)) & (rows["beyond"] > 0)

    @property
    def only_overall(self) -> tuple[str, str] | None:
        """What the agreement is in, and how it is not shown, if it may be in that alone."""
        is_within = len(self.within) and self._is_shown(self.within).all()
        is_only = len(self.alone) and self.verdict in (YES, IN_PART) and not is_within
        return _ONLY_OVERALL[self.alone["condition"].iloc[0]] if is_only else None

    @property
    def learning_adds(self) -> bool:
        return bool((self.tested["learned_low"] > 0)[self.judged == YES].all())

    @property
    def doubt_about_learning(self) -> str:
        if self.main != MAIN or self.verdict != YES or self.learning_adds:
            return ""
        if (self.start["beyond_low"] > 0).any():
            return ", but so do the untrained words"
        return ", but learning is not shown to add to it"

    @property
    def without_length(self) -> str:
        """Empty where length has no hold on the outcome."""
        rows = self.tested.dropna(subset="spearman")
        differs = (rows["beyond"] != rows["spearman"]).any() and not self.results.caveat
        return _said(self.tested, _BEYOND_LENGTH) if differs else ""

    @cached_property
    def levels(self) -> pd.DataFrame:
        """The same correlation, within each level of the columns in `by`."""
        table = self.table
        rows = table[(table["condition"] == self.main) & ~table["by"].isin(["", "learner"])]
        ending = WITHIN_FORMS if self.of_forms else WITHIN if self.group == WITHIN else ""
        return rows[rows["group"].str.extract("(mean within .*)$")[0].fillna("") == ending]

    @property
    def in_levels(self) -> str:
        """Such as `2 of the 4 levels of suffix`."""
        holds, columns = self.levels["ci_low"] > 0, listed(self.levels["by"].unique())
        return f"{holds.sum()} of the {counted(len(holds), 'level')} of {columns}"


def finding(results: StoredResults) -> Finding:
    claim = _Claim(results)
    opening = f"{claim.verdict}{claim.doubt_about_learning}."
    if only := claim.only_overall:
        opening = f"Only in {only[0]}. {only[1].capitalize()}, it is not shown."
    elif claim.verdict == YES and len(claim.levels) and not (claim.levels["ci_low"] > 0).any():
        opening = f"{opening[:-1]}, though it is not shown within any one level."
    unit = "learner" if claim.group == WITHIN else "alternative" if claim.of_forms else "item"
    how = "Spearman's correlation over"
    how = "The mean of Spearman's correlation within" if claim.group == WITHIN else how
    over = counted(int(claim.tested["n"].sum()), unit)
    answer = f"{opening} {how} {over} is {_said(claim.tested)}."
    if left := claim.without_length:
        answer += f" Without what length explains it is {left}, and the verdict is about that."
    if len(claim.alone):
        kind, other = ("form", "item") if claim.of_forms else ("probe", "learner")
        named = f" (by {claim.alone['kinds'].iloc[0]})" if claim.of_forms else ""
        if len(means := claim.alone[claim.alone["group"] == claim.group].dropna(subset="spearman")):
            answer += f" People's own mean for each {kind}{named} would give {_said(means)}."
        answer += f" Within one {kind}{named}, from {other} to {other}, the model's is "
        answer += f"{_said(claim.within)}."
    for row in claim.tested[claim.judged == NOT_SHOWN][:1].itertuples():
        answer += verdicts.what_would_settle(row)
    if claim.main == MAIN:
        answer += f" For the untrained words it is {_said(claim.start)}."
        if (claim.judged == YES).any():
            adds = "adds" if claim.learning_adds else "is not shown to add"
            change = f"for the change that it makes, it is {_said(claim.tested, _LEARNED)}"
            answer += f" Learning {adds} to the agreement: {change}."
    if len(claim.levels):
        forms = ", within forms," if claim.of_forms else ""
        answer += f" Its interval{forms} is above zero in {claim.in_levels}."
    return Finding("Do the outcomes go with people's judgements?", answer)


def statements(results: StoredResults) -> Iterator[str]:
    """The finding in sentences that stand alone."""
    if not results.has("correlations"):
        return
    claim, people = _Claim(results), "with people's judgements"
    subject, s = ("the trained words", "") if claim.main == MAIN else ("the model", "s")
    rho = f"a rank correlation of {_said(claim.tested)}"
    if claim.without_length and claim.verdict != YES:
        rho += f", or {claim.without_length} without what length explains"
    if claim.tested["spearman"].isna().all():
        text = f"{subject} cannot be compared {people}, since the outcomes or ratings do not vary"
    elif results.caveat:
        text = f"{subject} ha{'s' if s else 've'} {rho} {people}"
    elif only := claim.only_overall:
        text = (
            f"{subject} agree{s} with people in {only[0]} ({rho}), but {only[1]} that is not shown"
        )
    elif claim.verdict == YES:
        text = f"{subject} agree{s} {people} ({rho}){claim.doubt_about_learning}"
        if not (claim.levels["ci_low"] > 0).all():
            text += f", though within one level that is shown for only {claim.in_levels}"
    elif claim.verdict == NO:
        text = f"{subject} do{'es' if s else ''} not agree {people} ({rho})"
    elif claim.verdict == NOT_SHOWN:
        text = f"it is not shown that {subject} agree{s} {people} ({rho})"
    else:
        text = f"{subject} agree{s} {people} in {verdicts.share_of(claim.judged == YES)} ({rho})"
    yield as_sentence(text)
    if claim.main == MAIN and claim.start["spearman"].notna().any():
        yield f"Before training, the correlation is {_said(claim.start)}."


def section(results: StoredResults) -> Section | None:
    if (grid := correlation_grid(results)) is None:
        return None
    claim = _Claim(results)
    plots = [*_by_condition(claim), _scatter(results, claim.main)]
    return Section("Against people", "", [finding(results)], plots, [grid])


def _by_condition(claim: _Claim) -> Iterator[Plot]:
    rows = claim.overall[~claim.overall["condition"].isin(_OVERALL)].dropna(subset="spearman")
    names = list(rows["condition"].unique())

    def draw(ax: Axes, rows: pd.DataFrame) -> None:
        drawing.dot_rows(ax, rows, "spearman", "condition", names, by="contrast")
        ax.axvline(0, color=drawing.GREY, lw=0.6, ls=":")
        ax.set_xlabel("Rank correlation with people")

    if names[1:]:
        within = ", as the mean within learners" if claim.group == WITHIN else ""
        conditions = listed(f"'{name}'" for name in names)
        caption = f"The correlation with people's judgements for {conditions}{within}"
        caption += f"{verdicts.with_intervals(claim.results, rows)}."
        yield Plot("correlations", caption, draw, rows, None, 0.25 * len(names) - 0.4)


def _scatter(results: StoredResults, condition: str) -> Plot:
    points = results.judgements.query("condition == @condition").reset_index(drop=True)
    outcome = verdicts.outcome_label(points["outcome"].iloc[0], results)
    ranks = points.groupby("contrast")[["human", "value"]].rank(pct=True)
    gaps = (ranks["human"] - ranks["value"]).abs()
    worst = gaps[gaps > 0].nlargest(min(_NAMED_POINTS, len(points) // 2)).index
    points["mark"] = pd.Series(range(1, len(worst) + 1), worst)

    def draw(ax: Axes, rows: pd.DataFrame) -> None:
        shown, marked = rows[:: len(rows) // _MOST_POINTS + 1], rows.dropna(subset="mark")
        ax.plot(shown["human"], shown["value"], "o", color="C0", alpha=0.4, mew=0)
        ax.plot(marked["human"], marked["value"], "o", color="C1")
        for point in marked.itertuples():
            place = point.human, point.value
            ax.annotate(f"{point.mark:.0f}", place, (3, 2), textcoords="offset points", color="C1")
        column = drawing.label(results.manifest["settings"]["human"])
        ax.set(xlabel=f"People: {column}", ylabel=outcome)

    caption = f"The outcome{verdicts.whose(results, condition)} against people's judgement of each."
    if len(worst):
        names = enumerate(_names(results, points.loc[worst]), 1)
        said = "; ".join(f"({mark}) {name}" for mark, name in names)
        caption += f" Their ranks differ most for {said}."
    return Plot("people", caption, draw, points, height=1.6)


def _names(results: StoredResults, points: pd.DataFrame) -> Iterator[str]:
    """A probe's word or a row's sentence, with its learner. A rated learner has no item."""
    typed = (results.manifest["settings"]["probe"] or "").casefold()
    columns = results.manifest["tables"]["item_summary"]["columns"]
    probes = [name for name in columns if typed and name.casefold() in (typed, f"user_{typed}")]
    texts: dict[int, str] = {}
    for part in results.chunks("item_summary", ["item", "sentence", *probes]):
        part = part[part["item"].isin(points["item"])]
        named = part["sentence"].mask(part["sentence"] == "", part[probes[-1]] if probes else "")
        texts |= dict(zip(part["item"], named.astype(str), strict=True))
    for point in points.itertuples():
        what = f"“{texts[point.item][:80]}”" if point.item in texts else ""
        yield " for ".join(filter(None, [what, point.learner and f"the learner {point.learner}"]))


def correlation_grid(results: StoredResults) -> Grid | None:
    if not results.has("correlations"):
        return None
    table = results.correlations.query("by != 'learner'")
    table = table[table.groupby("by")["group"].transform("nunique") <= _MOST_GROUPS]
    names = list(table["condition"].unique())
    conditions = [n for place, n in enumerate(names) if place < 5 or n in _OVERALL]
    keys = [key for key in ("contrast", "by") if table[key].nunique() > 1] + ["group"]
    rows = []
    for labels, by_condition in table.groupby(keys, sort=False):
        cells = {
            r.condition: interval(r.spearman, r.ci_low, r.ci_high)
            for r in by_condition.itertuples()
        }
        texts = [cells.get(condition, "") for condition in conditions]
        rows.append([*map(str, labels), *texts, str(by_condition["n"].max())])
    caption = f"Spearman's correlation with people{verdicts.with_intervals(results, table)}."
    for name in (name for name in conditions if name in _OVERALL):
        kind = "form" if name == OVERALL_SHARES else "probe"
        caption += f" '{name}' gives each {kind} people's own mean for it."
        if name == OVERALL_SHARES:
            caption += f" Here the forms go by {table['kinds'].iloc[0]}."
    return Grid("correlations", caption, [*keys, *conditions, "n"], rows, len(keys))


def methods(results: StoredResults) -> str:
    if not results.has("correlations"):
        return ""
    claim, human = _Claim(results), results.manifest["settings"]["human"]
    has_seeds = "seeds" in verdicts.averaged_over(results)
    text = (
        f"The outcomes{', averaged over seeds,' if has_seeds else ''} were set against people's "
        f"judgements ({human}) by Spearman's correlation."
    )
    if claim.group == WITHIN:
        learners = counted(int(claim.tested["n"].sum()), "learner")
        text += f" We took it within each of {learners}, and report the mean."
    if claim.tested["ci_low"].notna().any():
        text += " Its interval is Fieller's, over the same units."
    if claim.without_length:
        text += " The test is of the partial correlation, given the sentences' length."
    if len(claim.alone):
        kind = f"form (by {claim.alone['kinds'].iloc[0]})" if claim.of_forms else "probe"
        text += f" Agreement had also to hold within a {kind}."
    return text

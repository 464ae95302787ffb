"""Accuracy for a reader: its findings, figures, tables and methods."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from wuglab.contract import (
    FREQUENCY,
    KNOWN,
    MAIN,
    REPETITION,
    START,
    StoredResults,
    drawing,
    gains,
    paper,
    verdicts,
)
from wuglab.contract.claims import AT_BUDGETS
from wuglab.contract.numbers import (
    counted,
    in_order,
    interval_in_percent,
    listed,
    number,
    whole_percent,
)
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section, by_contrast

OTHER_EXPOSURES = f"{MAIN}, other exposures"
_PLAINLY = {START: "before training", OTHER_EXPOSURES: "trained on other examples"}
_MOST_CONTRASTS = 12  # In the figure at the top of the report.


def section(results: StoredResults) -> Section | None:
    if (grid := accuracy_grid(results)) is None:
        return None
    plots, tables = [_every_condition(results)], [grid, *_category_grid(results)]
    if verdicts.learns(results):
        plots.insert(0, _generalisation(results))
        tables += [*_controls_grid(results), gains.comparison_grid(results)]
    findings = [*chance_finding(results), *gains.findings(results)]
    return Section("Accuracy", "", findings, plots, tables)


def _against_a_guess(results: StoredResults) -> Iterator[str]:
    """Where nothing is taught, there is no gain to ask about."""
    if verdicts.learns(results) or (claims := verdicts.gain_over(results, START, "chance")).empty:
        return
    summary = results.summary.query(f"condition == '{START}'").dropna(subset="accuracy")
    score = f"on average {whole_percent(summary['accuracy'].mean())}"
    if len(summary) == 1:
        score = interval_in_percent(*summary.iloc[0][["accuracy", "ci_low", "ci_high"]])
    guess = f"the {whole_percent(summary['chance'].mean())} of a guess"
    cases = {"reliably more": claims["holds"], "reliably less": claims["fails"]}
    standing = f", and that is {verdicts.tallies(cases, 'not reliably different')}"
    standing = "" if results.caveat else standing
    yield f"{score} of the items, against {guess}{standing}"


def chance_finding(results: StoredResults) -> Iterator[Finding]:
    question = "How often does the model prefer the right answer?"
    return (Finding(question, f"In {text}.") for text in _against_a_guess(results))


def chance_statements(results: StoredResults) -> Iterator[str]:
    """The finding in sentences that stand alone."""
    for text in _against_a_guess(results):
        yield f"The model prefers the right answer in {text}."
        if results.has("length"):
            rows = results.length.query(f"condition == '{START}'")
            unequal, per_token = rows["n_pairs"], rows["accuracy_per_token"]
            yield (
                f"Length may play a part: in {counted(unequal.sum(), 'row')} the rivals differ in "
                f"tokens, the right one is the shorter in {rows['n_shorter'].sum()} of those, and "
                f"per token {whole_percent((unequal * per_token).sum() / unequal.sum())} are right."
            )


def _scores(results: StoredResults) -> pd.DataFrame:
    """The summary's accuracies, with those on other exposures after the trained words' own."""
    table = results.summary.dropna(subset="accuracy")
    order = list(table["condition"].unique())
    if results.has("other_exposures"):
        others = results.other_exposures.query("outcome == 'accuracy'").drop_duplicates("contrast")
        means = {"accuracy": "mean", "ci_low": "mean_low", "ci_high": "mean_high"}
        others = others[["contrast"]].assign(**{name: others[c] for name, c in means.items()})
        table = pd.concat([table, others.assign(condition=OTHER_EXPOSURES)], ignore_index=True)
        order.insert(order.index(MAIN) + 1, OTHER_EXPOSURES)
    return in_order(table, "condition", order)


def _is_main(results: StoredResults, table: pd.DataFrame) -> pd.Series:
    """The rows of the conditions that are asked about, and of their starts. Others are controls."""
    asked = verdicts.asked_about(results)
    starts = [
        record["start"] for record in results.manifest["conditions"] if record["name"] in asked
    ]
    return table["condition"].isin([START, KNOWN, OTHER_EXPOSURES, *asked, *starts])


def _chance_is_baseline(results: StoredResults) -> bool:
    """A pair's known words can give it away, so that any vector scores far above a guess."""
    has_pairs = any(contrast["n_pairs"] for contrast in results.manifest["contrasts"])
    return not (has_pairs and verdicts.learns(results))


def accuracy_grid(results: StoredResults) -> Grid | None:
    if (table := _scores(results)).empty:
        return None
    table = table[_is_main(results, table)]
    caption = f"Accuracy{verdicts.with_intervals(results, table)}."
    grid = by_contrast("accuracy", caption, table, ["condition"], "accuracy")
    contrasts = sorted(table["contrast"].unique(), key=str.casefold)
    regions = table[table["condition"] == paper.TABLE_1_CONDITION].set_index("contrast")
    if results.manifest["study"]["papers_stimuli"] and len(regions) == len(contrasts):
        halves = (regions["seed_ci_high"] - regions["seed_ci_low"]) / 2
        ours = [_plus_minus(regions["accuracy"][name], halves[name]) for name in contrasts]
        theirs = [_plus_minus(*paper.TABLE_1[name]) for name in contrasts]
        after = [row[0] for row in grid.rows].index(paper.TABLE_1_CONDITION) + 1
        grid.rows[after:after] = [["region, seeds alone", *ours], ["paper's Table 1", *theirs]]
    if _chance_is_baseline(results):
        chance = table.groupby("contrast")["chance"].first()
        grid.rows.append(["chance", *(number(chance[contrast]) for contrast in contrasts)])
    return grid


def _plus_minus(value: float, half: float) -> str:
    return number(value) + ("" if pd.isna(half) else f" ±{number(half)}")


def _controls_grid(results: StoredResults) -> Iterator[Grid]:
    table = _scores(results)
    if len(table := table[~_is_main(results, table)]):
        caption = f"Accuracy of the controls{verdicts.with_intervals(results, table)}."
        yield by_contrast("controls", caption, table, ["condition"], "accuracy", folded=True)


def _category_grid(results: StoredResults) -> Iterator[Grid]:
    if results.has("categories") and results.categories["category"].nunique() > 1:
        asked = verdicts.asked_about(results)
        table = results.categories.query("condition in @asked") if asked else results.categories
        table = table.sort_values("category", kind="stable")
        table = in_order(table, "condition", [*asked, START])
        caption = "Accuracy in each category. The whole accuracy is the mean of these."
        keys, is_long = ["condition", "category"], table["contrast"].nunique() > 1
        yield by_contrast("categories", caption, table, keys, "accuracy", folded=is_long)


def _marks(results: StoredResults, table: pd.DataFrame) -> str:
    """The end of a figure's caption."""
    chance = " The dotted line is chance." if _chance_is_baseline(results) else ""
    return f"{verdicts.with_intervals(results, table)}.{chance}"


def _accuracy_axis(ax: Axes, rows: pd.DataFrame, results: StoredResults) -> None:
    drawing.accuracy_axis(ax)
    for chance in rows["chance"].dropna().unique() if _chance_is_baseline(results) else ():
        ax.axvline(chance, color=drawing.GREY, lw=0.6, ls=":")


def _generalisation(results: StoredResults) -> Plot:
    """Of several contrasts, the trained words in each. Of one, every main condition."""
    table = _scores(results)
    contrasts, cut = sorted(table["contrast"].unique(), key=str.casefold), ""
    if contrasts[1:]:
        table = table[table["condition"].isin([START, MAIN, OTHER_EXPOSURES])]
        table = table[table["contrast"].isin(contrasts[:_MOST_CONTRASTS])]
    if contrasts[_MOST_CONTRASTS:]:
        cut = f" The first {_MOST_CONTRASTS} of {len(contrasts)} contrasts."
    table = table[_is_main(results, table)]
    table = table.assign(name=table["condition"].replace(_PLAINLY))
    row, series = ("contrast", "name") if contrasts[1:] else ("name", "contrast")
    names = contrasts[:_MOST_CONTRASTS] if contrasts[1:] else list(table["name"])

    def draw(ax: Axes, rows: pd.DataFrame) -> None:
        drawing.dot_rows(ax, rows, "accuracy", row, names, by=series)
        _accuracy_axis(ax, rows, results)

    caption = f"Accuracy before and after training{_marks(results, table)}{cut}"
    if others := [
        f"'{name}'" for name in names if name not in (MAIN, *_PLAINLY.values(), *contrasts)
    ]:
        caption += f" Beside them: {listed(others)}."
    return Plot("generalisation", caption, draw, table, None, 0.25 * len(names) - 0.4)


def _every_condition(results: StoredResults) -> Plot:
    table = results.summary.dropna(subset="accuracy")
    table = table.assign(condition=table["condition"].map(partial(verdicts.shown_as, results)))
    conditions, learns = list(table["condition"].unique()), verdicts.learns(results)

    def draw(ax: Axes, rows: pd.DataFrame) -> None:
        drawing.dot_rows(ax, rows, "accuracy", "condition", conditions, by="contrast")
        _accuracy_axis(ax, rows, results)
        contrast, *others = rows["contrast"].unique()
        is_the_papers = results.manifest["study"]["papers_stimuli"] and not others
        if is_the_papers and paper.TABLE_1_CONDITION in conditions:
            value, half = paper.TABLE_1[contrast]
            place = conditions.index(paper.TABLE_1_CONDITION) + 0.4
            name = "Misra & Kim (2023), Table 1"
            ax.errorbar(value, place, xerr=half, fmt="s", color="C1", ms=2.5, lw=0.8, label=name)

    caption = f"Accuracy{' in each condition' if learns else ''}{_marks(results, table)}"
    height = 0.3 + 0.13 * len(conditions)
    return Plot("accuracy", caption, draw, table, height=height, overlays=True, folded=learns)


def methods(results: StoredResults) -> str:
    return " ".join([*_of_intervals(results), *_of_gains(results)])


def _of_intervals(results: StoredResults) -> Iterator[str]:
    table = pd.concat(results.table(name) for name in ("summary", "effects") if results.has(name))
    has_interval = table["ci_low"].notna()
    if not has_interval[table["condition"] == verdicts.main_condition(table)].any():
        yield "There was only one of some kind of sampled unit, so the main result has no interval."
    if not has_interval.any():
        return
    yield (
        f"We give {verdicts.intervals_over(results)}, from cluster-robust standard errors with a "
        "Student's t for each kind of unit."
    )
    if results.summary["accuracy"].notna().any():
        yield "No interval on an accuracy is narrower than the binomial one."


def _of_gains(results: StoredResults) -> Iterator[str]:
    table, summary = results.comparisons, results.summary
    if not verdicts.learns(results) or table.empty:
        return
    if len(drawn := summary[summary["n_draws"] > summary["n_seeds"]]):
        names = listed(f"'{name}'" for name in drawn["condition"].unique())
        draws = (drawn["n_draws"] // drawn["n_seeds"]).max()
        yield f"The score of {names} is the mean of {draws} random draws for each seed."
    corrected = ", with Holm's correction across contrasts" * (table["contrast"].nunique() > 1)
    yield f"Gains over a baseline were tested in pairs by seed and item{corrected}."
    if FREQUENCY in set(table["baseline"]):
        yield (
            "A gain had also to exceed that of the starting vectors, made as frequent in ordinary "
            "text as the learned words."
        )
    if REPETITION in set(table["baseline"]):
        yield (
            "Where one half of a pair repeated words of the exposures, a gain had also to exceed "
            "that of the starting vectors, biased to prefer such halves as often."
        )
    if table[list(AT_BUDGETS)].notna().any(axis=None):
        yield (
            "Since the budget stopped some words, we trained part of the run again under a quarter "
            "and four times of it, to see whether a verdict turned on it."
        )

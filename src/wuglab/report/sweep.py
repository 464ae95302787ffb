"""The section that compares a sweep's models."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from wuglab.analyses import hypotheses_report
from wuglab.analyses.agreement import WITHIN
from wuglab.analyses.effects import main_effects
from wuglab.analyses.factor_contrasts import CHANGE, CONDITION
from wuglab.analyses.preferences_report import preference_grids
from wuglab.contract import drawing, gains, verdicts
from wuglab.contract.gains import CONTROLS
from wuglab.contract.numbers import ALL, CROSSED, as_sentence, in_order, listed, number
from wuglab.contract.run import KNOWN, MAIN, START
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section, by_contrast
from wuglab.contract.verdicts import damage, outcome_label, with_intervals
from wuglab.inference.verdict import NO, YES
from wuglab.results.stored import StoredResults

_CHECKPOINT = re.compile(r"(.*?)[@/\\_-]*(?:step|checkpoint|ckpt)[-_]?(\d+)(k?)", re.IGNORECASE)


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """With each model's revision in its name."""
    at = ("@" + table["revision"]).where(table["revision"] != "", "")
    return table.assign(model=table["model"] + at)


def _shown(results: StoredResults, table: pd.DataFrame) -> pd.DataFrame:
    names = [*verdicts.asked_about(results), START, KNOWN]
    return in_order(labelled(table[table["condition"].isin(names)]), "condition", names)


def sweep_grids(results: StoredResults) -> Iterator[Grid]:
    judged = _shown(results, results.summary.dropna(subset="accuracy"))
    caption = f"Accuracy{with_intervals(results, judged)}."
    if results.has("other_exposures"):
        others = labelled(results.other_exposures.query("outcome == 'accuracy'"))
        others = others.assign(
            accuracy=others["mean"], ci_low=others["mean_low"], ci_high=others["mean_high"]
        )
        judged = pd.concat([judged, others.assign(condition="trained, other exposures")])
    yield by_contrast("accuracy", caption, judged, ["condition", "model"], "accuracy")
    yield from preference_grids(results)
    if results.has("effects") and not results.has("preferences"):
        effects = _shown(results, main_effects(results))
        label = outcome_label(effects["outcome"].iloc[0], results)
        caption = f"{label}{with_intervals(results, effects)}."
        keys = ["condition", "model", "by", "level"]
        yield by_contrast("effects", caption, effects, keys, "mean")
    if len(tests := _model_tests(results)):
        yield hypotheses_report.tests_grid(results, tests)
    if results.has("correlations"):
        table = _shown(results, results.correlations.query("by == ''"))
        caption = f"Spearman's correlation with people{with_intervals(results, table)}."
        keys = ["condition", "model", "group"]
        yield by_contrast("correlations", caption, table, keys, "spearman")


def _main_outcome(results: StoredResults) -> tuple[pd.DataFrame, str]:
    """Each model's `value` in its main conditions, and what that is."""
    if len(table := results.summary.dropna(subset="accuracy")):
        return _shown(results, table.assign(value=table["accuracy"])), "Accuracy"
    if results.has("preferences"):
        table = results.preferences.query(f"by == '{ALL}'")
        table = table[table["form"] == (form := table["form"].iloc[0])]
        return _shown(
            results, table.assign(value=table["preferred"])
        ), f"Share of the items with '{form}'"
    if results.has("correlations"):
        table = results.correlations.query("by == ''")
        table = table[table["group"] == (WITHIN if WITHIN in set(table["group"]) else ALL)]
        return _shown(results, table.assign(value=table["spearman"])), "Correlation with people"
    table = main_effects(results).query(f"by == '{ALL}'")
    label = outcome_label(table["outcome"].iloc[0], results)
    return _shown(results, table.assign(value=table["mean"])), label


def sweep_section(results: StoredResults) -> Section:
    table, label = _main_outcome(results)
    models = list(labelled(results.summary)["model"].unique())

    def by_model(ax: Axes, rows: pd.DataFrame) -> None:
        drawing.dot_rows(ax, rows, "value", "model", models, by="condition")
        if label == "Accuracy":
            drawing.accuracy_axis(ax)
        ax.set_xlabel(drawing.label(label, 60))

    caption = f"{label} by model{with_intervals(results, table)}."
    if len(conditions := table["condition"].unique()) > 1:
        caption += f" The conditions are {listed(map(repr, conditions))}."
    stepped = _with_steps(table)
    plots = [
        Plot("models", caption, by_model, table, height=0.42 * len(models)),
        Plot(
            "checkpoints",
            f"{label} over pretraining.",
            partial(_over_steps, results=results, label=label),
            stepped,
        ),
    ]
    plots = [plot for plot in plots if len(plot.rows)]
    return Section("The models", "", list(findings(results)), plots, list(sweep_grids(results)))


def statements(results: StoredResults) -> Iterator[str]:
    """What was found, in sentences that stand alone."""
    text = _range(results)
    if len(gained := _gained(results)) and not results.caveat:
        if gained.any():
            where = f"in {gained.sum()} of the {len(gained)} models" if len(gained) > 1 else "in it"
            text = f"the trained words generalise {where}, and {text}"
        else:
            text = f"in no model are the trained words shown to generalise throughout, and {text}"
    yield as_sentence(text)
    tests = _model_tests(results)
    if len(tests) and len(tests := tests[tests["by"] == "model"]):
        shown, between = tests["verdict"] == YES, "a difference between the models"
        if shown.any():
            extent = f" in {shown.sum()} of {len(tests):,} comparisons" if len(tests) > 1 else ""
            clearest = hypotheses_report.clearest_said(results, tests[shown])
            yield f"The tests show {between}{extent}: {clearest}"
        else:
            verb = "rule out" if (tests["verdict"] == NO).all() else "neither show nor rule out"
            yield f"The tests {verb} {between}."


def _range(results: StoredResults) -> str:
    """A clause on the main condition's outcome. All the models that tie at an end are named."""
    table, label = _main_outcome(results)
    main = verdicts.main_condition(table)
    means = table[table["condition"] == main].groupby("model", sort=False)["value"].mean()
    texts = means.map(lambda mean: number(mean) or "undefined")
    what = f"the {'mean ' * (table['contrast'].nunique() > 1)}{label[0].lower()}{label[1:]}"
    what += " after training" if main == MAIN else ""
    if texts.nunique() == 1:
        return f"{what} is {texts.iloc[0]}{' in every model' if len(texts) > 1 else ''}"
    low, high = (
        f"{number(end)} ({listed(texts.index[texts == number(end)], 3)})"
        for end in (means.min(), means.max())
    )
    return f"{what} runs from {low} to {high}"


def _model_tests(results: StoredResults) -> pd.DataFrame:
    if not results.has("tests"):
        return pd.DataFrame()
    table = results.tests
    of_models = table["by"].str.split(CROSSED).str[0] == "model"
    return hypotheses_report.judged_tests(results, table[of_models])


def _comparisons(results: StoredResults) -> Iterator[Finding]:
    tests = _model_tests(results)
    for by, rows in tests.groupby("by", sort=False) if len(tests) else ():
        column = str(by).partition(CROSSED)[2]
        question = f"Do the models differ{f' in the effect of {column}' if column else ''}?"
        yield Finding(question, hypotheses_report.answer(results, rows))
    tests = labelled(hypotheses_report.main_tests(results)) if results.has("tests") else tests
    variants = (
        tests[(tests["by"] == CONDITION) & (tests["kind"] != CHANGE)] if len(tests) else tests
    )
    for model, rows in variants.groupby("model") if len(variants) else ():
        question = f"In {model}, do the protocols differ?"
        yield Finding(question, hypotheses_report.answer(results, rows))


def _gained(results: StoredResults) -> pd.Series:
    """By model: whether its trained words get a Yes in every contrast. Empty without accuracies."""
    claims = labelled(results.comparisons.query(f"condition == '{MAIN}' and outcome == 'accuracy'"))
    gained = {}
    for model, rows in claims.groupby("model", sort=False):
        judged = gains.verdicts_by_contrast(
            results, gains.claims_over(results, rows, [START, *CONTROLS])
        )
        gained[model] = len(judged) > 0 and (judged == YES).all()
    return pd.Series(gained, dtype=bool)


def _learners(results: StoredResults) -> Iterator[Finding]:
    if (gained := _gained(results)).empty:
        return
    throughout = " in every contrast" if results.summary["contrast"].nunique() > 1 else ""
    answer = (
        f"{listed(gained.index[gained]) or 'None is shown to'}. That needs a reliable gain over "
        f"the untrained words{throughout}, beyond any controls, to more than a guess scores."
    )
    if results.caveat:
        answer = verdicts.NOT_JUDGED
    elif not gained.all():
        answer += f" Their own reports say what is lacking in {listed(gained.index[~gained])}."
    yield Finding("Which models learn the words?", answer)


def findings(results: StoredResults) -> Iterator[Finding]:
    yield from _learners(results)
    yield from _comparisons(results)
    if warning := damage(results):
        yield Finding("Did training leave the models intact?", f"No. {warning}")
    if same := results.manifest.get("notes"):
        yield Finding("Are the models all different?", f"No. {' '.join(same)}")
    if failed := results.failed:
        yield Finding("Did every model run?", f"No. Missing here: {', '.join(failed)}.")


def _with_steps(table: pd.DataFrame) -> pd.DataFrame:
    """The models that have several checkpoints, named as in `step1000` or `checkpoint-1000`."""
    parts = table["model"].str.extract(_CHECKPOINT).dropna()
    steps = parts[1].astype(int) * np.where(parts[2] == "", 1, 1000)
    stepped = table.loc[parts.index].assign(family=parts[0], step=steps)
    return stepped[stepped.groupby("family")["step"].transform("nunique") > 1]


def _over_steps(ax: Axes, rows: pd.DataFrame, results: StoredResults, label: str) -> None:
    for series, ((family, condition), curve) in enumerate(
        rows.groupby(["family", "condition"], sort=False)
    ):
        whose = str(family).rpartition("/")[2] if rows["family"].nunique() > 1 else ""
        name = f"{whose} {verdicts.shown_as(results, str(condition))}".strip()
        drawing.curve(ax, curve.sort_values("step"), "step", "value", series, name)
    low, high = np.log10(rows.loc[rows["step"] > 0, "step"]).agg(["min", "max"]).astype(int)
    ax.set_xscale("symlog", linthresh=10**low, linscale=0.6)
    ax.set_xticks([0] * int(rows["step"].min() == 0) + [10**n for n in range(low, high + 1)])
    ax.xaxis.set_major_formatter(lambda x, _: f"{x / 1000:g}k" if x >= 1000 else f"{x:g}")
    ax.set(xlabel="Pretraining step", ylabel=drawing.label(label, 60))

"""The top of a report: the study's question, what was done and found, and the figure to show.

wuglab cannot read the study's own question. So no sentence here is a bare Yes or No. Each states
what was found, from the same judged claims as the findings and the tables.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from wuglab.analyses import (
    accuracy_report,
    carry_over_report,
    hypotheses_report,
    people_report,
    preferences_report,
)
from wuglab.contract import ceiling, verdicts
from wuglab.contract.numbers import ALL, OUTCOMES, interval, listed, named, span, whole_percent
from wuglab.contract.run import MAIN, START
from wuglab.report import gain_statements, sweep
from wuglab.report.findings import ABOUT_KNOWN_WORDS, main_findings, requested_conditions
from wuglab.report.procedure import what_was_done
from wuglab.results.stored import StoredResults
from wuglab.scoring.outcomes import TIE

_SENTENCES_FOUND = 2
_MANY_TIES = 0.1  # Of the test rows.
_UNITS_OF_TEACHING = ("learners", "words", "exposures")


@dataclass(frozen=True)
class Summary:
    question: str
    done: str
    found: list[str]
    credit: str  # It may say that the ratings are invented, and so belongs beside the answer.
    warnings: list[str]
    figure: str  # The name of a plot.


def summary_of(results: StoredResults) -> Summary:
    question = results.manifest["study"].get("question") or _usual_question(results)
    found = list(islice(_statements(results), _SENTENCES_FOUND))
    warnings = [results.caveat, verdicts.damage(results), *_faulty_tests(results), *_ties(results)]
    warnings += [f"Some models failed: {listed(results.failed)}."] if results.failed else []
    done, credit = what_was_done(results), results.manifest["study"]["credit"]
    return Summary(question, done, found, credit, [*filter(None, warnings)], _figure(results))


def _usual_question(results: StoredResults) -> str:
    asked = (finding.question for finding in main_findings(results))
    return next(asked, "How does the model score the test items?")


def _statements(results: StoredResults) -> Iterator[str]:
    """The nearest to the study's design comes first."""
    if results.is_sweep:
        yield from sweep.statements(results)
        return
    has_accuracy = results.summary["accuracy"].notna().any()
    # Over all the exposures, their effects on a preference may cancel.
    tests_lead = results.has("leads") and hypotheses_report.are_of_teaching(results)
    yield from carry_over_report.statements(results)
    if tests_lead:
        yield from hypotheses_report.statements(results)
    yield from preferences_report.statements(results)
    if has_accuracy:
        yield from accuracy_report.chance_statements(results)
        yield from gain_statements.of(results, MAIN)
    yield from people_report.statements(results)
    if not tests_lead:
        yield from hypotheses_report.statements(results)
    if has_accuracy:
        yield from _other_conditions(results)
    else:
        yield from gain_statements.of(results, MAIN)
        if not any(map(results.has, ("carry_over", "leads", "correlations"))):
            yield from _mean_outcome(results)
    yield from _scope(results)


def _other_conditions(results: StoredResults) -> Iterator[str]:
    """Those about known words come in only where there is a gain for them to explain."""
    explaining = ABOUT_KNOWN_WORDS if gain_statements.training_gains(results) else ()
    for name in (*requested_conditions(results), *explaining):
        yield from gain_statements.of(results, name)


def _mean_outcome(results: StoredResults) -> Iterator[str]:
    """For outcomes with nothing to be held against."""
    if not results.has("effects"):
        return
    table = results.effects.query(f"by == '{ALL}'")
    outcome, contrast = table.iloc[0][["outcome", "contrast"]]
    rows = table[(table["outcome"] == outcome) & (table["contrast"] == contrast)]
    means = {
        row.condition: interval(row.mean, row.ci_low, row.ci_high) for row in rows.itertuples()
    }
    where = f" in {named(contrast)}" if table["contrast"].nunique() > 1 else ""
    mean = f"The mean {OUTCOMES[outcome].lower()}{where} is {means.get(MAIN, means[START])}"
    before = f" after training, and {means[START]} before" if MAIN in means else ""
    yield f"{mean}{verdicts.unit_of(outcome, results)}{before}."


def _scope(results: StoredResults) -> Iterator[str]:
    """What the result generalises over."""
    if not results.has("units"):
        return
    counts = results.units.groupby("unit", sort=False)["count"].agg(list)
    table = pd.concat(results.table(name) for name in ("summary", "effects") if results.has(name))
    if table.loc[table["condition"] == verdicts.main_condition(table), "ci_low"].isna().all():
        single = listed(name for name, numbers in counts.items() if min(numbers) == 1)
        yield f"That has no interval, since the study has only one of its {single or 'units'}."
        return
    sampled = listed(
        f"{span(numbers)} {name}" for name, numbers in counts.items() if max(numbers) > 1
    )
    vary = results.has("other_exposures") or counts.index.isin(_UNITS_OF_TEACHING).any()
    alone = ", and is about these examples alone" if verdicts.learns(results) and not vary else ""
    yield f"This rests on {sampled}{alone}."


def _faulty_tests(results: StoredResults) -> Iterator[str]:
    table = ceiling.standing(results)
    for contrast, row in table[table["standing"].isin(ceiling.AT_FAULT)][:1].iterrows():
        where = f" in {named(contrast)}" if len(table) > 1 else ""
        yield f"The test is at fault{where}, and says nothing about learning: {row['said']}."


def _ties(results: StoredResults) -> Iterator[str]:
    main, tied, total = verdicts.main_condition(results.summary), 0, 0
    for rows in results.chunks("item_summary", ["condition", "margin"]):
        margins = rows.loc[rows["condition"] == main, "margin"].dropna()
        tied, total = tied + int((margins.abs() < TIE).sum()), total + len(margins)
    if tied > _MANY_TIES * total:
        counts = "as wrong" if results.manifest["settings"]["ties"] == "wrong" else "as a guess"
        yield (
            f"In {whole_percent(tied / total)} of the test rows the rivals tie, which counts "
            f"{counts}. More such rows would add nothing, and the model may not be able to tell "
            "them apart."
        )


def _figure(results: StoredResults) -> str:
    if results.is_sweep:
        return "models"
    if results.has("carry_over"):
        return "carry_over"
    if results.has("leads"):
        return "preferences"
    if results.summary["accuracy"].notna().any():
        if verdicts.learns(results):
            return "generalisation"
        has_levels = results.has("effects") and (results.effects["by"] != ALL).any()
        return "effects" if has_levels else "accuracy"
    if results.has("correlations"):
        has_rivals = results.correlations.query(f"condition == '{MAIN}'")["spearman"].notna().any()
        return "correlations" if has_rivals else "people"
    return "effects"

"""The main tables and findings, which the terminal shows and the page begins with."""

from itertools import islice
from typing import Any

from wuglab.analyses import (
    hypotheses_report,
    interventions_report,
    people,
    preferences_report,
    relearning,
)
from wuglab.analyses.accuracy import accuracy_grid
from wuglab.analyses.effects import effect_grids
from wuglab.analyses.length import Length
from wuglab.analyses.other_exposures import trend_finding
from wuglab.contract import gains
from wuglab.contract.sections import Finding, Grid
from wuglab.contract.verdicts import damage
from wuglab.report.sweep import comparison_findings, sweep_grids
from wuglab.results.stored import StoredResults


def main_grids(results: StoredResults) -> list[Grid]:
    if results.is_sweep:
        return [grid for grid in sweep_grids(results) if grid.rows]
    grids = [accuracy_grid(results), *preferences_report.preference_grids(results)]
    grids += [*effect_grids(results), people.correlation_grid(results)]
    if results.has("tests"):
        grids.append(hypotheses_report.tests_grid(results, hypotheses_report.main_tests(results)))
    return [grid for grid in grids if grid and grid.rows and not grid.folded]


def main_findings(results: StoredResults) -> list[Finding]:
    """The first finding, and those on the user's own questions."""
    if results.is_sweep:
        return list(comparison_findings(results))
    asked = [*islice(gains.findings(results), 1), *preferences_report.findings(results)]
    asked += [*relearning.fault_finding(results), *relearning.gap_finding(results)]
    asked += [*hypotheses_report.findings(results), *interventions_report.findings(results)]
    if results.manifest["settings"]["answer"] and results.has("length"):
        asked += (Finding(*finding) for finding in Length().section(results).findings)
    asked += trend_finding(results) if results.manifest["path"] == "full" else ()
    return [*asked, people.finding(results)] if results.has("correlations") else asked


def headline_parts(results: StoredResults) -> dict[str, Any]:
    """As plain data, for the terminal to lay out."""
    warnings = [damage(results), results.caveat]
    answers = (f"{question} {answer}" for question, answer in main_findings(results))
    return {
        "grids": [
            {"caption": grid.caption, "lines": [grid.header, *grid.rows], "labels": grid.labels}
            for grid in main_grids(results)
        ],
        "paragraphs": [*answers, *(f"Warning: {text}" for text in warnings if text)],
    }

"""What the terminal shows: the answer, the first findings, and the main tables."""

from typing import Any

from wuglab.analyses import accuracy_report, people_report, preferences_report
from wuglab.analyses.effects import effect_grids
from wuglab.contract.sections import Finding, Grid
from wuglab.report.contents import as_shown
from wuglab.report.findings import top_findings
from wuglab.report.summary import Summary, summary_of
from wuglab.report.sweep import sweep_grids
from wuglab.results.stored import StoredResults

_MOST_TABLES = 2  # More would push the answer off the screen.


class Headline:
    """The top of a report, which the page and the terminal share."""

    def __init__(self, results: StoredResults) -> None:
        self._results = results
        self.summary: Summary = summary_of(results)
        self.findings: list[Finding] = top_findings(results)

    def as_plain_data(self) -> dict[str, Any]:
        """For the terminal to lay out."""
        summary, grids = self.summary, main_grids(self._results)[:_MOST_TABLES]
        paragraphs = [summary.question, " ".join([summary.done, *summary.found])]
        paragraphs += [f"Source: {summary.credit}"] if summary.credit else []
        paragraphs += [f"Warning: {text}" for text in summary.warnings]
        paragraphs += [f"- {question} {answer}" for question, answer in self.findings]
        tables = [
            {"caption": grid.caption, "lines": [grid.header, *grid.rows], "labels": grid.labels}
            for grid in grids
        ]
        return {"paragraphs": paragraphs, "grids": tables}


def main_grids(results: StoredResults) -> list[Grid]:
    grids: list[Grid | None]
    if results.is_sweep:
        grids = list(sweep_grids(results))
    else:
        grids = [
            accuracy_report.accuracy_grid(results),
            *preferences_report.preference_grids(results),
        ]
        grids += [people_report.correlation_grid(results), *effect_grids(results)]
    return [as_shown(results, grid) for grid in grids if grid and grid.rows and not grid.folded]

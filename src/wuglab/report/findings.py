"""Which findings come first: those on what the study asks, and then those on known words."""

from collections.abc import Iterator
from itertools import chain, islice

from wuglab.analyses import (
    accuracy_report,
    carry_over_report,
    hypotheses_report,
    interventions_report,
    people_report,
    preferences_report,
    relearning,
)
from wuglab.analyses.layers import Layers
from wuglab.analyses.length import Length
from wuglab.analyses.movement_report import distance_findings
from wuglab.analyses.other_exposures import trend_finding
from wuglab.analyses.via_exemplars import ViaExemplars
from wuglab.contract import Analysis, gains, verdicts
from wuglab.contract.run import MAIN
from wuglab.contract.sections import Finding
from wuglab.report import sweep
from wuglab.report.contents import stored_sections
from wuglab.results.stored import StoredResults

ABOUT_KNOWN_WORDS = ("analogy", "region")  # Conditions that a run has without asking.
_UNASKED = (MAIN, "memory", *ABOUT_KNOWN_WORDS)
_MOST = 5


def top_findings(results: StoredResults) -> list[Finding]:
    """They are chosen by their question, and never by their answer."""
    return list(islice(chain(main_findings(results), _about_known_words(results)), _MOST))


def requested_conditions(results: StoredResults) -> list[str]:
    return [name for name in verdicts.asked_about(results) if name not in _UNASKED]


def main_findings(results: StoredResults) -> Iterator[Finding]:
    """Those on the study's own design and on what its settings add, the nearest first."""
    if results.is_sweep:
        yield from sweep.findings(results)
        return
    has_accuracy = results.summary["accuracy"].notna().any()
    yield from carry_over_report.findings(results)
    if has_accuracy:
        yield from accuracy_report.chance_finding(results)
        yield from gains.findings(results, [MAIN])
    yield from preferences_report.findings(results)
    yield from relearning.fault_finding(results)
    if results.has("correlations"):
        yield people_report.finding(results)
    yield from (finding for section in stored_sections(results) for finding in section.findings)
    yield from hypotheses_report.findings(results)
    yield from gains.findings(
        results, [*[MAIN] * (not has_accuracy), *requested_conditions(results)]
    )
    yield from relearning.gap_finding(results)
    yield from interventions_report.findings(results)
    yield from _findings_of(Layers(), results)
    if results.manifest["settings"]["answer"] or (has_accuracy and not verdicts.learns(results)):
        yield from _findings_of(Length(), results)
    if results.manifest["path"] == "full":  # There, a curve is made only if it is asked for.
        yield from trend_finding(results)


def _about_known_words(results: StoredResults) -> Iterator[Finding]:
    if not results.is_sweep:
        yield from _findings_of(ViaExemplars(), results)
        yield from gains.findings(results, ABOUT_KNOWN_WORDS)
        yield from distance_findings(results)


def _findings_of(analysis: Analysis, results: StoredResults) -> Iterator[Finding]:
    section = analysis.section_in(results)
    return (Finding(*finding) for finding in (section.findings if section else ()))

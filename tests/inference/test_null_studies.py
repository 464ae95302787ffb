"""A quick slice of `measurements/nulls.py`, which has enough studies to measure the rates."""

import null_studies
import pytest

STUDIES = 4


def said(planted):
    return [
        (kind, verdict)
        for kind in null_studies.KINDS
        for number in range(STUDIES // (1 + planted))
        for verdict in null_studies.verdicts(kind, number, planted).values()
    ]


@pytest.mark.slow
@pytest.mark.parametrize("planted", [False, True])
def test_verdicts_are_seldom_wrong(planted):
    found = said(planted)
    wrong = [kind for kind, verdict in found if verdict == ("No" if planted else "Yes")]
    assert {verdict for _, verdict in found} <= {"Yes", "No", "Not shown"}
    assert len(wrong) <= 0.08 * len(found), wrong
    if planted:
        assert sum(verdict == "Yes" for _, verdict in found) > 0.4 * len(found)

"""The checks of a study with learners."""

from collections.abc import Iterator

from wuglab.errors import Problem, name_places, note
from wuglab.study.contrasts import for_learner
from wuglab.study.design import Contrast
from wuglab.study.markup import fingerprint


def check_learners(contrast: Contrast, tested: bool) -> Iterator[Problem]:
    rows, learners = contrast.rows_by_learner, set(contrast.learners)
    shared = rows.get("", [])
    for item in contrast.items:
        if item.split == "spare":
            yield Problem(item.where, "a spare row has no use in a study with learners. Delete it.")
        elif item.split == "train" and not item.learner:
            yield Problem(item.where, "an exposure with no learner. Fill in the learners' column.")
        elif item.learner and item.learner not in learners:
            text = "this row's learner has no exposure. Correct its name, or add a train row."
            yield Problem(item.where, text, detail=f"'{item.learner}'")
    if tested and not any(item.split == "test" for item in shared):
        for learner in contrast.learners:
            if not any(item.split == "test" for item in rows[learner]):
                text = "this learner has no test row. Add one, or leave a test's learner empty."
                yield Problem(rows[learner][0].where, text, detail=f"'{learner}'")
    tests = {fingerprint(item.sentence) for item in shared if item.split == "test"}
    seen = [i.where for i in contrast.split("train") if fingerprint(i.sentence) in tests - {""}]
    if seen:
        yield note(
            f"{len(seen)} exposures also stand among the shared tests, so their own learners are "
            f"tested on what they saw: {name_places(seen)}."
        )


def distinct_designs(contrast: Contrast) -> Iterator[Contrast]:
    """Each learner's contrast, for checking. The shared rows are left out of those whose words
    they have already been checked against."""
    seen = set()
    for learner in contrast.learners:
        copy = for_learner(contrast, learner, shared=False)
        design = (copy.words, tuple(copy.word_of))
        yield copy if design in seen else for_learner(contrast, learner)
        seen.add(design)

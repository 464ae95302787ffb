"""The part of a cell that looks inside the model, and edits what it finds there."""

from collections.abc import Sequence
from dataclasses import replace

from wuglab.edits import Edits
from wuglab.errors import InputError
from wuglab.progress import Progress
from wuglab.scoring import inspection
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.checks import checked_queries, rows_to_score
from wuglab.scoring.outcomes import Outcome
from wuglab.scoring.queries import Query
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.testing import StimulusSet, Test
from wuglab.study.design import Item
from wuglab.study.markup import BLANK
from wuglab.study.options import rows_by_item
from wuglab.words import Line, Words


def at_word(scorer: Scorer, builder: QueryBuilder, row: Item | str, word: str) -> Query:
    """For the state at a novel word's last place, or where the blank is predicted."""
    (item,) = rows_to_score([row], None)
    checked_queries(builder, [item], scorer.model)
    line = Line(item.sentence, item.category)
    sentence, start = builder.in_context(item, line)
    ids, blank = sentence.ids, builder.blank_in(sentence, start, line)
    if word == BLANK and blank is not None:
        at_words = replace(builder, rules=replace(builder.rules, loss="slot"))
        asked = at_words.own_queries(replace(item, kind="exposure"))
        return next(query for query in asked if query.targets[0].position == blank)
    names = builder.contrast.words
    places = [p for p, token in enumerate(ids) if token < 0 and names[~token] == word]
    if not places:
        shown = "blank" if word == BLANK else f"{{{word}}}"
        raise InputError(f'no {shown} in "{item.sentence}".')
    return inspection.at_places(ids[: places[-1] + 1] if scorer.model.causal else ids, places[-1:])


def outcomes_under(
    scorer: Scorer,
    builder: QueryBuilder,
    words: Words,
    sets: Sequence[Edits],
    rows: Sequence[Item],
    progress: Progress,
) -> list[Outcome]:
    """One for each of the `sets` of edits. An alternative is judged among all its item's."""
    if not rows or not sets or (sets[1:] and any(row.probe for row in rows)):
        raise InputError("give at least one row and one edit. Probes take one edit at a time.")
    contrast, asked = builder.contrast, {row.number for row in rows}
    groups = (g for g in rows_by_item(contrast.items) if asked & {row.number for row in g})
    items = {row.number: row for group in (rows, *groups) for row in group}
    stimuli = StimulusSet(contrast, list(items.values()), words.context)
    test = Test(scorer.under(words, sets), builder.rules, [stimuli])
    with progress.task(f"{contrast.name}: editing", test.work) as advance:
        outcome = test(scorer.tensor(words.stacked()), advance=advance)
    place_of, runs = {number: place for place, number in enumerate(items)}, len(words.seeds)
    outcome = outcome[:, [place_of[row.number] for row in rows]]
    return [outcome[first : first + runs] for first in range(0, runs * len(sets), runs)]

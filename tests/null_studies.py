"""Seeded studies in which a claim is false, and the same with an effect planted.

Each kind draws its own sizes, path and model, and the verdict is read from the report's findings.
In a random model, the state at a word's place mostly follows from that place and the word before.
So an effect is planted by testing a word after the same words as it was taught after.
"""

import functools
import re
import tempfile
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import tiny

import wuglab
from wuglab.contract.gains import findings
from wuglab.report.findings import main_findings

KNOWN = [word for word in tiny.WORDS if len(word) > 1]
MODELS = 4
GENERALISES, PROBABLE, PEOPLE = "trained words generalise", "more probable", "people's"
OPENINGS = {
    "No,|None|Yes, but it can be passed": "No",
    "Yes,|In part|Mostly not|'.*'$": "Yes",  # Or the name of a preferred form.
    "Only in|'.*', but": "Not shown",
}


@functools.cache
def lab(family, seed):
    return wuglab.Lab(*tiny.make(family, seed), device="cpu")


class Draw:
    """One study's random choices."""

    def __init__(self, kind, number, planted):
        self.rng, self.planted = np.random.default_rng([number, *kind.encode()]), planted
        self.family = ("bert", "gpt2")[number % 2]
        self.model = lab(self.family, number // 2 % MODELS)
        self.cues = {"a": self.words(1), "b": self.words(3)}
        self.seeds = self.size(2, 6)

    def size(self, least, most):
        return int(np.exp(self.rng.uniform(np.log(least), np.log(most + 1))))

    def words(self, count):
        return " ".join(self.rng.choice(KNOWN, count))

    def frame(self, slot, cue=None):
        return f"{self.cues.get(cue) or self.words(self.size(1, 3))} {slot} {self.words(3)}."

    def taught(self, slot, cue):
        """A sentence that has its cue only if an effect is planted."""
        return self.frame(slot, cue if self.planted else None)

    def anywhere(self, slot):
        """A test sentence whose word stands at any place, unless an effect is planted."""
        words = self.words(5).split()
        words.insert(self.rng.integers(6), slot)
        return self.frame(slot, "a") if self.planted else f"{' '.join(words)}."

    def pair(self, slot, planted=None):
        """The same words, in two orders. Only a planted effect says which is the good one."""
        planted = self.planted if planted is None else planted
        first, rest = self.cues["a"] if planted else self.words(1), self.words(2)
        other = self.words(1)
        halves = [f"{first} {slot} {other} {rest}.", f"{first} {other} {slot} {rest}."]
        return dict(
            zip(
                ("sentence", "bad"),
                halves if planted else self.rng.permutation(halves),
                strict=True,
            )
        )

    def tests(self, choices, slot="{wug}", most=40):
        if not choices:
            return [self.pair(slot) for _ in range(self.size(4, most))]
        sizes = {category: self.size(3, most) for category in self.cues}
        return [
            {"category": c, "sentence": self.taught("___", c)}
            for c, n in sizes.items()
            for _ in range(n)
        ]

    def alike_tests(self):
        """Each category's items are near copies, so that one lucky vector wins them all."""
        sizes = {category: self.size(6, 30) for category in self.cues}
        return [
            {"category": c, "sentence": self.frame("___", c)}
            for c, n in sizes.items()
            for _ in range(n)
        ]

    def exposures(self, choices, slot="{wug}", **labels):
        if choices:
            return [train(self.taught("___", c), category=c, **labels) for c in self.cues]
        return [train(self.taught(slot, "a"), **labels)]

    def run(self, rows, **settings):
        table = (
            pd.DataFrame(rows).fillna({"split": "test"})
            if "split" in rows[0]
            else pd.DataFrame(rows).assign(split="test")
        )
        with tempfile.TemporaryDirectory() as folder, mock.patch("wuglab.report.publish.publish"):
            results = wuglab.run(table, model=self.model, output=folder, quiet=True, **settings)
            return Ran(dict([*main_findings(results), *findings(results)]), results.item_summary)

    def learn(self, rows, **settings):
        """Other conditions take time, and have no say in the verdicts that are read."""
        return self.run(rows, **{"paper_only": True, "seeds": self.seeds, "steps": 25} | settings)


class Ran(NamedTuple):
    answers: dict
    items: pd.DataFrame

    def verdict(self, topic):
        opening = next(a for q, a in self.answers.items() if topic in q).partition(".")[0]
        return next((v for start, v in OPENINGS.items() if re.match(start, opening)), opening)


def train(sentence, **labels):
    return {"split": "train", "sentence": sentence, **labels}


def choices(draw):
    return {"": draw.learn(draw.exposures(True) + draw.tests(True)).verdict(GENERALISES)}


def one_exposure_for_both_words(draw):
    rows = draw.exposures(True)
    if not draw.planted:
        rows[1]["sentence"] = rows[0]["sentence"]
    return {"": draw.learn(rows + draw.alike_tests()).verdict(GENERALISES)}


def pairs_written_out_again(draw):
    rows = [row for row in draw.tests(False) for _ in range(draw.size(1, 6))]
    return {"": draw.learn(draw.exposures(False) + rows).verdict(GENERALISES)}


def learners_with_alike_items(draw):
    rows = [row for n in range(draw.size(2, 16)) for row in draw.exposures(True, who=f"p{n}")]
    ran = draw.learn(rows + draw.alike_tests(), learners="who", seeds=draw.size(1, 2))
    return {"": ran.verdict(GENERALISES)}


def _learners(draw, tests_of):
    is_choice, rows = draw.rng.random() < 0.5, []
    shared = draw.tests(is_choice, most=12)
    for who in (f"p{n}" for n in range(draw.size(3, 16))):
        rows += draw.exposures(is_choice, who=who)
        rows += [row | {"who": who} for row in tests_of(shared, is_choice)]
    return {"": draw.learn(rows, learners="who", seeds=1).verdict(GENERALISES)}


def items_written_out_for_each_learner(draw):
    return _learners(
        draw,
        lambda shared, _: [
            r
            for n, r in enumerate(shared)
            if n < 1 or n == len(shared) - 1 or draw.rng.random() < 0.8
        ],
    )


def learners_with_their_own_items(draw):
    return _learners(draw, lambda _, is_choice: draw.tests(is_choice, most=8))


def many_words_in_the_same_frames(draw):
    frames, rows = draw.tests(False, "@", most=14), []
    for slot in (f"{{w{n}}}" for n in range(draw.size(3, 16))):
        rows += draw.exposures(False, slot)
        rows += [{key: text.replace("@", slot) for key, text in row.items()} for row in frames]
    return {"": draw.learn(rows, seeds=draw.size(1, 2), score="words").verdict(GENERALISES)}


def the_word_in_one_half(draw):
    frames = [draw.anywhere("{wug}") for _ in range(draw.size(10, 60))]
    rows = [{"sentence": f, "bad": f.replace("{wug}", draw.words(1))} for f in frames]
    return {"": draw.learn(draw.exposures(False) + rows).verdict(GENERALISES)}


def unpaired_rows(draw):
    rows = [{"sentence": draw.anywhere("{wug}")} for _ in range(draw.size(6, 40))]
    return {"": draw.learn(draw.exposures(False) + rows, score="words").verdict(PROBABLE)}


def _oriented(draw, make_pair, condition, start, **settings):
    """If planted, the pairs are those that the condition turned most often under other seeds, and
    the good half is the one that it turned to."""
    exposures, count = draw.exposures(False), draw.size(10, 60)
    pairs = [make_pair() for _ in range(count * (8 if draw.planted else 1))]
    pairs = [pair for pair in pairs if pair["sentence"] != pair["bad"]]
    if draw.planted:
        pilot = draw.learn(exposures + pairs, first_seed=8, **settings).items.set_index("condition")
        gains = pilot.accuracy[condition].to_numpy() - pilot.accuracy[start].to_numpy()
        turned = [{**pair, "sentence": pair["bad"], "bad": pair["sentence"]} for pair in pairs]
        pairs = [(pairs if gains[n] > 0 else turned)[n] for n in np.argsort(-abs(gains))[:count]]
    return draw.learn(exposures + pairs, **settings)


def the_word_in_the_context_alone(draw):
    def pair():
        return draw.pair(draw.words(1), False) | {"context": f"{draw.words(1)} {{wug}}"}

    return {
        "": _oriented(draw, pair, "trained", "untrained", context="context").verdict(GENERALISES)
    }


def spelled_words(draw):
    spellings = draw.rng.permutation([a + b for a in "jqxz" for b in "jqxz"]).tolist()
    conditions, settings = ("in-context-spelled", "no-prompt-spelled"), {"spellings": spellings}
    ran = _oriented(draw, lambda: draw.pair("{wug}", False), *conditions, steps=1, **settings)
    return {"": ran.verdict("spelled words generalise")}


def other_exposures(draw):
    """The study's own exposures do teach its items. Whether others like them do is the claim."""
    own = [train(draw.frame("___", c), category=c) for c in draw.cues]
    spares = [
        row | {"split": "spare"} for _ in range(draw.size(2, 20)) for row in draw.exposures(True)
    ]
    taught = {row["sentence"] for row in own + spares}
    tests = [row for row in draw.alike_tests() if row["sentence"] not in taught]
    others = {"analogy": False, "controls": False, "exposure_counts": [1], "seeds": 3, "steps": 25}
    opening = draw.run(own + spares + tests, exposure_sets=draw.size(8, 30), **others).verdict(
        GENERALISES
    )
    return {"": opening.rpartition(", and ")[2].removesuffix(" for others like them").capitalize()}


def by_crossed_columns(draw):
    """Two or three kinds of learner, and two frames. If planted, a kind is taught in a frame."""
    frames, rows = list(draw.cues), []
    for kind, cue in zip("abc"[: draw.size(2, 3)], [*frames, None], strict=False):
        rows += [train(draw.taught("{wug}", cue), kind=kind) for _ in range(draw.size(2, 10))]
    for frame in frames:
        rows += [
            {"sentence": draw.taught("{wug}", frame), "frame": frame}
            for _ in range(draw.size(2, 12))
        ]
    ran = draw.learn(rows, learners="each", by=["kind", "frame"], score="words", seeds=1)
    found = {"interaction": ran.verdict("interact"), "within levels": ran.verdict("within a level")}
    if draw.planted:
        return found
    return found | {
        "learners' column": ran.verdict("by exposure_kind?"),
        "items' column": ran.verdict("by frame?"),
    }


def carrying_over(draw):
    """Learners are taught in two frames. If planted, both frames have the cue that is tested."""
    rows = []
    for frame in "xy":
        rows += [train(draw.taught("{wug}", "a"), frame=frame) for _ in range(draw.size(2, 10))]
        rows += [
            {"sentence": draw.anywhere("{wug}"), "frame": frame} for _ in range(draw.size(2, 12))
        ]
    by = ["exposure_frame", "frame"]
    ran = draw.learn(rows, learners="each", by=by, score="words", seeds=1)
    return {"": ran.verdict("carry over")}


def by_a_number(draw):
    """If planted, an item with a higher dose more often has its category's cue."""
    rows = []
    for place, dose in enumerate([1, 4, 4, 1, *draw.rng.integers(1, 5, draw.size(8, 120))]):
        category, has_cue = "ab"[place % 2], draw.rng.random() < (dose - 1) / 3
        sentence = draw.taught("___", category if has_cue else None)
        rows.append({"category": category, "sentence": sentence, "dose": dose})
    return {"": draw.learn(draw.exposures(True) + rows, by=["dose"]).verdict("fall with dose")}


def by_length_alone(draw):
    """Nothing is trained. One level's sentences are longer, or if planted, likelier."""
    lengths = {"a": (3, 7), "b": (5, 9)}
    rows = [
        {"sentence": f"{draw.words(draw.size(*span))}.", "level": level}
        for level, span in lengths.items()
        for _ in range(draw.size(5, 30))
    ]
    if draw.planted:
        for row, above in zip(rows, _beyond_length(draw, rows) > 0, strict=True):
            row["level"] = "ab"[int(above)]
    return {"": draw.run(rows, by=["level"]).verdict("by level")}


def _beyond_length(draw, rows):
    items = draw.run([{"sentence": row["sentence"]} for row in rows]).items
    lengths = items.sentence.str.split().str.len()
    left = items.logprob - np.polyval(np.polyfit(lengths, items.logprob, 1), lengths)
    return (left / left.std()).to_numpy()


def ratings_that_fall_with_length(draw):
    rows = [{"sentence": f"{draw.words(draw.size(2, 12))}."} for _ in range(draw.size(8, 80))]
    effects = 3 * _beyond_length(draw, rows) if draw.planted else np.zeros(len(rows))
    for row, effect in zip(rows, effects, strict=True):
        row["rating"] = (
            round(30 - len(row["sentence"].split()) + draw.rng.normal() + effect, 3) + 0.0
        )
    return {"": draw.run(rows, human="rating").verdict(PEOPLE)}


def rated_probes(draw):
    """Every trial has some of the same probes, whose ratings hardly differ between trials."""
    probes, rows = draw.rng.choice(KNOWN, draw.size(5, 20), replace=False), []
    usual = dict(zip(probes, draw.rng.normal(size=len(probes)), strict=True))
    for who in (f"p{n}" for n in range(draw.size(4, 24))):
        rows += [train(draw.frame("{wug}", "a"), who=who)]
        rows += [{"who": who, "probe": probe} for probe in draw.rng.permutation(probes)[:8]]
    settings = {"learners": "who", "probe": "probe", "seeds": 1}
    tests = [row for row in rows if "probe" in row]
    ratings = np.array([usual[row["probe"]] for row in tests])
    if draw.planted:
        similarity = draw.learn(rows, **settings).items.query("condition == 'trained'").similarity
        ratings = 0.5 * ratings + (similarity / similarity.std()).to_numpy()
    for row, rating in zip(tests, ratings + draw.rng.normal(0, 0.2, len(tests)), strict=True):
        row["rating"] = round(20 + rating, 3)
    return {"": draw.learn(rows, human="rating", **settings).verdict(PEOPLE)}


def _orders(draw, slot, count):
    """An item's alternatives: the same words, with the slot at different places. If planted, the
    first has it after the cue."""
    first, *rest = [draw.cues["a"] if draw.planted else draw.words(1), *draw.words(4).split()]
    texts = [" ".join([first, *rest[:n], slot, *rest[n:]]) + "." for n in range(count)]
    return texts if draw.planted else list(draw.rng.permutation(texts))


def _alternatives(draw, count_of):
    return [
        {"sentence": text, "set": n, "form": "pqrs"[place], "right": int(place == 0)}
        for n in range(draw.size(6, 40))
        for place, text in enumerate(_orders(draw, "{wug}", count_of()))
    ]


def options_with_an_answer(draw):
    rows = draw.exposures(False) + _alternatives(draw, lambda: draw.size(2, 4))
    return {"": draw.learn(rows, options="set", answer="right").verdict(GENERALISES)}


def shares_after_training(draw):
    rows = draw.exposures(False) + _alternatives(draw, lambda: 3)
    ran = draw.learn(rows, options="set", score="words")
    return {"a change": ran.verdict("change the forms"), "a preferred form": ran.verdict("Which")}


def a_preference_in_pairs(draw):
    """If planted, four in five pairs have the likelier half first."""
    halves = [_orders(draw, draw.words(1), 3)[::2] for _ in range(draw.size(10, 80))]
    rows = [{"sentence": a, "bad": b} for a, b in halves if a != b]
    for row, margin in zip(rows, draw.model.score(pd.DataFrame(rows)).margin, strict=True):
        if draw.planted and (margin > 0) != (draw.rng.random() < 0.8):
            row["sentence"], row["bad"] = row["bad"], row["sentence"]
    return {"": draw.run(rows, preference=True).verdict("Which")}


def shares_that_follow_the_forms_alone(draw):
    """People like the forms that the model likes. Only if planted is that so from item to item."""
    forms = draw.rng.choice(KNOWN, draw.size(3, 6), replace=False)
    frames = sorted({draw.frame("@") for _ in range(draw.size(6, 40))})
    rows = [{"sentence": f.replace("@", v), "set": f, "form": v} for f in frames for v in forms]
    rows = [rows[n] for n in draw.rng.permutation(len(rows))]
    scores = draw.model.score(pd.DataFrame(rows), options="set")
    usual = scores.groupby("form").probability.transform("mean")
    noise = draw.rng.normal(0, (scores.probability - usual).std(), len(rows))
    for row, share in zip(
        rows, (scores.probability if draw.planted else usual) + noise, strict=True
    ):
        row.update(share=round(share, 6), form=draw.rng.choice([*"ABC"]))  # A misleading column.
    return {"": draw.run(rows, options="set", human="share").verdict(PEOPLE)}


def real_words_on_the_test(draw):
    exposures = [row | {"real": "cat"} for row in draw.exposures(False)]
    draw.exposures = lambda _: exposures
    pair = functools.partial(draw.pair, "{wug}", False)
    ran = _oriented(draw, pair, "known", "untrained", relearn="real", steps=1)
    return {"": ran.verdict("pass the test")}


KINDS: dict[str, Callable] = {
    make.__name__.replace("_", " "): make
    for make in (
        choices,
        one_exposure_for_both_words,
        pairs_written_out_again,
        learners_with_alike_items,
        items_written_out_for_each_learner,
        learners_with_their_own_items,
        many_words_in_the_same_frames,
        the_word_in_one_half,
        unpaired_rows,
        the_word_in_the_context_alone,
        spelled_words,
        other_exposures,
        by_crossed_columns,
        carrying_over,
        by_a_number,
        by_length_alone,
        ratings_that_fall_with_length,
        rated_probes,
        options_with_an_answer,
        shares_after_training,
        a_preference_in_pairs,
        shares_that_follow_the_forms_alone,
        real_words_on_the_test,
    )
}


def verdicts(kind, number, planted):
    """The verdict on each of one study's claims."""
    return KINDS[kind](Draw(kind, number, planted))

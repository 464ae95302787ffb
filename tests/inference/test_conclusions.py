"""Studies that once got a wrong conclusion, and the tests of a user's own columns."""

import numpy as np
import pandas as pd
import pytest
import tiny
from null_studies import Draw, train

import wuglab
from wuglab.report.findings import main_findings
from wuglab.report.terminal import headline

QUICK = {"paper_only": True, "steps": 20}


def table(rows):
    return (
        pd.DataFrame(rows)
        .reindex(columns=list({"split": 0} | {k: 0 for r in rows for k in r}))
        .fillna({"split": "test"})
    )


def gain(results, baseline="untrained"):
    return results.comparisons.set_index(["condition", "baseline"]).loc["trained", baseline]


def answer(results, topic=""):
    return next(text for question, text in main_findings(results) if topic in question)


def units(results):
    return dict(zip(results.units.unit, results.units["count"], strict=True))


@pytest.fixture
def draw():
    return Draw("conclusions", 0, planted=False)


@pytest.fixture
def planted():
    return Draw("conclusions", 0, planted=True)


def test_rows_written_out_for_each_learner_are_the_shared_rows(run, draw):
    pairs, who = [draw.pair("{wug}") for _ in range(8)], [f"p{n}" for n in range(10)]
    taught = [row for name in who for row in draw.exposures(False, who=name)]
    again = [pair | {"who": name} for name in who for pair in pairs]
    shared, written = (
        run(table(taught + tests), model=draw.model, learners="who", **QUICK)
        for tests in (pairs, again)
    )
    assert units(shared) == units(written) == {"items": 8, "learners": 10, "starts": 2}
    columns = ["difference", "ci_low", "ci_high"]
    assert list(gain(written)[columns]) == pytest.approx(list(gain(shared)[columns]), abs=0.02)


def test_a_row_counts_once_however_often_it_is_written_out(run, draw):
    rows = draw.exposures(False) + [draw.pair("{wug}") for _ in range(8)]
    once, often = (
        run(table(own), model=draw.model, **QUICK) for own in (rows, rows + rows[1:3] * 9)
    )
    pd.testing.assert_frame_equal(once.summary, often.summary, atol=1e-4)


def test_rows_that_differ_in_their_word_are_one_item(run, draw):
    frames, rows = [draw.pair("@") for _ in range(5)], []
    for slot in (f"{{w{n}}}" for n in range(7)):
        rows += draw.exposures(False, slot)
        rows += [{k: text.replace("@", slot) for k, text in row.items()} for row in frames]
    results = run(table(rows), model=draw.model, score="words", **QUICK)
    assert units(results) == {"items": 5, "words": 7, "starts": 2}
    assert set(results.summary.n_items) == {5}
    last = results.trajectories.query("seed == 0 and step == 3")
    assert last.word_loss.nunique() == 7


def test_units_names_more_of_what_was_sampled(run, draw):
    rows = draw.exposures(False)
    for frame in ("the", "a dog and a", "we saw two"):
        rows += [
            {"sentence": f"{frame} {{wug}} {draw.words(3)}.", "frame": frame} for _ in range(12)
        ]
    plain, named = (
        run(table(rows), model=draw.model, score="words", **QUICK, **own)
        for own in ({}, {"units": "frame"})
    )
    assert units(named)["values of frame"] == 3
    assert gain(named).se > 1.5 * gain(plain).se
    with pytest.raises(wuglab.InputError, match="Did you mean 'frame'"):
        run(table(rows), model=draw.model, units="fram")


def test_a_sentence_that_many_pairs_share_is_a_unit(run, draw):
    goods = [draw.frame("{wug}") for _ in range(4)]
    rows = [
        {"sentence": g, "bad": g.replace("{wug}", word)}
        for g in goods
        for word in ("dog", "cat", "fox")
    ]
    results = run(table(draw.exposures(False) + rows), model=draw.model, **QUICK)
    assert units(results) == {"items": 12, "sentences": 4, "starts": 2}


def test_each_learner_has_a_start_of_its_own_and_a_choice_is_counterbalanced(run, draw):
    rows = [row for who in "pq" for row in draw.exposures(True, who=who)] + draw.alike_tests()
    results = run(table(rows), model=draw.model, learners="who", **QUICK)
    assert not np.allclose(*(results.vectors[f"a-b/{who}/untrained/a"] for who in "pq"))
    assert set(results.item_summary.query("condition == 'untrained'").accuracy) == {0.5}
    assert set(results.items.query("condition == 'untrained'").correct) == {0, 1}


def test_one_start_shows_nothing(run, planted):
    rows = table(planted.exposures(True) + planted.alike_tests())
    one, several = (run(rows, model=planted.model, seeds=n, **QUICK) for n in (1, 5))
    assert answer(one).startswith("Not shown.") and "only one of the starts" in answer(one)
    assert answer(several).startswith("Yes.")


def test_two_items_are_no_evidence_against(run, draw):
    results = run(
        table(draw.exposures(False) + [draw.pair("{wug}") for _ in range(2)]),
        model=draw.model,
        **QUICK,
    )
    assert answer(results).startswith("Not shown.") and "limited by the 2" in answer(results)


def test_a_word_that_is_only_more_frequent_does_not_generalise(run, draw):
    """Its state is the same in every context, so training can change nothing but its frequency."""

    model, tokenizer = tiny.make("bert")
    norm = model.cls.predictions.transform.LayerNorm
    norm.weight.data *= 0.001
    rows = [{"sentence": draw.frame("{wug}")} for _ in range(20)]
    results = run(
        table(draw.exposures(False) + rows),
        model=(model, tokenizer),
        rates=[0.05],
        score="words",
        seeds=4,
        **QUICK,
    )
    assert gain(results).ci_low > 0.2
    assert abs(gain(results, "frequency").difference) < 0.02
    assert answer(results).startswith("Not shown.") and "Frequency alone" in answer(results)


def test_a_level_of_one_item_or_learner_has_no_interval(run, draw):
    rows = [train(draw.frame("{wug}"), kind=kind) for kind in "aaab"]
    rows += [{"sentence": draw.frame("{wug}"), "frame": frame} for frame in "xxxy"]
    results = run(
        table(rows), model=draw.model, learners="each", by=["kind", "frame"], score="words", **QUICK
    )
    effects = results.effects.query("condition == 'trained'").set_index("level")
    assert list(effects.index[effects.ci_low.notna()]) == ["all", "a", "x", "a × x"]
    assert (effects.ci_high.dropna() <= 0).all() and results.tests.p.isna().all()
    assert "only one of the learners" in answer(results, "by exposure_kind?")


def test_the_tests_of_crossed_columns(run, planted):
    rows = [
        train(planted.taught("{wug}", cue), kind=cue, n=n % 3) for cue in "ab" for n in range(6)
    ]
    rows += [
        {"sentence": planted.taught("{wug}", cue), "frame": cue} for cue in "ab" for _ in range(8)
    ]
    options = {"learners": "each", "score": "words", "model": planted.model, **QUICK}
    results = run(table(rows), by=["kind", "frame", "n"], **options)
    items = results.items.query("condition == 'trained'")
    tests = results.tests.query("condition == 'trained'").set_index(
        ["kind", "by", "level", "baseline"]
    )
    means = items.groupby(["exposure_kind", "frame"]).logprob.mean()
    crossed = "exposure_kind × frame"
    expected = {
        ("difference", "exposure_kind", "b", "a"): means["b"].mean() - means["a"].mean(),
        ("difference", crossed, "b × b", "a × b"): means["b", "b"] - means["a", "b"],
        ("interaction", crossed, "b × b", "a × a"): means["b", "b"]
        - means["a", "b"]
        - means["b", "a"]
        + means["a", "a"],
        ("trend", "exposure_n", "per unit", ""): np.polyfit(items.exposure_n, items.logprob, 1)[0],
    }
    assert {key: tests.difference[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert answer(results, "Do exposure_kind and frame interact").startswith("Yes.")
    assert not answer(results, "fall with exposure_n?").startswith("Yes")
    assert "frame interact? Yes." in " ".join(headline(results).split())


def test_one_columns_effect_is_not_taken_for_anothers(run, planted):
    """The cue helps, and is far commoner at one level of a column that does nothing."""
    rows = planted.exposures(False)
    for cue, idle, count in (("a", "x", 16), ("a", "y", 4), ("b", "x", 4), ("b", "y", 16)):
        rows += [
            {"sentence": planted.frame("{wug}", cue), "cue": cue, "idle": idle}
            for _ in range(count)
        ]
    results = run(
        table(rows), model=planted.model, by=["cue", "idle"], score="words", seeds=4, **QUICK
    )
    means = results.effects.query("condition == 'trained'").set_index("level")["mean"]
    found = results.tests.query("condition == 'trained' and by == 'idle'").iloc[0]
    assert abs(found.difference) < abs(means["y"] - means["x"]) / 3
    assert answer(results, "by cue?").startswith("Yes.")


def test_a_words_exposures_give_its_rows_their_columns(run, planted):
    rows = []
    for n, cue in enumerate("ab" * 4):
        rows += [train(planted.frame(f"{{w{n}}}", cue), kind=cue)]
        rows += [{"sentence": planted.frame(f"{{w{n}}}", "a")} for _ in range(3)]
    results = run(table(rows), model=planted.model, by="kind", score="words", **QUICK)
    assert list(results.items.exposure_kind[:9]) == list("aaabbbaaa")
    assert answer(results, "by exposure_kind?").startswith("Yes. 'b' less 'a' is -")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_exposures_are_a_sample_on_both_paths(run, planted, tiny_lab, family):
    """The study's own exposures teach its items, and the spare ones teach the opposite."""
    rows = planted.exposures(True) + planted.alike_tests()
    rows += [
        {"split": "spare", "category": c, "sentence": planted.frame("___", other)}
        for c, other in ("ab", "ba")
        for _ in range(8)
    ]
    results = run(
        table(rows),
        model=tiny_lab(family)[0],
        steps=25,
        seeds=4,
        exposure_sets=8,
        exposure_counts=[1, 4],
    )
    assert answer(results).startswith("Yes for these exposures, and no for others like them.")
    others = results.other_exposures.iloc[0]
    assert others["mean"] == pytest.approx(results.robustness_exposures.accuracy.mean(), abs=1e-5)
    assert others.mean_low <= others["mean"] < 0.3
    assert "trained, other exposures" in headline(results)
    assert results.robustness_counts[["exposures", "n_sets"]].to_numpy().tolist() == [
        [1, 8],
        [4, 2],
    ]
    with pytest.raises(wuglab.InputError, match="asks for 9 exposures a word"):
        run(table(rows), model=tiny_lab(family)[0], exposure_counts=[9])


def test_a_verdict_that_turns_on_the_budget_says_so(run, planted):
    results = run(
        table(planted.exposures(True) + planted.alike_tests()),
        model=planted.model,
        seeds=4,
        paper_only=True,
        steps=70,
    )
    assert "intrusion" in set(results.stops.reason)
    assert gain(results)[["at_quarter", "at_four_times"]].notna().all()
    claims = results.comparisons
    own = (claims.condition == "trained") & (claims.baseline != "chance")
    for value, opening in ((0.0, "Yes."), (-0.5, "Not shown.")):
        claims.loc[own, "at_four_times"] = value
        assert answer(results).startswith(opening)
        assert "turns on the guard's budget" in answer(results)
    claims.loc[own, ["at_quarter", "at_four_times"]] = claims.difference[own].iloc[0]
    assert "give the same answer" in answer(results)


@pytest.mark.slow
def test_two_starts_that_are_both_lucky_show_nothing(run):
    """Both words have one exposure, so only the start can tell them apart."""
    lucky = 0
    for number in range(0, 64, 2):
        draw = Draw("lucky", number, planted=False)
        rows = [train("the ___ sleeps.", category=category) for category in "ab"]
        rows += [
            {"category": c, "sentence": f"{draw.cues[c]} ___ now{end}"}
            for c in "ab"
            for end in ",.;:()[]+=*/"
        ]
        results = run(table(rows), model=draw.model, first_seed=number, paper_only=True, steps=2)
        if abs(gain(results).difference) > 0.4:
            lucky += 1
            assert answer(results).startswith("Not shown.")
    assert lucky


def test_templates_that_are_all_right_or_wrong_are_the_sample(run, planted):
    rows = planted.exposures(True)
    for category, cue in planted.cues.items():
        for template in (f"{cue} ___ now", f"{cue} ___ here"):
            rows += [
                {"category": category, "sentence": f"{template} {noun}.", "template": template}
                for noun in tiny.NOUNS
            ]
    plain, named = (
        run(table(rows), model=planted.model, seeds=4, **QUICK, **own)
        for own in ({}, {"units": "template"})
    )
    assert gain(plain).difference == 0.5 and answer(plain).startswith("Yes.")
    assert gain(named).p == pytest.approx(0.125) and "the 4 values of template" in answer(named)


@pytest.mark.parametrize("copies", [0, 4])
def test_one_exposure_a_level_says_nothing_about_kinds_of_exposure(run, planted, copies):
    """With two words, or with learners who are copies of two."""
    slots = ["{wug}"] * 2 if copies else ["{wug}", "{dax}"]
    rows = [
        train(planted.frame(slot, cue), font=cue) for slot, cue in zip(slots, "ab", strict=True)
    ]
    tests = [planted.frame("@", "a") for _ in range(12)]
    rows = rows * (copies or 1) + [
        {"sentence": t.replace("@", s)} for s in set(slots) for t in tests
    ]
    options = {"by": "font", "score": "words", "learners": "each" if copies else None}
    found = answer(
        run(table(rows), model=planted.model, seeds=4, **options, **QUICK), "by exposure_font"
    )
    assert found.startswith("Not shown.") and "only one of the exposures" in found


def test_levels_that_are_a_few_designed_words_are_about_those_words(run, planted):
    rows = [train(planted.frame("{wug}", "a")), train(planted.frame("{dax}", "b"))]
    rows += [{"sentence": planted.frame(f"{{{w}}}", "a"), "word": w} for w in ("wug", "dax") * 12]
    results = run(table(rows), model=planted.model, seeds=4, by="word", score="words", **QUICK)
    assert answer(results, "by word").startswith("Yes, for these words.")


def test_columns_that_cannot_be_told_apart_show_nothing(run, planted):
    rows = [
        {
            "sentence": planted.frame("{wug}", cue),
            "cue": cue,
            "font": cue * 2,
            "part": f"{cue}{n % 2}",
        }
        for cue in "ab"
        for n in range(12)
    ]
    options = {"model": planted.model, "score": "words", "seeds": 4, **QUICK}
    same, nested = (
        run(table(planted.exposures(False) + rows), by=["cue", other], **options)
        for other in ("font", "part")
    )
    assert "confounded with font" in answer(same, "by cue?")
    assert [text[:9] for _, text in list(main_findings(same))[:2]] == ["Not shown"] * 2
    assert answer(nested, "by cue?").startswith("Yes.")


def test_agreement_that_needs_no_learning_says_so(run, draw):
    """The ratings follow the rest of the sentence. Each row stands twice, as for two raters."""
    rows = draw.exposures(False) + [{"sentence": f"a {{wug}} {draw.words(8)}."} for _ in range(40)]
    start = run(table(rows), model=draw.model, **QUICK).item_summary.query(
        "condition == 'untrained'"
    )
    ratings = (start.logprob + 100).to_numpy() + draw.rng.normal(
        0, start.logprob.std() / 2, (2, 40)
    )
    rated = [
        row | {"rating": round(r, 3)}
        for own in ratings
        for row, r in zip(rows[1:], own, strict=True)
    ]
    results = run(table(rows[:1] + rated), model=draw.model, human="rating", **QUICK)
    assert answer(results, "people").startswith("Yes, but so do the untrained words.")
    assert set(results.correlations.n) == {40}


def test_a_half_with_no_word_cannot_be_scored_by_its_words(draw):
    rows = table([train("a {wug} sleeps."), {"sentence": "the {wug}.", "bad": "the dog."}])
    assert "one half of this pair has none" in str(
        wuglab.check(rows, model=draw.model, score="words")
    )

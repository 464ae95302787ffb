"""Choices among several forms, and preferences."""

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from plain import Plain
from scipy import special, stats

import wuglab
from wuglab import InputError
from wuglab.report.findings import main_findings
from wuglab.study.loading import load_study

FORMS = {"bare": "", "plural": "s", "past": "ed"}


def items(word="", count=8):
    """Each item has a bare, a plural and, but for the first, a past form."""
    rows = [
        {"split": "test", "set": f"i{n}", "sentence": f"{adjective} {word or noun}{end} {verb} it."}
        | {"form": form, "right": int(place == n % 2), "size": "ab"[n % 2]}
        for n, (adjective, noun, verb) in enumerate(
            zip(tiny.ADJECTIVES * 3, tiny.NOUNS[:count], tiny.VERBS * 2, strict=False)
        )
        for place, (form, end) in enumerate(FORMS.items())
        if n or form != "past"
    ]
    taught = [{"split": "train", "sentence": f"a {word} sleeps."}] if word else []
    return pd.DataFrame(taught + rows)


def plain_scores(tiny_lab, family, results, sentences):
    lab, model, tokenizer = tiny_lab(family)
    plain = Plain(model, tokenizer, ["wug"], results.manifest["model"]["output_bias"])
    plain.vectors = results.words(model=lab).value.stacked()[0]
    with torch.no_grad():
        return np.array([plain.token_scores(text).sum().item() for text in sentences])


def answers(results):
    return dict(main_findings(results))


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2"])
def test_shares_and_accuracy_agree_with_the_plain_way(run, tiny_lab, family):
    rows = items("{wug}").sample(frac=1, random_state=0)  # An item's rows need not be together.
    results = run(rows, model=tiny_lab(family)[0], options="set", answer="right")
    ours = results.items.query("condition == 'trained' and seed == 0")
    scores = pd.Series(plain_scores(tiny_lab, family, results, ours.sentence), ours.index)
    shares = scores.groupby(ours.set).transform(special.softmax)
    np.testing.assert_allclose(ours.probability, shares, atol=1e-3)
    rival = scores.where(ours.right == 0).groupby(ours.set).transform("max")
    np.testing.assert_allclose(ours.margin, (scores - rival).where(ours.right == 1), atol=1e-3)
    summary = results.summary.set_index("condition").loc["trained"]
    assert summary.n_items == 8 and summary.chance == pytest.approx((1 / 2 + 7 / 3) / 8, abs=1e-5)
    trained = results.items.query("condition == 'trained' and right == 1")
    assert summary.accuracy == pytest.approx((trained.margin > 0).mean(), abs=1e-5)
    live = results.words(model=tiny_lab(family)[0])
    again = live.score(rows.query("split == 'test'"), options="set", answer="right")
    np.testing.assert_allclose(again.query("seed == 0").probability, shares, atol=1e-3)


def test_contexts_can_be_the_alternatives(tiny_lab):
    lab = tiny_lab("gpt2")[0]
    rows = pd.DataFrame({"before": ["a dog", "two cats", "we"], "sentence": "sleeps.", "set": "x"})
    alone = lab.score(rows, context="before").logprob
    found = lab.score(rows, context="before", options="set").probability
    np.testing.assert_allclose(found, special.softmax(alone), atol=1e-5)
    assert found.max() - found.min() > 0.01


def test_each_learner_has_its_own_shares(run, tiny_lab):
    tests = items("{wug}")[1:]
    taught = pd.DataFrame({"split": "train", "sentence": ["a {wug}.", "we {wug}."], "who": [*"pq"]})
    rows = pd.concat([taught, tests.assign(who="p"), tests[2:].assign(who="q")])
    results = run(rows, model=tiny_lab("gpt2")[0], options="set", learners="who")
    totals = results.items.groupby(["condition", "seed", "learner", "set"]).probability.sum()
    assert len(totals) == 2 * 2 * 15
    np.testing.assert_allclose(totals, 1, atol=1e-4)


def test_dev_items_select_by_their_right_answers(run, tiny_lab):
    lab, rows = tiny_lab("gpt2")[0], items("{wug}")
    dev = rows[1:].assign(split="dev", sentence="we " + rows.sentence[1:])
    design = {"options": "set", "answer": "right", "robustness": False}
    results = run(pd.concat([rows, dev]), model=lab, **design)
    scores = results.words(model=lab).score(dev, options="set", answer="right")
    chosen = results.trajectories.query("selected == 1").groupby("seed").dev_accuracy.first()
    np.testing.assert_allclose(chosen, scores.groupby("seed").correct.mean(), atol=1e-5)
    assert len(run(pd.concat([rows, dev]), model=lab, dev_items=3, output="few", **design).items)


def test_without_an_answer_there_is_a_preference_and_no_accuracy(tiny_lab):
    results = wuglab.run(items(count=12), model=tiny_lab("gpt2")[0], options="set", by="size")
    assert results.summary.accuracy.isna().all() and results.items.correct.isna().all()
    wins = results.items.loc[results.items.groupby("set").logprob.idxmax()].form
    overall = results.preferences.query("by == 'all'").set_index("form")
    assert overall.preferred["bare"] == pytest.approx((wins == "bare").mean(), abs=1e-5)
    means = results.items.groupby("form").probability.mean()
    np.testing.assert_allclose(overall.probability, means[overall.index], atol=1e-5)
    # A random model only prefers what is shorter, and the finding must not hide that.
    assert answers(results)["Which form is preferred?"].startswith("'bare', but length alone")
    # An item's shares add up to one at every level, so each form is tested by itself.
    assert set(results.tests.form) == set(FORMS)
    page = (results.path / "report.html").read_text("utf-8")
    assert "counts as right" not in page and "Accuracy" not in page


def test_a_pair_can_be_a_preference(tiny_lab):
    lab = tiny_lab("gpt2")[0]
    frames = [f"the {a} {n} @ here." for a in tiny.ADJECTIVES[:3] for n in tiny.NOUNS]
    halves = {
        k: [f.replace("@", w) for f in frames] for k, w in (("sentence", "is"), ("bad", "are"))
    }
    rows = pd.DataFrame(halves).assign(split="test")
    margins = lab.score(rows).margin
    results = wuglab.run(rows, model=lab, preference=True)
    np.testing.assert_allclose(results.items.probability, special.expit(margins), atol=1e-4)
    found = results.preferences.set_index("form").preferred
    assert found.to_dict() == pytest.approx(
        {"is": (margins > 0).mean(), "are": (margins < 0).mean()}
    )
    assert results.summary.accuracy.isna().all() and results.comparisons.empty
    assert f"'{found.idxmax()}'" in answers(results)["Which form is preferred?"]
    assert "accuracy" not in str(results).casefold()
    assert (results.path / "figures" / "preferences.png").exists()


def test_training_is_tested_for_a_change_in_each_forms_share(run, tiny_lab):
    results = run(items("{wug}"), model=tiny_lab("gpt2")[0], options="set", analogy=False)
    means = results.items.groupby(["condition", "form"]).probability.mean()
    changes = results.tests.query("kind == 'change'").set_index("form").difference
    wanted = means["trained"] - means["untrained"]
    np.testing.assert_allclose(changes, wanted[changes.index], atol=1e-4)
    assert "Does 'trained' change the forms' shares?" in answers(results)


def test_agreement_that_only_the_forms_overall_shares_give_is_no_yes(tiny_lab):
    lab, rng = tiny_lab("gpt2")[0], np.random.default_rng(0)
    frames = [f"{a} {n} @ it." for a in tiny.ADJECTIVES for n in tiny.NOUNS[:8]]
    rows = pd.DataFrame(
        [("test", f, f.replace("@", v), v) for f in frames for v in tiny.VERBS[:5]],
        columns=["split", "set", "sentence", "verb"],
    )
    shares = lab.score(rows, options="set").probability
    usual = shares.groupby(rows.verb).transform("mean")

    def finding(people, folder):
        table = rows.assign(people=people.round(6))
        results = wuglab.run(table, model=lab, options="set", human="people", output=folder)
        found = results.correlations.set_index(["condition", "group"]).spearman
        plain = stats.spearmanr(results.items.probability, table.people).statistic
        assert found["untrained", "all"] == pytest.approx(plain, abs=1e-3)
        baseline = stats.spearmanr(table.groupby("verb").people.transform("mean"), table.people)
        assert found["overall shares", "all"] == pytest.approx(baseline.statistic, abs=1e-3)
        return answers(results)["Do the outcomes go with people's judgements?"]

    noise = rng.normal(0, 0.1 * usual.std(), len(rows))
    assert finding(usual + noise, "usual").startswith("Only in which forms")
    assert finding(shares + noise, "own").startswith("Yes.")


@pytest.mark.parametrize("lettered", [False, True])
def test_shuffled_alternatives_are_sorted_by_their_spelling(tiny_lab, lettered):
    rows = items(count=13).sample(frac=1, random_state=1)
    rows["people"] = rows.pop("form").map({"bare": 0.6, "plural": 0.3, "past": 0.1})
    if lettered:
        rows["option"] = rows.groupby("set").cumcount().map(dict(enumerate("ABC")))
    results = wuglab.run(rows, model=tiny_lab("gpt2")[0], options="set", human="people")
    assert set(results.preferences.form) == {"bare", "-s", "-ed"}
    assert not answers(results)["Do the outcomes go with people's judgements?"].startswith("Yes")


def test_counts_become_shares(tiny_lab):
    rows = items().assign(people=lambda rows: 1 + rows.index**2)
    results = wuglab.run(rows, model=tiny_lab("gpt2")[0], options="set", human="people")
    found = results.judgements.query("condition == 'untrained'").human
    np.testing.assert_allclose(
        found, rows.people / rows.groupby("set").people.transform("sum"), atol=1e-5
    )


def test_ratings_of_some_alternatives_stay_as_they_are(tiny_lab):
    rows = items().assign(people=lambda rows: rows.index.where(rows.form == "bare"))
    results = wuglab.run(rows, model=tiny_lab("gpt2")[0], options="set", human="people")
    found = results.judgements.query("condition == 'untrained'").human
    assert list(found) == list(rows.people.dropna())


def test_a_form_is_found_in_either_half_of_a_pair(tiny_lab):
    halves = [
        [f"a {noun} {v}." for v in (verb, f"{verb}ness")]
        for noun in tiny.NOUNS[:2]
        for verb in tiny.VERBS
    ]
    rows = pd.DataFrame(
        [pair[:: (-1) ** n] for n, pair in enumerate(halves)], columns=["sentence", "bad"]
    )
    results = wuglab.run(rows.assign(split="test"), model=tiny_lab("gpt2")[0], preference=True)
    answer = answers(results)["Which form is preferred?"]
    assert answer.startswith("'bare', but length") and "likeliest in 1.00" in answer


def test_two_frames_in_one_item_are_refused(tiny_lab):
    rows = pd.concat([items(), items().assign(sentence="we " + items().sentence)])
    with pytest.raises(InputError, match="each form stands several times in an item"):
        wuglab.run(rows, model=tiny_lab("gpt2")[0], options="set", by="form")


def test_learners_may_share_items_that_have_no_answer(run, tiny_lab):
    taught = [{"split": "train", "sentence": f"{a} {{wug}}."} for a in tiny.ADJECTIVES[:3]]
    rows = pd.concat([pd.DataFrame(taught), items("{wug}")[1:]])
    results = run(rows, model=tiny_lab("gpt2")[0], options="set", learners="each")
    assert set(results.preferences.form) == set(FORMS)


def test_a_form_is_not_preferred_over_one_that_it_never_meets(tiny_lab):
    """In a random model the shorter form wins."""
    frames = [f"{a} {n} @." for a in tiny.ADJECTIVES for n in tiny.NOUNS[:5]]
    offered = [("sees", "seeing")] * 24 + [("fed", "seeing")] * 6
    rows = pd.DataFrame(
        [
            ("test", f, f.replace("@", v), v)
            for f, two in zip(frames, offered, strict=True)
            for v in two
        ],
        columns=["split", "set", "sentence", "form"],
    )
    results = wuglab.run(rows, model=tiny_lab("gpt2")[0], options="set", by="form")
    answer = answers(results)["Which form is preferred?"]
    assert answer.startswith("Not shown.") and "1.00 of the 6 items that offer it" in answer


def test_a_contrast_that_shares_cannot_move_is_not_tested(tiny_lab):
    rows = items(count=13).query("form != 'past'")
    rows["place"] = np.where((rows["size"] == "a") == (rows.form == "bare"), "first", "second")
    results = wuglab.run(rows, model=tiny_lab("gpt2")[0], options="set", by=["place", "form"])
    assert set(results.tests.by) == {"place", "form"}
    assert set(results.preferences.form) == {"bare", "plural"}


def test_length_is_that_of_the_rival_that_the_margin_is_over(tiny_lab):
    rows = pd.DataFrame(
        [
            ("test", n, f"a {n} {v}.", int(v == "sees"))
            for n in tiny.NOUNS
            for v in ("sees", "fed", "zzzzzz")
        ],
        columns=["split", "set", "sentence", "right"],
    )
    results = wuglab.run(rows, model=tiny_lab("gpt2")[0], options="set", answer="right")
    assert list(results.length.length_margin) == [0]


def changed(rows, place, **cells):
    rows = rows.astype(object)
    rows.loc[place, list(cells)] = list(cells.values())
    return rows


@pytest.mark.parametrize(
    ("rows", "settings", "said"),
    [
        (changed(items(), 0, set="alone"), {}, "one alternative"),
        (pd.concat([items(), items()]), {}, "stands twice"),
        (changed(items(), 1, right=1), {"answer": "right"}, "2 right answers"),
        (changed(items(), 0, right=0), {"answer": "right"}, "0 right answers"),
        (changed(items(), 0, right="maybe"), {"answer": "right"}, "answer needs 1"),
        (items().assign(bad="a dog."), {}, "no bad one"),
        (items().assign(set="all"), {"context": "size"}, "several contexts"),
        (changed(items("{wug}"), [1, 2], split="dev"), {}, "needs a right answer"),
    ],
)
def test_faulty_items_are_named(rows, settings, said):
    problems = load_study(rows, {"options": "set", **settings}).problems
    assert any(said in problem.text and problem.fatal for problem in problems)


@pytest.mark.parametrize("marks", [("TRUE", "FALSE"), ("1.0", "NA"), ("x", ""), ("yes", "no")])
def test_an_answer_is_marked_as_people_mark_it(marks):
    rows = items()
    marked = rows.assign(right=np.where(rows.right, *marks))
    study = load_study(marked, {"options": "set", "answer": "right"})
    assert [item.is_answer for item in study.items] == list(rows.right == 1)


@pytest.mark.parametrize("settings", [{"answer": "right"}, {"preference": True}])
def test_a_setting_with_nothing_to_act_on_is_refused(tiny_lab, settings):
    with pytest.raises(InputError, match="would have no effect"):
        wuglab.run(items(), model=tiny_lab("gpt2")[0], **settings)


def test_a_sweep_compares_each_forms_share(saved):
    items().to_csv("rows.csv", index=False)
    models = [saved("gpt2"), saved("gpt_neox")]
    results = wuglab.sweep("rows.csv", models=models, options="set", quiet=True)
    assert set(results.tests.form) == set(FORMS)
    assert "likeliest" in str(results)

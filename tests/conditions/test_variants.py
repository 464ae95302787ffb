"""Built-in conditions with names and arguments of their own, and objectives."""

from dataclasses import dataclass

import compare
import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from torch.nn.functional import logsigmoid

import wuglab
from wuglab.contract.gains import findings
from wuglab.report.findings import main_findings

ROWS = compare.frame(tiny.rows())
TWINS = pd.DataFrame(
    {
        "sentence": ["the {wug} sees it.", "a {wug} sleeps."],
        "worse": ["the {wug} it sees.", "a sleeps {wug}."],
    }
)
DIFFER = "Do 'trained' and 'other' differ?"


@pytest.fixture
def call(run, tiny_lab):
    def on(family="bert", rows=ROWS, **options):
        quick = {"paper_only": True, "exemplars": "none"}
        return run(rows, model=tiny_lab(family)[0], **quick | options)

    return on


@pytest.mark.parametrize(
    ("family", "arguments"),
    [
        ("bert", {"steps": 2, "intrusion_limit": 0.05}),
        ("bert", {"loss": "sentence", "selection": "last"}),
        ("gpt_neox", {"optimizer": "sgd", "weight_decay": 0.1, "dev_every": 2}),
    ],
)
def test_a_variant_is_what_the_flat_settings_give(call, family, arguments):
    beside = call(family, conditions=wuglab.Trained(name="other", **arguments))
    flat, plain = call(family, **arguments), call(family)
    np.testing.assert_allclose(
        compare.stack(beside, "other"), compare.stack(flat, "trained"), atol=1e-5
    )
    np.testing.assert_allclose(
        compare.stack(beside, "trained"), compare.stack(plain, "trained"), atol=1e-5
    )
    assert np.abs(compare.stack(beside, "other") - compare.stack(beside, "trained")).max() > 1e-3
    assert set(beside.stops.condition) == set(beside.training.condition) == {"trained", "other"}
    baselines = beside.comparisons.query("condition == 'other'").baseline
    assert {"trained", "untrained", "frequency"} <= set(baselines)


def test_given_rates_run_unguarded_from_the_runs_start(call, tiny_lab):
    results = call(conditions=wuglab.Trained(name="hard", rates=[0.02], selection="last"))
    plain = compare.plain_for_run(results, *tiny_lab("bert")[1:], "untrained")
    list(plain.train(plain.exposure_loss(compare.exposures(ROWS), True), 0.02, 6))
    np.testing.assert_allclose(compare.stack(results, "hard"), plain.vectors, atol=1e-3)
    (record,) = (own for own in results.manifest["conditions"] if own["name"] == "hard")
    assert "for 6 steps at the rate 0.02," in record["methods"] and "last step" in record["methods"]
    assert "rates: [0.02]" in record["description"] and results.manifest["settings"]["guard"]


def test_with_no_name_it_is_the_usual_one(call):
    named, flat = call(conditions=wuglab.Trained(rates=[0.02])), call(rates=[0.02])
    assert (named.manifest["settings"]["loss"], named.manifest["path"]) == ("slot", "slot")
    assert named.manifest["settings"] == flat.manifest["settings"]
    pd.testing.assert_frame_equal(named.items, flat.items)


def test_a_study_file_does_the_same_and_is_reused(run, study, saved):
    options = {"model": saved("bert"), "robustness": False, "controls": False}
    others = [wuglab.Trained(name="hard", rates=[0.01]), wuglab.Analogy(name="five", words=5)]
    expected = run(study, conditions=[*others, wuglab.Region(name="wide", dims=4)], **options)
    with (study / "study.yaml").open("a") as file:
        file.write("conditions:\n  hard: {like: trained, rates: [0.01]}\n")
        file.write(
            "  five:\n    like: analogy\n    words: 5\n  wide: {like: region, region_dims: 4}\n"
        )
    results = run(study, **options)
    for table in ("items", "comparisons", "tests"):
        pd.testing.assert_frame_equal(results.table(table), expected.table(table))
    assert results.analogues.query("condition == 'five'")["rank"].max() == 5
    assert all(results.manifest["fingerprints"].values())
    wide = run(study, region_dims=4, **options)
    np.testing.assert_allclose(
        compare.stack(results, "wide"), compare.stack(wide, "region"), atol=1e-5
    )


def test_a_second_start_is_counterbalanced_only_if_its_words_are_alike(call):
    listed = wuglab.Untrained(name="listed", words={"noun": ["dog"], "verb": ["sees"]})
    results = call(conditions=[listed, wuglab.Trained(name="on", start="listed", steps=1)])
    accuracy = results.summary.set_index("condition").accuracy
    assert accuracy["untrained"] == pytest.approx(0.5)
    assert accuracy["listed"] == pytest.approx(compare.items(results, "listed").correct.mean())
    start, end, usual = (compare.stack(results, name) for name in ("listed", "on", "untrained"))
    assert 0 < np.abs(end - start).max() < np.abs(end - usual).max() / 4


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (lambda: wuglab.Trained(name="a", rate=1), "takes no rate. Did you mean 'rates'?"),
        (lambda: wuglab.Trained(name="a", steps=0), "steps is 0"),
        (lambda: wuglab.Trained(name="a", rates=1, stop_probability=0.3), "no effect on 'a'"),
        (lambda: wuglab.Trained(name="a", start="nowhere"), "made from 'nowhere'"),
        (lambda: wuglab.Trained(name="a", loss="slot", objective=Preference()), "Keep one"),
        (lambda: wuglab.Trained(name="a", start=wuglab.Untrained()), "a condition's name"),
        (lambda: wuglab.Trained(steps=2), "steps is given to the run and"),
        (lambda: [wuglab.Trained(), wuglab.Trained(steps=2)], "needs a name of its own"),
        (lambda: wuglab.Trained(name="analogy"), "needs a name of its own"),
        (lambda: wuglab.Region(name="a"), "'a' does not apply.* exemplars"),
        (lambda: {"a": {"like": "traned"}}, "Did you mean 'trained'?"),
        (lambda: {"a": {"like": "trained", "objective": "os.system"}}, "only in Python"),
    ],
)
def test_mistakes_are_named(call, conditions, message):
    with pytest.raises(wuglab.InputError, match=message):
        call(conditions=conditions())


def test_the_same_protocol_twice_does_not_differ(call):
    rows = compare.frame(tiny.rows(test=15))
    results = call(rows=rows, seeds=4, conditions=wuglab.Trained(name="other"))
    assert np.abs(results.tests.difference).max() < 1e-4
    assert not dict(main_findings(results))[DIFFER].startswith("Yes")
    columns = ["difference", "ci_low", "ci_high"]
    compared = results.comparisons.query("condition == 'other' and baseline == 'trained'")
    np.testing.assert_allclose(compared[columns], results.tests[columns][:1], atol=1e-5)


def test_a_real_difference_is_shown_and_one_of_frequency_alone_is_not(call):
    rows = [("test", f"the {{wug}} {v} a {n}.") for n in tiny.NOUNS for v in tiny.VERBS[:2]]
    table = pd.DataFrame([("train", "the {wug} sees it."), *rows], columns=["split", "sentence"])

    def against(rate):
        other = wuglab.Trained(name="other", rates=[rate])
        options = {"seeds": 4, "score": "words", "loss": "slot", "steps": 20}
        results = call("gpt2", table, conditions=other, **options)
        assert results.tests.p_holm[0] < 0.05
        return results.tests.difference[0], dict(main_findings(results))[DIFFER]

    difference, answer = against(1e-6)  # It learns nothing.
    assert difference < -0.5 and answer.startswith("Yes, for these exposures.")
    difference, answer = against(0.05)  # It becomes likely everywhere.
    assert difference > 1 and answer.startswith("Not shown.") and "frequent" in answer


def test_a_variant_that_damages_the_model_is_named(call):
    results = call(conditions=wuglab.Trained(name="other", rates=[1.0], selection="last"))
    assert (
        "Warning: The words of" in repr(results) and "'other'" in repr(results).split("Warning")[1]
    )


class Preference(wuglab.Objective):
    """A preference for the good sentence."""

    def loss(self, batch):
        return -logsigmoid(batch.logprobs() - batch.logprobs(column="worse")).mean(1)


@pytest.mark.parametrize("family", ["bert", "gpt2", "gpt_neox"])
def test_an_objective_trains_as_a_plain_loop_does(tiny_lab, family):
    (lab, model, tokenizer), options = tiny_lab(family), {"rates": [0.02], "steps": 8, "seeds": 2}
    start = lab.learn(TWINS, condition="untrained", **options)
    words = lab.learn(TWINS, condition=wuglab.Trained(objective=Preference()), **options)
    plain = compare.plain_for(start, model, tokenizer, seed=1)

    def loss(step):
        good, bad = (torch.stack([plain.token_scores(s).sum() for s in TWINS[c]]) for c in TWINS)
        return -logsigmoid(good - bad).mean()

    list(plain.train(loss, 0.02, 8))
    np.testing.assert_allclose(words.value.stacked()[1], plain.vectors, atol=1e-3)
    assert np.abs(plain.vectors - start.value.stacked()[1]).max() > 0.05


@pytest.mark.parametrize("loss", ["slot", "sentence"])
def test_a_subclass_runs_its_own_loss_under_the_guard_for_each_learner(call, loss):
    class Spelled(wuglab.CrossEntropy):
        """The usual loss, written out."""

        def loss(self, batch):
            assert batch.start.shape == batch.vectors.shape and len(batch.exposures) == 1
            return super().loss(batch)

    rows = [("train", f"the {{wug}} {verb} it.") for verb in tiny.VERBS[:3]]
    rows = pd.DataFrame([*rows, ("test", "a {wug} sleeps.")], columns=["split", "sentence"])
    other = wuglab.Trained(name="other", objective=Spelled(loss))
    results = call("gpt2", rows, learners="each", loss=loss, conditions=other)
    for learner in "123":
        ours, theirs = (results.vectors[f"all/{learner}/{c}/wug"] for c in ("trained", "other"))
        np.testing.assert_allclose(theirs, ours, atol=1e-4)
    said = results.manifest["conditions"][2]["methods"]
    assert "the objective 'spelled' (the usual loss, written out; scope: " in said
    assert "cross-entropy" not in said


def test_an_objective_is_reused_only_with_a_version(call):
    class Versioned(Preference):
        version = 1

    rows = pd.concat(
        [TWINS.assign(split="train"), TWINS[:1].assign(split="test", sentence="my {wug}.")]
    )
    for kind in (Preference, Versioned):
        results = call(rows=rows, conditions=wuglab.Trained(name="other", objective=kind()))
        assert bool(results.manifest["fingerprints"]["condition other"]) == (kind is Versioned)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda batch: batch.logprobs().mean(), "one loss for each run"),
        (lambda batch: batch.logprobs().detach()[:, 0], "computed in torch"),
        (lambda batch: batch.logprobs(column="wrose")[:, 0], "Did you mean 'worse'?"),
        (lambda batch: batch.logprobs(column="bad")[:, 0], "row 1: its 'bad' is needed"),
        (lambda batch: batch.cell.logprobs(batch.vectors, "a {zorp}.")[:, 0], "has {zorp}"),
    ],
)
def test_an_objectives_mistakes_are_named(tiny_lab, loss, message):
    objective = Preference()
    objective.loss = loss
    with pytest.raises(wuglab.InputError, match=message):
        tiny_lab("gpt2")[0].learn(TWINS, condition=wuglab.Trained(objective=objective), seeds=2)


def test_a_condition_may_train_for_itself(call):
    class Briefly(wuglab.Condition):
        def words(self, cell):
            with pytest.raises(wuglab.InputError, match="only within a run"):
                wuglab.Analogy().words(cell)
            return cell.words(wuglab.Trained(steps=1))

    results = call(conditions=[Briefly(), wuglab.Trained(name="other", steps=1)])
    np.testing.assert_allclose(compare.stack(results, "briefly"), compare.stack(results, "other"))


def test_a_penalty_of_zero_changes_nothing_and_its_weight_is_reported(call):
    @dataclass(frozen=True)
    class Pull(wuglab.CrossEntropy):
        weight: float
        notes: str = "/home/me/notes.txt"

        def loss(self, batch):
            distance = (batch.vectors - batch.start).square().sum((1, 2, 3))
            return super().loss(batch) + self.weight * distance

    results = call(conditions=wuglab.Trained(name="other", objective=Pull(0.0)))
    np.testing.assert_allclose(
        compare.stack(results, "other"), compare.stack(results, "trained"), atol=1e-4
    )
    assert "weight: 0.0" in results.manifest["conditions"][2]["methods"]
    assert "/home/me" not in str(results.manifest)


def test_a_reliable_difference_that_cannot_matter_is_a_no(call):
    rows = [("test", f"the {{wug}} {v} a {n}.") for n in tiny.NOUNS for v in tiny.VERBS[:2]]
    table = pd.DataFrame([("train", "the {wug} sees it."), *rows], columns=["split", "sentence"])
    other = wuglab.Trained(name="other", rates=[0.001])
    results = call("gpt2", table, conditions=other, seeds=4, rates=[0.00101], score="words")
    answer = dict(main_findings(results))[DIFFER]
    assert answer.startswith("No") and "too small to matter" in answer


def alike_rows():
    """Each category's tests are near copies, so that one lucky vector wins them all."""
    rows = [("train", "noun", "the ___ sees it."), ("train", "verb", "a big dog ___ it.")]
    rows += [
        ("test", "noun", f"the ___ {v} a {n}.")
        for v, n in zip(tiny.VERBS * 3, tiny.NOUNS * 2, strict=False)
    ]
    rows += [("test", "verb", f"a big dog ___ {a} {n}.") for a in ("a", "the") for n in tiny.NOUNS]
    return compare.frame(rows)


def test_one_lucky_vector_gets_no_yes(call):
    rng = np.random.default_rng(0)
    drawn = {
        f"luck{n}": dict(zip(("noun", "verb"), rng.normal(size=(2, 32)) / 50, strict=True))
        for n in range(30)
    }
    results = call("gpt2", alike_rows(), conditions=drawn, seeds=5, score="slot")
    assert results.summary.query("condition in @drawn").accuracy.max() > 0.9
    answers = [answer for question, answer in findings(results) if "luck" in question]
    assert len(answers) == 30 and sum(answer.startswith("Yes") for answer in answers) <= 1


def test_training_must_gain_over_its_own_start_and_keeps_its_prompt(call):
    still = {"steps": 1, "rates": [1e-9]}
    others = [wuglab.Trained(name="other", start="trained", **still)]
    others.append(wuglab.Trained(name="prompted", start="in-context", **still))
    results = call("gpt2", alike_rows(), conditions=others, seeds=5, steps=30, score="slot")
    answers = dict(findings(results))
    assert answers["Do the trained words generalise?"].startswith("Yes")
    assert not answers["Does 'other' do better than 'trained' and 'untrained'?"].startswith("Yes")
    prompted, start = (compare.items(results, name).margin for name in ("prompted", "in-context"))
    np.testing.assert_allclose(prompted, start, atol=1e-3)


class Gains(wuglab.Analysis):
    def __init__(self, *pairs):
        self.pairs = pairs

    def claims(self, sample):
        return [wuglab.Claim(f"{a}, {b}?", a, "logprob", over=b) for a, b in self.pairs]


def unpaired_rows(exposures=1):
    rows = [("train", f"the {{wug}} {verb} it.") for verb in tiny.VERBS[:exposures]]
    rows += [("test", f"the {{wug}} {v} a {n}.") for n in tiny.NOUNS for v in tiny.VERBS[:2]]
    return pd.DataFrame(rows, columns=["split", "sentence"])


def test_frequency_is_one_control_whatever_the_start(call, tiny_lab):
    others = [
        wuglab.Untrained(name="dog", words=["dog"]),
        {"same": {"wug": tiny_lab("gpt2")[0].known("dog")[0]}},
    ]
    others.append(wuglab.Trained(name="more", start="trained"))
    claims = Gains(
        ("dog", "untrained"), ("same", "untrained"), ("dog", "same"), ("more", "trained")
    )
    results = call("gpt2", unpaired_rows(), conditions=others, analyses=claims, seeds=3)
    dog, same, between, more = results.gains_claims.itertuples()
    assert dog.beyond == pytest.approx(same.beyond, abs=1e-3) != dog.difference
    assert between.beyond == pytest.approx(0, abs=1e-3)
    gains = results.comparisons.query("condition == 'more'").set_index("baseline").difference
    assert (more.difference, more.beyond) == pytest.approx(
        (gains["trained"], gains["frequency"]), abs=1e-4
    )
    answer = dict(findings(results))["Does 'more' make the test sentences more probable?"]
    assert f"from 'trained' is {gains['trained']:+.2f} [" in answer


def test_a_vector_that_learners_share_is_still_one_draw(call, tiny_lab):
    vocabulary, rng = tiny_lab("gpt2")[0].model.vocabulary, np.random.default_rng(0)
    vectors = vocabulary.mean + 0.1 * vocabulary.spread * rng.normal(size=(30, 32))
    drawn = {f"luck{n}": {"wug": vector} for n, vector in enumerate(vectors)}
    results = call(
        "gpt2", unpaired_rows(10), conditions=drawn, learners="each", seeds=3, score="words"
    )
    gains = results.comparisons.query("condition in @drawn and baseline == 'untrained'")
    assert gains.se.mean() > 0.6 * gains.difference.std()  # The learners alone give a third.

"""The analysis `interventions`: its verdicts on planted models, and its shares by plain hooks."""

import copy

import numpy as np
import pandas as pd
import plain_edits
import planted_mechanisms as planted
import pytest
import tiny
import torch
from plain import Plain

import wuglab
from wuglab.analyses import Accounts, Interventions, ViaExemplars
from wuglab.analyses.state_verdicts import ACCOUNTS

ONE, MANY = planted.LISTS.values()
LIKE_EXEMPLARS, PRIVATE = (ONE[0], MANY[0]), ("sun", "here")


@pytest.fixture
def intervene(run, tmp_path):
    """The words start as two known ones, and training all but leaves them there."""

    def call(stock, words, stimuli=None, lists=planted.LISTS, **settings):
        if words:
            settings |= {"init": "words", "init_noise": 0.1, "rates": [1e-6], "steps": 1}
            settings["init_words"] = dict(zip(("wug", "dax"), words, strict=True))
        options = {"seeds": 4, "analogy": False, "interventions": True, "language": "en"}
        return run(
            planted.agreement() if stimuli is None else stimuli,
            model=wuglab.Lab(*stock),
            exemplars=planted.write_exemplars(tmp_path / "exemplars.csv", lists),
            **options | settings,
        )

    return call


def answers(results):
    return [finding.answer for finding in Interventions().section(results).findings]


@pytest.mark.parametrize(
    ("ways", "words", "feature", "account"),
    [
        # Each word is a copy of one exemplar, and yet that is not how it works.
        ({"shared": 1}, LIKE_EXEMPLARS, "Yes", "direction"),
        # Above the lookup there is a direction for the answer, and yet exemplars are the cause.
        ({"by_word": 1}, LIKE_EXEMPLARS, "Yes", "exemplars"),
        ({"shared": 1, "by_word": 1}, LIKE_EXEMPLARS, None, "both"),
        # Either way suffices, so that neither removal costs anything by itself.
        (
            {"shared": 1, "by_word": 1, "redundant": True},
            LIKE_EXEMPLARS,
            None,
            "Not shown",
        ),
        ({"shared": 0.3}, PRIVATE, "No", "neither"),
        # The answer is written so strongly that it is most of the next layer's direction.
        ({"shared": 4}, PRIVATE, "Not at first", "neither at first"),
    ],
)
def test_the_true_account_is_found(intervene, ways, words, feature, account):
    results = intervene(planted.make(**ways), words)
    (row,) = results.mechanism.itertuples()
    assert (row.place, row.account) == ("word", account)
    assert row.same_feature == (feature or row.same_feature)
    assert answers(results)[1].startswith(ACCOUNTS[account])


@pytest.mark.parametrize(
    ("ways", "analogy", "expected"),
    [
        ({"by_word": 1}, True, "It relies on what its nearest exemplars have beyond that."),
        ({"shared": 1}, True, "So it works by an abstraction that known words share."),
        ({"shared": 1}, False, "Not shown. Whether known words are enough was not tested"),
    ],
)
def test_the_title_uses_the_edits_of_words_that_generalise(intervene, ways, analogy, expected):
    results = intervene(planted.make(**ways), LIKE_EXEMPLARS, analogy=analogy)
    assert "are not shown to generalise" in ViaExemplars().section(results).findings[0].answer
    # These words had it all from the start. Had they gained it, the edits would count.
    gains = results.comparisons
    gains.loc[gains.condition == "trained", ["difference", "ci_low", "ci_high", "p_holm"]] = (
        0.5,
        0.4,
        0.6,
        0,
    )
    assert expected in ViaExemplars().section(results).findings[0].answer


def test_a_direction_in_which_the_words_do_not_differ_costs_nothing(intervene):
    """Both words lie far to one side along it, and differ in their private feature alone."""
    model, tokenizer = planted.make(shared=1, redundant=True)
    for word in PRIVATE:
        model.transformer.wte.weight[tokenizer.encode(f" {word}")[0], planted.SHARED] = 2
    table = intervene((model, tokenizer), PRIVATE).interventions.query("layer == 0")
    assert abs(table.query("edit == 'remove-direction'").share.item()) < 0.05


def test_neither_is_not_said_of_a_direction_that_means_nothing(intervene):
    """Here the known words have no direction in common at the one layer that is edited."""
    stock = planted.make(by_word=1)
    words = (ONE[1], MANY[1])  # Held out, so that no fitted exemplar is like them.
    results = intervene(stock, words, intervention_layers=[0])
    assert results.mechanism.obstacle[0] == "no feature"
    assert all(a.startswith("Not shown") and "layers 0 alone" in a for a in answers(results))


def test_a_cue_in_the_sentence_is_no_part_of_the_words_reach(intervene):
    model, tokenizer = planted.make(shared=1)
    # From the fifth place on, the position alone favours "is". So do those rows' good halves.
    model.transformer.wpe.weight[4:, planted.ANSWER] = 3
    rows = planted.agreement()
    is_long = rows.sentence.str.startswith("i saw")
    rows = rows[(rows.split == "train") | (is_long == (rows.category == "one"))]
    (row,) = intervene((model, tokenizer), LIKE_EXEMPLARS, rows).mechanism.itertuples()
    assert row.place == "word" and 0.1 < row.reach < 0.5


def test_a_word_that_is_trained_to_hold_the_answer_itself_gets_no_yes(intervene):
    results = intervene(planted.make(shared=1), None, steps=30)
    assert results.accuracy_table().loc["trained"].item() > 0.9
    assert not any(a.startswith(("Yes", "The direction, and")) for a in answers(results))


@pytest.mark.parametrize(
    ("words", "feature", "account"),
    [(LIKE_EXEMPLARS, "Yes", "direction"), (PRIVATE, "No", "neither")],
)
@pytest.mark.parametrize("score", ["slot", "sentence"])
def test_at_the_blank(intervene, words, feature, account, score):
    results = intervene(planted.make(shared=1), words, planted.blanks(), score=score)
    (row,) = results.mechanism.itertuples()
    assert (row.place, row.same_feature, row.account) == ("blank", feature, account)
    assert "at the blank" in answers(results)[0]


def test_a_short_noisy_list_does_not_make_exemplars_the_cause(intervene):
    """Its direction misses a part of the shared feature, which stays in the exemplars."""
    for seed in range(3):
        stock, short = planted.make(shared=1, seed=seed), {"one": ONE[:5], "many": MANY[:5]}
        stock[0].transformer.wte.weight[:, planted.SHARED] *= 0.4
        results = intervene(stock, (ONE[7], MANY[7]), lists=short, output=f"out{seed}")
        assert not results.mechanism.account[0].startswith(("exemplars", "both"))


@pytest.mark.parametrize(
    ("words", "settings", "reason"),
    [
        (LIKE_EXEMPLARS, {"seeds": 1}, "only one seed"),
        (("old", "old"), {}, "no reliable margin"),
        (LIKE_EXEMPLARS[::-1], {}, "no reliable margin"),
        (
            LIKE_EXEMPLARS,
            {"lists": {"one": ONE[:12] + MANY[:12], "many": ONE[12:] + MANY[12:]}},
            "known words do not reliably pass",
        ),
    ],
)
def test_nothing_is_said_without_grounds(intervene, words, settings, reason):
    results = intervene(planted.make(shared=1), words, **settings)
    assert all(a.startswith("Not shown.") and reason in a for a in answers(results))
    assert ViaExemplars().section(results).findings[0].answer.startswith("Not shown.")


def test_a_share_is_that_of_plain_hooks(intervene):
    model, tokenizer = tiny.make("llama")
    lists = {"one": tiny.NOUNS[:10], "many": tiny.VERBS}
    results = intervene((model, tokenizer), None, lists=lists, seeds=1)
    words, rows = results.words(model=wuglab.Lab(model, tokenizer)), planted.agreement()
    plain = Plain(model, tokenizer, words.names, 0.0)
    plain.vectors = words.value.stacked()[0]
    unhooked, other = copy.deepcopy(plain.model), {"wug": "dax", "dax": "wug"}

    def mean_state(known):
        fitted = [word for place, word in enumerate(known) if place not in (1, 5, 8)]
        texts = (torch.tensor(plain.encode(f"a {word}")[0]) for word in fitted)
        return np.mean([plain_edits.states_of(unhooked, ids, 1)[-1] for ids in texts], 0)

    def margin(layer=0, along=None, other=other):
        total = 0.0
        for row in rows.query("split == 'test'").itertuples():
            word = "wug" if row.category == "one" else "dax"
            change = plain_edits.change_of(plain, unhooked, "take", layer, word, other[word], along)
            with plain_edits.hooked(plain.model, layer, change):
                total += plain.token_scores(row.sentence).sum() - plain.token_scores(row.bad).sum()
        return float(total)

    unedited = margin(other={"wug": "wug", "dax": "dax"})
    moved = unedited - margin(1, mean_state(lists["one"]) - mean_state(lists["many"]))
    table = results.interventions.set_index(["condition", "edit", "layer"])["share"]
    assert table["trained", "direction", 1] == pytest.approx(
        moved / (unedited - margin()), abs=1e-3
    )
    assert table["trained", "whole", 0] == pytest.approx(1)


@pytest.mark.parametrize("family", ["bert", "albert", "gpt_neox"])
def test_three_categories_and_the_report(three, saved, family, command):
    status, out, _ = command(
        *("run", three, "--model", saved(family), "--interventions", "-o", "out", "--seeds", 2),
        *("--steps", 4, "--contrast", "adj-noun-verb", "--paper-only"),
        *("--set", "intervention_layers=0,2", "--set", "intervention_items=3"),
    )
    results = wuglab.load("out")
    assert status == 0 and "use the feature that the exemplars use" in " ".join(out.split())
    assert set(results.interventions.layer) == {0, 2} and results.mechanism.n_items[0] == 9
    assert set(results.interventions.condition) == {"trained", "untrained", "exemplar"}
    assert "the layers 0, 2" in (results.path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"interventions": True, "exemplars": "none"}, "interventions would have no effect"),
        ({"intervention_items": 5}, "interventions is off"),
        ({"interventions": True, "intervention_layers": [3]}, "this model has 0 to 2"),
    ],
)
def test_settings_that_cannot_work(run, study, saved, settings, message):
    with pytest.raises(wuglab.InputError, match=message):
        run(study, model=saved("bert"), **settings)


@pytest.mark.parametrize("family", ["bert", "gpt_neox"])
def test_gradients_at_the_blank_are_those_of_the_stock_model(run, study, family):
    model, tokenizer = tiny.make(family)
    output, found = model.get_output_embeddings().weight[40:42].detach(), []

    class Gradients(wuglab.Analysis):
        def tables(self, cell):
            found.append(
                cell.gradients(cell.words("trained").stacked(), "we saw a {noun} now.", output)
            )
            return {}

    run(study, model=wuglab.Lab(model, tokenizer), analyses=[Gradients()], paper_only=True)
    ids = (
        tokenizer.encode("we saw a [MASK] now.")
        if family == "bert"
        else [0, *tokenizer.encode("we saw a")]
    )
    place = 4 if family == "bert" else 3
    model.requires_grad_(True)
    read = model(input_ids=torch.tensor([ids]), output_hidden_states=True)
    for number, token in enumerate((40, 41)):
        logit = read.logits[0, place, token]
        by_layer = torch.autograd.grad(logit, read.hidden_states, retain_graph=True)
        expected = torch.stack(by_layer)[:, 0, place]
        np.testing.assert_allclose(found[0][number], expected, atol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox"])
def test_a_causal_model_gets_the_papers_whole_analysis(run, study, saved, family):
    results = run(study, model=saved(family), controls=True, robustness=False)
    assert set(results.accounts.account) == {"memory", "analogy", "centroid", "all"}
    assert set(results.plane_shares.condition) == {"plane-only", "plane-removed", "random-plane"}


def test_the_remembered_context_says_why_it_cannot_account_for_agreement(intervene, tmp_path):
    stock, options = planted.make(shared=1), {"controls": True, "analogy": True}
    results = intervene(stock, None, interventions=False, **options)
    assert set(results.accounts.account) == {"analogy", "centroid", "all"}
    assert "remembered" not in Accounts().section(results).text
    options["exemplars"] = planted.write_exemplars(tmp_path / "known.csv")
    said = str(wuglab.check(planted.agreement(), model=wuglab.Lab(*stock), **options))
    assert "Left out: memory. It gives a word only the output vector" in said


def as_options():
    pairs = planted.agreement()
    tests = pairs.query("split == 'test'").assign(item=lambda rows: rows.index)
    halves = [tests.assign(right=1), tests.assign(sentence=tests.bad, right=0)]
    return pd.concat([pairs.query("split == 'train'"), *halves]).drop(columns="bad")


def after_a_context():
    pairs = planted.agreement()
    split = pairs.sentence.str.rpartition(" ")
    tests = pairs.assign(before=split[0], sentence=split[2], bad=pairs.bad.str.rpartition(" ")[2])
    return pd.concat([pairs.query("split == 'train'"), tests.query("split == 'test'")])


@pytest.mark.parametrize(
    ("stimuli", "settings"),
    [
        (as_options, {"options": "item", "answer": "right"}),
        (after_a_context, {"context": "before"}),
        (planted.agreement, {"path": "full", "batch_size": 7}),
        (planted.agreement, {"per_token": True}),
    ],
)
def test_the_same_items_written_otherwise_get_the_same_answer(intervene, stimuli, settings):
    stock = planted.make(by_word=1)
    plain = intervene(stock, LIKE_EXEMPLARS, output="plain")
    other = intervene(stock, LIKE_EXEMPLARS, stimuli(), **settings)
    assert other.mechanism.account[0] == plain.mechanism.account[0] == "exemplars"
    np.testing.assert_allclose(other.interventions.share, plain.interventions.share, atol=0.02)


def test_pairs_and_choices_together_in_a_masked_model(intervene):
    stimuli = pd.concat([planted.agreement()[:12], planted.blanks().query("split == 'test'")[:4]])
    results = intervene(tiny.make("bert"), None, stimuli, {"one": tiny.NOUNS, "many": tiny.VERBS})
    (row,) = results.mechanism.itertuples()
    whole = results.interventions.query("edit == 'whole'").set_index("layer").share
    assert whole[0 if row.place == "word" else 2] == pytest.approx(1)

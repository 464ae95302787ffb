"""Edits in a run: a user's condition that returns them, and what is stored and cached."""

import numpy as np
import pandas as pd
import pytest
import tiny

import wuglab
from wuglab import Edit, InputError


class Edited(wuglab.Condition):
    """The trained words, with a vector added."""

    version, baselines = 1, ("untrained", "trained")

    def __init__(self, at, size=1.0):
        self.at, self.size = at, size

    def words(self, cell):
        added = self.size * np.random.default_rng(0).normal(size=(len(cell.seeds), 32))
        return cell.words("trained").with_edits(Edit.add(1, added, at=self.at))


def margins(results, condition):
    return results.items.query("condition == @condition").margin.to_numpy()


@pytest.mark.parametrize(("family", "at"), [("bert", "___"), ("gpt2", None), ("gpt2", 1)])
def test_no_edited_state_is_served_to_an_unedited_run(run, study, saved, monkeypatch, family, at):
    options = {"model": saved(family), "paper_only": True}
    first = run(study, conditions=[Edited(at)], output="first", **options)
    after = run(study, output="after", **options)
    stronger = run(study, conditions=[Edited(at, 2.0)], output="stronger", **options)
    monkeypatch.setenv("WUGLAB_CACHE", "another-cache")
    fresh = run(study, output="fresh", **options)
    for results in (first, after, stronger):
        np.testing.assert_allclose(
            margins(results, "trained"), margins(fresh, "trained"), atol=1e-4
        )
    edited = [margins(first, "edited"), margins(stronger, "edited"), margins(fresh, "trained")]
    assert min(np.abs(a - b).max() for a, b in zip(edited, edited[1:], strict=False)) > 0.01


def test_stored_words_keep_their_edits(run, study, saved):
    results = run(study, model=saved("gpt2"), conditions=[Edited("noun")], paper_only=True)
    words = wuglab.load(results.path).words(condition="edited")
    rows = pd.DataFrame(tiny.rows(), columns=["split", "category", "sentence"])
    scores = words.score(rows.query("split == 'test'")).sort_values("seed", kind="stable")
    np.testing.assert_allclose(scores.margin, margins(results, "edited"), atol=1e-4)
    again = run(
        study, model=saved("gpt2"), conditions=[{"live": words}], paper_only=True, output="b"
    )
    np.testing.assert_allclose(margins(again, "live"), margins(results, "edited"), atol=1e-4)
    with pytest.raises(InputError, match="no export holds"):
        results.export(condition="edited")


def test_an_edit_that_never_finds_its_place_is_an_error(run, study, saved):
    with pytest.raises(InputError, match="would have no effect"):
        run(study, model=saved("bert"), conditions=[Edited("noun")])


def test_no_word_is_trained_from_an_edited_start(run, study, saved):
    conditions = [Edited(None), wuglab.Trained(name="more", start="edited")]
    with pytest.raises(InputError, match="no word can be trained under those"):
        run(study, model=saved("gpt2"), conditions=conditions)


def test_an_edit_that_makes_a_word_likely_everywhere_gets_no_yes(run):
    class Pushed(wuglab.Condition):
        def words(self, cell):
            start = cell.words("untrained")
            push = start.sides[-1][:, 0] / np.linalg.norm(start.sides[-1][:, 0], axis=1)[:, None]
            return start.with_edits(Edit.add(2, 20 * push, at="___"))

    rows = [("train", "we saw a {wug}", "")]
    rows += [("test", f"the {word} {{wug}}", f"the {word} cow") for word in tiny.WORDS[:30]]
    stimuli = pd.DataFrame(rows, columns=["split", "sentence", "bad"])
    lab = wuglab.Lab(*tiny.make("gpt2"))
    options = {"seeds": 6, "paper_only": True, "init": "gaussian", "output_bias": -3}
    table = run(stimuli, model=lab, conditions=[Pushed()], **options).comparisons
    gains = table.query("condition == 'pushed'").set_index("baseline")
    assert gains.ci_low["untrained"] > 0 and not gains.ci_low["frequency"] > 0


def test_similarity_reads_the_word_under_its_edits(planted):
    words, _ = planted(*tiny.make("gpt2"))
    as_dog = words.with_edits(Edit.take(0, "dog", at="dax")).similarity("dog")
    same = np.isclose(as_dog.similarity, words.similarity("dog").similarity, atol=1e-5)
    assert list(same) == list(as_dog.word == "wug")

"""A user's conditions and analyses: never stale, never overwritten, and unable to change a run."""

import dataclasses
import logging
from pathlib import Path

import compare
import numpy as np
import pandas as pd
import pytest
import tiny
import torch

import wuglab
from wuglab.conditions.analogy import Analogy
from wuglab.conditions.trained import Trained

ROWS = compare.frame(tiny.rows())
CALLS, FACTOR = [], {}


@pytest.fixture
def call(run, tiny_lab):
    CALLS.clear()
    FACTOR.update(value=0.5, fails_at=None)
    return lambda rows=ROWS, **options: run(
        rows, **{"model": tiny_lab("bert")[0], "paper_only": True, "exemplars": "none"} | options
    )


class Scaled(wuglab.Condition):
    """Its result hangs on something that no reading of its code would show."""

    def __init__(self, share=1.0):
        self.share = share

    def words(self, cell):
        CALLS.append(cell.contrast.name)
        if FACTOR.get("fails_at") == len(CALLS):
            raise InterruptedError
        factor = self.share * FACTOR["value"]
        return {name: own * factor for name, own in cell.words("trained").vectors.items()}


class Versioned(Scaled):
    version = 1


class Table(wuglab.Analysis):
    def __init__(self, make):
        self.make = make

    def tables(self, cell):
        return self.make(cell)


def factor_in(results, name="scaled"):
    contrast = results.manifest["contrasts"][0]["name"]
    own, trained = (results.vectors[f"{contrast}/{c}/noun"] for c in (name, "trained"))
    return pytest.approx(float(np.median(own / trained)))


def stored_bytes(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_same_call_twice_runs_again_and_keeps_its_folder(call):
    condition = Scaled()
    condition.log = CALLS
    first = call(conditions=condition, output="out")
    before = stored_bytes("out")
    assert call(conditions=condition, output="out").path == first.path
    assert len(CALLS) == 2 and stored_bytes("out") == before
    assert call(conditions=condition).path == call(conditions=condition).path


def test_different_results_never_overwrite_stored_ones(call):
    call(conditions=Scaled(), output="out")
    before, FACTOR["value"] = stored_bytes("out"), 0.25
    for _ in range(2):
        with pytest.raises(
            wuglab.InputError, match="the condition scaled has changed.* in .*out-2"
        ):
            call(conditions=Scaled(), output="out")
    assert stored_bytes("out") == before and not Path("out-3").exists()
    assert factor_in(wuglab.load("out-2")) == 0.25


def test_without_an_output_each_result_has_its_folder(call):
    found = [call(conditions=Scaled(share)) for share in (1, 2, 3, 2, 1)]
    assert [factor_in(results) for results in found] == [0.5, 1, 1.5, 1, 0.5]
    assert len({results.path for results in found}) == 3


def test_a_small_number_that_changes_is_no_rounding(call):
    def table(value):
        return Table(lambda cell: pd.DataFrame({"tiny": [value]}))

    first = call(analyses=table(1e-9))
    assert call(analyses=table(1.0000001e-9)).path == first.path
    assert call(analyses=table(2e-9)).table("table").tiny[0] == 2e-9


def test_a_version_is_reused_until_it_or_a_field_changes(call):
    class Child(Versioned):
        name = "versioned"

    first = call(conditions=Versioned())
    assert call(conditions=Versioned()).path == first.path and len(CALLS) == 1
    assert factor_in(call(conditions=Versioned(np.array([2.0]))), "versioned") == 1
    newer, opaque, FACTOR["value"] = Versioned(), Versioned(), 0.1
    newer.version, opaque.log = 2, logging.getLogger()
    for condition in (newer, opaque, Child()):
        assert factor_in(call(conditions=condition), "versioned") == 0.1


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "calls"), [(Scaled, 5), (Versioned, 4)])
def test_only_a_versioned_run_resumes(call, kind, calls):
    rows, FACTOR["fails_at"] = compare.frame(tiny.rows(("adj", "noun", "verb"))), 2
    with pytest.raises(InterruptedError):
        call(rows, conditions=kind(), output="out")
    call(rows, conditions=kind(), output="out")
    assert len(CALLS) == calls


def test_a_damaged_table_is_restored_only_by_the_same_results(call):
    whole = call(conditions=Scaled(), output="out").items
    Path("out/items.csv").write_text("edited")
    summary, FACTOR["value"] = Path("out/summary.csv").read_bytes(), -1
    with pytest.raises(wuglab.InputError, match="holds other results"):
        call(conditions=Scaled(), output="out")
    assert Path("out/summary.csv").read_bytes() == summary
    FACTOR["value"] = 0.5
    pd.testing.assert_frame_equal(call(conditions=Scaled(), output="out").items, whole)
    assert Path("out/items.changed.csv").read_text() == "edited"


def test_an_edited_section_reaches_the_report(tiny_lab):
    class Said(wuglab.Analysis):
        def section(self, results):
            results.summary["accuracy"] = 0.4242
            results.manifest["study"]["name"] = "spoiled"
            return wuglab.Section("Said", findings=[("What?", FACTOR["text"])])

    options = {"model": tiny_lab("bert")[0], "seeds": 2, "steps": 2, "paper_only": True}
    for FACTOR["text"] in ("At first.", "And now."):
        results = wuglab.run(ROWS, analyses=Said(), output="out", exemplars="none", **options)
    page = Path("out/report.html").read_text("utf-8")
    assert "And now." in page and "At first." not in page and "spoiled" not in page
    assert 0.4242 not in set(results.summary.accuracy)
    wuglab.load("out").verify()


def test_nothing_that_is_handed_out_can_change_the_run(call):
    class Spoiler(wuglab.Condition):
        def words(self, cell):
            for split in ("train", "dev", "test"):
                cell.items(split).sort(key=lambda item: item.sentence[::-1])
            cell.outcome("trained").margin[:] = 0
            with pytest.raises(TypeError, match="cannot be changed"):
                cell.items("test")[0].extra["frame"] = "spoiled"
            assert dataclasses.asdict(cell.items("test")[0])["extra"] == {"frame": "a"}
            start = cell.words("untrained")
            own = np.array(start.inputs)
            words = wuglab.Words(start.names, start.seeds, own)
            own[:] = 0
            return words

    rows = ROWS.assign(frame="a")
    expected, found = call(rows).items, call(rows, conditions=Spoiler()).items
    pd.testing.assert_frame_equal(found[: len(expected)], expected, atol=1e-5)
    margins = found.groupby("condition").margin.apply(list)
    assert margins["spoiler"] == pytest.approx(margins["untrained"], abs=1e-5)


def test_edits_to_stored_vectors_do_not_reach_live_words(call):
    results = call()
    expected = results.words().score("a {noun} sleeps.")
    results.vectors["noun-verb/trained/noun"][:] = 0
    pd.testing.assert_frame_equal(results.words().score("a {noun} sleeps."), expected)


def test_a_users_columns_and_index_are_kept(call):
    def tables(cell):
        counts = pd.DataFrame({"n": [1, 2]})
        return {
            "clashing": pd.DataFrame({"model": ["ridge"], "contrast": [1.5], "user_model": ["x"]}),
            "by_word": pd.DataFrame({"n": [1, 2]}, index=cell.names),
            "by_item": counts.set_axis([7, 3]),
            "nested": pd.DataFrame({"top": [["é", 1], np.ones(2)], "n": [*torch.ones(2) / 3]}),
            "stacked": pd.concat([counts, counts]),
        }

    results = call(compare.frame(tiny.rows(("adj", "noun", "verb"))), analyses=Table(tables))
    first = results.clashing.iloc[0]
    assert (first.user_user_model, first.user_contrast, first.user_model) == ("ridge", 1.5, "x")
    assert first.contrast == "adj-noun"
    assert list(results.by_word["index"][:2]) == ["adj", "noun"]
    assert list(results.by_item["index"]) == [7, 3] * 3
    assert list(results.nested.top[:2]) == ['["é", 1]', "[1.0, 1.0]"]
    assert results.nested.n[0] == pytest.approx(1 / 3)
    assert list(results.stacked) == ["model", "contrast", "n", "revision"]


@pytest.mark.parametrize("wrapped", [lambda w: {"mine": w}, lambda w: wuglab.Given(w, "mine")])
def test_live_words_keep_their_prompt_as_a_condition(call, tiny_lab, wrapped):
    words = tiny_lab("bert")[0].learn(ROWS, condition="in-context", seeds=2)
    rows = compare.items(call(conditions=wrapped(words)), "mine")
    expected = words.score(rows[["category", "sentence"]]).query("seed == 0").margin
    np.testing.assert_allclose(rows.margin, expected, atol=1e-4)
    bare = compare.items(call(conditions={"mine": words.vectors}), "mine")
    assert np.abs(bare.margin - rows.margin).max() > 0.01


def test_an_export_says_that_it_lacks_the_prompt(call):
    with pytest.warns(UserWarning, match="tested after a prompt, which no export holds"):
        call(in_context=True).export(condition="in-context")


def test_a_prompt_with_an_unknown_word_is_refused(call):
    class Prompted(wuglab.Condition):
        def words(self, cell):
            return cell.words("untrained").with_context("a {zorp} sleeps.")

    with pytest.raises(wuglab.InputError, match="'prompted': the context .* has {zorp}"):
        call(conditions=Prompted())


def test_the_methods_text_of_a_subclass_is_what_ran(call, tiny_lab):
    class Whole(Trained):
        pass

    class Five(Analogy):
        pass

    class Negated(Analogy):
        """The analogy, turned round."""

        def words(self, cell):
            return {name: -own for name, own in super().words(cell).vectors.items()}

    whole = Whole(loss="sentence")
    options = {"rates": [0.01], "selection": "last"}
    results = call(conditions=[whole, Five(words=5), Negated(words=5)], **options)
    expected = tiny_lab("bert")[0].learn(ROWS, loss="sentence", steps=6, seeds=2, **options)
    found = results.vectors["noun-verb/whole/noun"]
    np.testing.assert_allclose(found, expected.vectors["noun"], atol=1e-4)
    said = {own["name"]: own["methods"] for own in results.manifest["conditions"]}
    assert "'whole'" in said["whole"] and "every token" in said["whole"]
    assert "'five'" in said["five"] and "turned round" in said["negated"]

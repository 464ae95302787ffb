"""Bad input is named with its file, row and cure, before the slow work."""

from pathlib import Path

import pytest
import tiny

import wuglab
from wuglab.study.loading import load_study


def table(*extra, rows=None, name="s.csv"):
    return tiny.write_table(Path(name), [*(rows or tiny.rows()), *extra])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("test", "noun", "no blank here."), "no blank in the sentence"),
        (("test", "noun", "a ___ and a ___."), "2 blanks"),
        (("test", "adj", "it is ___."), "the category 'adj' has no exposure"),
        (("tset", "noun", "a ___."), "the split is 'tset'. Did you mean 'test'?"),
        (("test", "", "a ___."), "the category is empty"),
        (("test", "noun", "The big ___ sees it"), "this test sentence also stands in train"),
        (("test", "noun", "a {wug} ___."), "{wug} is in no exposure"),
        (("test", "noun", "a ___" + " dog" * 70), "the sentence is longer than the 64 tokens"),
        (("test", "noun", "a ___" + " dog" * 2000), "the sentence is longer than the limit"),
    ],
)
def test_a_faulty_row_exits_2(command, saved, row, message):
    status, out, err = command("run", table(row), "--model", saved("bert"))
    assert (status, out) == (2, "")
    assert f"s.csv, row 24: {message}" in err
    assert not Path("results").exists()


def test_check_lists_every_problem_at_once(command, saved):
    faults = ["none.", "___ ___", "a ___" + " dog" * 70]
    path = table(*(("test", "noun", sentence) for sentence in faults))
    status, out, _ = command("check", path, "--model", saved("bert"))
    assert status == 2
    assert all(f"Error: s.csv, row {n}" in out for n in (24, 25, 26))


def test_check_says_what_would_run(command, saved, study):
    status, out, _ = command("check", study, "--model", saved("bert"))
    assert status == 0
    assert "slot path" in out and "noun-verb: 2 train, 8 dev, 12 test" in out
    out = command("check", study, "--model", saved("gpt2"))[1]
    assert "full path" in out and "Estimate: about" in out and "Left out: the curve" in out
    assert not Path("results").exists()


def test_notes_reach_the_results_and_chance_stays_true(run, saved):
    added = [("test", "noun", s) for s in ("a big Ж ___ now.", "a big Ж ___ now.")]
    results = run(table(*added).absolute(), model=saved("bert"), null_draws=1)
    notes = " ".join(results.manifest["notes"])
    for expected in ("duplicate", "unbalanced test items (8 noun, 6 verb)", "unknown", "(big"):
        assert expected in notes
    assert "s.csv, row 24" in notes and str(Path.cwd()) not in notes
    items = results.items.drop_duplicates(["condition", "seed", "sentence"])
    means = items.groupby(["condition", "category"]).correct.mean()
    for row in results.summary.itertuples():
        assert (row.accuracy, row.chance) == pytest.approx((means[row.condition].mean(), 0.5), 1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lexical-catgories"], "Did you mean 'lexical-categories'?"),
        (["--set", "seedz=3"], "Did you mean 'seeds'?"),
        (["--seeds", "0"], "seeds is 0"),
        (["--contrast", "noun-vrb"], "Did you mean 'noun-verb'?"),
        (["--device", "abacus"], "no device 'abacus'"),
        (["--exemplars", "absent.csv"], "absent.csv: no such file"),
        (["--model", "./absent/folder/model"], "cannot load the model"),
    ],
)
def test_bad_options_exit_2(command, arguments, message):
    status, _, err = command("run", *arguments)
    assert status == 2
    assert message in err


def test_a_word_that_could_learn_nothing_is_an_error(run, saved):
    rows = [("train", "noun", "we saw a ___."), ("train", "verb", "we can ___.")]
    path = table(("test", "noun", "a ___ sees it."), ("test", "verb", "i ___ it."), rows=rows)
    with pytest.raises(wuglab.InputError, match="input vector of 'noun'.*could learn nothing"):
        run(path, model=saved("gpt_neox"), loss="slot")
    assert len(run(path, model=saved("gpt_neox"), loss="sentence").summary)


def test_the_english_lexicon_is_for_english_only(run, saved):
    french = [
        (split, category, f"{start} ___ {end}.")
        for category, start in (("noun", "Il a un"), ("verb", "On va"))
        for split, end in (("train", "ici"), ("test", "demain"))
    ]
    assert load_study(table(), {}).exemplars
    assert not load_study(table(), {"language": "de"}).exemplars
    results = run(table(rows=french), model=saved("bert"))
    assert list(results.summary.condition) == [
        "untrained",
        "trained",
        "analogy",
        "memory",
        "swapped",
    ]
    assert "movement, regions" in results.manifest["left_out"][0]

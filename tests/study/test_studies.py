"""Study files, the built-in studies and the authors' layout."""

import functools
import http.server
import runpy
import shutil
import threading
from collections import Counter
from pathlib import Path

import pytest
import tiny

from wuglab import InputError
from wuglab.experiment.extras import Extras
from wuglab.experiment.idle import idle_settings
from wuglab.experiment.resolution import resolve
from wuglab.study import authors
from wuglab.study.exemplars import english_exemplars
from wuglab.study.loading import load_study


def test_flags_override_the_study_file(study):
    (study / "study.yaml").write_text(
        "Stimuli: stimuli.csv\nseeds: 4\nsteps: 9\nrates: [1e-2, 1e-3]\nlanguage: no\n"
    )
    settings = load_study(study, {"seeds": 2}).settings
    assert (settings.seeds, settings.steps, settings.rates) == (2, 9, (0.001, 0.01))
    assert settings.language == "no"
    assert load_study(study, {"rates": "0.1, 0.2"}).settings.rates == (0.1, 0.2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("exemplar: x.csv", "Did you mean 'exemplars'?"),
        ("trust_remote_code: true", "cannot turn on remote code"),
        ("steps: many", "steps is 'many'"),
        ("stimuli: other.csv", "line 2: 'stimuli' is set twice"),
        ("name: a: b", "line 2"),
    ],
)
def test_faults_in_a_study_file(study, line, message):
    (study / "study.yaml").write_text(f"stimuli: stimuli.csv\n{line}\n")
    with pytest.raises(InputError, match=message):
        load_study(study, {})


def test_a_contrast_column_ties_rows_to_contrasts(tmp_path):
    rows = [(*row, "Verb-Noun") for row in tiny.rows()]
    rows += [(*row, "three") for row in tiny.rows(("adj", "noun", "verb"), dev=0)]
    path = tiny.write_table(tmp_path / "s.csv", rows, ("split", "category", "sentence", "contrast"))
    sizes = {c.name: len(c.items) for c in load_study(path, {}).contrasts}
    assert sizes == {"adj-noun-verb": 21, "noun-verb": 22}


def test_new_writes_a_sound_study_and_overwrites_nothing(command):
    assert command("new", "mine")[0] == 0
    assert not [problem for problem in load_study("mine", {}).problems if problem.fatal]
    Path("mine/stimuli.csv").write_text("edited")
    assert command("new", "mine")[0] == 2
    assert Path("mine/stimuli.csv").read_text() == "edited"


def test_lexical_categories_is_whole_and_shares_no_content_word():
    study = load_study("lexical-categories", {})
    assert study.problems == ()
    assert Counter((item.split, item.category) for item in study.items) == {
        (split, category): count
        for split, count in {"train": 1, "dev": 50, "test": 100}.items()
        for category in ("noun", "verb", "adj", "adverb")
    }


@pytest.mark.parametrize(
    "name", ["number-agreement", "french-gender", "dative-alternation", "cross-dative"]
)
def test_the_other_built_in_studies_are_sound(name):
    study = load_study(name, {})
    assert study.problems == ()
    assert "Model-written" in study.about["credit"]


def test_the_lexicon_has_only_unambiguous_open_class_forms():
    exemplars = english_exemplars(["noun", "verb", "adj", "adverb"])
    category = {exemplar.word: exemplar.category for exemplar in exemplars}
    assert len(category) == len(exemplars) > 50_000
    expected = {"children": "noun", "went": "verb", "quickly": "adverb", "happier": "adj"}
    assert expected.items() <= category.items()
    assert category.keys().isdisjoint(["that", "you", "run", "walks"])


def test_the_authors_category_order(shared):
    folder = shared / "kim-smolensky"
    study = load_study(folder, {})
    assert study.digest == authors.PAPER_DIGEST
    first = {c.name: c.split("train")[0] for c in study.contrasts}
    assert (first["adj-noun"].category, first["adj-verb"].category) == ("noun", "adj")
    assert first["adverb-noun"].category == "noun"
    assert "advn_f/mnli_finetune.txt, row 1" in str(first["adverb-noun"].where)
    assert {len(c.split("test")) for c in study.contrasts} == {200}


@pytest.fixture
def served(shared, tmp_path, monkeypatch):
    """A copy of the authors' files behind a server on loopback."""
    folder = shutil.copytree(
        shared / "kim-smolensky", tmp_path / "served", copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WUGLAB_STIMULI_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WUGLAB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield folder, server
        server.shutdown()


def test_the_stimuli_are_fetched_once(served):
    assert load_study("kim-smolensky", {}).digest == authors.PAPER_DIGEST
    served[1].shutdown()
    served[1].server_close()
    assert load_study("kim-smolensky", {}).digest == authors.PAPER_DIGEST


def test_a_changed_file_is_refused(served):
    (served[0] / "nv_f" / "mnli_finetune.txt").write_text("changed")
    with pytest.raises(InputError, match="expected hash"):
        load_study("kim-smolensky", {})


def test_offline_it_says_how_to_pass_a_folder(served, command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        assert "HF_HUB_OFFLINE is set" in command("run", "kim-smolensky")[2]
    served[1].shutdown()
    served[1].server_close()
    status, _, err = command("run", "kim-smolensky")
    assert status == 2
    assert "wuglab run FOLDER" in err


def test_cross_dative_crosses_its_factors_and_is_what_its_script_writes():
    study = load_study("cross-dative", {})
    cells = Counter(tuple(i.extra.values())[1:] for i in study.items if i.split == "train")
    assert (len(cells), set(cells.values())) == (64, {4})
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "make_cross_dative.py"))
    script["write"](Path("again.csv"), list(script["exposures"](script["CASTS"])), script["TESTS"])
    shipped = script["DATA"] / "studies" / "cross-dative" / "stimuli.csv"
    assert Path("again.csv").read_bytes() == shipped.read_bytes()


@pytest.mark.parametrize(
    ("name", "learners", "tests"),
    [
        ("chimeras", 330, 1980),
        ("chimeras-dev", 660, 3959),
        ("chimeras-all", 990, 5939),
        ("ity-ness", 0, 200),
    ],
)
def test_the_public_judgements_are_fetched_and_read(served, shared, name, learners, tests):
    for path in shared.glob(f"{name.partition('-')[0]}*/*"):
        (served[0] / path.name).write_bytes(path.read_bytes())
    study = load_study(name, {})
    assert not [problem for problem in study.problems if problem.fatal]
    assert not list(idle_settings(resolve(study, name == "ity-ness", "", Extras()), False, False))
    assert (len(study.contrasts[0].learners), len(study.contrasts[0].split("test"))) == (
        learners,
        tests,
    )


@pytest.mark.parametrize(
    "design",
    [
        "categories",
        "cross-dative",
        "argument-roles",
        "verb-alternations",
        "chimeras",
        "ity-ness",
        "plurals",
        "inflection",
    ],
)
def test_each_starter_is_sound_and_opens_in_excel(command, design):
    assert command("new", "mine", "--design", design)[0] == 0
    assert load_study("mine", {}).problems == ()
    assert Path("mine/stimuli.csv").read_bytes().startswith(b"\xef\xbb\xbfsplit")

"""The built-in pieces use only what docs/contract.md lists, so a user could have written them."""

import ast
import importlib
import inspect
import re
import sys
from pathlib import Path

import compare
import numpy as np
import pandas as pd
import pytest
import tiny
import torch

import wuglab
import wuglab.conditions

SOURCE = Path(wuglab.__file__).parent
PAGE = (Path(__file__).parents[1] / "docs" / "contract.md").read_text("utf-8")
DOCUMENTED = {name for code in re.findall(r"`(.*?)`", PAGE) for name in re.findall(r"\w+", code)}
FILES = [p for kind in ("conditions", "analyses") for p in (SOURCE / kind).glob("[!_]*.py")]
OF_STATES = {"state_directions", "state_sites", "state_shares", "state_verdicts"}
# The files that are parts of an analysis.
PARTS = {
    "accuracy": {"accuracy_report"},
    "carry_over": {"carry_over_report", "hypotheses", "factor_contrasts"},
    "carry_over_report": {"hypotheses_report"},
    "hypotheses": {"hypotheses_report", "factor_contrasts"},
    "hypotheses_report": {"factor_contrasts"},
    "interventions": {"interventions_report", *OF_STATES},
    "interventions_report": OF_STATES,
    **dict.fromkeys(OF_STATES, OF_STATES),
    "movement": {"movement_report"},
    "other_exposures": {"retraining"},
    "people": {"agreement", "people_report"},
    "people_report": {"agreement"},
    "preferences": {"preferences_report"},
}
HANDED_OVER = {"cell", "sample", "contrast", "vocabulary", "ordinary", "estimator", "run"}
MODULES = set(re.findall(r"^\| `(\w+)` \|", PAGE.partition("## The modules")[2], re.MULTILINE))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_built_in_uses_only_what_is_documented(path):
    used = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("wuglab"):
            names, (_, package, *module) = {a.name for a in node.names}, node.module.split(".")
            if package == "contract":
                assert set(module) <= MODULES
                used |= names
            else:
                assert package == "analyses" and set(module or names) <= PARTS[path.stem]
        if isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value).rpartition(".")[2].lstrip("_")
            is_module = owner in ("verdicts", "drawing", "paper", "ceiling")
            used |= {node.attr} if owner in HANDED_OVER or is_module else set()
        assert not (isinstance(node, ast.Name) and node.id == "cast")
    assert used <= DOCUMENTED


def test_the_documented_names_are_there():
    for module, text in re.findall(r"^\| `(\w+)` \|(.*)", PAGE.partition("## The mod")[2], re.M):
        names = set(re.findall(r"`(\w+)`", text))
        members = set(dir(importlib.import_module(f"wuglab.contract.{module}")))
        assert names <= members or module == "training", module


def test_help_explains_every_argument():
    calls = {name: getattr(wuglab, name) for name in wuglab.__all__}
    for kind in (wuglab.Lab, wuglab.LiveWords, wuglab.Results, wuglab.Cell, wuglab.Sample):
        methods = inspect.getmembers(kind, inspect.isfunction)
        calls |= {f"{kind.__name__}.{n}": m for n, m in methods if n in DOCUMENTED or m.__doc__}
    never_made = {"Cell", "Sample", "LiveWords", "Results", "InputError"}
    bases = {"Condition", "Analysis", "Objective", "RandomMasking"}
    for name, call in calls.items():
        if name not in never_made | bases and "._" not in name:
            arguments = set(inspect.signature(call).parameters) - {"self", "arguments"}
            arguments |= {s.argument for s in getattr(call, "declared_settings", {}).values()}
            said = set(re.findall(r"\w+", inspect.getdoc(call) or ""))
            assert arguments - {None} <= said, name


@pytest.fixture
def copied(tmp_path, monkeypatch):
    """Every built-in piece, from files of the user's own, under the name `my-NAME`."""
    for path in FILES:
        text = path.read_text("utf-8").replace("from wuglab.analyses.", "from my_")
        text = re.sub(r"from wuglab.analyses import (\w+)", r"import my_\1 as \1", text)
        (tmp_path / f"my_{path.name}").write_text(text, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)

    def copy_of(kind):
        module = importlib.import_module(f"my_{kind.__module__.rpartition('.')[2]}")
        return getattr(module, kind.__name__)(name=f"my-{kind.name}")

    yield copy_of
    for path in FILES:
        sys.modules.pop(f"my_{path.stem}", None)


@pytest.mark.parametrize("family", ["bert", "gpt_neox"])
def test_copied_conditions_give_the_same_words_and_scores(run, study, saved, copied, family):
    kinds = [k for k in wuglab.conditions.BUILT_IN if k.name != "memory" or family == "bert"]
    rows = pd.read_csv(study / "stimuli.csv")
    real = rows.category.map({"noun": "cat", "verb": "sees"})
    rows.assign(real=real).to_csv(study / "stimuli.csv", index=False)
    options = {"controls": True, "in_context": True, "robustness": False, "relearn": "real"}
    results = run(study, model=saved(family), conditions=list(map(copied, kinds)), **options)
    summary = results.summary.set_index("condition")
    for name in (kind.name for kind in kinds):
        if not name.endswith("spelled"):
            ours, theirs = (compare.stack(results, own, seed=-1) for own in (name, f"my-{name}"))
            np.testing.assert_allclose(theirs, ours, atol=1e-5, err_msg=name)
        pd.testing.assert_series_equal(
            summary.loc[f"my-{name}"], summary.loc[name], check_names=False
        )
    stops = results.stops.set_index("condition")
    assert stops.loc["my-trained"].to_numpy().tolist() == stops.loc["trained"].to_numpy().tolist()


def with_learners():
    rows = [("train", f"the {{wug}} {v} it.", "", v, "ab"[n % 2]) for n, v in enumerate(tiny.VERBS)]
    rows += [
        ("test", f"a {{wug}} fed a {n}.", f"a {{wug}} a fed big {n}.", "", "") for n in tiny.NOUNS
    ]
    table = pd.DataFrame(rows, columns=["split", "sentence", "bad", "who", "kind"])
    return table.assign(rating=np.where(table.split == "test", np.arange(len(table)) % 5, np.nan))


@pytest.mark.parametrize("design", [pytest.param("plane", marks=pytest.mark.slow), "learners"])
def test_copied_analyses_give_the_same_tables_and_findings(study, saved, copied, design):
    source, options = study, {"model": saved("bert"), "layers": True, "exposure_sets": 4}
    options |= {"interventions": True}
    kinds = wuglab.analyses.BUILT_IN
    if design == "learners":
        source, options = with_learners(), {"model": saved("gpt2"), "learners": "who"}
        options |= {"by": "kind", "human": "rating"}
        kinds = [kind for kind in kinds if not kind.switched_on_by]
    mine = [copied(kind) for kind in kinds if kind.columns]
    results = wuglab.run(source, analyses=mine, seeds=2, steps=4, quiet=True, **options)
    filled = [(own, name) for own in mine for name in own.columns if results.has(name)]
    assert len(filled) > 12
    for own, name in filled:
        pd.testing.assert_frame_equal(
            results.table(f"{own.table_name}_{name}"), results.table(name)
        )
    page = (results.path / "report.html").read_text("utf-8")
    assert "Did training leave the model intact? (my-intrusion)" in page


class Looking(wuglab.Analysis):
    def __init__(self, look):
        self.look = look

    def tables(self, cell):
        self.look(cell)
        return {}


@pytest.mark.parametrize("family", ["bert", "gpt2", "gpt_neox"])
def test_scores_gradients_and_states_are_a_stock_models(run, tiny_lab, family):
    (lab, model, tokenizer), seen = tiny_lab(family), {}
    sentences, weights = ["we {verb} a {noun} now.", "the {noun} sleeps."], torch.tensor([1.0, -2])

    def look(cell):
        seen["live"], stack = cell.live("trained"), cell.words("trained").stacked()
        with torch.enable_grad():
            vectors = cell.tensor(stack).requires_grad_()
            seen["scores"] = cell.logprobs(vectors, sentences)
            seen["gradient"] = torch.autograd.grad((seen["scores"] * weights).sum(), vectors)[0]
        seen["states"], seen["dog"] = (
            cell.states(stack, sentences[0], "noun"),
            cell.vocabulary.known("dog"),
        )

    run(
        compare.frame(tiny.rows()),
        model=lab,
        paper_only=True,
        exemplars="none",
        analyses=Looking(look),
    )
    plain = compare.plain_for(seen["live"], model, tokenizer, seed=1)
    with torch.enable_grad():
        for table in plain.tables:
            table.requires_grad_()
        expected = torch.stack([plain.token_scores(text).sum() for text in sentences])
        gradients = torch.autograd.grad((expected * weights).sum(), plain.tables)
    np.testing.assert_allclose(seen["scores"][1].detach(), expected.detach(), atol=1e-3)
    rows = [plain.id_of[name] for name in seen["live"].names]
    np.testing.assert_allclose(
        seen["gradient"][1], torch.stack([g[rows] for g in gradients], 1), atol=1e-3
    )
    ids, _ = plain.encode(sentences[0])
    states = plain.model(torch.tensor([ids]), output_hidden_states=True).hidden_states
    place = ids.index(plain.id_of["noun"])
    np.testing.assert_allclose(seen["states"][1], [h[0, place].detach() for h in states], atol=1e-4)
    (dog,) = tokenizer(" dog", add_special_tokens=False).input_ids
    np.testing.assert_array_equal(seen["dog"], [[table[dog].detach() for table in plain.tables]])
    np.testing.assert_array_equal(lab.known(["dog"]), seen["dog"])


def test_known_words_are_a_condition(run, study, saved):
    class Known(wuglab.Condition):
        def words(self, cell):
            return cell.vocabulary.known(["dog", "sees"])

    results = run(study, model=saved("bert-untied"), paper_only=True, conditions=Known())
    expected = wuglab.Lab(saved("bert-untied")).known(["dog", "sees"])
    np.testing.assert_array_equal(compare.stack(results, "known", seed=1), expected)


class Asking(wuglab.Analysis):
    def claims(self, sample):
        noise = np.random.default_rng(0).normal(size=sample.values("trained", "margin").shape)
        noise -= noise.mean()
        yield wuglab.Claim("Planted?", noise / 10 + 1, "margin")
        yield wuglab.Claim("Absent?", noise / 100, "margin")
        yield wuglab.Claim("Tiny?", noise / 1e4 + 0.01, "margin")
        yield wuglab.Claim("Unclear?", noise * 3, "margin")
        yield wuglab.Claim("Nouns?", noise / 10 + 1, "margin", where=sample.rows.category == "noun")


def test_claims_are_estimated_corrected_and_judged(study, saved):
    options = {"seeds": 4, "steps": 2, "paper_only": True, "quiet": True}
    results = wuglab.run(study, model=saved("bert"), analyses=Asking(), **options)
    table = results.asking_claims.set_index("question")
    assert table.difference["Planted?"] == pytest.approx(1)
    assert table.p_holm["Planted?"] >= 3 * table.p["Planted?"]
    page = re.sub(r"<[^>]*>|\s", "", (results.path / "report.html").read_text("utf-8"))
    for said in (
        "Planted?Yes.",
        "Absent?No.",
        "Unclear?Notshown.",
        "Nouns?Yes.",
        "Tiny?No.",
        "toosmalltomatter",
    ):
        assert said in page


class Claiming(wuglab.Analysis):
    def __init__(self, make):
        self.make = make

    def claims(self, sample):
        return self.make(sample)


def test_frequency_withholds_a_claims_yes_and_never_turns_it_round(tiny_lab):
    rows = [("test", f"the {{wug}} {v} a {n}.") for n in tiny.NOUNS for v in tiny.VERBS[:2]]
    rows = pd.DataFrame([("train", "the {wug} sees it."), *rows], columns=["split", "sentence"])
    claims = [wuglab.Claim("Up?", "hard", "logprob", over="trained")]
    claims.append(wuglab.Claim("Down?", "trained", "logprob", over="hard"))
    options = {"loss": "slot", "steps": 20, "seeds": 4, "paper_only": True, "quiet": True}
    options |= {"score": "words", "analyses": Claiming(lambda _: claims)}
    hard = wuglab.Trained(name="hard", rates=[0.05])
    results = wuglab.run(rows, model=tiny_lab("gpt2")[0], conditions=hard, **options)
    up, down = results.claiming_claims.itertuples()
    assert up.ci_low > 0 > up.beyond and down.difference == pytest.approx(-up.difference)
    page = re.sub(r"<[^>]*>|\s", "", (results.path / "report.html").read_text("utf-8"))
    assert "Up?Notshown." in page and "Down?No." in page and "frequencyalonecouldgiveit" in page


@pytest.mark.parametrize(
    "options", [{"where": np.arange(12)}, {"of": np.full((2, 12), 5.0)}, {"of": np.ones((2, 3))}]
)
def test_a_claim_that_cannot_be_read_is_refused(run, study, saved, options):
    claim = wuglab.Claim(**{"question": "Q?", "of": "trained", "outcome": "accuracy"} | options)
    with pytest.raises(wuglab.InputError, match='the claim "Q\\?" needs'):
        run(study, model=saved("bert"), paper_only=True, analyses=Claiming(lambda _: [claim]))

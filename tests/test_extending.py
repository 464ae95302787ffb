"""Conditions and analyses that a user writes in a file of their own."""

import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import wuglab

OWN = '''
from dataclasses import dataclass
import numpy as np, pandas as pd, wuglab

POWER = 1

def between(start, end, share):
    return start + share**POWER * (end - start)

@dataclass(frozen=True)
class Halfway(wuglab.Condition):
    """Part of the way from the start to the trained word."""
    share: float = 0.5
    baselines = ("untrained", "trained")

    def words(self, cell):
        start, end = cell.words("untrained").vectors, cell.words("trained").vectors
        return {name: between(start[name], end[name], self.share) for name in start}

class Norms(wuglab.Analysis):
    """We measured each vector's length."""

    def tables(self, cell):
        vectors = cell.words("trained").vectors
        norms = [np.linalg.norm(v[0]) for v in vectors.values()]
        return pd.DataFrame({"word": list(vectors), "norm": norms})

    def section(self, results):
        draw = lambda ax, rows: ax.bar(rows.word, rows.norm)
        plot = wuglab.Plot("norms", "The lengths.", draw, results.norms)
        finding = ("How <long> are they?", f"{results.norms.norm.mean():.3f}")
        return wuglab.Section("Lengths", findings=[finding], plots=[plot], tables=[results.norms])
'''
QUICK = {"seeds": 2, "steps": 4, "quiet": True, "paper_only": True}


def own(source=OWN, **settings):
    Path("own.py").write_text(source)
    names = runpy.run_path("own.py", run_name="__main__")
    return {"conditions": [names["Halfway"](**settings)], "analyses": [names["Norms"]()]}


@pytest.mark.slow
def test_they_appear_everywhere_and_the_folder_needs_no_code(three, saved):
    results = wuglab.run(three, model=saved("bert"), output="out", **own(), **QUICK)
    start, half, end = (
        results.vectors[f"adj-noun/{c}/adj"] for c in ("untrained", "halfway", "trained")
    )
    np.testing.assert_allclose(half, (start + end) / 2, atol=1e-6)
    for table in (results.summary, results.items, results.intrusion):
        assert "halfway" in set(table.condition)
    assert set(results.comparisons.query("condition == 'halfway'").baseline) == {
        "chance",
        "frequency",
        "untrained",
        "trained",
    }
    assert len(results.norms) == 6
    assert len(results.plot.norms(ax=Figure().subplots()).patches) == 2
    page = Path("out/report.html").read_text("utf-8")
    methods = page.partition('id="methods"')[2]
    assert "part of the way from the start" in methods and "We measured each vector" in methods
    assert "How &lt;long&gt; are they?" in page and "Does &#39;halfway&#39; do better" in page
    for path in ("own.py", "out/report.html", "out/figures/norms.pdf"):
        Path(path).unlink()
    subprocess.run(
        [sys.executable, "-m", "wuglab", "report", "out"], check=True, capture_output=True
    )
    assert Path("out/report.html").read_text("utf-8") == page
    assert Path("out/figures/norms.pdf").exists()
    pd.testing.assert_frame_equal(wuglab.load("out").norms, results.norms)


def test_a_dict_of_vectors_is_a_condition(run, study, saved):
    options = {"model": saved("bert"), "paper_only": True}
    first = run(study, **options)
    vectors = first.words().vectors
    results = run(study, conditions=[vectors, {"mine": vectors}], **options)
    margins = results.items.pivot(index=["seed", "item"], columns="condition", values="margin")
    np.testing.assert_allclose(margins[["given", "mine"]], margins[["trained"] * 2], atol=1e-5)
    vectors["noun"][0, 0] += 1
    assert run(study, conditions=[vectors, {"mine": vectors}], **options).path != results.path


@pytest.mark.slow
def test_an_analysis_needs_only_its_table(study, saved):
    class Seeds(wuglab.Analysis):
        """We listed the seeds."""

        def tables(self, cell):
            return {"listed": pd.DataFrame({"seed": cell.seeds, "text": "=1+1"})}

    results = wuglab.run(study, model=saved("bert"), analyses=Seeds(), **QUICK)
    assert list(results.listed.text) == ["=1+1"] * 2
    assert 'id="table-listed"' in (results.path / "report.html").read_text("utf-8")


class Named(wuglab.Condition):
    def __init__(self, name, vectors=None, baselines=()):
        self.name, self.vectors, self.baselines = name, vectors, baselines

    def words(self, cell):
        return self.vectors


class Misspelled(wuglab.Analysis):
    columns = {"own": "word norm"}

    def tables(self, cell):
        return {"own": pd.DataFrame({"word": ["a"], "nrom": [1.0]})}


@pytest.mark.parametrize(
    ("extras", "message"),
    [
        ({"conditions": [Named("trained")]}, "needs a name of its own"),
        ({"conditions": [Named("../up")]}, "needs a name of its own"),
        ({"conditions": [Named("mine", {"noun": np.zeros(32)})]}, "'mine': no vector for 'verb'"),
        ({"conditions": [Named("mine", baselines=("tarined",))]}, "Did you mean 'trained'?"),
        ({"conditions": [Named]}, "takes instances of wuglab.Condition"),
        ({"analyses": [Misspelled()]}, "lacks its column 'norm'"),
    ],
)
def test_mistakes_are_named(run, study, saved, extras, message):
    with pytest.raises(wuglab.InputError, match=message):
        run(study, model=saved("bert"), paper_only=True, **extras)


def test_a_study_file_runs_no_code(run, study):
    with (study / "study.yaml").open("a") as file:
        file.write("conditions: [own.Halfway]\n")
    with pytest.raises(wuglab.InputError, match="a study file runs no code"):
        run(study)


@pytest.mark.slow
def test_every_figure_draws_on_the_callers_axes_under_their_settings(run, three, saved):
    results = run(three, model=saved("bert"), layers=True, exposure_sets=4)
    assert {"accuracy", "plane", "movement", "learning", "layers", "abstraction"} <= set(
        dir(results.plot)
    )
    settings = {"font.size": 17, "axes.prop_cycle": matplotlib.cycler(color=["#123456"])}
    with matplotlib.rc_context(settings):
        before = dict(matplotlib.rcParams)
        for name in dir(results.plot):
            ax = Figure().subplots()
            assert getattr(results.plot, name)(ax=ax) is ax
            assert ax.has_data() and ax.figure.axes == [ax]
            assert ax.xaxis.label.get_fontsize() == 17
        assert dict(matplotlib.rcParams) == before
        ax = results.plot.accuracy(ax=Figure().subplots(), contrast="adj-verb")
        assert matplotlib.colors.to_hex(ax.lines[0].get_color()) == "#123456"
    own_rows = results.summary.query("contrast == 'adj-verb'")
    assert (ax.get_title(), list(ax.lines[0].get_xdata())) == ("adj-verb", list(own_rows.accuracy))
    axes = results.plot.plane(ax=Figure().subplots(1, 3))
    assert [ax.get_title() for ax in axes] == ["adj-noun", "adj-verb", "noun-verb"]
    assert axes[0].get_aspect() == 1

"""The docs' examples run, and the reference is whole."""

import re
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import wuglab
from wuglab import analyses
from wuglab.study.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").rglob("*.md")]


def examples(page):
    names = {"__name__": "__main__"}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(code, names)
    return names


@pytest.mark.real
def test_the_readmes_examples(capsys):
    assert examples("README.md")["words"].names == ("wug",)
    assert "instrument" in capsys.readouterr().out
    exposures = ["She put a {wug} in the basket.", "She poured too much {blick} into the bowl."]
    words = wuglab.Lab().learn(exposures)
    scores = words.score(["How much {blick} is left?", "How much {wug} is left?"])
    blick, wug = scores.logprob.to_numpy().reshape(2, -1)
    assert (blick > wug).all()


@pytest.mark.real
def test_the_python_page():
    results = examples("docs/python.md")["results"]
    assert "partway" in set(results.summary.condition)
    assert (results.distance.distance > 0).all()
    assert list(results.distance_claims.outcome) == ["margin"]


@pytest.mark.real
def test_the_page_on_asking():
    assert list(examples("docs/asking.md")["table"].word[:4:2]) == ["He", "the"]


@pytest.mark.real
def test_the_page_on_interventions():
    margins = examples("docs/interventions.md")["table"].groupby("edit").margin.mean()
    assert margins["plural"] < 0 < min(margins["none"], margins["random"])


@pytest.mark.real
def test_the_tutorial(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    shown = str(nbclient.execute(nbformat.read(ROOT / "docs" / "tutorial.ipynb", 4)).cells[11:])
    for expected in ('<bdi dir="ltr">partway', "<td>milk</td>", "image/png", "blick ["):
        assert expected in shown


def test_the_reference_has_every_setting_and_column():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    settings, _, tables = (
        dict(re.findall(r"^\| `(\w+)` \|(.*)", part, re.MULTILINE))
        for part in text.partition("## The results folder")
    )
    assert Settings.model_fields.keys() <= settings.keys()
    for analysis in analyses.BUILT_IN:
        for table, columns in analysis.columns.items():
            assert re.findall(r"`(\w+)`", tables[table]) == columns.split()


def test_links_lead_somewhere_and_measured_tables_are_filled():
    for page in PAGES:
        text = page.read_text("utf-8")
        assert not re.search(r"measured: \S+ -->\n<!--", text), page.name
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]
            assert not anchor or anchor in anchors, f"{page.name}: #{anchor}"

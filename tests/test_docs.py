"""The docs' examples run, and the reference is whole."""

import re
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

from wuglab.results.tables import COLUMNS
from wuglab.study.settings import Settings

ROOT = Path(__file__).parents[1]


@pytest.mark.real
def test_the_readmes_python_example():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    exec(code, names := {})
    assert names["results"].accuracy_table().loc["trained", "noun-verb"] > 0.7


@pytest.mark.real
def test_the_tutorial(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    notebook = nbclient.execute(nbformat.read(ROOT / "docs" / "tutorial.ipynb", 4))
    assert "plane-only" in notebook.cells[3].outputs[-1].data["text/html"]
    assert "blick [" in "".join(output.get("text", "") for output in notebook.cells[-1].outputs)


def test_the_reference_has_every_setting_and_column():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `(\w+)` \|(.*)", text, re.MULTILINE))
    assert Settings.model_fields.keys() <= rows.keys()
    for table, columns in COLUMNS.items():
        assert re.findall(r"`(\w+)`", rows[table]) == columns[2:-1]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"

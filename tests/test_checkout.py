"""A fresh clone, on other people's machines."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_on_windows_changes_no_stored_file():
    shutil.copy(ROOT / ".gitattributes", ".")
    Path("items.csv").write_bytes(b"a\nb\n")
    for command in ("init -q", "add .", "checkout-index -a --prefix=again/"):
        subprocess.run(["git", "-c", "core.autocrlf=true", *command.split()], check=True)
    assert Path("again/items.csv").read_bytes() == b"a\nb\n"


@pytest.mark.parametrize(
    ("version", "machine", "message"),
    [((3, 10, 9), "arm64", "needs Python 3.11 or later"), ((3, 12, 0), "x86_64", "Intel Macs")],
)
def test_a_python_that_cannot_run_it_is_told_so(version, machine, message, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=message):
        patch.setattr("platform.system", lambda: "Darwin")
        patch.setattr("platform.machine", lambda: machine)
        patch.setattr(sys, "version_info", version)
        runpy.run_path(str(ROOT / "scripts" / "check_python.py"))

"""The source of this checkout, and that of the release that it is compared with."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import HERE, environment_for

RELEASE = "b23494b"
LABELS = {"checkout": "This checkout", "release": f"`{RELEASE}`"}


def source_of(version: str) -> Path:
    """A folder for PYTHONPATH, under which a process is known to import that version."""
    source = {"checkout": HERE.parent / "src"}.get(version) or _extract(RELEASE)
    asking = (sys.executable, "-c", "import wuglab; print(wuglab.__file__)")
    found = subprocess.check_output(asking, env=environment_for(source), text=True).strip()
    assert Path(found).is_relative_to(source), f"wuglab came from {found}, and not from {source}"
    return source


def _extract(commit: str) -> Path:
    folder = Path(tempfile.mkdtemp(dir=".")).resolve()
    archive = subprocess.check_output(("git", "archive", commit, "src"), cwd=HERE.parent)
    subprocess.run(("tar", "-x", "-C", folder), input=archive, check=True)
    # An installed release has its bytecode, so no timed process should have to compile it.
    subprocess.run((sys.executable, "-m", "compileall", "-q", folder), check=True)
    return folder / "src"

"""Which code is running, so that no other code's numbers are taken for its own."""

from functools import cache
from importlib import metadata
from pathlib import Path

from wuglab import files
from wuglab.seeding import digest

_PACKAGES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "pandas")


def package_versions() -> dict[str, str]:
    """Of the libraries that numbers depend on. None is imported."""
    return {name: metadata.version(name) for name in _PACKAGES}


@cache
def code_hash() -> str:
    """Of wuglab's own source too, since two checkouts may have one version."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return digest([list(map(files.file_hash, sources)), package_versions()])

"""Teach a frozen language model a made-up word, test it, and see where its vector went."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wuglab.errors import InputError

__version__ = "0.3.0"

if TYPE_CHECKING:
    from wuglab.analyses.base import Analysis
    from wuglab.conditions.base import Condition
    from wuglab.conditions.given import Given
    from wuglab.lab import Lab
    from wuglab.live import LiveWords
    from wuglab.report.publish import rebuild_report
    from wuglab.report.sections import Finding, Plot, Section
    from wuglab.results.stored import Results, load
    from wuglab.runner import check, download, run
    from wuglab.study.scaffold import new
    from wuglab.sweeps.slurm import Cluster
    from wuglab.sweeps.sweeper import sweep
    from wuglab.treebank.builder import build
    from wuglab.words import Words

# Imported on first use, so that `import wuglab` and `wuglab --help` load no torch.
_HOMES = {
    "Analysis": "analyses.base",
    "Cluster": "sweeps.slurm",
    "Condition": "conditions.base",
    "Finding": "report.sections",
    "Given": "conditions.given",
    "Lab": "lab",
    "LiveWords": "live",
    "Plot": "report.sections",
    "Results": "results.stored",
    "Section": "report.sections",
    "Words": "words",
    "build": "treebank.builder",
    "check": "runner",
    "download": "runner",
    "load": "results.stored",
    "new": "study.scaffold",
    "rebuild_report": "report.publish",
    "run": "runner",
    "sweep": "sweeps.sweeper",
}

__all__ = [
    "Analysis",
    "Cluster",
    "Condition",
    "Finding",
    "Given",
    "InputError",
    "Lab",
    "LiveWords",
    "Plot",
    "Results",
    "Section",
    "Words",
    "build",
    "check",
    "download",
    "load",
    "new",
    "rebuild_report",
    "run",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wuglab' has no attribute {name!r}")
    return getattr(import_module(f"wuglab.{_HOMES[name]}"), name)

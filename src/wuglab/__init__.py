"""Teach a frozen language model a made-up word, test it, and see where its vector went."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wuglab.errors import InputError
from wuglab.version import __version__

if TYPE_CHECKING:
    from wuglab.api.lab import Lab
    from wuglab.api.results import Results, load, rebuild_report
    from wuglab.api.runner import check, download, run
    from wuglab.conditions import *  # noqa: F403
    from wuglab.contract import *  # noqa: F403
    from wuglab.contract.objective import Batch, CrossEntropy, Objective, RandomMasking
    from wuglab.contract.sections import Finding, Plot, Section
    from wuglab.edits import Edit
    from wuglab.report.plots import plot_surprisal
    from wuglab.study.scaffold import new
    from wuglab.sweeps.slurm import Cluster
    from wuglab.sweeps.sweeper import sweep
    from wuglab.treebank.builder import build

# Imported on first use, so that `import wuglab` and `wuglab --help` load no torch.
_NAMES = {
    "api.lab": "Lab",
    "api.results": "Results load rebuild_report",
    "api.runner": "check download run",
    "conditions": "Analogy Centroid Exemplar InContext InContextSpelled Known Memory NoPrompt "
    "NoPromptSpelled PlaneOnly PlaneRemoved RandomPlane Region Shuffled Swapped Trained Untrained",
    "contract": "Analysis Cell Claim Condition Given LiveWords Sample Words",
    "contract.objective": "Batch CrossEntropy Objective RandomMasking",
    "contract.sections": "Finding Plot Section",
    "edits": "Edit",
    "report.plots": "plot_surprisal",
    "study.scaffold": "new",
    "sweeps.slurm": "Cluster",
    "sweeps.sweeper": "sweep",
    "treebank.builder": "build",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("analyses", "contract"):
        return import_module(f"wuglab.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'wuglab' has no attribute {name!r}")
    return getattr(import_module(f"wuglab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "analyses", "contract", "__version__"]

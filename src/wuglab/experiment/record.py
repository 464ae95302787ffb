"""What the manifest says of a run."""

import platform
from importlib import metadata
from typing import Any

from wuglab import __version__
from wuglab.conditions.base import Condition
from wuglab.described import Described
from wuglab.errors import describe
from wuglab.experiment.outline import left_out
from wuglab.experiment.plan import ContrastPlan, Plan
from wuglab.plain_data import Opaque, PlainData
from wuglab.results.identity import identity_of, study_record
from wuglab.results.manifest import Manifest
from wuglab.seeding import digest

_PACKAGES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "pandas")
_LISTED_LEARNERS = 3  # exposures.csv has them all.


def manifest_for(plan: Plan) -> Manifest:
    """People pass results on, so nothing here holds a path."""
    model, settings, extras = plan.model, plan.settings, plan.extras
    pieces: dict[str, Described] = {f"condition {own.name}": own for own in extras.conditions}
    pieces |= {f"analysis {own.name}": own for own in extras.analyses}
    return {
        "kind": "run",
        "study": study_record(plan.study),
        "settings": settings.shareable() | {"model": model.name},
        "model": {
            "name": settings.label,
            "revision": settings.revision,
            "commit": model.commit,
            "files": model.weight_hashes if model.snapshot else {},
            **model.identity,
            "sample_hash": model.sample_hash,
            "probe_score": round(model.network.probe_score, 4),
            "kind": "causal" if model.causal else "masked",
            "tied": model.network.tied,
            "dim": model.network.dim,
            "output_bias": plan.setup.scorer.bias,
        },
        "path": plan.path,
        "device": str(model.network.device),
        "packages": {"wuglab": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in _PACKAGES},
        "ordinary_text": plan.study.ordinary.description,
        "contrasts": [_contrast_record(plan, part) for part in plan.contrasts],
        "conditions": [_condition_record(condition) for condition in plan.conditions],
        "analyses": [_record(analysis) for analysis in plan.analyses],
        "notes": describe(plan.problems, folders=False),
        "left_out": list(left_out(plan)),
        "identity": identity_of(plan.study, settings) | model.identity | {"own": list(pieces)},
        "fingerprints": {"model": model.computation_hash}
        | {name: _fingerprint(piece) for name, piece in pieces.items()},
    }


def _fingerprint(piece: Described) -> str | None:
    """Of its version and fields. None unless both are known, since code cannot be hashed soundly.
    A subclass has other code, so it does not inherit a version."""
    declared = {**vars(type(piece)), **vars(piece)}
    if not piece.is_built_in and ("version" not in declared or piece.version is None):
        return None
    slots = getattr(piece, "__slots__", ())
    fields = vars(piece) | {name: getattr(piece, name, None) for name in slots}
    said = (piece.version, _record(piece), getattr(piece, "baselines", ()))
    try:
        return digest([type(piece).__qualname__, PlainData().of((said, fields))])
    except Opaque:
        return None


def _record(piece: Described) -> dict[str, Any]:
    return {"name": piece.name, "description": piece.description, "methods": piece.methods()}


def _condition_record(condition: Condition) -> dict[str, Any]:
    own = {key: getattr(condition, key) for key in ("question", "is_null")}
    return _record(condition) | own | {"baselines": list(condition.baselines)}


def _contrast_record(plan: Plan, part: ContrastPlan) -> dict[str, Any]:
    contrast, cell = part.contrast, plan.first_cell(part)
    listed, tests = {"", *contrast.learners[:_LISTED_LEARNERS]}, contrast.split("test")
    exposures = [item for item in contrast.split("train") if item.learner in listed]
    example = cell.items("test")[0]
    return {
        "name": contrast.name,
        "categories": list(contrast.categories),
        "words": list(cell.names),
        "word_of": dict(cell.contrast.word_of),
        "exposures": [[item.category, item.sentence] for item in exposures],
        "example": {
            k: getattr(example, k) for k in ("category", "sentence", "bad", "probe", "context")
        },
        "n_learners": len(contrast.learners),
        "n_exposures": len(contrast.split("train")),
        "n_dev": len(cell.items("dev")),
        "dev_unpaired": any(item.kind == "unpaired" for item in cell.items("dev")),
        "n_pairs": sum(item.kind == "pair" for item in tests),
        "n_blanks": sum(item.is_choice for item in tests),
        "n_unpaired": sum(item.kind == "unpaired" for item in tests),
        "n_probes": sum(item.kind == "probe" for item in tests),
        "n_exemplars": cell.exemplars.counts.tolist() if cell.exemplars else [],
    }

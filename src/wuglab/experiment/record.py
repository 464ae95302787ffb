"""What the manifest says of a run."""

import platform
from importlib import metadata
from typing import Any

from wuglab import __version__
from wuglab.errors import describe
from wuglab.experiment.plan import Job, Plan
from wuglab.learning.engine import output_bias
from wuglab.results.manifest import Manifest, identity_of, study_record
from wuglab.seeding import digest

_PACKAGES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "pandas")


def manifest_for(plan: Plan) -> Manifest:
    model, settings = plan.model, plan.settings
    hashes = {"weights_hash": model.digest, "tokenizer_hash": digest(model.tokens.backend.to_str())}
    return {
        "kind": "run",
        "study": study_record(plan.study),
        "settings": settings.model_dump(mode="json"),
        "model": {
            "name": model.name,
            "revision": settings.revision,
            "commit": model.commit,
            **hashes,
            "kind": "causal" if model.tokens.causal else "masked",
            "tied": model.network.tied,
            "dim": model.network.dim,
            "output_bias": output_bias(model, settings),
        },
        "path": plan.path,
        "device": str(model.network.device),
        "packages": {"wuglab": __version__, "python": platform.python_version()}
        | {n: metadata.version(n) for n in _PACKAGES},
        "contrasts": [_contrast_record(job) for job in plan.jobs],
        "notes": describe(plan.problems, folders=False),
        "left_out": list(plan.left_out),
        "identity": identity_of(plan.study, settings) | hashes,
    }


def _contrast_record(job: Job) -> dict[str, Any]:
    contrast, known = job.contrast, job.exemplars
    return {
        "name": contrast.name,
        "categories": list(contrast.categories),
        "words": list(contrast.words),
        "exposures": [[item.category, item.sentence] for item in contrast.split("train")],
        "n_dev": len(job.prompts.items("dev")),
        "n_pairs": sum(bool(item.bad) for item in contrast.split("test")),
        "n_blanks": sum(item.is_choice for item in contrast.split("test")),
        "n_exemplars": known.counts.tolist() if known else [],
    }

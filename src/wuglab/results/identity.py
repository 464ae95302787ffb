"""A run is its identity. Equal identities resume, and others are refused with the difference."""

from typing import Any

from wuglab import files
from wuglab.models.spec import ModelSpec
from wuglab.seeding import digest
from wuglab.study import authors
from wuglab.study.design import Study
from wuglab.study.settings import PATHS, Settings
from wuglab.version import __version__


def study_record(study: Study) -> dict[str, Any]:
    papers = study.digest == authors.PAPER_DIGEST
    return {
        "name": study.name,
        **{
            key: text or (authors.ABOUT[key] if papers else "") for key, text in study.about.items()
        },
        "stimuli_hash": study.digest,
        "papers_stimuli": papers,
    }


def identity_of(study: Study, settings: Settings) -> dict[str, Any]:
    """All but the model's files that decides the numbers.

    The device and the batch size are left out, so that a run can resume on other hardware.
    """
    identity = settings.model_dump(mode="json", exclude={"device", "batch_size", *PATHS})
    start = files.user_path(settings.init_file or "")
    return identity | {
        "model": ModelSpec(settings.model).label,
        "wuglab": __version__,
        "contrasts": [contrast.name for contrast in study.contrasts],
        "stimuli_hash": study.digest,
        "exemplars_hash": digest(study.exemplars),
        "ordinary_text_hash": digest(study.ordinary.sentences or study.ordinary.prompts),
        "init_file_hash": files.file_hash(start) if start.is_file() else None,
    }


def differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """Keys that end in `_hash` stand for whole files."""
    if stored.get("wuglab") != wanted["wuglab"]:
        return [f"they are from wuglab {stored.get('wuglab')}, and this is {wanted['wuglab']}"]
    changes = []
    for key in (key for key in stored | wanted if stored.get(key) != wanted.get(key)):
        if key.endswith("_hash"):
            what = "changed" if key in stored and key in wanted else "is in only one of the two"
            changes.append(f"the {key.removesuffix('_hash').replace('_', ' ')} {what}")
        elif key == "own":
            there, here = (", ".join(run.get(key, ())) or "none" for run in (stored, wanted))
            changes.append(f"your own pieces are {there} there, and {here} here")
        else:
            there, here = ("unset" if v is None else v for v in (stored.get(key), wanted.get(key)))
            changes.append(f"{key} is {there} there and {here} here")
    return changes

"""The models and revisions that a sweep or a download names."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from wuglab.study.settings import Settings


class ModelVersion(NamedTuple):
    model: str
    revision: str | None

    def __str__(self) -> str:
        return f"{self.model}@{self.revision}" if self.revision else self.model


def model_versions(
    settings: Settings, models: Sequence[str], revisions: Sequence[str]
) -> list[ModelVersion]:
    """Each model at each revision. `NAME@REVISION` names one version alone."""
    versions = []
    revisions = [revisions] if isinstance(revisions, str) else revisions
    for typed in map(
        str, [models] if isinstance(models, str | os.PathLike) else models or [settings.model]
    ):
        name, _, revision = typed.rpartition("@")
        if name and not Path(typed).exists():
            versions.append(ModelVersion(name, revision))
        else:
            pinned = settings.revision if typed == settings.model else None
            versions += [ModelVersion(typed, r) for r in revisions] or [ModelVersion(typed, pinned)]
    return list(dict.fromkeys(versions))

"""Which model to load, and how."""

from dataclasses import dataclass
from pathlib import Path, PurePath

from wuglab import files

DEFAULT_MODEL = "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class ModelSpec:
    name: str = DEFAULT_MODEL  # On the hub, or a folder.
    revision: str | None = None
    device: str = "auto"
    dtype: str = "float32"
    trust_remote_code: bool = False

    @property
    def folder(self) -> Path | None:
        path = files.user_path(self.name)
        return path if path.is_dir() else None

    @property
    def source(self) -> str:
        """What `transformers` is asked for."""
        return str(self.folder or self.name)

    @property
    def label(self) -> str:
        """The name in results, which people pass on. Of a folder it is the last part alone."""
        if self.folder:
            return self.folder.resolve().name
        path = PurePath(self.name)
        on_hub = len(path.parts) <= 2 and not path.anchor and not self.name.startswith((".", "~"))
        return self.name if on_hub else path.name

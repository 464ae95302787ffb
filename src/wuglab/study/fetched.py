"""Built-in studies whose public files are fetched once, at a pinned commit."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wuglab import files
from wuglab.errors import InputError
from wuglab.study import judgements

_HASHES = Path(__file__).parent / "data" / "hashes"


@dataclass(frozen=True)
class _Public:
    repository: str
    commit: str
    folder: str
    # Writes a study from the fetched files. None if they are one as they are.
    convert: Callable[[Path, Path], None] | None = None


STUDIES = {
    "kim-smolensky": _Public(
        "kanishkamisra/minimal-category-abstraction",
        "3c62d810a68a76b87988a093b2092cc98bba9e26",
        "data/kimsmol",
    ),
    "chimeras": _Public(
        "minimalparts/nonce2vec",
        "d2393e36523ab69f11194eea0d175579695ec65b",
        "nonce2vec/resources",
        judgements.write_chimeras,
    ),
    "ity-ness": _Public(
        "valentinhofmann/llms-adjective-nominalization",
        "73960557a379d7b635062fbe445a05691560f362",
        "data",
        judgements.write_ity_ness,
    ),
}


def fetch_study(name: str) -> Path:
    """The study's folder in the cache."""
    source = _fetch(name)
    if (convert := STUDIES[name].convert) is None:
        return source
    study = files.cache_folder() / "studies" / name
    convert(source, study)
    return study


def _fetch(name: str) -> Path:
    """Each file is checked against its hash."""
    import pooch

    public = STUDIES[name]
    default = f"https://raw.githubusercontent.com/{public.repository}/{public.commit}"
    url = os.environ.get("WUGLAB_STIMULI_URL", f"{default}/{public.folder}").rstrip("/") + "/"
    store = pooch.create(path=files.cache_folder() / "stimuli" / name, base_url=url)
    store.load_registry(_HASHES / f"{name}.sha256")
    pooch.get_logger().setLevel("WARNING")
    offline = os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")
    then = f"copy its files into {store.abspath}"
    by_hand = (
        f"Download {public.folder} from github.com/{public.repository} on a connected machine, "
        f"and {then if public.convert else 'pass that folder: wuglab run FOLDER'}"
    )
    for file, wanted in store.registry.items():
        path = store.abspath / file
        if path.exists() and files.file_hash(path) == wanted:
            continue
        if offline:
            raise InputError(f"{name} is not cached, and HF_HUB_OFFLINE is set. {by_hand}")
        try:
            store.fetch(file)
        except ValueError:
            raise InputError(f"{url}{file} does not have the expected hash. {by_hand}") from None
        except OSError as error:
            cause = type(error).__name__
            raise InputError(f"cannot fetch {url}{file} ({cause}). {by_hand}") from None
    return Path(store.abspath)

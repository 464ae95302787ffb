"""The stimuli of Kim & Smolensky (2021), in the folder layout of Misra & Kim's repository."""

import os
from pathlib import Path

from wuglab import files
from wuglab.errors import InputError, Place, Problem
from wuglab.study.design import Item
from wuglab.study.markup import normalise
from wuglab.study.stimuli import usable
from wuglab.study.tables.layout import MAX_MB

NAME = "kim-smolensky"
CREDIT = (
    "Stimuli of Kim & Smolensky (2021), drawn from MultiNLI, as released by Misra & Kim (2023)."
)
# `Study.digest` of the paper's stimuli, by which a run knows to show the paper's table.
PAPER_DIGEST = "87fdf9e376722a3c95a68cb2e3e88c8b3ac9d97d2de9f8860e18521bf7699b52"
_REPOSITORY = "kanishkamisra/minimal-category-abstraction"
_COMMIT = "3c62d810a68a76b87988a093b2092cc98bba9e26"
_HASHES = Path(__file__).parent / "data" / "kim-smolensky.sha256"

# A folder's name does not give the order of ctg0 and ctg1.
_FOLDERS = {
    "adjadv": ("adj", "adverb"),
    "adjn": ("noun", "adj"),
    "adjv": ("adj", "verb"),
    "advn": ("noun", "adverb"),
    "advv": ("adverb", "verb"),
    "nv": ("noun", "verb"),
}


def contrast_folders(folder: Path) -> list[Path]:
    """The folders of the authors' layout in `folder`, which may itself be one."""
    candidates = [*sorted(folder.iterdir()), folder]
    return [p for p in candidates if p.is_dir() and any(p.glob("[!.]*_finetune.txt"))]


def read_authors(
    folder: Path, test_set: str, encoding: str | None, problems: list[Problem]
) -> list[Item]:
    items: list[Item] = []
    for place in contrast_folders(folder):
        categories = _FOLDERS.get(place.resolve().name.split("_")[0])
        if categories is None:
            raise InputError(
                f"{place}: the name does not say which categories it holds. "
                f"Name it one of {', '.join(f'{name}_f' for name in _FOLDERS)}, or use a table."
            )
        exposures, *others = sorted(place.glob("[!.]*_finetune.txt"))
        if others:
            raise InputError(
                f"{place}: holds both {exposures.name} and {others[0].name}. Keep one."
            )
        lines = _lines(exposures, encoding, problems)
        if len(lines) != 2:
            raise InputError(f"{exposures}: {len(lines)} lines. It needs one for each category.")
        rows = [("train", category, line) for category, line in zip(categories, lines, strict=True)]
        prefix = exposures.name.removesuffix("_finetune.txt")
        for split, kind in (("dev", "different"), ("test", test_set)):
            for n, category in enumerate(categories):
                path = place / f"{prefix}_{kind}_ctg{n}_{split}.txt"
                if split == "test" or path.exists():
                    rows += [(split, category, line) for line in _lines(path, encoding, problems)]
        name = "-".join(sorted(categories))
        for split, category, (where, sentence) in rows:
            items.append(
                Item(len(items) + 1, split, category, sentence, contrast=name, where=where)
            )
    return usable(items, problems)


def _lines(path: Path, encoding: str | None, problems: list[Problem]) -> list[tuple[Place, str]]:
    lines = enumerate(files.read_text(path, MAX_MB, encoding, problems).split("\n"), 1)
    return [(Place(path, n), normalise(line)) for n, line in lines if line.strip()]


def fetch_authors() -> Path:
    """The cached folder of the authors' files, fetched and checked against their hashes."""
    import pooch

    default = f"https://raw.githubusercontent.com/{_REPOSITORY}/{_COMMIT}/data/kimsmol"
    url = os.environ.get("WUGLAB_STIMULI_URL", default).rstrip("/") + "/"
    store = pooch.create(path=files.cache_folder() / "stimuli" / NAME, base_url=url)
    store.load_registry(_HASHES)
    pooch.get_logger().setLevel("WARNING")
    offline = os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")
    by_hand = (
        f"Download data/kimsmol from github.com/{_REPOSITORY} on a connected machine, "
        "and pass that folder: wuglab run FOLDER"
    )
    for name, wanted in store.registry.items():
        path = store.abspath / name
        if path.exists() and pooch.file_hash(str(path)) == wanted:
            continue
        if offline:
            raise InputError(f"{NAME} is not cached, and HF_HUB_OFFLINE is set. {by_hand}")
        try:
            store.fetch(name)
        except ValueError:
            raise InputError(f"{url}{name} does not have the expected hash. {by_hand}") from None
        except OSError as error:
            raise InputError(
                f"cannot fetch {url}{name} ({type(error).__name__}). {by_hand}"
            ) from None
    return Path(store.abspath)

"""The stimuli of Kim & Smolensky (2021), in the folder layout of Misra & Kim's repository."""

from pathlib import Path

from wuglab import files
from wuglab.errors import InputError, Place, Problem
from wuglab.study.design import Item, Kind
from wuglab.study.markup import normalise
from wuglab.study.rows import usable
from wuglab.study.tables.layout import MAX_MB

ABOUT = {
    "question": "Does one sentence teach a word's part of speech, and by way of known words?",
    "citation": "Misra & Kim (2023), “Abstraction via exemplars?”, arXiv:2312.03708",
    "credit": "Stimuli of Kim & Smolensky (2021), drawn from MultiNLI, as released by Misra & Kim "
    "(2023).",
}
# `Study.digest` of the paper's stimuli, by which a run knows to show the paper's table.
PAPER_DIGEST = "87fdf9e376722a3c95a68cb2e3e88c8b3ac9d97d2de9f8860e18521bf7699b52"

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
            raise InputError(f"{place}: has both {exposures.name} and {others[0].name}. Keep one.")
        lines = _lines(exposures, encoding, problems)
        if len(lines) != 2:
            raise InputError(f"{exposures}: {len(lines)} lines. It needs one for each category.")
        rows = [("train", category, line) for category, line in zip(categories, lines, strict=True)]
        prefix = exposures.name.removesuffix("_finetune.txt")
        for split, likeness in (("dev", "different"), ("test", test_set)):
            for n, category in enumerate(categories):
                path = place / f"{prefix}_{likeness}_ctg{n}_{split}.txt"
                if split == "test" or path.exists():
                    rows += [(split, category, line) for line in _lines(path, encoding, problems)]
        name = "-".join(sorted(categories))
        for split, category, (where, sentence) in rows:
            kind: Kind = "exposure" if split == "train" else "choice"
            number = len(items) + 1
            items.append(Item(number, split, kind, category, sentence, contrast=name, where=where))
    return usable(items, problems)


def _lines(path: Path, encoding: str | None, problems: list[Problem]) -> list[tuple[Place, str]]:
    lines = enumerate(files.read_text(path, MAX_MB, encoding, problems).split("\n"), 1)
    return [(Place(path, n), normalise(line)) for n, line in lines if line.strip()]

"""Derive the English exemplar lexicon.

    apt-get install wordnet-base
    pip install lemminflect==0.2.3 wordfreq==3.1.1
    PYTHONPATH=src python scripts/make_lexicon.py /usr/share/wordnet

A form is kept if WordNet and LemmInflect together give it exactly one open class, its lemma
is a common word of that class in WordNet, and it is no function word. Credits and licences
are in english-lexicon.LICENSE, beside the output.
"""

import csv
import re
import sys
from pathlib import Path

import lemminflect
import wordfreq

from wuglab.study.english import FUNCTION_WORDS

OUTPUT = Path(__file__).parents[1] / "src/wuglab/study/data/english-lexicon.csv"
FILES = {"noun": "noun", "verb": "verb", "adj": "adj", "adverb": "adv"}
TAGS = {"NOUN": "noun", "VERB": "verb", "ADJ": "adj", "ADV": "adverb"}
# Regular endings, to find readings that LemmInflect does not list.
ENDINGS = {
    "noun": [("s", ""), ("ies", "y")],
    "verb": [("s", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e")],
}


def entries(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text().splitlines() if not line.startswith(" ")]


def read_wordnet(folder: Path, part: str) -> dict[str, bool]:
    """Each lemma, and whether its first sense is written in lower case, unlike a name's."""
    spellings = {
        fields[0]: {
            re.sub(r"\(.*", "", word) for word in fields[4 : 4 + 2 * int(fields[3], 16) : 2]
        }
        for fields in entries(folder / f"data.{part}")
    }
    return {
        fields[0]: fields[0] in spellings[fields[-int(fields[2])]]
        for fields in entries(folder / f"index.{part}")
    }


def main(folder: Path) -> None:
    wordnet = {category: read_wordnet(folder, part) for category, part in FILES.items()}
    irregular = {c: {f[0] for f in entries(folder / f"{part}.exc")} for c, part in FILES.items()}
    rows = []
    for rank, word in enumerate(wordfreq.iter_wordlist("en", "large"), 1):
        if not re.fullmatch("[a-z]{3,}", word) or word in FUNCTION_WORDS:
            continue
        lemmas = {
            TAGS.get(tag, tag): found[0] for tag, found in lemminflect.getAllLemmas(word).items()
        }
        lemmas = {c: word for c in FILES if word in wordnet[c]} | lemmas
        readings = set(lemmas) | {c for c in FILES if word in irregular[c]}
        for category, endings in ENDINGS.items():
            stems = [word.removesuffix(end) + add for end, add in endings if word.endswith(end)]
            if not word.endswith("ss") and any(wordnet[category].get(stem) for stem in stems):
                readings.add(category)
        if len(readings) == len(lemmas) == 1:
            ((category, lemma),) = lemmas.items()
            if category in FILES and wordnet[category].get(lemma) and lemma not in FUNCTION_WORDS:
                rows.append((category, word, lemma, rank))
    with OUTPUT.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [("category", "word", "lemma", "rank"), *rows]
        )
    print(f"{len(rows)} forms")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Studies made from published files of people's judgements."""

import json
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import ftfy
import pandas as pd
import yaml

from wuglab import files
from wuglab.csvs import write_for_editing

_CHIMERAS = {
    "question": "Does a word get the meaning that people give it, from a few sentences?",
    "citation": "Lazaridou, Marelli & Baroni (2017), “Multimodal word meaning induction from "
    "minimal exposure to natural text”, Cognitive Science 41(S4), 677–705",
    "credit": "Sentences and people's ratings of Lazaridou, Marelli & Baroni (2017), as released "
    "with nonce2vec (Herbelot & Baroni 2017), and the dev trials with à la carte (Khodak et al. "
    "2018).",
    "learners": "trial",
    "probe": "probe",
    "human": "rating",
    "by": ["sentences"],
}
_ITY_NESS = {
    "question": "Does a made-up adjective take -ity or -ness, and as it does for people?",
    "citation": "Hofmann, Weissweiler, Mortensen, Schütze & Pierrehumbert (2025), “Derivational"
    " morphology reveals analogical generalization in large language models”, "
    "arXiv:2411.07990",
    "credit": "Nonce adjectives and people's choices of Hofmann, Weissweiler, Mortensen, Schütze "
    "& Pierrehumbert (2025). The frame is model-written.",
    "model": "openai-community/gpt2",
    "context": "context",
    "preference": True,
    "human": "share_ity",
    "by": ["suffix"],
}
_ITY_FORMS = {"able": "ability", "ive": "ivity", "ous": "osity", "ish": "ishity"}


def write_chimeras(sources: Sequence[Path], folder: Path) -> None:
    """A learner for each trial, with one exposure for each sentence that holds the word. The
    number of a dev trial begins with `dev`."""
    rows = []
    for count, source in product((2, 4, 6), sources):
        (path,) = source.glob(f"*.l{count}.*.txt")
        for line in path.read_text("utf-8").strip("\n").split("\n"):
            number, passage, probes, ratings = line.split("\t")
            number = f"dev{number}" if "train" in path.name else number
            shared = {"trial": f"L{count}-{number}", "sentences": count}
            for sentence in passage.split("@@"):
                if "___" in sentence:
                    # A few of the published sentences were encoded twice.
                    text = re.sub(r"_{3,}", "{chimera}", ftfy.fix_encoding(sentence)).strip()
                    rows.append({"split": "train", "sentence": text, **shared})
            for probe, rating in zip(probes.split(","), ratings.split(","), strict=True):
                rows.append({"split": "test", **shared, "probe": probe, "rating": rating})
    _write(folder, pd.DataFrame(rows), _CHIMERAS)


def write_ity_ness(sources: Sequence[Path], folder: Path) -> None:
    """The first form is the one with -ity, so a margin above zero is a preference for it."""
    rows = []
    responses = json.loads((sources[0] / "survey_responses.json").read_bytes())
    for adjective, answers in responses.items():
        given = [answer for answer in answers.values() if answer]
        suffix = next(suffix for suffix in _ITY_FORMS if adjective.endswith(suffix))
        with_ity = adjective.removesuffix(suffix) + _ITY_FORMS[suffix]
        row = {
            "split": "test",
            "sentence": f"I was struck by its {with_ity}.",
            "bad": f"I was struck by its {adjective}ness.",
            "context": f"It was very {adjective}.",
            "adjective": adjective,
            "suffix": suffix,
            "share_ity": round(given.count("ity") / len(given), 4),
        }
        rows.append(row)
    _write(folder, pd.DataFrame(rows), _ITY_NESS)


def _write(folder: Path, stimuli: pd.DataFrame, settings: dict) -> None:
    write_for_editing(folder / "stimuli.csv", stimuli)
    keys = {"stimuli": "stimuli.csv", "language": "en", **settings}
    files.write(folder / "study.yaml", yaml.safe_dump(keys, allow_unicode=True, sort_keys=False))

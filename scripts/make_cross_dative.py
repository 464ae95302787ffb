"""Writes the stimuli of the built-in study `cross-dative`, and of its starter.

python scripts/make_cross_dative.py

The words and frames are model-written. Each exposure is one learner's, and the exposures cross the
frame with the theme's and the recipient's pronominality and animacy, and with which of the two the
discourse has already mentioned.
"""

import csv
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

DATA = Path(__file__).parents[1] / "src" / "wuglab" / "study" / "data"
FACTORS = ("theme", "theme_animacy", "recipient", "recipient_animacy", "given")
COLUMNS = ("split", "context", "sentence", "bad", "frame", *FACTORS)

# An agent, and an animate and an inanimate theme and recipient, each as a noun and a pronoun.
CASTS = (
    ("Ada", ("puppy", "him"), ("ball", "it"), ("girl", "her"), ("shops", "them")),
    ("Tom", ("baby", "her"), ("book", "it"), ("nurse", "him"), ("schools", "them")),
    ("Mum", ("kittens", "them"), ("cups", "them"), ("boy", "him"), ("museum", "it")),
    ("Ben", ("ponies", "them"), ("toys", "them"), ("lady", "her"), ("farm", "it")),
)
# No word of these is in an exposure. Half of the recipients and themes are pronouns.
TESTS = (
    ("Lucy", "a letter", "the doctor"),
    ("They", "some money", "us"),
    ("Sam", "the keys", "me"),
    ("We", "a cake", "the teacher"),
    ("Dad", "a pencil", "you"),
    ("I", "the ticket", "my friend"),
    ("Nina", "that", "the driver"),
    ("You", "this", "me"),
    ("Paul", "those", "us"),
    ("Grandma", "something", "the twins"),
    ("Joe", "a hat", "his cousin"),
    ("Emma", "one", "you"),
)
# Dev asks only whether the word is a verb, and so says nothing about the dative.
AS_VERB = (
    "Jack {pilked} yesterday.",
    "Someone {pilked} the door.",
    "Who {pilked} my coat?",
    "Kate {pilked} all night.",
)
AS_OTHER = (
    "Jack has a {pilked}.",
    "The {pilked} is broken.",
    "Where is my {pilked}?",
    "Kate is very {pilked}.",
)


def dative(frame: str, agent: str, theme: str, recipient: str) -> str:
    objects = f"{recipient} {theme}" if frame == "DO" else f"{theme} to {recipient}"
    return f"{agent} {{pilked}} {objects}."


def exposures(casts: Sequence[tuple]) -> Iterator[dict[str, str]]:
    forms, animacies = ("pronoun", "noun"), ("animate", "inanimate")
    levels = product(("DO", "PO"), forms, animacies, forms, animacies, ("theme", "recipient"))
    for (agent, *words), (frame, *factors) in product(casts, levels):
        row = dict(zip(FACTORS, factors, strict=True))
        nouns, phrases = {}, {}
        for role, options in (("theme", words[:2]), ("recipient", words[2:])):
            nouns[role], pronoun = options[animacies.index(row[f"{role}_animacy"])]
            phrases[role] = pronoun if row[role] == "pronoun" else f"the {nouns[role]}"
        yield row | {
            "split": "train",
            "context": f"{agent} saw the {nouns[row['given']]}.",
            "sentence": dative(frame, agent, phrases["theme"], phrases["recipient"]),
            "frame": frame,
        }


def write(path: Path, taught: Sequence[dict[str, str]], tests: Sequence[tuple]) -> None:
    rows = [*taught]
    rows += [{"split": "dev", "sentence": sentence} for sentence in AS_VERB]
    rows += [{"split": "dev", "bad": sentence} for sentence in AS_OTHER]
    for frame, words in product(("DO", "PO"), tests):
        rows.append({"split": "test", "sentence": dative(frame, *words), "frame": frame})
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    write(DATA / "studies" / "cross-dative" / "stimuli.csv", list(exposures(CASTS)), TESTS)
    few = [
        row
        for row in exposures(CASTS[:2])
        if (row["theme_animacy"], row["recipient_animacy"], row["given"])
        == ("inanimate", "animate", "theme")
    ]
    write(DATA / "starters" / "cross-dative" / "stimuli.csv", few, TESTS[:6])

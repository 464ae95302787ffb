"""A small study of each design, and of the cases in which a sentence is most easily false."""

import pandas as pd
import tiny

N, V, A = tiny.NOUNS, tiny.VERBS, tiny.ADJECTIVES


def table(*parts):
    return pd.DataFrame([{"split": "test"} | row for part in parts for row in part])


def train(sentence, **labels):
    return {"split": "train", "sentence": sentence, **labels}


def choices(**counts):
    return pd.DataFrame(tiny.rows(**counts), columns=["split", "category", "sentence"])


def pairs(word="{wug}", count=6):
    return [
        {"split": "test", "sentence": f"a {word} fed a {n}.", "bad": f"a {word} a big fed {n}."}
        | {"side": "ab"[place % 2]}
        for place, n in enumerate(N[:count])
    ]


def crossed(frames):
    cues = dict(zip(frames, ["the", "we saw a", "this big", "two"], strict=False))
    taught = [
        train(f"{cue} {{wug}} {v} it.", frame=frame, context=f"i fed a {N[place]}.")
        for frame, cue in cues.items()
        for place, v in enumerate(V[: 6 // len(frames)])
    ]
    tests = [
        {"sentence": f"{c} {{wug}} fed a {n}.", "frame": f} for f, c in cues.items() for n in N[:4]
    ]
    return table(taught, tests)


def probes(rated):
    taught = [train(f"the {{wug}} {v} a {n}.", trial=n) for n in N[:3] for v in V[:2]]
    tests = [
        {"trial": n, "probe": probe} | ({"rating": (place * 3 + shift) % 5} if rated else {})
        for shift, n in enumerate(N[:3])
        for place, probe in enumerate(N[3 + shift : 7 + shift])
    ]
    return table(taught, tests)


def options(word):
    return [
        {"split": "test", "wug": n, "sentence": f"the {n} and {word or 'i'} {v} it.", "verb": v}
        | {"share": (place + shift) % 3 / 3, "right": int(place == 0)}
        for shift, n in enumerate(N[:6])
        for place, v in enumerate(V[:3])
    ]


def two_lessons():
    """Each learner is taught one verb, and all are tested on pairs of the two."""
    taught = [
        train(f"{cue} {{wug}} {v} it.", verb=v) for v in V[:2] for cue in ("a", "the", "this")
    ]
    tests = [
        {"sentence": f"a {{wug}} {good} a {n}.", "bad": f"a {{wug}} {bad} a {n}.", "verb": good}
        for good, bad in (V[:2], V[1::-1])
        for n in N[:4]
    ]
    return table(taught, tests)


TAUGHT = [train("the {wug} sees it.")]
REAL = choices().assign(
    real=lambda t: t.category.map({"noun": "cat", "verb": "sees"}).where(t.split == "train")
)
CROSSED = {"learners": "each", "context": "context", "by": ["exposure_frame", "frame"]}
PROBED = {"learners": "trial", "probe": "probe"}
OPTIONS = {"options": "wug", "by": ["verb"]}
VARIANT = {"conditions": {"hard": {"like": "trained", "rates": [0.02]}}}

# Each has its model's family, its rows and its settings. None is `tiny.write_study`.
DESIGNS = {
    "categories": ("bert", None, {"exposure_sets": 4, "layers": True, "interventions": True}),
    "no exemplars": ("bert", choices(), {"exemplars": "none", "paper_only": True}),
    "pairs by a column": ("gpt2", table(TAUGHT, pairs()), {"by": "side", "analogy": False}),
    "a prompt": (
        "gpt2",
        table(TAUGHT, pairs()),
        {"in_context": True, "spellings": True, "analogy": False},
    ),
    "two protocols": ("bert", choices(dev=0), {"paper_only": True, "exemplars": "none", **VARIANT}),
    "real words": ("bert", REAL, {"relearn": "real", "paper_only": True, "exemplars": "none"}),
    "two frames": ("gpt2", crossed("xy"), CROSSED | {"per_token": True}),
    "one learner a frame": ("gpt2", crossed("wxyz"), CROSSED),
    "unpaired": (
        "gpt2",
        crossed("xy").drop(columns="context"),
        {"analogy": False, "prompts": ["a {wug}"]},
    ),
    "rated probes": ("bert", probes(True), PROBED | {"human": "rating"}),
    "probes": ("bert", probes(False), PROBED),
    "shares after training": (
        "gpt2",
        table(TAUGHT, options("{wug}")),
        OPTIONS | {"analogy": False},
    ),
    "preference": ("gpt2", table(pairs("cat")), {"preference": True, "by": "side"}),
    "rated options": ("gpt2", table(options("")), OPTIONS | {"human": "share"}),
    "options with an answer": ("gpt2", table(options("")), {"options": "wug", "answer": "right"}),
    "plain pairs": ("bert", table(pairs("cat")), {}),
    "plain sentences": (
        "gpt2",
        table(pairs("cat")).drop(columns="bad"),
        {"surprisal": True, "prompts": ["a"]},
    ),
    "crossed pairs": ("bert", two_lessons(), {"learners": "each", "by": ["exposure_verb", "verb"]}),
    "opposite lessons": (
        "gpt2",
        two_lessons()[:10],
        {"learners": "each", "by": "exposure_verb", "preference": True},
    ),
    "only ties": (
        "bert",
        table({"sentence": f"a cat fed a {n}.", "bad": f"a Cat fed a {n}."} for n in N[:6]),
        {"preference": True},
    ),
    "one item": ("gpt2", table(TAUGHT, pairs(count=1)), {"analogy": False}),
    "one plain item": ("gpt2", table(pairs("cat", 1)), {"preference": True}),
    "one seed": ("bert", choices(dev=0), {"seeds": 1, "exemplars": "none"}),
    "equal ratings": ("gpt2", table(pairs("cat")).assign(rating=3), {"human": "rating"}),
}

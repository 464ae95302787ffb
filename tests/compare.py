"""Holding wuglab's words against the plain implementation."""

import numpy as np
import pandas as pd
from plain import Plain

COLUMNS = ["split", "category", "sentence", "bad"]


def frame(rows, columns=COLUMNS):
    return pd.DataFrame(rows, columns=columns[: len(rows[0])])


def exposures(rows):
    taught = rows[rows.split == "train"]
    return [r.sentence.replace("___", f"{{{r.category}}}") for r in taught.itertuples()]


def plain_for(words, model, tokenizer, seed=0):
    """A stock model that holds one seed's vectors."""
    plain = Plain(model, tokenizer, words.names, words.model.vocabulary.mean_bias)
    plain.vectors = words.value.stacked()[seed]
    return plain


def stack(results, condition, seed=0):
    """[words, sides, dim] of a run's first contrast."""
    contrast = results.manifest["contrasts"][0]
    sides = [""] if results.manifest["model"]["tied"] else ["", "/output"]
    prefix = f"{contrast['name']}/{condition}"
    return np.array(
        [
            [results.vectors[f"{prefix}/{w}{side}"][seed] for side in sides]
            for w in contrast["words"]
        ]
    )


def plain_for_run(results, model, tokenizer, condition="trained", seed=0):
    words = results.manifest["contrasts"][0]["words"]
    plain = Plain(model, tokenizer, words, results.manifest["model"]["output_bias"])
    plain.vectors = stack(results, condition, seed)
    return plain


def items(results, condition="trained", seed=0):
    table = results.items
    return table[(table.condition == condition) & (table.seed == seed)]


def assert_exact(lab, rows, model, tokenizer, rate=0.02, steps=10, seed=1, **settings):
    """Training as spelled out, and the tests' margins."""
    settings |= {"seeds": seed + 1, "rates": [rate], "steps": steps, "selection": "last"}
    start, words = (lab.learn(rows, condition=c, **settings) for c in ("untrained", "trained"))
    at_slot = settings.get("score", "sentence" if lab.model.causal else "slot") == "slot"
    plain = plain_for(start, model, tokenizer, seed)
    list(plain.train(plain.exposure_loss(exposures(rows), at_slot), rate, steps))
    trained = words.value.stacked()[seed]
    np.testing.assert_allclose(trained, plain.vectors, atol=1e-3)
    assert np.abs(trained - start.value.stacked()[seed]).max() > 5e-3  # It could have failed.
    found = words.score(rows[rows.split == "test"]).query("seed == @seed")
    margins = [plain.margin(row.sentence, row.category, at_slot) for row in found.itertuples()]
    np.testing.assert_allclose(found.margin, margins, atol=1e-3)
    clear = np.abs(margins) > 2e-3
    assert list(found.correct[clear]) == list(np.array(margins)[clear] > 0)

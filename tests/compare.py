"""Holding stored results against the plain implementation."""

import numpy as np
from plain import Plain


def vectors(results, condition, seed=0):
    """[words, sides, dim] of the first contrast."""
    contrast = results.manifest["contrasts"][0]
    sides = [""] if results.manifest["model"]["tied"] else ["", "/output"]
    names = [
        [f"{contrast['name']}/{condition}/{w}{side}" for side in sides] for w in contrast["words"]
    ]
    return np.array([[results.vectors[name][seed] for name in word] for word in names])


def plain_for(results, model, tokenizer, condition="untrained", seed=0):
    words, bias = (
        results.manifest["contrasts"][0]["words"],
        results.manifest["model"]["output_bias"],
    )
    plain = Plain(model, tokenizer, words, bias)
    plain.vectors = vectors(results, condition, seed)
    return plain


def exposures(results):
    listed = results.manifest["contrasts"][0]["exposures"]
    return [sentence.replace("___", f"{{{category}}}") for category, sentence in listed]


def items(results, condition="trained", seed=0):
    table = results.items
    return table[(table.condition == condition) & (table.seed == seed)]


def retrain(results, model, tokenizer, seed=0):
    """The plain implementation, trained at the rate and for the steps that were selected."""
    settings, steps = results.manifest["settings"], results.trajectories
    chosen = steps[(steps.selected == 1) & (steps.seed == seed)].iloc[0]
    plain = plain_for(results, model, tokenizer, seed=seed)
    loss = plain.exposure_loss(exposures(results), settings["loss"] == "slot")
    list(plain.train(loss, chosen.rate, chosen.step, settings["weight_decay"]))
    return plain


def assert_exact(results, model, tokenizer, seed=0):
    plain = retrain(results, model, tokenizer, seed)
    trained = vectors(results, "trained", seed)
    np.testing.assert_allclose(trained, plain.vectors, atol=1e-3)
    assert (
        np.abs(trained - vectors(results, "untrained", seed)).max() > 5e-3
    )  # It could have failed.
    rows, slot = items(results, seed=seed), results.manifest["settings"]["score"] == "slot"
    margins = [plain.margin(row.sentence, row.category, slot) for row in rows.itertuples()]
    np.testing.assert_allclose(rows.margin, margins, atol=1e-3)
    assert list(rows.correct) == [margin > 0 for margin in margins]

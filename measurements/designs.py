"""The tables of the pages on the designs and the built-in studies."""

from collections.abc import Iterator

from layout import accuracies, table, with_interval
from runs import Runs

import wuglab
from wuglab.analyses.agreement import WITHIN
from wuglab.contract.numbers import interval, number


def tables(runs: Runs) -> Iterator[tuple[str, str]]:
    demo = runs.run("lexical-categories", "lexical-categories")
    yield "lexical-categories", accuracies(demo, ["untrained", "trained", "analogy", "region"])
    for name in ("number-agreement", "french-gender", "dative-alternation"):
        results = runs.run(name, name, in_context=True, seeds=4)
        conditions = ["untrained", "trained", "analogy", "no-prompt", "in-context"]
        yield name, accuracies(results, conditions)

    yield "cross-dative", _crossed(runs.run("cross-dative", "cross-dative"))
    yield "verb-alternations", _crossed(runs.starter("verb-alternations"))

    roles = {"The starter": runs.starter("argument-roles")}
    hard = {"score": "sentence", "other_words": "visible", "init": "gaussian", "rates": [0.01]}
    roles["Hard training, whole sentences"] = runs.run(
        "argument-roles-hard", runs.work / "study-argument-roles", seeds=3, paper_only=True, **hard
    )
    by_frame = [
        own.effects.query("condition == 'trained' and by == 'frame' and outcome == 'accuracy'")
        for own in roles.values()
    ]
    cells = [[with_interval(row, "mean") for row in own.itertuples()] for own in by_frame]
    yield "argument-roles", table(["Frame", *roles], zip(by_frame[0]["level"], *cells, strict=True))

    found = runs.run("chimeras", "chimeras").correlations.set_index(["condition", "group"])
    rows = [
        ["nonce2vec, as published", 0.33, 0.37, 0.39],
        ["À la carte, as published", 0.36, 0.38, 0.39],
    ]
    for name in ("untrained", "trained", "analogy"):
        own = (found.loc[name, f"{count}, {WITHIN}"] for count in (2, 4, 6))
        rows.append([f"wuglab, `{name}`", *(with_interval(row, "spearman") for row in own)])
    yield "chimeras", table(["Sentences", "2", "4", "6"], rows)

    found = runs.run("ity-ness", "ity-ness").correlations
    rows = [[row.group, row.n, with_interval(row, "spearman")] for row in found.itertuples()]
    yield "ity-ness", table(["Adjectives", "How many", "Spearman"], rows)


def _crossed(results: wuglab.Results) -> str:
    """The trained words' log-probability by the exposure's frame and the test's."""
    own = results.effects.query("condition == 'trained' and outcome == 'logprob'")
    own = own[own["by"].str.contains("×")]
    levels = own["level"].str.split(" × ", expand=True)
    means = [interval(r.mean, r.ci_low, r.ci_high) for r in own.itertuples()]
    grid = own.assign(taught=levels[0], tested=levels[1], cell=means)
    if len(grid) > 4:  # Intervals would not fit.
        grid["cell"] = own["mean"].map(lambda value: number(value, 1))
    cells = grid.pivot(index="taught", columns="tested", values="cell")
    return table(["Exposure ↓, test →", *cells.columns], cells.itertuples())

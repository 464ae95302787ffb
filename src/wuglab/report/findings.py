"""The findings in plain sentences. Every yes and no is a test, corrected across contrasts."""

from collections.abc import Iterator

import pandas as pd

from wuglab.errors import first_few
from wuglab.report.grids import alpha, model_labels
from wuglab.results.stored import Results

Finding = tuple[str, str]  # A question and its answer.


def findings(results: Results) -> list[Finding]:
    if results.is_sweep:
        return list(_sweep(results))
    return [*_accuracies(results), *_movement(results), *_cause(results), *_robustness(results)]


def _verdict(yes: int, total: int) -> str:
    return "Yes." if yes == total else "In part." if yes else "No."


def _holds(results: Results, condition: str, baseline: str, sign: int = 1) -> pd.Series:
    """For each contrast, whether the condition lies reliably above (or below) the baseline."""
    table = results.comparisons
    own = table[(table["condition"] == condition) & (table["baseline"] == baseline)].set_index(
        "contrast"
    )
    return (own["difference"] * sign > 0) & (own["p_holm"] < alpha(results))


def _share(holds: pd.Series, things: str = "contrasts") -> str:
    return f"{holds.sum()} of {len(holds)} {things if len(holds) > 1 else things[:-1]}"


def _mean(results: Results, condition: str, contrasts: pd.Index) -> str:
    summary = results.summary
    own = summary[(summary["condition"] == condition) & summary["contrast"].isin(contrasts)]
    return f"{own['accuracy'].mean():.2f}"


def _accuracies(results: Results) -> Iterator[Finding]:
    questions = {
        "trained": "Do the trained words generalise?",
        "in-context": "Do the words generalise from a prompt, with no training?",
        "region": "Do untrained points among the exemplars generalise?",
    }
    for condition, question in questions.items():
        above = _holds(results, condition, "chance")
        if above.empty:
            continue
        answer = (
            f"{_verdict(above.sum(), len(above))} Accuracy is reliably above chance in "
            f"{_share(above)}. Its mean is {_mean(results, condition, above.index)}, against "
            f"{_mean(results, 'untrained', above.index)} for the initial vectors."
        )
        if (below := _holds(results, condition, "chance", -1)).any():
            answer += f" It is below chance in {first_few(list(below.index[below]))}."
        elif above.any() and not above.all():
            answer += f" It is not in {first_few(list(above.index[~above]))}."
        yield question, answer


def _movement(results: Results) -> Iterator[Finding]:
    table = results.movement_summary
    for side, own in table[table["space"] == "pca"].groupby("side", sort=False):
        toward = own["movement"] > 0
        beyond = toward & (own["p_holm"] < alpha(results))
        answer = (
            f"{_verdict(beyond.sum(), len(own))} In the plane, {_share(toward, 'words')} move "
            f"that way, and {beyond.sum()} further than a random direction of the same length "
            "would take them."
        )
        if away := [f"{r.category} in {r.contrast}" for r in own[own["movement"] < 0].itertuples()]:
            answer += f" Moving away: {first_few(away)}."
        answer += f" The plane holds {own['plane_share'].mean():.1%} of the squared displacement."
        subject = "words" if side == "tied" else f"{side} vectors"
        yield f"Do the {subject} move toward their own category?", answer


def _cause(results: Results) -> Iterator[Finding]:
    enough = _holds(results, "plane-only", "random-plane")
    if enough.empty:
        return
    means = {c: _mean(results, c, enough.index) for c in results.summary["condition"].unique()}
    yield (
        "Is the movement in the plane enough?",
        f"{_verdict(enough.sum(), len(enough))} Alone, it beats the movement in a random plane in "
        f"{_share(enough)}: {means['plane-only']} against {means['random-plane']}, where the "
        f"whole movement gives {means['trained']}.",
    )
    survives = _holds(results, "plane-removed", "chance")
    drops = _holds(results, "plane-removed", "trained", -1)
    yield (
        "Is it necessary?",
        f"{_verdict((drops & ~survives).sum(), len(drops))} Without it, mean accuracy is "
        f"{means['plane-removed']}. That is reliably lower than with it in {_share(drops)}, "
        f"and above chance in {survives.sum()}.",
    )


def _robustness(results: Results) -> Iterator[Finding]:
    for table, question, what in (
        (
            results.robustness_exposures,
            "How much rests on the exposures?",
            "other exposures, trained",
        ),
        (
            results.robustness_exemplars,
            "How much rests on the word list?",
            "other exemplars, region",
        ),
    ):
        if len(table):
            spans = table.groupby("contrast")["accuracy"].agg(["min", "max"])
            widest = (spans["max"] - spans["min"]).idxmax()
            low, high = spans.loc[widest]
            where = f" in {widest}, the widest range of any contrast" if len(spans) > 1 else ""
            yield question, f"With {what} accuracy runs from {low:.2f} to {high:.2f}{where}."


def _sweep(results: Results) -> Iterator[Finding]:
    summary = results.summary
    trained = summary[summary["condition"] == "trained"]
    means = trained.groupby(model_labels(trained))["accuracy"].mean()
    if len(means) > 1:
        yield (
            "Which models generalise best?",
            f"Mean trained accuracy is highest for {means.idxmax()} ({means.max():.2f}) and lowest "
            f"for {means.idxmin()} ({means.min():.2f}). The table gives the intervals.",
        )
    if failed := results.failed:
        yield "Did every model run?", f"No. Missing here: {', '.join(failed)}."

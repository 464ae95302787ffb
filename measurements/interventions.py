"""The tables and the figure of docs/findings.md on the model's states."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Any

import findings
import matplotlib.pyplot as plt
import pandas as pd
from layout import ROOT, table
from runs import BERT, GPT2, PYTHIA, SMOL, Runs

import wuglab
from wuglab.contract.drawing import COLOURS
from wuglab.contract.numbers import interval, number
from wuglab.study.design import grouped
from wuglab.study.loading import load_study

LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CHECKPOINTS = ("step0", "step1000", "step16000")
NUMBER, NOUN_VERB = "number-agreement", "noun-verb"
_LARGE_ROWS = 12  # Of each category's test rows.
# Fewer layers and rows, where each pass is slow.
_CUT: dict[str, dict[str, Any]] = {
    SMOL: {"intervention_layers": range(0, 31, 3), "intervention_items": 12},
    LARGE: {"intervention_layers": [0, 4, 8, 16, 20, 24], "intervention_items": _LARGE_ROWS},
}
_CUT_FOR_NUMBER: dict[str, dict[str, Any]] = {
    BERT: {"intervention_layers": range(0, 13, 2)},
    LARGE: {"intervention_items": 6},
}
Named = Mapping[str, wuglab.Results]


def tables(runs: Runs, checkpoints: Sequence[str] = CHECKPOINTS) -> Iterator[tuple[str, str]]:
    models = [(BERT, None), (GPT2, None), *((PYTHIA, step) for step in (*checkpoints, None))]
    models += [(SMOL, None), (LARGE, None)]
    labelled = {" ".join(filter(None, [m.split("/")[1], step])): (m, step) for m, step in models}
    by_study = {
        study: {label: _run(runs, study, *model) for label, model in labelled.items()}
        for study in (NOUN_VERB, NUMBER)
    }
    header = ["Model", "Accuracy", "Place", "Layer", "Learned words", "Known words", "Random"]
    header += ["The same feature?", "Carried by"]
    for study, named in by_study.items():
        contrast = NOUN_VERB if study == NOUN_VERB else "plural-singular"
        rows = ([label, *_row(results, contrast)] for label, results in named.items())
        yield f"interventions-{study}", table(header, rows)
    bert = by_study[NOUN_VERB][BERT.split("/")[1]]
    rows = ([name, *_row(bert, name)] for name in sorted(bert.mechanism["contrast"]))
    yield "interventions-contrasts", table(["Contrast", *header[1:]], rows)
    causal = {label: own for label, own in by_study[NOUN_VERB].items() if own is not bert}
    with_controls = {label: own for label, own in causal.items() if own.has("accounts")}
    yield "accounts-causal", findings.accounts_table(with_controls)
    _draw(
        {
            study: {k: v for k, v in named.items() if " " not in k}
            for study, named in by_study.items()
        }
    )


def _run(runs: Runs, study: str, model: str, step: str | None) -> wuglab.Results:
    settings: dict[str, Any] = {"interventions": True, "robustness": False, **_CUT.get(model, {})}
    settings |= _CUT_FOR_NUMBER.get(model, {}) if study == NUMBER else {}
    settings |= {"intervention_layers": list(settings.get("intervention_layers", ())) or None}
    stimuli: Any = NUMBER if study == NUMBER else runs.authors
    if (model, study) != (BERT, NOUN_VERB):
        is_whole = study == NOUN_VERB and model != LARGE
        settings |= {"seeds": 3 if model == LARGE else 5, "controls": is_whole, "analogy": is_whole}
        settings |= {"contrasts": [NOUN_VERB]} if study == NOUN_VERB else {}
    if model == LARGE:
        stimuli, settings["language"] = _few_rows(stimuli, settings.get("contrasts", ())), "en"
        if study == NUMBER:
            folder = resources.files("wuglab.study") / "data" / "studies" / NUMBER
            settings["exemplars"] = str(folder / "exemplars.csv")
    name = "-".join(filter(None, ["interventions", study, model, step]))
    return runs.run(name, stimuli, model=model, revision=step, **settings)


def _few_rows(study: Any, contrasts: Sequence[str]) -> pd.DataFrame:
    """The exposures and the first test rows, with no dev rows to select on."""
    (contrast,) = load_study(study, {"contrasts": contrasts}).contrasts
    tests = (own[:_LARGE_ROWS] for own in grouped(contrast.split("test"), "category").values())
    rows = [*contrast.split("train"), *(row for own in tests for row in own)]
    columns = ["split", "category", "sentence", "bad"]
    return pd.DataFrame([[getattr(row, name) for name in columns] for row in rows], columns=columns)


def _row(results: wuglab.Results, contrast: str) -> list[str]:
    (answers,) = results.mechanism.query("contrast == @contrast").itertuples()
    shares = results.interventions.query("contrast == @contrast and layer == @answers.layer")
    at = {(row.condition, row.edit): row for row in shares.itertuples()}
    learned = at.get(("trained", "direction"))
    figures = ["", "", "", ""]
    if learned:
        figures = [
            str(int(answers.layer)),
            interval(learned.share, learned.ci_low, learned.ci_high),
        ]
        figures += [
            number(at[key].share) for key in (("exemplar", "direction"), ("trained", "random"))
        ]
    accuracy = number(results.accuracy_table().loc["trained", contrast])
    why = f" ({answers.obstacle})" if isinstance(answers.obstacle, str) and answers.obstacle else ""
    return [accuracy, answers.place, *figures, answers.same_feature + why, answers.account]


def _draw(by_study: Mapping[str, Named]) -> None:
    with plt.rc_context({"font.size": 8, "axes.prop_cycle": plt.cycler(color=COLOURS)}):
        columns = len(by_study[NUMBER])
        figure, grid = plt.subplots(
            2, columns, figsize=(10, 4.6), sharey=True, layout="constrained"
        )
        for axes, (study, named) in zip(grid, by_study.items(), strict=True):
            for ax, (label, results) in zip(axes, named.items(), strict=True):
                results.plot.interventions(ax, NOUN_VERB if study == NOUN_VERB else None)
                ax.set(title=f"{label}\n{study}", ylabel=ax.get_ylabel() if ax is axes[0] else "")
                if legend := ax.get_legend():
                    legend.remove()
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
        figure.savefig(ROOT / "docs" / "interventions.png", dpi=130)

"""The figures that compare a sweep's models."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wuglab.report import drawing
from wuglab.report.grids import model_labels
from wuglab.results.stored import Results

_CONDITIONS = ("trained", "region")
_CHECKPOINT = re.compile(r"(.*?)[@/\\_-]*(?:step|checkpoint|ckpt)[-_]?(\d+)(k?)", re.IGNORECASE)


def sweep_figures(results: Results) -> Iterator[tuple[str, Figure]]:
    table = results.summary[results.summary["condition"].isin(_CONDITIONS)]
    table = table.assign(label=model_labels(table))
    yield "models", _models(table)
    if len(series := _with_steps(table)):
        yield "checkpoints", _checkpoints(series)


def _tail(label: str) -> str:
    return label if len(label) <= 36 else f"…{label[-35:]}"


def _models(table: pd.DataFrame) -> Figure:
    labels = list(table["label"].unique())
    left = 0.2 + 0.066 * max(len(_tail(label)) for label in labels)
    figure, panels = drawing.panels(
        table, "Accuracy", "", 0.2 + 0.22 * len(labels), margins=(left, 0.15)
    )
    handles = {}
    for axes, own in panels:
        for condition, group in own.groupby("condition", sort=False):
            series = _CONDITIONS.index(condition)
            places = (
                np.array([labels.index(label) for label in group["label"]]) + 0.3 * series - 0.15
            )
            handles[str(condition)] = drawing.dots(axes, group, places.tolist(), series)
        axes.set_yticks(range(len(labels)), [_tail(label) for label in labels])
        axes.set_ylim(len(labels) - 0.4, -0.6)
    drawing.legend(figure, handles)
    return figure


def _with_steps(table: pd.DataFrame) -> pd.DataFrame:
    """The models that have several checkpoints, named as in `step1000` or `checkpoint-1000`."""
    parts = table["label"].str.extract(_CHECKPOINT).dropna()
    steps = parts[1].astype(int) * np.where(parts[2] == "", 1, 1000)
    found = table.loc[parts.index].assign(family=parts[0], step=steps)
    return found[found.groupby("family")["step"].transform("nunique") > 1]


def _checkpoints(table: pd.DataFrame) -> Figure:
    figure, panels = drawing.panels(table, "Pretraining step", "Accuracy")
    handles = {}
    for axes, own in panels:
        for n, ((family, condition), group) in enumerate(
            own.groupby(["family", "condition"], sort=False)
        ):
            name = f"{_tail(family)} {condition}".strip()
            handles[name] = drawing.curve(axes, group.sort_values("step"), "step", n)
        low, high = np.log10(own.loc[own["step"] > 0, "step"]).agg(["min", "max"]).astype(int)
        axes.set_xscale("symlog", linthresh=10**low, linscale=0.6)
        axes.set_xticks([0] * int(own["step"].min() == 0) + [10**n for n in range(low, high + 1)])
        axes.xaxis.set_major_formatter(
            lambda step, _: f"{step / 1000:g}k" if step >= 1000 else f"{step:g}"
        )
        axes.axhline(own["chance"].iloc[0], color=drawing.GREY, lw=0.6, ls=":")
    drawing.legend(figure, handles)
    return figure

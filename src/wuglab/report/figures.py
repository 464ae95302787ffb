"""One function for each figure of a run."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from wuglab.report import drawing, plane
from wuglab.report.drawing import COLOURS, GREY, MARKERS
from wuglab.report.paper import TABLE_1
from wuglab.results.stored import Results


def accuracy(results: Results) -> Figure:
    conditions = list(results.summary["condition"].unique())
    figure, panels = drawing.panels(
        results.summary, "Accuracy", "", 0.3 + 0.13 * len(conditions), margins=(1.0, 0.15)
    )
    handles = {}
    for axes, own in panels:
        places = [conditions.index(condition) for condition in own["condition"]]
        handles["this run"] = drawing.dots(axes, own, places)
        axes.set_yticks(range(len(conditions)), conditions)
        axes.set_ylim(len(conditions) - 0.4, -0.6)
        if results.manifest["study"]["papers_stimuli"] and "region" in conditions:
            value, half = TABLE_1[own["contrast"].iloc[0]]
            handles["Misra & Kim (2023), Table 1"] = axes.errorbar(
                value,
                conditions.index("region") + 0.4,
                xerr=half,
                fmt="s",
                color=COLOURS[1],
                ms=2.5,
                lw=0.8,
            )
    if len(handles) > 1:
        drawing.legend(figure, handles)
    return figure


def movement(results: Results) -> Figure:
    colours = drawing.category_colours(results)
    table, summary = (
        plane.titled(t[t["space"] == "pca"]) for t in (results.movement, results.movement_summary)
    )
    table = table[table["panel"].isin(summary["panel"])]
    figure, panels = drawing.panels(
        table, "Novel word", "Movement toward own category", 1.3, by="panel"
    )
    for axes, own in panels:
        means = summary[summary["panel"] == own["panel"].iloc[0]]
        for place, row in enumerate(means.itertuples()):
            values = own.loc[own["category"] == row.category, "movement"]
            axes.bar(place, 2 * row.null_high, 0.7, row.null_low, color="0.9")
            spread = place + np.linspace(-0.22, 0.22, len(values) + 2)[1:-1]
            axes.plot(spread, values, "o", color=colours[row.category], ms=2.5, alpha=0.7, mew=0)
            axes.plot([place - 0.3, place + 0.3], [row.movement] * 2, color="black")
        axes.axhline(0, color=GREY, lw=0.6)
        axes.use_sticky_edges = False
        axes.set_xticks(range(len(means)), [drawing.short(c, 16) for c in means["category"]])
    handles = {
        "a seed": Line2D([], [], marker="o", ls="", color=GREY, ms=2.5),
        "mean": Line2D([], [], color="black"),
        "random direction": Patch(color="0.9"),
    }
    drawing.legend(figure, handles)
    return figure


def paths(results: Results) -> Figure:
    colours, walks = drawing.category_colours(results), plane.chosen_paths(results)
    table = plane.titled(results.exemplars)
    figure, panels = drawing.panels(
        table, "First component", "Second component", 1.8, False, "panel", (0.7, 0.15)
    )
    handles = {}
    for axes, own in panels:
        for category, group in own.groupby("category", sort=False):
            colour, marker = (
                colours[category],
                MARKERS[list(colours).index(category) % len(MARKERS)],
            )
            axes.plot(group["pc1"], group["pc2"], marker, color=colour, ms=1.8, alpha=0.35, mew=0)
            axes.plot(*plane.outline(group).T, color=colour, lw=0.8, ls="--")
            handles[str(category)] = Line2D([], [], marker=marker, ls="", color=colour, ms=5)
            _walk(
                axes,
                walks[(walks["panel"] == own["panel"].iloc[0]) & (walks["category"] == category)],
                colour,
            )
        axes.locator_params(nbins=4)
    handles = dict(sorted(handles.items()))
    handles["start (mean) "] = Line2D([], [], marker="o", ls="", color="white", mec="black", ms=4)
    handles["trained (mean) "] = Line2D(
        [], [], marker="*", ls="", color=GREY, mec="black", ms=9, mew=0.5
    )
    drawing.legend(figure, handles)
    return figure


def _walk(axes: Axes, steps: pd.DataFrame, colour: str) -> None:
    """Every seed's path thinly, and their mean. A seed that stopped early stays where it is."""
    wide = steps.pivot(index="step", columns="seed", values=["pc1", "pc2"]).ffill()
    points = np.stack([wide["pc1"].to_numpy().T, wide["pc2"].to_numpy().T], -1)
    axes.add_collection(
        LineCollection(list(points), colors=colour, linewidths=0.35, alpha=0.6, zorder=3)
    )
    mean = points.mean(0)
    axes.plot(
        *mean.T,
        color=colour,
        lw=1.5,
        zorder=4,
        path_effects=[withStroke(linewidth=2.7, foreground="black")],
    )
    axes.plot(*mean[0], "o", color="white", mec="black", ms=4, zorder=5)
    axes.plot(*mean[-1], "*", color=colour, mec="black", mew=0.5, ms=10, zorder=6)


def learning(results: Results) -> Figure:
    runs = results.trajectories.drop_duplicates(["contrast", "seed", "rate", "step"])
    means = (
        runs.groupby(["contrast", "rate", "step"], sort=False)[["loss", "dev_accuracy"]]
        .mean()
        .reset_index()
    )
    figure, panels = drawing.panels(
        means, "Step", "Loss on the exposures (dashed)", 1.3, margins=(0.55, 0.55)
    )
    handles = {}
    for axes, own in panels:
        right = axes.twinx() if own["dev_accuracy"].notna().any() else None
        for n, (rate, group) in enumerate(own.groupby("rate")):
            colour = COLOURS[n % len(COLOURS)]
            axes.plot(group["step"], group["loss"], color=colour, ls="--", lw=0.9)
            handles[f"rate {rate}"] = Line2D([], [], color=colour)
            if right:
                seen = group.dropna(subset="dev_accuracy")
                right.plot(
                    seen["step"],
                    seen["dev_accuracy"],
                    color=colour,
                    marker="o" if len(seen) < 12 else "",
                )
        if right:
            right.set(ylim=(0, 1.02), yticks=[0, 0.5, 1])
            right.spines["right"].set_visible(True)
            if axes.get_subplotspec().is_last_col():  # type: ignore[union-attr]
                right.set_ylabel("Dev accuracy (solid)")
            else:
                right.set_yticklabels([])
    drawing.legend(figure, handles)
    return figure


def _reference(results: Results, own: pd.DataFrame, condition: str) -> pd.Series:
    return results.summary.set_index(["contrast", "condition"]).loc[
        own["contrast"].iloc[0], condition
    ]


def exposures(results: Results) -> Figure:
    sets = results.robustness_exposures.drop_duplicates(["contrast", "set"])
    figure, panels = drawing.panels(sets, "Trained accuracy", "Sets of other exposures", 1.1)
    for axes, own in panels:
        axes.hist(
            own["accuracy"], np.linspace(0, 1, 41).tolist(), color=COLOURS[0], histtype="stepfilled"
        )
        reference = _reference(results, own, "trained")
        handles = {
            "the study's own exposures": axes.axvline(reference["accuracy"], color=COLOURS[1]),
            "chance": axes.axvline(reference["chance"], color=GREY, lw=0.6, ls=":"),
        }
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    drawing.legend(figure, handles)
    return figure


def _curves(results: Results, table: pd.DataFrame, x: str, labels: tuple[str, str]) -> Figure:
    figure, panels = drawing.panels(table, *labels, 1.3)
    names, handles = list(table["series"].unique()), {}
    for axes, own in panels:
        for name, group in own.groupby("series", sort=False):
            handles[str(name)] = drawing.curve(axes, group, x, names.index(name))
        ticks: list[int] = []
        for value in sorted(set(own[x]), reverse=True):  # Only as many as can be read.
            if not ticks or np.log(ticks[-1] / value) > np.log(own[x].max() / own[x].min()) / 6:
                ticks.append(value)
        drawing.log_axis(axes, ticks)
        axes.axhline(_reference(results, own, "trained")["chance"], color=GREY, lw=0.6, ls=":")
    if len(handles) > 1:
        drawing.legend(figure, handles)
    return figure


def counts(results: Results) -> Figure:
    table = results.robustness_counts.assign(series="")
    return _curves(results, table, "exposures", ("Exposures per word", "Trained accuracy"))


def exemplars(results: Results) -> Figure:
    table = results.robustness_exemplars
    table = table.assign(series=table["order"] + " " + table["forms"])
    return _curves(results, table, "exemplars", ("Exemplars per category", "Region accuracy"))


def dimensions(results: Results) -> Figure:
    table = results.robustness_dimensions.assign(series="")
    return _curves(results, table, "dimensions", ("Dimensions of the region", "Region accuracy"))


# Each figure's name, the table that it cannot do without, and its function.
_FIGURES: tuple[tuple[str, str, Callable[[Results], Figure]], ...] = (
    ("accuracy", "summary", accuracy),
    ("movement", "movement_summary", movement),
    ("plane", "exemplars", paths),
    ("learning", "trajectories", learning),
    ("robustness_exposures", "robustness_exposures", exposures),
    ("robustness_counts", "robustness_counts", counts),
    ("robustness_exemplars", "robustness_exemplars", exemplars),
    ("robustness_dimensions", "robustness_dimensions", dimensions),
)


def run_figures(results: Results) -> Iterator[tuple[str, Figure]]:
    return ((name, draw(results)) for name, table, draw in _FIGURES if len(getattr(results, table)))

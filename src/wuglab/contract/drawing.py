"""Marks that several figures use. They take colours and sizes from the `rcParams` in force."""

import re
import textwrap
from collections.abc import Sequence
from itertools import product

import pandas as pd

from wuglab.contract.sections import Axes
from wuglab.results.stored import StoredResults

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv<>"
GREY = "0.45"


def label(text: object, most: int = 40) -> str:
    """A user's text, which stays text: `$x$` is no formula, and `_x` is not hidden."""
    import matplotlib

    short = str(text) if len(str(text)) <= most else f"{str(text)[: most - 1]}…"
    escaped = short.replace("$", r"\$") if matplotlib.rcParams["text.parse_math"] else short
    return ("\u200b" if escaped.startswith("_") else "") + escaped


def wrapped(text: object, width: int = 26) -> str:
    """As `label`, on as many lines as it needs."""
    if len(str(text)) <= width:
        return label(text)
    parts = re.split(r"(?<=/)|(?=@)", str(text))  # A model's name is best broken at these.
    return label(
        "\n".join(line for part in parts for line in textwrap.wrap(part, width)), 4 * width
    )


def style(series: int) -> dict:
    return {"color": f"C{series}", "marker": MARKERS[series % len(MARKERS)]}


def curve(ax: Axes, rows: pd.DataFrame, x: str, y: str, series: int = 0, name: str = "") -> None:
    """With its interval as a band."""
    ax.fill_between(rows[x], rows["ci_low"], rows["ci_high"], color=f"C{series}", alpha=0.13, lw=0)
    ax.plot(rows[x], rows[y], label=label(name), **style(series))


def dots(
    ax: Axes, rows: pd.DataFrame, x: str, places: Sequence[float], series: int = 0, name: str = ""
) -> None:
    """Along the horizontal axis, with each interval as a bar."""
    ax.hlines(places, rows["ci_low"], rows["ci_high"], color=f"C{series}")
    ax.plot(rows[x], places, ls="", label=label(name), **style(series))


def dot_rows(ax: Axes, rows: pd.DataFrame, x: str, y: str, names: Sequence[str], by: str) -> None:
    """One row for each of the `names` in the column `y`, with a series for each value of `by`."""
    groups = list(rows.groupby(by, sort=False))
    for series, (name, members) in enumerate(groups):
        shift = 0.6 * ((series + 0.5) / len(groups) - 0.5)
        places = [list(names).index(value) + shift for value in members[y]]
        dots(ax, members, x, places, series, str(name) if groups[1:] else "")
    ax.set_yticks(range(len(names)), [wrapped(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def along_sentence(ax: Axes, rows: pd.DataFrame) -> None:
    """The mean `surprisal` at each `position`, with a line for each `sentence` and `condition`."""
    has_conditions = "condition" in rows
    sentences = list(rows["sentence"].unique())
    if "option" in rows:
        sentences = list(
            rows.sort_values("option", ascending=False, kind="stable")["sentence"].unique()
        )
    conditions = list(rows["condition"].unique()) if has_conditions else [""]
    for (series, condition), (place, sentence) in product(
        enumerate(conditions), enumerate(sentences)
    ):
        line = rows[rows["sentence"] == sentence]
        if has_conditions:
            line = line[line["condition"] == condition]
            look = {
                **style(series),
                "ls": "--" if place else "-",
                "label": "" if place else label(condition),
            }
        else:
            look = {**style(place), "label": label(sentence, 60) if sentences[1:] else ""}
        look |= {"mfc": "none"} if has_conditions and place else {}
        ax.plot(line.groupby("position")["surprisal"].mean(), **look)
    in_order = rows.sort_values(
        "sentence", key=lambda texts: texts.map(sentences.index), kind="stable"
    )
    words = (
        in_order.drop_duplicates(["position", "word"]).groupby("position")["word"].agg(" / ".join)
    )
    ax.set_xticks(
        words.index,
        [label(text, 24) for text in words],
        rotation=50,
        ha="right",
        rotation_mode="anchor",
    )
    ax.set_ylabel("Surprisal (bits)")
    ax.update_datalim([(1, 0)])


def accuracy_axis(ax: Axes) -> None:
    ax.set(xlim=(-0.02, 1.02), xlabel="Accuracy")
    ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])


def log_axis(ax: Axes, values: Sequence[int]) -> None:
    """With as many of the values for ticks as can be read."""
    ticks: list[int] = []
    for value in sorted(set(values), reverse=True):
        if not ticks or ticks[-1] / value > (max(values) / min(values)) ** (1 / 6):
            ticks.append(value)
    ax.set_xscale("log")
    ax.set_xticks(ticks, [str(tick) for tick in ticks])
    ax.set_xticks([], minor=True)


def titled(table: pd.DataFrame) -> pd.DataFrame:
    """With a `panel` column: the contrast, and in an untied model the side."""
    side = (", " + table["side"]).where(table["side"] != "tied", "")
    return table.assign(panel=table["contrast"] + side)


def series_of(results: StoredResults) -> dict[str, int]:
    """Each category has one colour in all the figures."""
    categories = {name for c in results.manifest["contrasts"] for name in c["categories"]}
    return {name: series for series, name in enumerate(sorted(categories))}

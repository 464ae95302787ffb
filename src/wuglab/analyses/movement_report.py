"""The findings, figures and tables on where training took each word."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from wuglab.contract import StoredResults, drawing, verdicts
from wuglab.contract.drawing import series_of, titled
from wuglab.contract.numbers import number, p_value, percent, starred
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section
from wuglab.contract.statistics import judge
from wuglab.contract.study import first_few
from wuglab.contract.verdicts import share_of, verdict

_MOST_TICKS = 12


def _judged(results: StoredResults) -> pd.DataFrame:
    table, alpha = results.movement_summary, verdicts.alpha(results)
    families = ["side", "space"]
    sure, changed = table["p_holm"] < alpha, table["p_distance_holm"] < alpha
    # Holm's procedure accepts just the p-values under this level, so a band drawn at it agrees.
    level = alpha / (~sure).groupby([table[key] for key in families]).transform("sum").clip(lower=1)
    shape = (0.5, (results.manifest["model"]["dim"] - 1) / 2)
    wider = np.sqrt(special.betaincinv(*shape, 1 - level) / special.betaincinv(*shape, 1 - alpha))
    return titled(table).assign(
        band=table["null_high"] * wider,
        toward=sure & (table["movement"] > 0),
        away=sure & (table["movement"] < 0),
        nearer=changed & (table["distance_end"] < table["distance_start"]),
        farther=changed & (table["distance_end"] > table["distance_start"]),
    )


def movement_section(results: StoredResults, axis: str) -> Section:
    table, series = _judged(results), series_of(results)
    plane, seeds = table[table["space"] == "pca"], titled(results.movement.query("space == 'pca'"))
    caption = (
        "Movement in the plane toward the word's own category. A random direction of the same "
        "length stays in the grey band, after Holm's correction. A star marks each word above it."
    )
    draw = partial(_draw, seeds=seeds, series=series)
    plots = [_distances(plane, series), Plot("movement", caption, draw, plane, "panel", 1.3)]
    text = (
        "Three things are easily confused. A word may head in its category's direction and still "
        "end farther from it, by overshooting or by drifting sideways. And two words may move "
        "apart in the right way while both move elsewhere."
    )
    grids = [_distance_grid(table), _direction_grid(plane), *_separation_grid(results)]
    findings = [*distance_findings(results), *_direction_findings(results, plane, axis)]
    return Section("Movement", text, findings, plots, grids)


def _subject(side: object) -> str:
    return "words" if side == "tied" else f"{side} vectors"


def distance_findings(results: StoredResults) -> Iterator[Finding]:
    if not results.has("movement_summary"):
        return
    for side, both in _judged(results).groupby("side", sort=False):
        plane, full = (both[both["space"] == space] for space in ("pca", "full"))
        closer = verdict(results, judge(plane["nearer"], -1.0 * plane["farther"], 0))
        if plane["nearer"].any() and not full["nearer"].any() and not results.caveat:
            closer = f"{closer[:-1]}, but only in the plane."
        yield Finding(
            f"Do the {_subject(side)} end closer to their category?",
            f"{closer} In the plane, {share_of(plane['nearer'], 'word')} end "
            f"reliably nearer to their centroid, and {plane['farther'].sum()} farther. The mean "
            f"distance goes from {number(plane['distance_start'].mean())} to "
            f"{number(plane['distance_end'].mean())}. In the full space {full['nearer'].sum()} end "
            f"nearer, and {full['farther'].sum()} farther.",
        )


def _direction_findings(
    results: StoredResults, table: pd.DataFrame, axis: str
) -> Iterator[Finding]:
    for side, plane in table.groupby("side", sort=False):
        subject = _subject(side)
        line = "from its start to its centroid"
        line = "from the other category's centroid to its own" if axis == "between" else line
        # A movement matters if it is more than a random direction would give.
        direction = judge(plane["toward"], plane["ci_high"], plane["null_high"])
        answer = (
            f"{verdict(results, direction)} In the plane, {share_of(plane['toward'], 'word')} go "
            f"reliably further along the line {line} than a random direction would take them."
        )
        if away := [f"{r.category} in {r.contrast}" for r in plane[plane["away"]].itertuples()]:
            answer += f" Reliably the wrong way: {first_few(away)}."
        answer += f" The plane holds {percent(plane.plane_share.mean())} of the whole movement."
        yield Finding(f"Do the {subject} move in their category's direction?", answer)
        if len(apart := _separations(results).query("side == @side")):
            start, end = (number(apart[f"separation_{when}"].mean()) for when in ("start", "end"))
            yield Finding(
                f"Do the {subject} move apart as their categories lie apart?",
                f"{verdict(results, judge(apart['holds'], apart['ci_high'], 0))} Along the line "
                f"between the centroids, their separation goes from {start} to {end}. Against a "
                f"random direction, that is {verdicts.reliable_in(apart['holds'])}.",
            )


def _separations(results: StoredResults) -> pd.DataFrame:
    if not results.has("separation"):
        return pd.DataFrame({"side": []})
    table = titled(results.separation.query("space == 'pca'"))
    return table.assign(holds=(table["p_holm"] < verdicts.alpha(results)) & (table["change"] > 0))


def _direction_grid(plane: pd.DataFrame) -> Grid:
    rows = []
    for r in plane.itertuples():
        tested = [f"±{number(r.band, 3)}", p_value(r.p_holm), percent(r.plane_share)]
        rows.append([r.panel, r.category, starred(r.movement, r, r.toward, 3), *tested])
    caption = (
        "Movement toward the word's own category in the plane. A star marks each that is above the "
        "range of a random direction. The share in the plane is of the whole movement."
    )
    header = ["contrast", "word", "movement", "random", "p (Holm)", "share in plane"]
    return Grid("movement", caption, header, rows, labels=2, folded=True)


def _distance_grid(table: pd.DataFrame) -> Grid:
    rows: dict[tuple[str, str], list[str]] = {}
    for r in table.itertuples():  # The plane comes first.
        ending = "nearer" if r.nearer else "farther" if r.farther else "unclear"
        cells = [number(r.distance_start, 3), number(r.distance_end, 3), ending]
        rows.setdefault((r.panel, r.category), []).extend(cells)
    header = [f"{name}: {part}" for name in ("plane", "full") for part in ("start", "end", "ends")]
    caption = "Each word's distance to its category's centroid, in the plane and in the full space."
    body = [[*labels, *texts] for labels, texts in rows.items()]
    return Grid("distances", caption, ["contrast", "word", *header], body, 2)


def _separation_grid(results: StoredResults) -> Iterator[Grid]:
    rows = []
    for r in _separations(results).itertuples():
        ends = number(r.separation_start, 3), number(r.separation_end, 3)
        rows.append([r.panel, *ends, starred(r.change, r, r.holds, 3), p_value(r.p_holm)])
    caption = (
        "The words' separation along the line between their centroids. A star marks a reliable "
        "rise."
    )
    header = ["contrast", "start", "end", "change", "p (Holm)"]
    yield Grid("separation", caption, header, rows, folded=True)


def _distances(plane: pd.DataFrame, series: dict[str, int]) -> Plot:
    def draw(ax: Axes, rows: pd.DataFrame) -> None:
        for place, row in enumerate(rows.itertuples()):
            colour = f"C{series[row.category]}"
            ax.plot([row.distance_start, row.distance_end], [place] * 2, color=colour)
            ax.plot(row.distance_end, place, "o", color=colour, ms=4.5)
        places = np.arange(len(rows))
        ax.plot(rows["distance_start"], places, "o", color="k", mfc="white", mew=0.6, label="start")
        ax.plot([], [], "o", color="0.3", ms=4.5, label="end")
        ax.set_yticks(*_named_ticks(rows, "nearer"))
        ax.set(xlim=(0, reach), ylim=(len(rows) - 0.4, -0.6), xlabel="Distance to own centroid")

    reach = 1.08 * plane[["distance_start", "distance_end"]].max(axis=None) or 1
    caption = (
        "Each word's distance to its category's centroid in the plane, before and after training. "
        "A star marks each that ends reliably nearer."
    )
    height = 0.2 * min(plane.groupby("panel").size().max(), _MOST_TICKS)
    return Plot("distances", caption, draw, plane, "panel", height, shared_y=False)


def _named_ticks(rows: pd.DataFrame, starred_if: str) -> tuple[np.ndarray, list[str]]:
    """The words' places and names. Of many, only some."""
    names = [drawing.label(name, 16) for name in rows["category"]]
    names = [
        name + ("*" if star else "") for name, star in zip(names, rows[starred_if], strict=True)
    ]
    every = (len(rows) - 1) // _MOST_TICKS + 1
    return np.arange(len(rows))[::every], names[::every]


def _draw(ax: Axes, rows: pd.DataFrame, seeds: pd.DataFrame, series: dict[str, int]) -> None:
    values = seeds[seeds["panel"].isin(rows["panel"])].groupby("category")["movement"].agg(list)
    places = np.arange(len(rows))
    ax.bar(places, 2 * rows["band"], 0.7, -rows["band"], color="0.88", label="random direction")
    for place, category in enumerate(rows["category"]):
        spread = place + np.linspace(-0.22, 0.22, len(values[category]) + 2)[1:-1]
        ax.plot(spread, values[category], "o", c=f"C{series[category]}", ms=2.5, alpha=0.7, mew=0)
    ax.hlines(rows["movement"], places - 0.3, places + 0.3, color="k", label="mean of the seeds")
    ax.axhline(0, color=drawing.GREY, lw=0.6)
    ax.use_sticky_edges = False
    ax.set_xticks(*_named_ticks(rows, "toward"), rotation=90 if len(rows) > 4 else 0)
    ax.set(xlabel="Made-up word", ylabel="Movement toward own category")

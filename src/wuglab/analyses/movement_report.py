"""The findings, figure and tables of `movement`. Each count in one can be found in the others."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from wuglab.analyses import verdicts
from wuglab.analyses.plane import series_of, titled
from wuglab.analyses.verdicts import share_of, verdict
from wuglab.errors import first_few
from wuglab.inference.estimate import STARTS, mean_of
from wuglab.inference.verdict import holm, judge
from wuglab.report import drawing
from wuglab.report.numbers import interval, number, p_value, percent
from wuglab.report.sections import Finding, Grid, Plot, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.results.stored import Results

_KEYS = ["contrast", "category", "side", "space"]


def distance_change(seeds: pd.DataFrame, confidence: float) -> dict[str, float]:
    """One word's distance to its centroid before and after, and a paired test over its seeds."""
    start, end = seeds["distance_start"].to_numpy(), seeds["distance_end"].to_numpy()
    p = mean_of(end - start, STARTS, confidence).p(0)
    return {"distance_start": start.mean(), "distance_end": end.mean(), "p_distance": p}


def _judged(results: "Results") -> pd.DataFrame:
    table, alpha = results.movement_summary, verdicts.alpha(results)
    families = ["side", "space"]
    if "distance_start" not in table:  # Format 1 has the distances by seed alone.
        found = results.movement.groupby(_KEYS).apply(
            lambda own: pd.Series(distance_change(own, 1 - alpha))
        )
        table = table.join(found, on=_KEYS)
        table["p_distance_holm"] = table.groupby(families)["p_distance"].transform(
            lambda p: holm(p.to_numpy())
        )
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


def movement_section(results: "Results") -> Section:
    table, series = _judged(results), series_of(results)
    plane, seeds = table[table["space"] == "pca"], titled(results.movement.query("space == 'pca'"))
    caption = (
        "Movement in the plane toward the word's own category. A random direction of the same "
        "length stays in the grey band, after Holm's correction. A star marks each word above it."
    )
    plot = Plot(
        "movement", caption, lambda ax, rows: _draw(ax, rows, seeds, series), plane, "panel", 1.3
    )
    text = (
        "Three things are easily confused. A word may head in its category's direction and still "
        "end farther from it, by overshooting or by drifting sideways. And two words may move "
        "apart in the right way while both move elsewhere."
    )
    grids = [_direction_grid(plane), _distance_grid(table), *_separation_grid(results)]
    return Section("Movement", text, list(_findings(results, table)), [plot], grids)


def _findings(results: "Results", table: pd.DataFrame) -> Iterator[Finding]:
    between = results.manifest["settings"]["movement_axis"] == "between"
    for side, both in table.groupby("side", sort=False):
        own, full = (both[both["space"] == space] for space in ("pca", "full"))
        subject = "words" if side == "tied" else f"{side} vectors"
        line = (
            "from the other category's centroid to its own"
            if between
            else "from its start to its centroid"
        )
        # A movement matters if it is more than a random direction would give.
        direction = judge(own["toward"], own["ci_high"], own["null_high"])
        closer = judge(own["nearer"], -1.0 * own["farther"], 0)
        answer = (
            f"{verdict(results, direction)} In the plane, "
            f"{share_of(own['toward'], 'word')} go reliably further along the line {line} than a "
            "random direction would take them."
        )
        if away := [f"{r.category} in {r.contrast}" for r in own[own["away"]].itertuples()]:
            answer += f" Reliably the wrong way: {first_few(away)}."
        answer += f" The plane holds {percent(own['plane_share'].mean())} of the squared movement."
        yield Finding(f"Do the {subject} move in their category's direction?", answer)
        yield Finding(
            f"Do the {subject} end closer to their category?",
            f"{verdict(results, closer)} In the plane, "
            f"{share_of(own['nearer'], 'word')} end reliably nearer to their centroid, and "
            f"{own['farther'].sum()} farther. The mean distance goes from "
            f"{number(own['distance_start'].mean())} to {number(own['distance_end'].mean())}. In "
            f"the full space {full['nearer'].sum()} end nearer, and {full['farther'].sum()} "
            "farther.",
        )
        if len(apart := _separations(results).query("side == @side")):
            yield Finding(
                f"Do the {subject} move apart as their categories lie apart?",
                verdict(results, judge(apart["holds"], apart["ci_high"], 0))
                + " Along the line between the "
                "centroids, their separation goes from "
                f"{number(apart['separation_start'].mean())} to "
                f"{number(apart['separation_end'].mean())}. That is reliably more than a random "
                f"direction would give in {share_of(apart['holds'])}.",
            )


def _separations(results: "Results") -> pd.DataFrame:
    if not results.has("separation"):
        return pd.DataFrame({"side": []})
    table = titled(results.separation.query("space == 'pca'"))
    return table.assign(holds=(table["p_holm"] < verdicts.alpha(results)) & (table["change"] > 0))


def _direction_grid(plane: pd.DataFrame) -> Grid:
    rows = [
        [
            r.panel,
            r.category,
            interval(r.movement, r.ci_low, r.ci_high, signed=True, digits=3) + "*" * r.toward,
            f"±{number(r.band, 3)}",
            p_value(r.p_holm),
            percent(r.plane_share),
        ]
        for r in plane.itertuples()
    ]
    caption = (
        "Movement toward the word's own category in the plane. A star marks each that is above the "
        "range of a random direction. The share is of the squared movement."
    )
    header = ["contrast", "word", "movement", "random", "p (Holm)", "share in plane"]
    return Grid("movement", caption, header, rows, labels=2, folded=True)


def _distance_grid(table: pd.DataFrame) -> Grid:
    rows: dict[tuple[str, str], list[str]] = {}
    for r in table.itertuples():  # The plane comes first.
        ending = "nearer" if r.nearer else "farther" if r.farther else "unclear"
        cells = [number(r.distance_start, 3), number(r.distance_end, 3), ending]
        rows.setdefault((r.panel, r.category), []).extend(cells)
    header = [
        f"{space}: {what}" for space in ("plane", "full") for what in ("start", "end", "ends")
    ]
    caption = "Each word's distance to its category's centroid, in the plane and in the full space."
    return Grid(
        "distances", caption, ["contrast", "word", *header], [[*k, *v] for k, v in rows.items()], 2
    )


def _separation_grid(results: "Results") -> Iterator[Grid]:
    rows = [
        [
            r.panel,
            number(r.separation_start, 3),
            number(r.separation_end, 3),
            interval(r.change, r.ci_low, r.ci_high, signed=True, digits=3) + "*" * r.holds,
            p_value(r.p_holm),
        ]
        for r in _separations(results).itertuples()
    ]
    caption = (
        "The words' separation along the line between their centroids. A star marks a reliable "
        "rise."
    )
    yield Grid(
        "separation", caption, ["contrast", "start", "end", "change", "p (Holm)"], rows, folded=True
    )


def _draw(ax: "Axes", rows: pd.DataFrame, seeds: pd.DataFrame, series: dict[str, int]) -> None:
    values = dict(
        list(seeds[seeds["panel"] == rows["panel"].iloc[0]].groupby("category")["movement"])
    )
    places = np.arange(len(rows))
    ax.bar(places, 2 * rows["band"], 0.7, -rows["band"], color="0.88", label="random direction")
    for place, category in enumerate(rows["category"]):
        spread = place + np.linspace(-0.22, 0.22, len(values[category]) + 2)[1:-1]
        ax.plot(
            spread, values[category], "o", color=f"C{series[category]}", ms=2.5, alpha=0.7, mew=0
        )
    ax.hlines(
        rows["movement"], places - 0.3, places + 0.3, color="black", label="mean of the seeds"
    )
    ax.axhline(0, color=drawing.GREY, lw=0.6)
    ax.use_sticky_edges = False
    names = [drawing.label(r.category, 16) + "*" * r.toward for r in rows.itertuples()]
    ax.set_xticks(
        places[:: len(rows) // 12 + 1], names[:: len(rows) // 12 + 1], rotation=90 * (len(rows) > 4)
    )
    ax.set(xlabel="Novel word", ylabel="Movement toward own category")

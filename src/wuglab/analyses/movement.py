"""Where training took each word: its direction, its distance, and whether the words moved apart."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from wuglab.contract import Analysis, Cell, StoredResults, Tables, drawing, verdicts
from wuglab.contract.claims import bounds
from wuglab.contract.drawing import series_of, titled
from wuglab.contract.numbers import number, p_value, percent, starred
from wuglab.contract.piece import setting
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section
from wuglab.contract.statistics import STARTS, judge, mean_of
from wuglab.contract.study import first_few
from wuglab.contract.vectors import Space
from wuglab.contract.verdicts import share_of, verdict

_ROUNDING = 1e-4  # Words whose moves differ by a smaller share have moved alike.


class Movement(Analysis):
    """Where training took each word.

    Args:
        name: With a name of its own, it runs beside the usual one, and its tables begin with it.
        axis: `between` (the default) runs from the other categories' centroid to the word's own,
            and `toward` from the word's start to its own.
    """

    axis: str = setting("between", key="movement_axis")

    needs_plane = True

    columns = {
        "movement": "seed category side space movement distance_start distance_end length "
        "plane_share",
        "movement_summary": "category side space movement ci_low ci_high null_low null_high "
        "plane_share p p_holm distance_start distance_end p_distance p_distance_holm",
        "separation": "side space separation_start separation_end change ci_low ci_high p p_holm",
    }
    families = {"movement_summary": ("side", "space"), "separation": ("side", "space")}

    def methods(self) -> str:
        origin = "the other categories' centroid" if self.axis == "between" else "its start"
        return (
            f"A word's movement is its displacement along the line from {origin} to its own "
            "centroid, tested against a random direction of the same length. We also tested the "
            "change in its distance to that centroid, and in the words' separation."
        )

    def tables(self, cell: Cell) -> Tables:
        moved, apart = [], []
        for side, space in cell.spaces.items():
            start, end = (vectors.astype(np.float64) for vectors in cell.start_and_end(side))
            for name, view in (("pca", space.coordinates), ("full", np.asarray)):
                labels = {"side": side, "space": name}
                moved.append(self._by_seed(cell, space, view, start, end).assign(**labels))
                rows = _separation(space, view, start, end, cell.settings.confidence)
                apart += [labels | row for row in rows]
        movement = pd.concat(moved, ignore_index=True)
        summary = _summary(movement, cell.vocabulary.mean.shape[1], cell.settings.confidence)
        tables = {"movement_summary": list(summary), "separation": apart}
        return {"movement": movement} | {name: pd.DataFrame(rows) for name, rows in tables.items()}

    def _by_seed(
        self, cell: Cell, space: Space, view: Any, start: np.ndarray, end: np.ndarray
    ) -> pd.DataFrame:
        """From one side's vectors [seeds, categories, dim]."""
        length = np.linalg.norm(end - start, axis=-1)
        in_plane = np.linalg.norm(space.inside(end - start), axis=-1)
        centroids, before, after = view(space.centroids), view(start), view(end)
        axis = _between(centroids) if self.axis == "between" else _unit(centroids - before)
        columns = {
            "movement": ((after - before) * axis).sum(-1),
            "distance_start": np.linalg.norm(before - centroids, axis=-1),
            "distance_end": np.linalg.norm(after - centroids, axis=-1),
            "length": length,
            "plane_share": (in_plane / np.where(length > 0, length, np.nan)) ** 2,
        }
        seeds, categories = cell.seeds, cell.contrast.categories
        labels = {"seed": np.repeat(seeds, len(categories)), "category": categories * len(seeds)}
        return pd.DataFrame(labels | {name: values.ravel() for name, values in columns.items()})

    def section(self, results: StoredResults) -> Section | None:
        return movement_section(results, self.axis) if results.has("movement_summary") else None


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-30)


def _from_others(points: np.ndarray) -> np.ndarray:
    """Each of [..., categories, dim], less the mean of the other categories'."""
    return points - (points.sum(-2, keepdims=True) - points) / (points.shape[-2] - 1)


def _between(centroids: np.ndarray) -> np.ndarray:
    return _unit(_from_others(centroids))


def _chance_of_cosine(cosine: float, dims: int) -> float:
    """A random direction's squared cosine with any axis follows Beta(1/2, (dims - 1)/2). This
    null is not narrowed by the number of seeds, since they all move much the same way."""
    return float(special.betaincc(0.5, (dims - 1) / 2, min(1, cosine**2)))


def _summary(movement: pd.DataFrame, dim: int, confidence: float) -> Iterator[dict[str, Any]]:
    reach = np.sqrt(special.betaincinv(0.5, (dim - 1) / 2, confidence))
    keys = ["category", "side", "space"]
    for (category, side, space), seeds in movement.groupby(keys, sort=False):
        moved = mean_of(seeds["movement"].to_numpy(), STARTS, confidence)
        length = seeds["length"].mean()
        start, end = seeds["distance_start"].to_numpy(), seeds["distance_end"].to_numpy()
        if length > 0:  # An input vector that no loss reaches has none.
            row = {"category": category, "side": side, "space": space, "movement": moved.value}
            row |= {**bounds(moved), "null_low": -reach * length, "null_high": reach * length}
            row |= {
                "plane_share": seeds["plane_share"].mean(),
                "p": _chance_of_cosine(moved.value / length, dim),
            }
            row |= {"distance_start": start.mean(), "distance_end": end.mean()}
            yield row | {"p_distance": mean_of(end - start, STARTS, confidence).p(0)}


def _separation(
    space: Space, view: Any, start: np.ndarray, end: np.ndarray, confidence: float
) -> Iterator[dict[str, Any]]:
    """How far each word lies from the others, along the line from their centroids to its own.
    What the words move in common drops out, also from the null's length."""
    axes, (_, count, dim) = _between(view(space.centroids)), start.shape
    before, after = ((_from_others(view(stack)) * axes).sum(-1).mean(-1) for stack in (start, end))
    # The change is the product of two stacks, each centred over the categories.
    length = np.linalg.norm(_from_others(end - start), axis=(1, 2)).mean()
    if length > _ROUNDING * np.linalg.norm(end - start, axis=(1, 2)).mean():
        change = mean_of(after - before, STARTS, confidence)
        most = length * np.linalg.norm(axes - axes.mean(0)) / count
        p = _chance_of_cosine(change.value / max(most, 1e-30), (count - 1) * dim)
        ends = {"separation_start": before.mean(), "separation_end": after.mean()}
        yield ends | {"change": change.value, **bounds(change), "p": p}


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
    plot = Plot("movement", caption, draw, plane, "panel", 1.3)
    text = (
        "Three things are easily confused. A word may head in its category's direction and still "
        "end farther from it, by overshooting or by drifting sideways. And two words may move "
        "apart in the right way while both move elsewhere."
    )
    grids = [_direction_grid(plane), _distance_grid(table), *_separation_grid(results)]
    return Section("Movement", text, list(_findings(results, table, axis)), [plot], grids)


def _findings(results: StoredResults, table: pd.DataFrame, axis: str) -> Iterator[Finding]:
    for side, both in table.groupby("side", sort=False):
        plane, full = (both[both["space"] == space] for space in ("pca", "full"))
        subject = "words" if side == "tied" else f"{side} vectors"
        line = "from its start to its centroid"
        line = "from the other category's centroid to its own" if axis == "between" else line
        # A movement matters if it is more than a random direction would give.
        direction = judge(plane["toward"], plane["ci_high"], plane["null_high"])
        closer = judge(plane["nearer"], -1.0 * plane["farther"], 0)
        answer = (
            f"{verdict(results, direction)} In the plane, {share_of(plane['toward'], 'word')} go "
            f"reliably further along the line {line} than a random direction would take them."
        )
        if away := [f"{r.category} in {r.contrast}" for r in plane[plane["away"]].itertuples()]:
            answer += f" Reliably the wrong way: {first_few(away)}."
        answer += f" The plane holds {percent(plane.plane_share.mean())} of the squared movement."
        yield Finding(f"Do the {subject} move in their category's direction?", answer)
        yield Finding(
            f"Do the {subject} end closer to their category?",
            f"{verdict(results, closer)} In the plane, {share_of(plane['nearer'], 'word')} end "
            f"reliably nearer to their centroid, and {plane['farther'].sum()} farther. The mean "
            f"distance goes from {number(plane['distance_start'].mean())} to "
            f"{number(plane['distance_end'].mean())}. In the full space {full['nearer'].sum()} end "
            f"nearer, and {full['farther'].sum()} farther.",
        )
        if len(apart := _separations(results).query("side == @side")):
            start, end = (number(apart[f"separation_{when}"].mean()) for when in ("start", "end"))
            yield Finding(
                f"Do the {subject} move apart as their categories lie apart?",
                f"{verdict(results, judge(apart['holds'], apart['ci_high'], 0))} Along the line "
                f"between the centroids, their separation goes from {start} to {end}. That is "
                f"reliably more than a random direction would give in {share_of(apart['holds'])}.",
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
    names = [drawing.label(r.category, 16) + ("*" if r.toward else "") for r in rows.itertuples()]
    every = len(rows) // 12 + 1
    ax.set_xticks(places[::every], names[::every], rotation=90 if len(rows) > 4 else 0)
    ax.set(xlabel="Novel word", ylabel="Movement toward own category")

"""Tables for reading. The terminal, the page and LaTeX all show the same `Grid`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wuglab.report.paper import TABLE_1
from wuglab.results.stored import Results


@dataclass(frozen=True)
class Grid:
    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # How many leading columns are words, not numbers.


def interval(value: float, low: float, high: float, sign: str = "") -> str:
    return f"{value:{sign}.2f}" + ("" if pd.isna(low) else f" [{low:.2f}, {high:.2f}]")


def _accuracy(row: Any) -> str:
    return interval(row.accuracy, row.ci_low, row.ci_high)


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def level(results: Results) -> str:
    return f"{results.manifest['settings']['confidence'] * 100:g}%"


def model_labels(table: pd.DataFrame) -> pd.Series:
    return table["model"] + ("@" + table["revision"]).where(table["revision"] != "", "")


def _by_contrast(
    caption: str, table: pd.DataFrame, keys: list[str], cell: Callable[[Any], str] = _accuracy
) -> Grid:
    """One column for each contrast, and one row for each combination of `keys`."""
    contrasts = sorted(table["contrast"].unique(), key=str.casefold)
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for row in table.itertuples():
        rows.setdefault(tuple(str(getattr(row, key)) for key in keys), {})[row.contrast] = cell(row)
    body = [[*labels, *(cells.get(c, "") for c in contrasts)] for labels, cells in rows.items()]
    return Grid(caption, [*keys, *contrasts], body, len(keys))


def accuracy_grid(results: Results) -> Grid:
    summary = results.summary
    caption = f"Accuracy, with {level(results)} intervals over seeds and items."
    if results.is_sweep:
        shown = summary[summary["condition"].isin(["trained", "region", "in-context"])]
        shown = shown.assign(model=model_labels(shown)).sort_values(
            "condition", ascending=False, kind="stable"
        )
        return _by_contrast(caption, shown, ["condition", "model"])
    grid = _by_contrast(caption, summary, ["condition"])
    contrasts = grid.header[1:]
    regions = summary[summary["condition"] == "region"].set_index("contrast")
    if results.manifest["study"]["papers_stimuli"] and len(regions) == len(contrasts):
        ours = [
            _plus_minus(r.accuracy, (r.seed_ci_high - r.seed_ci_low) / 2)
            for r in regions.itertuples()
        ]
        theirs = [_plus_minus(*TABLE_1[contrast]) for contrast in contrasts]
        after = [row[0] for row in grid.rows].index("region") + 1
        grid.rows[after:after] = [["region, seeds alone", *ours], ["paper's Table 1", *theirs]]
    chance = summary.groupby("contrast")["chance"].first()
    grid.rows.append(["chance", *(f"{chance[contrast]:.2f}" for contrast in contrasts)])
    return grid


def _plus_minus(value: float, half: float) -> str:
    return f"{value:.2f}" + ("" if pd.isna(half) else f" ±{half:.2f}")


def _comparisons(results: Results) -> Grid:
    table = results.comparisons
    return _by_contrast(
        "Differences in accuracy, paired by seed and item. A star marks those that hold after "
        "Holm's correction across contrasts.",
        table[table["baseline"] != "chance"],
        ["condition", "baseline"],
        lambda r: (
            interval(r.difference, r.ci_low, r.ci_high, "+") + "*" * (r.p_holm < alpha(results))
        ),
    )


def alpha(results: Results) -> float:
    return float(1 - results.manifest["settings"]["confidence"])


def _movement(results: Results) -> Grid:
    table = results.movement_summary
    rows = [
        [
            r.contrast,
            r.category if r.side == "tied" else f"{r.category} ({r.side})",
            interval(r.movement, r.ci_low, r.ci_high, "+"),
            f"±{r.null_high:.2f}",
            _p(r.p_holm),
            f"{r.plane_share:.1%}",
        ]
        for r in table[table["space"] == "pca"].itertuples()
    ]
    return Grid(
        "Movement toward the word's own category in the plane. The null is the range for a random "
        "direction of the same length. The share is of the squared displacement.",
        ["contrast", "word", "movement", "null", "p (Holm)", "share in plane"],
        rows,
        labels=2,
    )


def _exposures(results: Results) -> Grid:
    rows = []
    for contrast, own in results.robustness_exposures.groupby("contrast", sort=False):
        scores = own.groupby("set")["accuracy"].first()
        for name, number in (("best", scores.idxmax()), ("worst", scores.idxmin())):
            chosen = own[own["set"] == number]
            sentences = "  ".join(f"({r.category}) {r.sentence}" for r in chosen.itertuples())
            rows.append(
                [str(contrast), f"{name} of {len(scores)}", sentences, f"{scores[number]:.2f}"]
            )
    caption = "The other exposures with the highest and the lowest test accuracy."
    return Grid(caption, ["contrast", "set", "sentences", "accuracy"], rows, labels=3)


def all_grids(results: Results) -> dict[str, Grid]:
    if results.is_sweep:
        return {"accuracy": accuracy_grid(results)}
    grids = {
        "accuracy": accuracy_grid(results),
        "comparisons": _comparisons(results),
        "movement": _movement(results),
        "robustness_exposures": _exposures(results),
        "robustness_counts": _by_contrast(
            "Trained accuracy by the number of exposures per word.",
            results.robustness_counts,
            ["exposures"],
        ),
        "robustness_exemplars": _by_contrast(
            "Region accuracy by the exemplars' selection and their number per category.",
            results.robustness_exemplars.sort_values(["order", "forms", "exemplars"]),
            ["order", "forms", "exemplars"],
        ),
        "robustness_dimensions": _by_contrast(
            "Region accuracy by the number of dimensions.",
            results.robustness_dimensions.sort_values("dimensions"),
            ["dimensions"],
        ),
    }
    return {name: grid for name, grid in grids.items() if grid.rows}

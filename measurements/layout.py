"""Tables and numbers as the docs show them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import wuglab
from wuglab.contract.numbers import interval, number

ROOT = Path(__file__).resolve().parents[1]


def write(name: str, table: str) -> None:
    """Between the markers of that name, which must stand in exactly one page."""
    marked = re.compile(rf"(<!-- measured: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    (page,) = (page for page in pages if marked.search(page.read_text("utf-8")))
    text = marked.sub(lambda found: f"{found[1]}{table}\n\n{found[2]}", page.read_text("utf-8"))
    page.write_text(text, "utf-8")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def with_interval(row: Any, column: str = "accuracy") -> str:
    return interval(getattr(row, column), row.ci_low, row.ci_high)


def mean_accuracy(results: wuglab.Results, condition: str, contrasts: Sequence[str] = ()) -> str:
    own = results.summary.query("condition == @condition").set_index("contrast")["accuracy"]
    return number((own[list(contrasts)] if contrasts else own).mean())


def accuracies(results: wuglab.Results, conditions: Sequence[str]) -> str:
    """With intervals, and the mean over contrasts if there are several."""
    summary = results.summary.sort_values("contrast")
    contrasts = list(summary["contrast"].unique())
    several, rows = len(contrasts) > 1, []
    for name in conditions:
        own = summary[summary["condition"] == name]
        cells = map(with_interval, own.itertuples())
        rows.append([f"`{name}`", *cells, *[mean_accuracy(results, name)] * several])
        if name == "trained" and results.has("other_exposures"):
            others = results.other_exposures.query("baseline == 'untrained'").sort_values(
                "contrast"
            )
            said = [interval(r.mean, r.mean_low, r.mean_high) for r in others.itertuples()]
            rows.append(
                ["The same, on other exposures", *said, *[number(others["mean"].mean())] * several]
            )
    return table(["", *(contrasts if several else ["Accuracy"]), *["Mean"] * several], rows)


def reliable(p_holm: Any, change: Any) -> int:
    """How many changes are above zero, and pass the corrected test."""
    return int(((p_holm < 0.05) & (change > 0)).sum())

"""Each step of training."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses.base import Analysis, Tables
from wuglab.report.sections import Grid, Plot, Section, by_contrast

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results
    from wuglab.study.settings import Resolved

_REASONS = {
    "probability": "probable in its exposures",
    "intrusion": "the budget for intrusion",
    "steps": "the last step",
    "dev": "dev chose an earlier step",
}


@dataclass(frozen=True)
class Learning(Analysis):
    trajectories: bool = True

    columns = {
        "trajectories": "seed rate step category word side loss dev_accuracy pc1 pc2 selected "
        "dev_score word_loss",
        "training": "seed rate step group",
        "stops": "condition learner seed word step reason group",
    }

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self:
        return cls(settings.trajectories)

    def applies(self, cell: "Cell") -> bool:
        return "trained" in cell.conditions

    def tables(self, cell: "Cell") -> Tables:
        found: dict[str, list[pd.DataFrame]] = {}
        for group, part in enumerate(cell.parts):
            words: Any = part.words("trained")
            chosen = {"seed": words.seeds, "rate": words.rate, "step": words.step, "group": group}
            found.setdefault("training", []).append(pd.DataFrame(chosen))
            found.setdefault("stops", []).append(_stops(words, group))
            if self.trajectories:
                found.setdefault("trajectories", []).append(_steps(part, words))
        return {name: pd.concat(parts, ignore_index=True) for name, parts in found.items()}

    def section(self, results: "Results") -> Section | None:
        stops = [_stops_grid(results)] if results.has("stops") else []
        if not results.has("trajectories"):
            return Section("Where training stopped", tables=stops) if stops else None
        table = results.trajectories
        runs = [key for key in ("contrast", "rate", "learner", "seed", "word") if key in table]
        table = table.drop_duplicates([*runs, "step"])
        dev = (
            "dev_score"
            if "dev_score" in table and table["dev_accuracy"].isna().all()
            else "dev_accuracy"
        )

        def curves(column: str, name: str) -> Any:
            def draw(ax: "Axes", rows: pd.DataFrame) -> None:
                for series, (rate, own) in enumerate(rows.dropna(subset=column).groupby("rate")):
                    # A run that has stopped stays at its last value.
                    wide = own.pivot(index="step", columns=runs[2:], values=column).ffill()
                    means, marker = wide.mean(axis=1), "o" if len(wide) < 5 else ""
                    ax.plot(
                        means.index,
                        means,
                        color=f"C{series}",
                        marker=marker,
                        label=f"rate {rate:g}",
                    )
                ax.locator_params(axis="x", integer=True, nbins=5)
                ax.set(xlabel="Step", ylabel=name)

            return draw

        plots = [
            Plot(
                "learning",
                "The loss on the exposures, as the mean over runs.",
                curves("loss", "Loss"),
                table,
                height=1.1,
            )
        ]
        if table[dev].notna().any():
            name = dev.replace("_", " ").capitalize()
            plots.append(
                Plot(
                    "dev",
                    f"{name}, as the mean over runs.",
                    curves(dev, name),
                    table,
                    height=1.1,
                    folded=True,
                )
            )
        text = (
            "The loss is the model's surprise at the exposures, which training lowers step by "
            "step. Dev items are practice items that choose when to stop. They are never among "
            "the tests."
        )
        return Section("Learning curves", text, plots=plots, tables=stops)


def _stops(words: Any, group: int) -> pd.DataFrame:
    seeds, names = np.repeat(words.seeds, len(words.names)), words.names * len(words.seeds)
    return pd.DataFrame(
        {"condition": "trained", "learner": "", "seed": seeds, "word": names, "group": group}
        | {"step": words.stops.step.ravel(), "reason": words.stops.reason.ravel()}
    )


def _stops_grid(results: "Results") -> Grid:
    steps = results.stops.groupby(["contrast", "reason"], sort=False)["step"]
    table = steps.agg(words="size", median="median").reset_index()
    table["reason"] = table["reason"].map(_REASONS)
    caption = "Why training stopped: the number of words over all seeds, and their median step."
    return by_contrast(
        "stops", caption, table, ["reason"], lambda r: f"{r.words:,} at step {r.median:g}"
    )


def _steps(cell: "Cell", words: Any) -> pd.DataFrame:
    """One row for each step of each run, word and side."""
    history, sides = words.history, cell.model.vocabulary.sides
    order = np.lexsort((history.step, history.rate, history.start))
    entry, word, side = np.indices((len(order), len(cell.names), len(sides))).reshape(3, -1)
    entry = order[entry]
    start, rate, step = history.start[entry], history.rate[entry], history.step[entry]
    is_accuracy = all(item.kind != "unpaired" for item in cell.items("dev"))
    return pd.DataFrame(
        {
            "seed": np.array(words.seeds)[start],
            "rate": rate,
            "step": step,
            "category": np.array([cell.contrast.category_of(name) for name in cell.names])[word],
            "word": np.array(cell.names)[word],
            "side": np.array(sides)[side],
            "loss": history.loss[entry],
            "dev_accuracy": history.dev[entry] if is_accuracy else np.nan,
            "pc1": history.places[entry, word, side, 0],
            "pc2": history.places[entry, word, side, 1],
            "selected": ((rate == words.rate[start]) & (step == words.step[start])).astype(int),
            "dev_score": history.dev[entry],
            "word_loss": history.word_loss[entry, word],
        }
    )

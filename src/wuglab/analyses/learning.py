"""Each step of training."""

from typing import Any

import pandas as pd

from wuglab.contract import MAIN, Analysis, Cell, StoredResults, Tables
from wuglab.contract.sections import Axes, Grid, Plot, Section, by_contrast
from wuglab.contract.verdicts import of_first_condition

_REASONS = {
    "probability": "probable in its exposures",
    "intrusion": "the budget for intrusion",
    "steps": "the last step",
    "dev": "dev chose an earlier step",
}


class Learning(Analysis):
    uses_conditions = (MAIN,)
    columns = {
        "trajectories": "seed rate step category word side loss dev_accuracy pc1 pc2 selected "
        "dev_score word_loss",
        "training": "seed rate step group",
        "stops": "condition learner seed word step reason group",
    }

    def tables(self, cell: Cell) -> Tables:
        stops = cell.all_records("stops")
        stops = stops if "condition" in stops else stops.assign(condition=MAIN)
        tables = {"training": cell.all_records("training")}
        tables["stops"] = stops if cell.learner else stops.assign(learner="")
        if cell.settings.trajectories:
            tables["trajectories"] = cell.all_records("trajectories").drop(columns="group")
        return tables

    def section(self, results: StoredResults) -> Section | None:
        stops = [_stops_grid(results)] if results.has("stops") else []
        if not results.has("trajectories"):
            return Section("Where training stopped", tables=stops) if stops else None
        table = of_first_condition(results.trajectories)
        runs = [key for key in ("contrast", "rate", "learner", "seed", "word") if key in table]
        table = table.drop_duplicates([*runs, "step"])
        dev = "dev_score" if table["dev_accuracy"].isna().all() else "dev_accuracy"

        def curves(column: str, name: str) -> Any:
            def draw(ax: Axes, rows: pd.DataFrame) -> None:
                for series, (rate, steps) in enumerate(rows.dropna(subset=column).groupby("rate")):
                    # A run that has stopped stays at its last value.
                    wide = steps.pivot(index="step", columns=runs[2:], values=column).ffill()
                    means, marker = wide.mean(axis=1), "o" if len(wide) < 5 else ""
                    ax.plot(means, color=f"C{series}", marker=marker, label=f"rate {rate:g}")
                ax.locator_params(axis="x", integer=True, nbins=5)
                ax.set(xlabel="Step", ylabel=name)

            return draw

        caption = "The loss on the exposures, as the mean over the words."
        plots = [Plot("learning", caption, curves("loss", "Loss"), table, height=1.1)]
        if table[dev].notna().any():
            name = dev.replace("_", " ").capitalize()
            caption = f"{name}, as the mean over the words."
            plots.append(Plot("dev", caption, curves(dev, name), table, height=1.1, folded=True))
        text = (
            "The loss is the model's surprise at the exposures, which training lowers step by step."
        )
        return Section("Learning curves", text, plots=plots, tables=stops)


def _stops_grid(results: StoredResults) -> Grid:
    keys = ["condition", "reason"] if results.stops["condition"].nunique() > 1 else ["reason"]
    steps = results.stops.groupby(["contrast", *keys], sort=False)["step"]
    table = steps.agg(words="size", median="median").reset_index()
    table["reason"] = table["reason"].map(_REASONS)
    caption = "Why training stopped: the number of words over all seeds, and their median step."
    return by_contrast("stops", caption, table, keys, lambda r: f"{r.words:,} at step {r.median:g}")

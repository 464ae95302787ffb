"""Edits of the model's states, which ask whether a learned word uses the known words' feature."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from wuglab.analyses import interventions_report
from wuglab.analyses.state_directions import (
    FEWEST_EXEMPLARS,
    MOST_HELD_OUT,
    NEAREST,
    KnownWords,
    frames_of,
)
from wuglab.analyses.state_shares import EDITS_OF, HELD_OUT, Shares
from wuglab.analyses.state_sites import AT_BLANK, MOST_SEEDS, WORD, rows_to_edit, site_of
from wuglab.analyses.state_verdicts import verdicts_of
from wuglab.contract import MAIN, START, Analysis, Cell, Run, StoredResults, Tables
from wuglab.contract.numbers import span
from wuglab.contract.piece import Work, setting
from wuglab.contract.sections import Section
from wuglab.contract.study import NOWHERE, Problem

_ITEMS, _ITEMS_TOKEN_BY_TOKEN = 20, 6  # A masked model reads a sentence once for each token.
_SKIPPED = 0.45  # About what a pass saves by starting at its edit.
_PLACES = {
    WORD: (
        "novel word",
        "At the word, the category's direction was that between the exemplars' mean states in the "
        "exposures of all categories.",
    ),
    AT_BLANK: (
        "blank",
        "At the blank, the category's direction was the gradient of the difference between the "
        "exemplars' mean logits.",
    ),
}


class Interventions(Analysis):
    """Exchanges and removals in the model's states, along directions that exemplars give.

    Args:
        name: With a name of its own, it runs beside the usual one, and its tables begin with it.
        items: The most test rows of each category. Default: 20, or 6 where a masked model
            reads the word.
        layers: Those to edit. Default: all.
    """

    items: int = setting(key="intervention_items")
    layers: tuple[int, ...] | None = setting(key="intervention_layers")

    switched_on_by = ("interventions",)
    uses_conditions = (MAIN,)
    needs_plane = True
    columns = {
        "interventions": "condition layer edit share ci_low ci_high",
        "mechanism": "place same_feature account obstacle layer later_layer direction_layer "
        "later_cost_layer exemplar_layer reach reach_low reach_high n_items n_seeds n_fitted "
        "n_held_out every_layer",
    }
    needs = (
        f"They need {FEWEST_EXEMPLARS} exemplars of each category, and two test rows with a right "
        "answer that hold its word."
    )

    def default_settings(self, run: Run) -> Iterator[tuple[str, int]]:
        yield "items", _ITEMS if run.causal or run.hides_words("test") else _ITEMS_TOKEN_BY_TOKEN

    def applies(self, cell: Cell) -> bool:
        has_exemplars = cell.exemplars and cell.exemplars.counts.min() >= FEWEST_EXEMPLARS
        return bool(has_exemplars and frames_of(cell) and rows_to_edit(cell, self.items))

    def problems_in(self, cell: Cell) -> Iterator[Problem]:
        if not cell.layers:
            text = "this model's states cannot be edited, since its layers cannot be found."
            yield Problem(NOWHERE, f"{text} Take out interventions.")
        elif max(self.layers or [0]) not in cell.layers:
            yield Problem(NOWHERE, f"intervention_layers: this model has 0 to {cell.layers[-1]}.")
        else:  # A model whose layers differ in width refuses this now, and not after training.
            row, place = frames_of(cell)[0]
            stack = np.zeros((1, len(cell.names), *cell.vocabulary.mean.shape))
            cell.states(stack, row, cell.names[place])

    def model_work(self, cell: Cell) -> Iterator[Work]:
        rows, seeds = rows_to_edit(cell, self.items), min(len(cell.seeds), MOST_SEEDS)
        runs = {MAIN: seeds, START: seeds, HELD_OUT: MOST_HELD_OUT}
        copies = sum(runs[condition] * len(edits) for condition, edits in EDITS_OF.items())
        passes = copies * len(self.layers or cell.layers) * (1 - _SKIPPED)
        yield Work("test", passes * len(rows) / len(cell.items("test")))
        yield Work("train", len(cell.exemplars.tokens) * (not cell.causal) if cell.exemplars else 0)

    def tables(self, cell: Cell) -> Tables:
        known, layers = KnownWords(cell), self.layers or cell.layers
        site = site_of(cell, rows_to_edit(cell, self.items), known)
        shares = Shares(cell, site, known, layers)
        row = {"place": site.place, "obstacle": "", **verdicts_of(shares)}
        row |= dict(zip(("reach", "reach_low", "reach_high"), shares.reach, strict=True))
        row |= {"n_items": shares.n_items, "n_seeds": len(site.trained)}
        row |= {"n_fitted": len(known.fitted), "n_held_out": known.held_out[:, :, 0, 0].size}
        row |= {"every_layer": list(layers) == list(cell.layers)}
        table = [(name, n, edit, *shares.of(name, edit, n)) for name, edit, n in shares.measured]
        rows_of = {"interventions": table, "mechanism": [row]}
        return {n: pd.DataFrame(rows_of[n], columns=self.columns[n].split()) for n in rows_of}

    def section(self, results: StoredResults) -> Section:
        return interventions_report.section(results)

    def methods_in(self, results: StoredResults) -> str:
        layers = f"the layers {', '.join(map(str, self.layers))}" if self.layers else "each layer"
        places = sorted(set(results.mechanism["place"]))
        where = " or ".join(f"at the {_PLACES[place][0]}" for place in places)
        where += ", whichever carried more of the margin" if places[1:] else ""
        directions = " ".join(_PLACES[place][1] for place in places)
        return (
            f"We edited the model's states at {layers}, {where}, in "
            f"{span(results.mechanism['n_items'])} test items. {directions} "
            "Some exemplars were held out of it. We gave the state the other "
            "category's value along that direction, or a value midway between the categories along "
            f"it or along what each word's nearest exemplars (at most {NEAREST}) had beyond it. "
            "Each such edit had a control of the same size, along as many random directions. A "
            "share is the change in the margin over that from editing the whole state, with "
            "Fieller's interval."
        )

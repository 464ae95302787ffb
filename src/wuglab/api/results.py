"""Stored results, with their figures and their words."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wuglab import files
from wuglab.api.given_model import GivenModel
from wuglab.progress import Progress
from wuglab.results.stored import StoredResults

# The report and the model's code are imported on first use, since they take seconds to load.
if TYPE_CHECKING:
    from wuglab.api.lab import Lab
    from wuglab.contract import Analysis, LiveWords
    from wuglab.report.plots import Plots


class Results(StoredResults):
    """What `run`, `sweep` and `load` give. Each table is a DataFrame of its name, such as
    `results.items`, and is read when first used. docs/reference.md lists them."""

    # Results straight from a run also hold the user's analyses, and a model that they gave.
    own_analyses: Sequence["Analysis"] = ()
    lab: "Lab | None" = None

    @cached_property
    def plot(self) -> "Plots":
        """Every figure as a function, such as `results.plot.accuracy(ax=ax)`."""
        from wuglab.report.plots import Plots

        return Plots(self.untouched, self.own_analyses)

    def words(
        self,
        contrast: str | None = None,
        condition: str = "trained",
        *,
        learner: str | int | None = None,
        model: Any = None,
        tokenizer: Any = None,
        trust_remote_code: bool = False,
    ) -> "LiveWords":
        """Stored words, ready to score new sentences.

        Args:
            contrast: Needed if the run has several.
            condition: Whose words.
            learner: Needed if the run has learners.
            model: A name, a folder, a loaded model or a `Lab`. It is needed only if the run's model
                has moved, or was in memory. Other weights than the run's are refused.
            tokenizer: For a loaded model whose own cannot be found.
            trust_remote_code: Let the model run code of its own.
        """
        from wuglab.api.revival import Revival

        revival = Revival(self.untouched, contrast, condition, learner)
        given = self._given(model, tokenizer)
        lab = revival.lab(given, trust_remote_code)
        words = revival.live(lab)
        self.lab = self.lab or (None if given.lab else lab)
        return words

    def export(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        contrast: str | None = None,
        seed: int | None = None,
        condition: str = "trained",
        learner: str | int | None = None,
        spellings: Mapping[str, str] | None = None,
        model: Any = None,
        tokenizer: Any = None,
        trust_remote_code: bool = False,
    ) -> tuple[Any, Any]:
        """A stock model and tokenizer with one seed's words added.

        Args:
            folder: A new folder to save them in.
            contrast: Needed if the run has several.
            seed: Default: the first.
            condition: Whose words.
            learner: Needed if the run has learners.
            spellings: Each word's token, such as `{"noun": "wug"}`. `model.config.novel_words` has
                those that were used.
            model: As for `words`.
            tokenizer: As for `words`.
            trust_remote_code: Let the model run code of its own.
        """
        from wuglab.api.export import exported
        from wuglab.api.revival import Revival

        revival = Revival(self.untouched, contrast, condition, learner)
        if folder is not None:
            files.require_empty(files.user_path(folder))
        given = self._given(model, tokenizer)
        pair = exported(revival, seed, spellings or {}, given, trust_remote_code)
        for part in pair if folder is not None else ():
            part.save_pretrained(files.user_path(folder or ""))
        return pair

    def _given(self, model: Any, tokenizer: Any) -> GivenModel:
        is_held = model is None and self.lab
        return GivenModel.of(self.lab) if is_held else GivenModel.of(model, tokenizer)

    def __repr__(self) -> str:
        from wuglab.report.terminal import headline

        return f"Results in {self.path}\n{headline(self.untouched)}"

    def _repr_html_(self) -> str:
        from wuglab.report.page import notebook_view

        return notebook_view(self.untouched)


def load(folder: str | os.PathLike[str]) -> Results:
    """Open the results of a finished run or sweep, also from an older wuglab.

    Args:
        folder: The one that holds `manifest.json`.
    """
    return Results.open(folder)


def rebuild_report(folder: str | os.PathLike[str], *, quiet: bool = False) -> Path:
    """Write the report again from stored results, with no model. Gives the page's path.

    Args:
        folder: Of a finished run or sweep. A figure or table that you have edited there is kept.
        quiet: Show no progress.
    """
    from wuglab.report import helpers, publish

    helpers.start()
    results = load(folder)
    results.verify()
    return publish.publish(results.untouched, Progress(quiet))

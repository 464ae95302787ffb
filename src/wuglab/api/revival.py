"""Stored words, beside their model again."""

from dataclasses import replace
from typing import Any

import pandas as pd

from wuglab.api.given_model import GivenModel
from wuglab.api.lab import Lab
from wuglab.contract.live import Conventions, LiveWords
from wuglab.edits import Edit, Edits
from wuglab.errors import InputError, first_few, suggest
from wuglab.models import known_folders
from wuglab.models.loading import LanguageModel
from wuglab.models.spec import ModelSpec
from wuglab.results.manifest_file import has_the_runs_weights
from wuglab.results.stored import StoredResults
from wuglab.scoring.rules import Rules
from wuglab.seeding import digest
from wuglab.study.design import Contrast, OrdinaryText
from wuglab.words import OUTPUT_KEY, Context, Line, Words, words_from_vectors


class Revival:
    """One condition's words in one contrast."""

    def __init__(
        self,
        results: StoredResults,
        contrast: str | None,
        condition: str,
        learner: str | int | None,
    ) -> None:
        stored = results.vectors
        self._results, self.settings = results, results.manifest["settings"]
        self.model = results.manifest["model"]
        self.rules = Rules(**{k: self.settings[k] for k in Rules.__annotations__})
        self._record = record = self._find_contrast(contrast)
        self._learner = self._find_learner(learner)
        prefix = "/".join(filter(None, [record["name"], self._learner, condition])) + "/"
        vectors = {k.removeprefix(prefix): v for k, v in stored.items() if k.startswith(prefix)}
        conditions = list(results.summary["condition"].unique())
        spelled = self._spellings(condition)
        if condition not in conditions or (record["words"] and not vectors and spelled.empty):
            raise InputError(f"no condition '{condition}' here. {suggest(condition, conditions)}")
        names = [name for name in vectors if not name.endswith(OUTPUT_KEY)]
        names = names or list(spelled.columns)
        names = record["words"] if set(names) == set(record["words"]) else sorted(names)
        word_of = {category: word for category, word in record["word_of"].items() if word in names}
        contrast_of = (record["name"], tuple(record["categories"]), word_of, tuple(names))
        self.contrast = Contrast(*contrast_of, groups=self._groups())
        if len(spelled):
            words = Words.spelled(names, spelled.index.tolist(), spelled[names].to_numpy().tolist())
        else:
            first, count = self.settings["first_seed"], max(map(len, vectors.values()), default=1)
            sides, seeds = 1 if self.model["tied"] else 2, range(first, first + count)
            words = words_from_vectors(vectors, names, seeds, sides, self.model["dim"])
        self.words = replace(words, context=self._context(condition), edits=self._edits(condition))

    def _find_contrast(self, name: str | None) -> dict[str, Any]:
        records = {entry["name"]: entry for entry in self._results.manifest["contrasts"]}
        name = name or (next(iter(records)) if len(records) == 1 else "")
        name = next((entry for entry in records if entry.casefold() == name.casefold()), name)
        if name not in records:
            raise InputError(f"name the contrast whose words you want. {suggest(name, records)}")
        return records[name]

    def _find_learner(self, learner: str | int | None) -> str:
        if not self._record["n_learners"]:
            if learner is not None:
                raise InputError("learner would have no effect: this study has no learners.")
            return ""
        learners = list(self._results.exposures["learner"].unique())
        if str(learner) not in learners:
            raise InputError(f"name the learner whose words you want: {first_few(learners)}.")
        return str(learner)

    def rows(self, table: str) -> Any:
        """Those of this contrast and learner."""
        is_stored = table in self._results.manifest["tables"]  # If so, it is read only once.
        rows = getattr(self._results, table) if is_stored else self._results.table(table)
        rows = rows[rows["contrast"] == self._record["name"]]
        return rows[rows["learner"] == self._learner] if self._learner and len(rows) else rows

    def _groups(self) -> tuple[tuple[str, ...], ...]:
        if not self._results.has("stops"):
            return ()
        rows = self.rows("stops").drop_duplicates("word")
        groups = tuple(tuple(words) for _, words in rows.groupby("group")["word"])
        return groups if groups[1:] else ()

    @property
    def _text(self) -> OrdinaryText | None:
        if not self._results.has("ordinary_text"):
            return None
        return OrdinaryText("", tuple(self._results.ordinary_text["sentence"].unique()))

    def _spellings(self, condition: str) -> pd.DataFrame:
        """[seeds, words]. It is empty for a condition with vectors."""
        if not self._results.has("spellings"):
            return pd.DataFrame()
        rows = self.rows("spellings")
        rows = rows[rows["condition"] == condition]
        return rows.pivot(index="seed", columns="word", values="spelling")

    def _context(self, condition: str) -> Context:
        rows = self.rows("contexts")
        rows = rows[rows["condition"] == condition]
        return tuple(map(Line, rows["sentence"], rows["category"]))

    def _edits(self, condition: str) -> Edits:
        if not self._results.has("edits"):
            return ()
        rows = self.rows("edits")
        return tuple(map(Edit.from_json, rows.loc[rows["condition"] == condition, "edit"]))

    def lab(self, given: GivenModel, is_trusted: bool) -> Lab:
        if given.lab:
            return given.lab
        spec = self.spec(given, is_trusted)
        given = given if given.loaded is not None else replace(given, name=spec.name)
        return Lab(given, revision=spec.revision, dtype=spec.dtype, trust_remote_code=is_trusted)

    def live(self, lab: Lab) -> LiveWords:
        scorer = lab.scorer(self.model["output_bias"])
        self.require_the_runs(scorer.model)
        stored = self._results.manifest["identity"].get("chat_template_hash")
        if stored not in (None, digest(scorer.model.encoder.chat_source)):
            raise InputError(
                f"{scorer.model.name} has another chat template than in the run. Pass the original "
                "model and tokenizer."
            )
        conventions = Conventions(self.rules, self.contrast, self._text, self.settings["context"])
        return LiveWords(scorer, self.words, conventions, lab.refreshed)

    def spec(self, given: GivenModel, is_trusted: bool) -> ModelSpec:
        """Where the model is, unless the caller has loaded it."""
        spec = ModelSpec(self.settings["model"], None, "cpu", self.settings["dtype"], is_trusted)
        if given.loaded is not None:
            return spec
        if given.name:
            spec = replace(spec, name=given.name)
        elif not self.model["commit"]:
            folder = known_folders.recall(self.model["weights_hash"], spec.name, self._results.path)
            if folder is None and "/" not in spec.name.strip("/"):
                raise InputError(
                    f"the run's model, {spec.name}, was a folder or in memory, and is not to be "
                    "found. Name it with --model, or model= in Python."
                )
            spec = replace(spec, name=str(folder or spec.name))
        is_same_name = spec.name == self.settings["model"] and not spec.folder
        revision = self.model["commit"] or self.model["revision"]
        return replace(spec, revision=revision if is_same_name else None)

    def require_the_runs(self, model: LanguageModel) -> None:
        if not has_the_runs_weights(self._results.manifest, model):
            raise InputError(
                f"{model.spec.name} no longer has the weights that these words were learned in, or "
                "has other hooks or settings. Pass the original model, in "
                f"{self.settings['dtype']}."
            )

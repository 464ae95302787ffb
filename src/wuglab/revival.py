"""Stored words, beside their model again."""

import copy
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from tokenizers.models import WordPiece

from wuglab.errors import InputError, first_few, suggest, tell
from wuglab.lab import Lab
from wuglab.live import LiveWords
from wuglab.models import export, hashes, whereabouts
from wuglab.models.export_tokenizer import Usage, attached, with_words
from wuglab.models.loading import LanguageModel
from wuglab.models.source import stock_pair
from wuglab.models.spec import ModelSpec
from wuglab.results.stored import Results
from wuglab.scoring.rules import Rules
from wuglab.study import markup, spacing
from wuglab.study.design import Contrast, OrdinaryText
from wuglab.study.tables.values import without_missing
from wuglab.words import OUTPUT_KEY, Line, words_from_vectors

_CHECKED_SENTENCES = 300


class Revival:
    """One condition's words in one contrast."""

    def __init__(
        self, results: Results, contrast: str | None, condition: str, learner: str | int | None
    ) -> None:
        self._holder, results = results, results.untouched  # The holder keeps a loaded model.
        stored = results.vectors
        self._results, self._settings = results, results.manifest["settings"]
        self._model = results.manifest["model"]
        self._record = record = self._find_contrast(contrast)
        self._learner = self._find_learner(learner)
        prefix = "/".join(filter(None, [record["name"], self._learner, condition])) + "/"
        own = {key.removeprefix(prefix): v for key, v in stored.items() if key.startswith(prefix)}
        conditions = list(results.summary["condition"].unique())
        if condition not in conditions or (record["words"] and not own):
            raise InputError(f"no condition '{condition}' here. {suggest(condition, conditions)}")
        names = [name for name in own if not name.endswith(OUTPUT_KEY)]
        names = record["words"] if set(names) == set(record["words"]) else sorted(names)
        word_of = {category: word for category, word in record["word_of"].items() if word in names}
        contrast_of = (record["name"], tuple(record["categories"]), word_of, tuple(names))
        self.contrast = Contrast(*contrast_of, groups=self._groups())
        first, count = self._settings["first_seed"], max(map(len, own.values()), default=1)
        sides = 1 if self._model["tied"] else 2
        words = words_from_vectors(
            own, names, range(first, first + count), sides, self._model["dim"]
        )
        self.words = replace(words, context=self._context(condition))

    def _find_contrast(self, name: str | None) -> dict[str, Any]:
        records = {own["name"]: own for own in self._results.manifest["contrasts"]}
        name = name or (next(iter(records)) if len(records) == 1 else "")
        name = next((own for own in records if own.casefold() == name.casefold()), name)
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

    def _own_rows(self, table: str) -> Any:
        rows = getattr(self._results, table)
        rows = rows[rows["contrast"] == self._record["name"]]
        return rows[rows["learner"] == self._learner] if self._learner else rows

    def _groups(self) -> tuple[tuple[str, ...], ...]:
        """Before format 3, all of a contrast's words were learned together."""
        if not self._results.has("stops"):
            return ()
        rows = self._own_rows("stops").drop_duplicates("word")
        groups = tuple(tuple(words) for _, words in rows.groupby("group")["word"])
        return groups if groups[1:] else ()

    @property
    def _text(self) -> OrdinaryText | None:
        if not self._results.has("ordinary_text"):
            return None
        return OrdinaryText("", tuple(self._results.ordinary_text["sentence"].unique()))

    def _context(self, condition: str) -> tuple[Line, ...]:
        if self._results.has("contexts"):
            rows = self._own_rows("contexts")
            rows = rows[rows["condition"] == condition]
            return tuple(map(Line, rows["sentence"], rows["category"]))
        exposures = self._record["exposures"] if condition == "in-context" else []  # Format 1.
        return tuple(Line(sentence, category) for category, sentence in exposures)

    @property
    def _rules(self) -> Rules:
        return Rules(**{k: self._settings[k] for k in Rules.__annotations__ if k in self._settings})

    def live(self, model: Any, tokenizer: Any, trust_remote_code: bool) -> LiveWords:
        lab = model if isinstance(model, Lab) else None if model else self._holder.lab
        if lab is None:
            spec, loaded = self._source(model, trust_remote_code)
            options: dict[str, Any] = {"revision": spec.revision, "dtype": spec.dtype}
            lab = Lab(
                loaded or spec.name, tokenizer, trust_remote_code=trust_remote_code, **options
            )
        scorer = lab.scorer(self._model["output_bias"])
        self._require_the_runs(scorer.model)
        if not isinstance(model, Lab):
            self._holder.lab = self._holder.lab or lab
        parts = (self._rules, self.contrast, self.words, self._text, self._settings.get("context"))
        return LiveWords(scorer, lab.refreshed, *parts)

    def _source(self, model: Any, trust_remote_code: bool) -> tuple[ModelSpec, Any]:
        """Where the model is, and the model itself if the caller has loaded it."""
        spec = ModelSpec(
            self._settings["model"], None, "cpu", self._settings["dtype"], trust_remote_code
        )
        if model is not None and not isinstance(model, str | os.PathLike):
            return spec, model
        if model is not None:
            spec = replace(spec, name=os.fspath(model))
        elif not self._model["commit"]:
            folder = whereabouts.recall(self._model["weights_hash"], spec.name, self._results.path)
            if folder is None and "/" not in spec.name.strip("/"):
                raise InputError(
                    f"the run's model, {spec.name}, was a folder or in memory, and is not to be "
                    "found. Name it with --model, or model= in Python."
                )
            spec = replace(spec, name=str(folder or spec.name))
        is_same_name = spec.name == self._settings["model"] and not spec.folder
        revision = self._model["commit"] or self._model["revision"]
        return replace(spec, revision=revision if is_same_name else None), None

    def _require_the_runs(self, model: LanguageModel) -> None:
        record = self._model
        if self._results.manifest["format_version"] == 1:
            same = hashes.format_1_hash(model.network.model) == record["weights_hash"]
        else:
            drift = abs(model.network.probe_score - record["probe_score"])
            same = (
                model.sample_hash == record["sample_hash"] and drift < 5 * model.network.tolerance
            )
            if same and not record["files"] and not model.snapshot:
                same = model.identity["weights_hash"] == record["weights_hash"]
        if not same:
            raise InputError(
                f"{model.spec.name} no longer has the weights that these words were learned in, "
                "or has other hooks or settings. Pass the original model, in "
                f"{self._settings['dtype']}."
            )

    def exported(
        self,
        seed: int | None,
        spellings: Mapping[str, str],
        model: Any,
        tokenizer: Any,
        trust_remote_code: bool,
    ) -> tuple[Any, Any]:
        """`model.config.novel_words` has each word's spelling."""
        row = self._row_of(seed)
        if not self.words.names:
            raise InputError("this study has no novel words to export.")
        held = model if isinstance(model, Lab) else None if model else self._holder.lab
        if held is not None:
            model, tokenizer = held.given[0], tokenizer or held.given[1]
        spec, loaded = self._source(model, trust_remote_code)
        if isinstance(loaded, tuple):
            loaded, tokenizer = loaded
        model, tokenizer = stock_pair(spec, copy.deepcopy(loaded), tokenizer, torch.device("cpu"))
        export.require_resizable(model)
        checked = Lab(model, tokenizer, device="cpu", dtype=spec.dtype).model
        self._require_the_runs(checked)
        if not checked.is_identified:
            tell(["the model has hooks or code of your own, which a saved model will lack."])
        if self.words.context:
            prompt = " ".join(line.sentence for line in self.words.context)
            tell([f'these words were tested after a prompt, which no export holds: "{prompt}"'])
        spelled = self._spelled(spellings, tokenizer)
        usages, encoder = list(self._usages(spelled)), checked.encoder
        try:
            extended = with_words(model, tokenizer, encoder, list(spelled.values()), usages)
        except InputError:  # It may be unable to take "Wug" for "wug". Spell words as typed.
            typed = {s: w for u in usages for w, s in zip(u.written, u.spellings, strict=True)}
            spelled = {word: typed.get(own, own) for word, own in spelled.items()}
            usages = list(self._usages(spelled))
            extended = with_words(model, tokenizer, encoder, list(spelled.values()), usages)
        ids = extended.convert_tokens_to_ids(list(spelled.values()))
        if spec.dtype == "float32":  # Narrower rows would round the learned vectors.
            model = model.float()
        export.add_rows(model.eval(), ids, self.words.stacked()[row], self._model["output_bias"])
        model.config.novel_words = spelled
        return model, extended

    def _row_of(self, seed: int | None) -> int:
        first, count = self._settings["first_seed"], self._settings["seeds"]
        if seed is not None and not first <= seed < first + count:
            raise InputError(f"no seed {seed}. This run has seeds {first} to {first + count - 1}.")
        return 0 if seed is None or len(self.words.seeds) == 1 else seed - first

    def _spelled(self, given: Mapping[str, str], tokenizer: Any) -> dict[str, str]:
        """A word that would overwrite a real token is put in angle brackets. So is one that was
        only ever a blank, since it bears its category's name. WordPiece can continue only a word
        of letters, so there one that takes an ending gets `novel` in front."""
        names, known = self.words.names, tokenizer.get_vocab()
        for word in given.keys() - set(names):
            raise InputError(f"no novel word '{word}' to spell. {suggest(word, names)}")
        taken = [word for word in names if word in known or word in self.contrast.categories]
        spelled = {word: f"<{word}>" if word in taken else word for word in names}
        if isinstance(tokenizer.backend_tokenizer.model, WordPiece):
            _, inflected = attached(list(self._usages(spelled)))
            spelled |= {word: f"novel{word}" for word in taken if spelled[word] in inflected}
        spelled |= given
        if len(set(filter(None, spelled.values())) - known.keys()) < len(names):
            raise InputError("each novel word needs a spelling of its own that is not yet a token.")
        return spelled

    def _rows_as_read(self) -> Iterator[tuple[str, tuple[str, str]]]:
        """The category, context and sentence of the first exposures and tests."""
        if self._results.has("exposures"):
            for row in self._own_rows("exposures")[:_CHECKED_SENTENCES].itertuples():
                yield row.category, (row.context, row.sentence)
        else:  # Format 1.
            yield from ((category, ("", text)) for category, text in self._record["exposures"])
        tests = self._own_rows("item_summary").drop_duplicates("item")[:_CHECKED_SENTENCES]
        typed = (self._settings.get("context") or "").casefold()
        columns = [c for c in tests if typed and c.casefold() in (typed, f"user_{typed}")]
        for row in tests.to_dict("records"):
            context = without_missing([str(row[columns[-1]])])[0] if columns else ""
            for sentence in filter(None, (row["sentence"], row["bad"])):
                yield row["category"], (markup.normalise_context(context), sentence)

    def _usages(self, spelled: Mapping[str, str]) -> Iterator[Usage]:
        """The study's own sentences, which the exported tokenizer must read as the run did."""
        for category, texts in self._rows_as_read():
            context, sentence = (
                markup.detokenize(own) if self._rules.detokenize else own for own in texts
            )
            text = context + spacing.between(context, sentence) + sentence
            pieces, slots = markup.parse(text)
            known = {*(word.casefold() for word in spelled), markup.BLANK}
            if (
                not slots
                or not known.issuperset(slots)
                or re.search(r"<\W?\w+\W?>|\[[A-Z]+\]", text)
            ):
                continue  # Fillers and the spellings of special tokens are the reader's to write.
            words = [self.words.names[self.contrast.index(slot, category)] for slot in slots]
            typed = zip(markup.typed_slots(text), words, strict=True)
            written = [
                as_typed if as_typed.casefold() == spelled[w].casefold() else spelled[w]
                for as_typed, w in typed
            ]
            yield Usage(pieces, tuple(written), tuple(spelled[word] for word in words))

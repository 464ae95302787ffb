"""A loaded model to teach words to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wuglab.api.given_model import GivenModel
from wuglab.arrays import as_rows
from wuglab.contract.condition import Condition
from wuglab.contract.live import Conventions, LiveWords
from wuglab.errors import InputError, describe, first_few, raise_fatal, tell
from wuglab.experiment.extras import Extras, built_in_condition
from wuglab.experiment.plan import make_plan
from wuglab.models.devices import exact_arithmetic
from wuglab.models.loading import LanguageModel, load_model
from wuglab.models.spec import DEFAULT_MODEL, ModelSpec
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.slot_path import SlotStates
from wuglab.study.design import Contrast
from wuglab.study.loading import load_study
from wuglab.study.markup import fault_in, normalise
from wuglab.study.sentences import Sentences, as_frame
from wuglab.study.settings import parse_settings
from wuglab.words import OUTPUT_KEY, Words, words_from_vectors


class Lab:
    """Loads a model once. It writes no file, and leaves the caller's model as it is.

    The caller may change that model between calls. Each call uses it as it then is.

    Args:
        model: A name on the hub, a folder, or a model that `transformers` has loaded.
        tokenizer: For a loaded model whose own cannot be found. It may be a name or a folder.
        revision: A branch, tag or commit on the hub, such as a checkpoint's.
        device: `auto`, `cpu`, `cuda`, `cuda:1` or `mps`.
        dtype: Of the arithmetic. `bfloat16` and `float16` need half the memory, and are refused
            where their rounding would move the scores.
        batch_size: Sentences per pass. Default: by device. It halves if memory runs out.
        trust_remote_code: Let the model run code of its own.
    """

    def __init__(
        self,
        model: Any = DEFAULT_MODEL,
        tokenizer: Any = None,
        *,
        revision: str | None = None,
        device: str = "auto",
        dtype: str = "float32",
        batch_size: int | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        parse_settings({"device": device, "dtype": dtype, "batch_size": batch_size})
        # An export starts from these, and not from our view.
        self.given = given = replace(GivenModel.of(model, tokenizer), lab=None)
        if given.loaded is not None and revision:
            raise InputError("revision would have no effect: the model is already loaded.")
        name = given.name or DEFAULT_MODEL
        self.spec = ModelSpec(name, revision, device, dtype, trust_remote_code)
        with exact_arithmetic():
            self._model = load_model(self.spec, given.loaded, given.tokenizer)
        self.batch_size = batch_size
        self._slots = SlotStates(self._model, on_disk=False)

    @property
    def model(self) -> LanguageModel:
        """As it is now. Each call asks for it once, and keeps to what it got."""
        with exact_arithmetic():
            if (current := self._model.current()) is not self._model:
                self._model, self._slots = current, SlotStates(current, on_disk=False)
        return current

    def __repr__(self) -> str:
        kind = "causal" if self._model.causal else "masked"
        return f"Lab({self.spec.label}, {kind}, on {self._model.network.device})"

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The `given` settings with this model's own, which they must not contradict."""
        spec = self.spec
        fixed = {"model": spec.name, "revision": spec.revision}
        fixed |= {"device": spec.device, "dtype": spec.dtype}
        for key, value in fixed.items():
            if given.get(key) not in (None, value):
                raise InputError(f"{key} would have no effect: a Lab has its own. Set it in Lab().")
        return {"batch_size": self.batch_size, **given, **fixed}

    def learn(
        self,
        exposures: Sentences,
        *,
        dev: Sentences | None = None,
        condition: str | Condition = "trained",
        **settings: Any,
    ) -> LiveWords:
        """Teach the novel words in some sentences, and give them ready to score others.

        Args:
            exposures: A string or a list, with each novel word in braces, as in "A {wug} sleeps."
                Or a DataFrame with a study's columns, in which `split` may be left out.
            dev: Rows that choose the rate and the step, and are not learned from.
            condition: How the words are got: a built-in name such as `analogy`, or a `Condition`
                such as `wuglab.Trained(steps=20)`.
            **settings: `seeds` is how many random starts are tried, side by side. `context` names
                a column of text before the sentences. `help(wuglab.Trained)` explains the settings
                of training, such as `steps` and `rates`, and docs/reference.md lists them all.
        """
        rows = as_frame(exposures, "train")
        if dev is not None:
            rows = pd.concat([rows, as_frame(dev, "dev")], ignore_index=True)
        if not isinstance(condition, Condition):
            condition = built_in_condition(str(condition), {})
        wants_plane = condition.needs_plane or not condition.is_built_in
        defaults = {"trajectories": False, "exemplars": None if wants_plane else "none"}
        settings = self.settings(defaults | settings)
        study = load_study(rows, settings, tested=False)
        raise_fatal(study.problems)
        if not study.has_exposures:
            raise InputError("there is nothing to learn from: no row has the split train.")
        if study.settings.learners:
            raise InputError("learn teaches one learner. For many, use wuglab.run(model=lab).")
        if len(study.contrasts) > 1:
            names = first_few([contrast.name for contrast in study.contrasts])
            raise InputError(f"the rows make several contrasts ({names}). Choose with contrast=.")
        with exact_arithmetic():
            model = self.model
            plan = make_plan(study, model, self._slots, Extras([condition]), analysed=False)
            raise_fatal(plan.problems)
            tell(describe(plan.problems))
            cell = plan.first_cell(plan.contrasts[0])
            words, analogues = cell.words(condition.name), cell.records(condition.name, "analogues")
            live = LiveWords(cell.scorer, words, cell.conventions, self.refreshed, analogues)
        return live.with_damage_told()

    def words(self, vectors: Words | Mapping[str, Any], **settings: Any) -> LiveWords:
        """Live words from vectors of your own.

        Args:
            vectors: [dim] or [seeds, dim] under each word's name. In an untied model each also
                needs `NAME/output`. `known` gives a real word's.
            **settings: Those of `LiveWords.score`, and `output_bias`.
        """
        known = {*Rules.__annotations__, "output_bias"} - {"loss"}
        if idle := sorted(settings.keys() - known):
            raise InputError(f"{idle[0]} would have no effect. Try: {', '.join(sorted(known))}.")
        given, model = parse_settings(settings), self.model
        words, vocabulary, causal = _as_words(vectors, model), model.vocabulary, model.causal
        chosen: dict[str, Any] = {"score": "sentence" if causal else "slot", "detokenize": causal}
        chosen |= {key: getattr(given, key) for key in settings if key != "output_bias"}
        bias = vocabulary.mean_bias if given.output_bias == "mean" else given.output_bias
        contrast = Contrast("", words.names, {name: name for name in words.names}, words.names)
        rules = Rules(**chosen)
        QueryBuilder(model.encoder, rules, contrast).require_readable(words.context)
        scorer = Scorer(model, self._slots, bias, self.batch_size)
        scorer.under(words)  # For its checks.
        live = LiveWords(scorer, words, Conventions(rules, contrast), self.refreshed)
        return live.with_damage_told()

    def score(self, sentences: Sentences, **settings: Any) -> pd.DataFrame:
        """The log-probability of each of some `sentences` that have no novel word, in nats.

        The `settings` are those of `LiveWords.score`.
        """
        return self.words({}).score(sentences, **settings).drop(columns="seed")

    def surprisal(self, sentences: Sentences, **settings: Any) -> pd.DataFrame:
        """Each word's surprisal in some `sentences` that have no novel word, in bits.

        The `settings` are those of `LiveWords.surprisal`.
        """
        return self.words({}).surprisal(sentences, **settings).drop(columns="seed")

    def generate(self, prompts: Sentences, **settings: Any) -> pd.DataFrame:
        """What the model writes after some `prompts` that have no novel word.

        The `settings` are those of `LiveWords.generate`.
        """
        return self.words({}).generate(prompts, **settings).drop(columns="seed")

    def known(self, words: str | Sequence[str]) -> np.ndarray:
        """[words, sides, dim]: real words' vectors. A tied model has one side, and others two.

        Args:
            words: Each must be one token in mid-sentence.
        """
        return self.model.vocabulary.known(words)

    def scorer(self, bias: float) -> Scorer:
        """For novel words with this output `bias`."""
        return Scorer(self.model, self._slots, bias, self.batch_size)

    def refreshed(self, scorer: Scorer) -> Scorer:
        """One like the `scorer`, for the model as it is now."""
        if (model := self.model) is scorer.model:
            return scorer
        if model.vocabulary.mean.shape != scorer.model.vocabulary.mean.shape:
            raise InputError(
                f"{model.name} has been tied, untied or resized, so these words no longer fit it."
            )
        return Scorer(model, self._slots, scorer.bias, scorer.most_rows, scorer.shortcuts)


def _as_words(vectors: Words | Mapping[str, Any], model: LanguageModel) -> Words:
    sides, dim = model.vocabulary.mean.shape
    if isinstance(vectors, Words):
        if vectors.spellings:
            return vectors
        checked = words_from_vectors(vectors.vectors, vectors.names, vectors.seeds, sides, dim)
        return replace(checked, context=vectors.context, edits=vectors.edits)
    if not isinstance(vectors, Mapping):
        raise InputError("words takes a dict of vectors, such as {'wug': vector}.")
    names: Sequence[str] = [str(key) for key in vectors if not str(key).endswith(OUTPUT_KEY)]
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("a name's letter case makes no difference, so two of these are one word.")
    if sides == 1 and len(names) < len(vectors):
        raise InputError(f"{model.name} is tied, so a word has no {OUTPUT_KEY} vector.")
    for name in (name for name in names if fault_in(normalise(f"{{{name}}}"))):
        raise InputError(f"'{name}' cannot be written as {{{name}}}. Use a name with no spaces.")
    seeds = range(max((len(as_rows(value)) for value in vectors.values()), default=1))
    return words_from_vectors(vectors, names, seeds, sides, dim)

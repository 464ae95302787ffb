"""From the settings as they were given to the pieces that run, each with every choice made.

A piece chooses its own defaults. Those of the whole run are here.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wuglab import analyses, conditions, files
from wuglab.contract.condition import Condition
from wuglab.contract.piece import Piece
from wuglab.contract.run import KNOWN, MAIN, START, Run
from wuglab.errors import InputError
from wuglab.experiment.extras import Extras, built_in_condition
from wuglab.study.design import Study
from wuglab.study.settings import Resolved
from wuglab.study.spellings import spellings_of, words_to_spell

SEEDS = {"slot": 20, "full": 8}
# Exposures matter far more than seeds. So where there are others to try, the full path has few.
_SEEDS_WITH_POOL = 3
_SEEDS_FOR_EDITS = 5  # Interventions are on the study's own exposures, where only seeds vary.
_LEARNER_SEEDS = {"slot": 3, "full": 1}  # Learners are themselves a sample.
_SETS_OF_SPELLINGS = 8  # From our own list. All of the user's are used.
_NULL_DRAWS = 20
_DEV_ITEMS = 20
_KINDS: tuple[type[Piece], ...] = (*conditions.BUILT_IN, *analyses.BUILT_IN)


@dataclass(frozen=True)
class Resolution:
    run: Run
    built_in: Mapping[str, Piece]  # Under their usual names, whether or not they are wanted.
    added: Sequence[tuple[Any, Any]]  # What the user added, each as it was given and as it runs.

    def wanted(self, kind: Any) -> list[Any]:
        """The conditions or the analyses. A variant follows the condition that it is like."""
        pieces = [piece for piece in self.built_in.values() if piece.is_wanted(self.run)]
        others = [piece for _, piece in self.added if piece is not self.built_in.get(piece.name)]
        order = {name: place for place, name in enumerate(self.built_in)}
        places = [order[piece.name] for piece in pieces]
        places += [order.get(getattr(piece, "variant_of", ""), len(order)) for piece in others]
        ranked = sorted(zip(places, pieces + others, strict=True), key=lambda pair: pair[0])
        return [piece for _, piece in ranked if isinstance(piece, kind)]


def resolve(
    study: Study, causal: bool, label: str, extras: Extras, analysed: bool = True
) -> Resolution:
    """The choices follow from the whole study, so that choosing contrasts cannot change them."""
    in_file = [built_in_condition(*entry) for entry in study.settings.conditions.items()]
    # Without `relearn`, users may call known words of their own `known`.
    kinds = [k for k in conditions.BUILT_IN if k.name != KNOWN or study.settings.relearn]
    _require_names([*in_file, *extras.conditions], kinds, "condition")
    _require_names(extras.analyses, analyses.BUILT_IN, "analysis")
    added: list[Piece] = [*in_file, *extras.conditions, *extras.analyses]
    built_in = {kind.name: kind() for kind in _KINDS}
    for piece in filter(_is_usual, added):  # Its arguments are the study's settings.
        built_in[piece.name], typed = piece, piece.flat_settings()
        for key in (
            k for k in study.overridden & set(typed) if dict(study.settings)[k] != typed[k]
        ):
            raise InputError(f"{key} is given to the run and to '{piece.name}' too. Keep one.")
        settings = study.settings.model_copy(update=typed)
        study = replace(study, settings=settings, overridden=study.overridden | set(typed))
    run = Run(study, causal, Resolved.model_construct(**dict(study.settings)))
    run = run.with_defaults(label=label, score="sentence" if causal else "slot", detokenize=causal)
    run = run.with_defaults(similarity="states", language=study.ordinary.language)
    for name in (MAIN, START):
        run = run.with_settings(**built_in[name].in_run(run).flat_settings())
    start = built_in[START].in_run(run)
    run = _switched_on(run, [start, *(piece.in_run(run) for piece in added)], built_in)
    run = _with_run_defaults(run, can_retrain=analysed and not start.uses_conditions)
    for name, piece in built_in.items():
        built_in[name] = piece.in_run(run)
        run = run.with_settings(**built_in[name].flat_settings())
    ready = [built_in[p.name] if _is_usual(p) else _as_variant(p.in_run(run)) for p in added]
    return Resolution(run, built_in, list(zip(added, ready, strict=True)))


def _is_usual(piece: Piece) -> bool:
    return type(piece) in _KINDS and piece.name == type(piece).name


def _require_names(pieces: Sequence[Piece], kinds: Sequence[type[Piece]], what: str) -> None:
    built_in, taken = [kind.name for kind in kinds], ["chance"]
    for piece, name in ((piece, piece.name) for piece in pieces):
        is_taken = name in taken or (name in built_in and not _is_usual(piece))
        if is_taken or not isinstance(name, str) or files.slug(name) != name.replace(" ", "-"):
            raise InputError(
                f"the {what} '{name}' needs a name of its own, of letters, digits and hyphens. "
                "Set its `name`."
            )
        taken.append(name)


def _switched_on(run: Run, asked: Sequence[Piece], built_in: Mapping[str, Piece]) -> Run:
    """To ask for a built-in piece, or for one that uses it, turns on its switches, unless the
    study has turned them off."""
    needed = [piece for piece in asked if piece.is_built_in]
    needed += [built_in[n] for piece in asked for n in piece.uses_conditions if n in built_in]
    switches = {switch for piece in needed for switch in piece.switched_on_by}
    switches -= run.study.settings.model_fields_set
    switches -= {"prompts", "relearn"}  # Nothing can stand for those.
    return run.with_settings(**dict.fromkeys(switches, True))


def _with_run_defaults(run: Run, can_retrain: bool) -> Run:
    given, hides_words = run.study.settings, run.hides_words("train", "dev", "test")
    # A probe's similarity by states needs the model to read each seed's word.
    is_cheap = hides_words and not (given.probe and run.settings.similarity == "states")
    goes_further, is_single = run.has("train") and not given.paper_only, not given.learners
    run = run.with_defaults(
        controls=is_single and hides_words,
        robustness=True,
        null_draws=_NULL_DRAWS if is_single and is_cheap and run.path == "slot" else 1,
        dev_items=None if run.hides_words("dev") else _DEV_ITEMS,
    )
    robustness = run.settings.robustness and goes_further and is_single
    run = run.with_settings(controls=run.settings.controls and goes_further, robustness=robustness)
    seeds = (SEEDS if is_single else _LEARNER_SEEDS)["slot" if is_cheap else "full"]
    if can_retrain and robustness and run.has("dev", "spare") and not is_cheap:
        seeds = _SEEDS_FOR_EDITS if run.settings.interventions else _SEEDS_WITH_POOL
    if run.settings.spellings:  # Each seed has spellings of its own.
        sets = max(1, len(spellings_of(run.settings)) // words_to_spell(run.study))
        seeds = (
            min(sets, max(seeds, _SETS_OF_SPELLINGS)) if run.settings.spellings is True else sets
        )
    # To ask for one draw of each null is to ask for each start as it is.
    run = run.with_settings(counterbalanced=given.null_draws != 1)
    return run.with_defaults(seeds=seeds if run.has("train") else 1)


def _as_variant(piece: Piece) -> Piece:
    """A built-in condition under another name is also compared with the one that it is like."""
    kinds = (kind for kind in conditions.BUILT_IN[::-1] if isinstance(piece, kind))
    if not isinstance(piece, Condition):
        return piece
    if (kind := next((kind for kind in kinds if type(piece).words is kind.words), None)) is None:
        return piece
    variant, baselines = copy.copy(piece), tuple(dict.fromkeys([*piece.baselines, kind.name]))
    vars(variant).update(variant_of=kind.name, baselines=baselines)
    if piece.question == kind.question != "":  # Its own name must stand in the question.
        vars(variant)["question"] = None
    return variant

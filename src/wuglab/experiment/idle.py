"""Settings that would have no effect. Each is an error, since the user expects one of it."""

from collections.abc import Iterator

from wuglab.contract.condition import Condition
from wuglab.contract.piece import Piece, Unused
from wuglab.contract.run import Run
from wuglab.errors import NOWHERE, Problem, note
from wuglab.experiment.resolution import Resolution
from wuglab.scoring.rules import Rules
from wuglab.study.settings import Settings

_NO_PLANE, _PLANE_CAUSES = "no contrast has exemplars for a plane", "exemplars model"
_NO_TRAINING = "there are no train rows"


def idle_settings(resolution: Resolution, has_plane: bool, many_models: bool) -> Iterator[Problem]:
    """A setting of the study file that the call has switched off is only a note. So is one that
    suits some of a sweep's models. A value that asks for nothing, such as `false`, is neither."""
    run, pieces = resolution.run, resolution.built_in.values()
    defaults = {key: described.default for key, described in Settings.model_fields.items()}
    declared = (s for piece in pieces for s in piece.declared_settings.values())
    defaults |= {s.key: s.default for s in declared if s.default is not None}
    rules = list(_of_the_run(run, has_plane))
    rules += [rule for piece in pieces for rule in _of_a_piece(piece, run, has_plane)]
    reported = set()
    for rule, key in ((r, key) for r in rules for key in r.keys.split()):
        value, causes = getattr(run.study.settings, key), set(rule.causes.split())
        if value in (None, defaults[key], "none") or value is False or key in reported:
            continue
        reported.add(key)
        is_overruled = key not in run.study.overridden and causes & run.study.overridden
        if is_overruled or (many_models and "model" in causes):
            yield note(f"{key} has no effect in this run: {rule.reason}.")
        else:
            yield Problem(NOWHERE, f"{key} would have no effect: {rule.reason}. Take it out.")
    for given, piece in resolution.added:
        for rule in piece.unused_settings(run) if piece not in pieces else ():
            for key in set(rule.keys.split()) & given.flat_settings().keys():
                text = f"{key} would have no effect on '{piece.name}': {rule.reason}. Take it out."
                yield Problem(NOWHERE, text)


def _of_a_piece(piece: Piece, run: Run, has_plane: bool) -> Iterator[Unused]:
    arguments = (s.key for s in piece.declared_settings.values() if s.argument)
    keys = " ".join(key for key in arguments if key in Settings.model_fields)
    if isinstance(piece, Condition) and not run.has("train"):
        yield Unused(" ".join([*piece.flat_settings(), *piece.switched_on_by]), _NO_TRAINING)
    if piece.needs_plane and not has_plane:
        yield Unused(keys, _NO_PLANE, _PLANE_CAUSES)
    for switch in (switch for switch in piece.switched_on_by if not getattr(run.settings, switch)):
        yield Unused(keys, f"{switch} is off", f"{switch} paper_only learners")
    yield from piece.unused_settings(run)


def _of_the_run(run: Run, has_plane: bool) -> Iterator[Unused]:
    if not run.has("train"):
        keys = "seeds first_seed output_bias other_words ordinary_text dev_items robustness"
        yield Unused(f"{keys} null_draws layers interventions", _NO_TRAINING)
    for key, reason in Rules.of(run.settings).unused_in(run.study.items):
        yield Unused(key, reason, "score model" if key == "per_token" else "")
    if not any(item.kind in ("preference", "option") for item in run.study.items):
        yield Unused("preference", "no row is a pair")
        yield Unused("options", "no test row fills that column")
    if not any(item.real_words for item in run.study.items):
        yield Unused("relearn", "no train row fills that column")
    if not has_plane:
        keys = "n_exemplars exemplar_order exemplar_forms layers interventions"
        yield Unused(keys, _NO_PLANE, _PLANE_CAUSES)
    if run.settings.learners:
        yield Unused("exemplars robustness", "the study has learners", "learners")
    if run.settings.paper_only:
        yield Unused("controls robustness", "paper_only is set", "paper_only")
    if run.path == "full":
        yield Unused("null_draws", "it needs the slot path", "paper_only model path loss score")

"""Settings that would have no effect. Each is an error, since the user expects one of it."""

from collections.abc import Iterator
from typing import NamedTuple

from wuglab.errors import NOWHERE, Problem, first_few, note
from wuglab.study.design import Study
from wuglab.study.settings import Resolved, Settings

_TRAINING = (
    "steps rates rate_unit optimizer weight_decay loss guard stop_probability intrusion_limit "
    "ordinary_text selection dev_every dev_items trajectories init init_noise init_words init_file "
    "output_bias other_words in_context analogy analogy_words controls robustness null_draws layers"
)
_PLANE = "n_exemplars exemplar_order exemplar_forms region_dims movement_axis layers"


class _Rule(NamedTuple):
    idle: bool
    keys: str
    reason: str
    causes: str = ""  # The settings that make the keys idle.


def _rules(study: Study, s: Resolved, path: str, has_plane: bool) -> list[_Rule]:
    tests = [item for item in study.items if item.split != "train"]
    kinds, several = {item.kind for item in tests}, any(len(i.slots) > 1 for i in study.items)
    by_sentence = s.score != "slot" or bool(kinds & {"pair", "unpaired"})
    has_separator = any(s.separator and s.separator in i.context + i.sentence for i in study.items)
    route = "paper_only model path loss score"
    return [
        _Rule(not study.has_exposures, f"{_TRAINING} seeds first_seed", "there are no train rows"),
        _Rule(s.init != "words", "init_words", f"init is '{s.init}'", "init"),
        _Rule(s.init != "file", "init_file", f"init is '{s.init}'", "init"),
        _Rule(
            not s.guard, "stop_probability intrusion_limit", "the guard is off", "guard rates loss"
        ),
        _Rule(s.selection == "last", "dev_every dev_items", "selection is 'last'", "selection"),
        _Rule(all(i.split != "dev" for i in tests), "dev_every dev_items", "there are no dev rows"),
        _Rule(not by_sentence, "per_token", "only a blank's one token is scored", "score model"),
        _Rule(not several, "other_words", "no sentence has two novel words"),
        _Rule(not has_separator, "separator", "no sentence holds it"),
        _Rule(not kinds & {"choice", "pair"}, "ties", "no row is a choice or a pair"),
        _Rule(not has_plane, _PLANE, "no contrast has exemplars for a plane", "exemplars model"),
        _Rule(bool(s.learners), "exemplars robustness", "the study has learners", "learners"),
        _Rule(s.paper_only, "controls robustness", "paper_only is set", "paper_only"),
        _Rule(path == "full", "null_draws", "it needs the slot path", route),
        _Rule(
            not s.robustness,
            "exposure_sets exposure_seeds exposure_counts",
            "robustness is off",
            "robustness paper_only learners",
        ),
        _Rule(not s.analogy, "analogy_words", "analogy is off", "analogy paper_only"),
    ]


def idle_settings(
    study: Study, settings: Resolved, path: str, has_plane: bool, many_models: bool
) -> Iterator[Problem]:
    """A setting of the study file that the call has switched off is only a note. So is one that
    suits some of a sweep's models. A value that asks for nothing, such as `false`, is neither."""
    reported = set()
    for rule in _rules(study, settings, path, has_plane):
        for key in rule.keys.split() if rule.idle else ():
            value, causes = getattr(study.settings, key), set(rule.causes.split())
            nothing = (Settings.model_fields[key].default, "none")
            if value in nothing or value is False or key in reported:
                continue
            reported.add(key)
            overruled = key not in study.overridden and causes & study.overridden
            if overruled or (many_models and "model" in causes):
                yield note(f"{key} has no effect in this run: {rule.reason}.")
            else:
                yield Problem(NOWHERE, f"{key} would have no effect: {rule.reason}. Take it out.")
    if isinstance(listed := settings.init_words, dict) and not settings.contrasts:
        words = {word.casefold() for contrast in study.contrasts for word in contrast.words}
        if unknown := sorted(listed.keys() - words):
            yield Problem(NOWHERE, f"init_words names no novel word: {first_few(unknown)}.")
    if settings.init == "analogy" and not settings.analogy:
        yield Problem(NOWHERE, "init is 'analogy', and analogy is off. Take one of the two out.")

"""What will run: the settings resolved for a model, the conditions and analyses, and the checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from wuglab import analyses, conditions, files
from wuglab.analyses.base import Analysis
from wuglab.conditions.base import Condition
from wuglab.described import Described
from wuglab.errors import NOWHERE, InputError, Place, Problem, any_fatal, first_few, note, suggest
from wuglab.experiment import checks
from wuglab.experiment.cell import Cell, Setup
from wuglab.experiment.cohort import Cohort
from wuglab.experiment.extras import Extras
from wuglab.experiment.idle import idle_settings
from wuglab.experiment.resolution import resolve
from wuglab.models.loading import LanguageModel
from wuglab.plane.exemplars import FEWEST, Exemplars, usable_exemplars
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.slot_path import SlotStates
from wuglab.seeding import digest
from wuglab.study.columns import OwnColumns
from wuglab.study.contrasts import for_learner
from wuglab.study.design import Contrast, Study
from wuglab.study.learners import distinct_designs
from wuglab.study.settings import Resolved

LEARNERS_AT_ONCE = 128  # Fixed, so that a run resumes in the same chunks on any machine.
_PROBED = (8, 32)  # An eighth of the learners, within these limits, also try other budgets.

Piece = TypeVar("Piece", bound=Described)


@dataclass(frozen=True)
class ContrastPlan:
    contrast: Contrast
    pool: Exemplars | None  # Every usable exemplar. None if there is no plane.
    conditions: Mapping[str, Condition] = field(default_factory=dict)
    analyses: Sequence[Analysis] = ()

    @property
    def chunks(self) -> int:
        return max(1, -(-len(self.contrast.learners) // LEARNERS_AT_ONCE))

    def cohort(self, setup: Setup, chunk: int = 0) -> Cohort:
        learners = self.contrast.learners[chunk * LEARNERS_AT_ONCE :][:LEARNERS_AT_ONCE]
        contrasts = [for_learner(self.contrast, learner) for learner in learners]
        count = min(max(_PROBED[0], len(self.contrast.learners) // 8), _PROBED[1])
        probed = sorted(self.contrast.learners, key=digest)[:count] or [""]
        return Cohort(setup, contrasts or [self.contrast], self.pool, self.conditions, probed)

    def for_checking(self, setup: Setup) -> Cohort:
        contrasts = list(distinct_designs(self.contrast)) or [self.contrast]
        return Cohort(setup, contrasts, self.pool, self.conditions)


@dataclass(frozen=True)
class Plan:
    study: Study
    setup: Setup
    path: str
    extras: Extras
    contrasts: tuple[ContrastPlan, ...]
    wanted_analyses: tuple[Analysis, ...]  # Whether or not they apply.
    problems: tuple[Problem, ...]

    @property
    def settings(self) -> Resolved:
        return self.setup.settings

    @property
    def model(self) -> LanguageModel:
        return self.setup.scorer.model

    def first_cell(self, part: ContrastPlan) -> Cell:
        learners = [for_learner(part.contrast, learner) for learner in part.contrast.learners[:1]]
        return Cohort(self.setup, learners or [part.contrast], part.pool, part.conditions).cells[0]

    @property
    def conditions(self) -> list[Condition]:
        """Those that some contrast has, in the order of the tables."""
        found = {name: own for c in self.contrasts for name, own in c.conditions.items()}
        order = [kind.name for kind in conditions.BUILT_IN]
        order += [own.name for own in self.extras.conditions]
        return [found[name] for name in order if name in found]

    @property
    def analyses(self) -> list[Analysis]:
        return [a for a in self.wanted_analyses if any(a in c.analyses for c in self.contrasts)]


def make_plan(
    study: Study, model: LanguageModel, slots: SlotStates, extras: Extras, analysed: bool = True
) -> Plan:
    """Unless the study will be `analysed`, as in `Lab.learn`, it gets no analyses."""
    settings, path = resolve(study, model.causal, model.name, analysed)
    bias = model.vocabulary.mean_bias if settings.output_bias == "mean" else settings.output_bias
    scorer = Scorer(model, slots, bias, settings.batch_size, settings.path == "auto")
    setup, rules = Setup(settings, scorer, study.ordinary, OwnColumns(study)), Rules.of(settings)
    rows = {item.number: item for contrast in study.contrasts for item in contrast.items}
    problems = [*study.problems, *rules.problems_with(model.causal)]
    problems += checks.check_sentences(list(rows.values()), rules, model)
    problems += [note(model.source.device_note)] if model.source.device_note else []
    parts = list(_with_exemplars(study, model, problems))
    wanted = _with_built_in(conditions.BUILT_IN, extras.conditions, settings, "condition")
    tools = (
        _with_built_in(analyses.BUILT_IN, extras.analyses, settings, "analysis") if analysed else []
    )
    if not any_fatal(problems):
        has_plane = any(part.pool for part in parts)
        problems += idle_settings(study, settings, path, has_plane, extras.many_models)
        problems += _unknown_baselines(extras.conditions, wanted)
        parts = [_completed(part, setup, wanted, tools, problems) for part in parts]
        problems += [problem for tool in tools for problem in tool.check(study)]
    return Plan(
        study, setup, path, extras, tuple(parts), tuple(tools), tuple(dict.fromkeys(problems))
    )


def _with_built_in(
    kinds: Sequence[type[Piece]], own: Sequence[Piece], settings: Resolved, what: str
) -> list[Piece]:
    taken = [kind.name for kind in kinds] + ["chance"]
    for piece in own:
        if piece.name in taken or files.slug(piece.name) != piece.name.replace(" ", "-"):
            raise InputError(
                f"the {what} '{piece.name}' needs a name of its own, of letters, digits and "
                "hyphens. Set its `name`."
            )
        taken.append(piece.name)
    return [*filter(None, (kind.from_settings(settings) for kind in kinds)), *own]


def _unknown_baselines(own: Sequence[Condition], wanted: Sequence[Condition]) -> Iterator[Problem]:
    names = [condition.name for condition in wanted]
    for condition in own:
        if any(condition.baselines is kind.baselines for kind in conditions.BUILT_IN):
            continue  # Inherited from a built-in one, which takes those that a run has.
        for baseline in (name for name in condition.baselines if name not in names):
            text = f"the condition '{condition.name}' has the baseline '{baseline}', which this "
            yield Problem(NOWHERE, f"{text}run lacks. {suggest(baseline, names)}")


def _completed(
    part: ContrastPlan,
    setup: Setup,
    wanted: Sequence[Condition],
    tools: Sequence[Analysis],
    problems: list[Problem],
) -> ContrastPlan:
    """With the conditions and analyses that apply to all of its cells."""
    cells = part.for_checking(setup).cells
    part = replace(part, conditions={c.name: c for c in wanted if all(map(c.applies, cells))})
    cells = part.for_checking(setup).cells
    problems += [problem for cell in cells for problem in checks.check_learning(cell)]
    return replace(part, analyses=[tool for tool in tools if all(map(tool.applies, cells))])


def _with_exemplars(
    study: Study, model: LanguageModel, problems: list[Problem]
) -> Iterator[ContrastPlan]:
    settings = study.settings
    listed = study.exemplars if study.has_exposures and not settings.learners else ()
    words = list(dict.fromkeys(exemplar.word for exemplar in listed))
    token_of = dict(zip(words, model.encoder.single(words), strict=True))
    if settings.exemplars and (split := [word for word in words if token_of[word] is None]):
        text = f"{len(split)} of {len(words)} exemplars are not one token, and are left out"
        place = Place(files.user_path(settings.exemplars))
        problems.append(note(f"{text}: {first_few(split)}.", place))
    for contrast in study.contrasts:
        pool, ambiguous = usable_exemplars(listed, token_of, contrast.categories)
        if ambiguous:
            text = f"{len(ambiguous)} exemplars stand in two categories, and are left out"
            problems.append(note(f"{contrast.name}: {text}: {first_few(ambiguous)}."))
        counts = pool.with_forms(settings.exemplar_forms).counts
        # A user's own short list is used whole, and needs no note unless a number was asked for.
        asked = "n_exemplars" in settings.model_fields_set or not settings.exemplars
        for category, count in zip(contrast.categories, counts, strict=True):
            if count < (settings.n_exemplars if asked else FEWEST) and pool.counts.any():
                problems.append(note(f"{category} has only {count} usable exemplars."))
        has_plane = contrast.one_word_each and counts.min() >= FEWEST
        yield ContrastPlan(contrast, pool if has_plane else None)

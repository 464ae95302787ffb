"""What will run: the settings resolved for a model, the conditions and analyses, and the checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from wuglab import files
from wuglab.contract.analysis import Analysis
from wuglab.contract.cell import Cell, Setup
from wuglab.contract.condition import Condition
from wuglab.contract.run import Run
from wuglab.errors import NOWHERE, Place, Problem, any_fatal, first_few, note, suggest
from wuglab.experiment.cohort import Cohort
from wuglab.experiment.extras import Extras
from wuglab.experiment.idle import idle_settings
from wuglab.experiment.resolution import Resolution, resolve
from wuglab.models.loading import LanguageModel
from wuglab.plane.exemplars import FEWEST, Exemplars, usable_exemplars
from wuglab.scoring.checks import check_sentences
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.slot_path import SlotStates
from wuglab.seeding import digest
from wuglab.study.columns import OwnColumns
from wuglab.study.contrasts import for_learner
from wuglab.study.design import Contrast, Study
from wuglab.study.learners import distinct_designs
from wuglab.study.settings import Resolved
from wuglab.study.spellings import check_spellings

LEARNERS_AT_ONCE = 128  # Fixed, so that a run resumes in the same chunks on any machine.
_PROBED = (8, 32)  # An eighth of the learners, within these limits, also try other budgets.


@dataclass(frozen=True)
class ContrastPlan:
    contrast: Contrast
    exemplars: Exemplars | None  # Every usable one. None if there is no plane.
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
        return Cohort(setup, contrasts or [self.contrast], self.exemplars, self.conditions, probed)

    def for_checking(self, setup: Setup) -> Cohort:
        contrasts = list(distinct_designs(self.contrast)) or [self.contrast]
        return Cohort(setup, contrasts, self.exemplars, self.conditions)


@dataclass(frozen=True)
class Plan:
    resolution: Resolution
    setup: Setup
    contrasts: tuple[ContrastPlan, ...]
    wanted_analyses: tuple[Analysis, ...]  # Whether or not they apply.
    problems: tuple[Problem, ...]

    @property
    def run(self) -> Run:
        return self.resolution.run

    @property
    def study(self) -> Study:
        return self.run.study

    @property
    def settings(self) -> Resolved:
        return self.setup.run.settings

    @property
    def model(self) -> LanguageModel:
        return self.setup.scorer.model

    @property
    def is_slow(self) -> bool:
        """Whether the model must read some rows again for each seed."""
        trained = (c.training_protocol for c in self.conditions if c.training_protocol)
        reads_words = (not self.run.hides_words("train", loss=t.objective.scope) for t in trained)
        settings = self.settings
        asks_more = settings.in_context or bool(settings.spellings) or settings.surprisal
        asks_more |= settings.interventions
        return self.run.path == "full" or asks_more or any(reads_words)

    def first_cell(self, part: ContrastPlan) -> Cell:
        learners = [for_learner(part.contrast, learner) for learner in part.contrast.learners[:1]]
        cohort = Cohort(self.setup, learners or [part.contrast], part.exemplars, part.conditions)
        return cohort.cells[0]

    @property
    def conditions(self) -> list[Condition]:
        """Those that some contrast has, in the order of the tables."""
        wanted = self.resolution.wanted(Condition)
        return [c for c in wanted if any(c.name in part.conditions for part in self.contrasts)]

    @property
    def added_analyses(self) -> list[Analysis]:
        return [a for a in self.analyses if a is not self.resolution.built_in.get(a.name)]

    @property
    def analyses(self) -> list[Analysis]:
        return [a for a in self.wanted_analyses if any(a in c.analyses for c in self.contrasts)]


def make_plan(
    study: Study, model: LanguageModel, slots: SlotStates, extras: Extras, analysed: bool = True
) -> Plan:
    """Unless the study will be `analysed`, as in `Lab.learn`, it gets no analyses."""
    resolution = resolve(study, model.causal, model.name, extras, analysed)
    run, study, settings = resolution.run, resolution.run.study, resolution.run.settings
    bias = model.vocabulary.mean_bias if settings.output_bias == "mean" else settings.output_bias
    scorer = Scorer(model, slots, bias, settings.batch_size, settings.path == "auto")
    setup, rules = Setup(run, scorer, study.ordinary, OwnColumns(study)), Rules.of(settings)
    rows = {item.number: item for contrast in study.contrasts for item in contrast.items}
    problems = [*study.problems, *check_spellings(study)]
    problems += check_sentences(list(rows.values()), rules, model)
    problems += [note(model.source.device_note)] if model.source.device_note else []
    parts = list(_with_exemplars(study, model, problems))
    wanted, tools = resolution.wanted(Condition), resolution.wanted(Analysis) if analysed else []
    if not any_fatal(problems):
        has_plane = any(part.exemplars for part in parts)
        problems += idle_settings(resolution, has_plane, extras.many_models)
        parts = [_completed(part, setup, wanted, tools, problems) for part in parts]
        problems += _unmet(resolution, parts)
        problems += [problem for tool in tools for problem in tool.check(study)]
    return Plan(resolution, setup, tuple(parts), tuple(tools), tuple(dict.fromkeys(problems)))


def _unmet(resolution: Resolution, parts: Sequence[ContrastPlan]) -> Iterator[Problem]:
    """A condition that the user added must run, and have the baselines that they named."""
    names = list(dict.fromkeys(name for part in parts for name in part.conditions))
    for condition in (piece for _, piece in resolution.added if isinstance(piece, Condition)):
        subject = f"the condition '{condition.name}'"
        if condition.name not in names:
            text = f"{subject} does not apply to this study and model, or is turned off."
            yield Problem(NOWHERE, f"{text} {condition.needs}".strip())
        elif not (condition.is_built_in or condition.variant_of):
            for absent in (name for name in condition.baselines if name not in names):
                text = f"{subject} has the baseline '{absent}', which this run lacks."
                is_unknown = absent not in resolution.built_in
                yield Problem(NOWHERE, f"{text} {suggest(absent, names)}", fatal=is_unknown)


def _completed(
    part: ContrastPlan,
    setup: Setup,
    wanted: Sequence[Condition],
    tools: Sequence[Analysis],
    problems: list[Problem],
) -> ContrastPlan:
    """With the conditions and analyses that apply to all of its cells."""

    def applies(piece: Condition | Analysis) -> bool:
        return bool(part.exemplars or not piece.needs_plane) and all(map(piece.applies, cells))

    cells = part.for_checking(setup).cells
    conditions = {condition.name: condition for condition in wanted if applies(condition)}
    part = replace(part, conditions=conditions)
    cells = part.for_checking(setup).cells
    for name, condition in conditions.items():
        for absent in (used for used in condition.uses_conditions if used not in conditions):
            text = f"the condition '{name}' is made from '{absent}', which this run lacks."
            problems.append(Problem(NOWHERE, f"{text} {suggest(absent, conditions)}"))
        problems += [problem for cell in cells for problem in condition.problems_in(cell)]
    tools = [t for t in tools if conditions.keys() >= set(t.uses_conditions) and applies(t)]
    problems += [problem for tool in tools for cell in cells for problem in tool.problems_in(cell)]
    return replace(part, analyses=tools)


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

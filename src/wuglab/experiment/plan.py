"""What will run: the settings resolved for a model, and what they leave out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wuglab.analysis.known import FEWEST, Known, usable_exemplars
from wuglab.analysis.other_exposures import exposure_pools
from wuglab.errors import Place, Problem, any_fatal, first_few, note
from wuglab.experiment.checks import check_learning, check_sentences
from wuglab.learning.initial import NOISE
from wuglab.learning.prompts import Prompts, words_stay_hidden
from wuglab.models.loading import LanguageModel
from wuglab.models.queries import Query
from wuglab.seeding import named_rng
from wuglab.study.design import Contrast, Study
from wuglab.study.settings import Settings

CONDITIONS = (
    "untrained",
    "trained",
    "region",
    "in-context",
    "swapped",
    "shuffled",
    "centroid",
    "exemplar",
    "plane-only",
    "plane-removed",
    "random-plane",
)


@dataclass(frozen=True)
class Job:
    """One contrast's share of the plan."""

    prompts: Prompts
    pool: Known | None  # Every usable exemplar. None if there is no plane.

    @property
    def contrast(self) -> Contrast:
        return self.prompts.contrast

    @property
    def exemplars(self) -> Known | None:
        settings = self.prompts.settings
        rng = (
            named_rng("exemplars", self.contrast.name)
            if settings.exemplar_order == "random"
            else None
        )
        return self.pool and self.pool.with_forms(settings.exemplar_forms).choose(
            settings.n_exemplars, rng
        )

    @property
    def conditions(self) -> list[str]:
        settings = self.prompts.settings
        wanted = {
            "untrained": True,
            "trained": True,
            "region": self.pool,
            "in-context": settings.in_context,
            "swapped": settings.controls and self.contrast.one_word_each,
        }
        return [name for name in CONDITIONS if wanted.get(name, settings.controls and self.pool)]

    def slot_queries(self) -> Iterator[Query]:
        prompts = self.prompts
        for split in ("train", "dev", "test"):
            if prompts.on_slot_path(split):
                yield from map(prompts.slot_query, prompts.items(split))
        if prompts.settings.robustness:
            for pool in exposure_pools(self.contrast, prompts.settings.exposure_sets):
                yield from map(prompts.slot_query, pool)


@dataclass(frozen=True)
class Plan:
    study: Study
    model: LanguageModel
    settings: Settings
    path: str
    jobs: tuple[Job, ...]
    problems: tuple[Problem, ...]
    left_out: tuple[str, ...]

    def describe(self) -> str:
        settings, kind = self.settings, "causal" if self.model.tokens.causal else "masked"
        lines = [
            f"{self.study.name} on {self.model.name} ({kind}, {self.model.network.device}), "
            f"{self.path} path",
            f"{settings.seeds} seeds, rates {', '.join(map(str, settings.rates))}, "
            f"{settings.steps} steps, loss: {settings.loss}, score: {settings.score}",
        ]
        for job in self.jobs:
            sizes = [
                f"{len(job.prompts.items(split))} {split}" for split in ("train", "dev", "test")
            ]
            known = job.exemplars
            sizes += [f"{' + '.join(map(str, known.counts))} exemplars"] if known else []
            lines.append(f"  {job.contrast.name}: {', '.join(sizes)}")
        if conditions := [c for c in CONDITIONS if any(c in job.conditions for job in self.jobs)]:
            lines.append(f"Conditions: {', '.join(conditions)}")
        return "\n".join([*lines, *(f"Left out: {text}" for text in self.left_out)])


def make_plan(study: Study, model: LanguageModel) -> Plan:
    settings, path = _resolve(study, model.tokens.causal)
    problems = [*study.problems, *check_sentences(study, model, settings)]
    left_out = list(_economies(study, settings, path))
    words = list(dict.fromkeys(exemplar.word for exemplar in study.exemplars))
    token_of = dict(zip(words, model.tokens.single(words), strict=True))
    if settings.exemplars and (split := [word for word in words if token_of[word] is None]):
        text = f"{len(split)} of {len(words)} exemplars are not one token, and are left out"
        problems.append(note(f"{text}: {first_few(split)}.", Place(Path(settings.exemplars))))
    jobs = [
        Job(Prompts(model.tokens, contrast, settings), _pool(study, contrast, token_of, problems))
        for contrast in study.contrasts
    ]
    if bare := [job.contrast.name for job in jobs if job.pool is None]:
        left_out.append(
            f"movement, regions and the analyses in the plane, for {first_few(bare)}. They need one "
            f"novel word and at least {FEWEST} exemplars for each category (--exemplars FILE)."
        )
    if settings.robustness and (
        alone := [
            c.name for c in study.contrasts if not all(exposure_pools(c, settings.exposure_sets))
        ]
    ):
        left_out.append(
            f"other exposures, for {first_few(alone)}. They need spare or dev sentences."
        )
    if not any_fatal(problems):
        problems += [problem for job in jobs for problem in check_learning(job.prompts, model)]
    return Plan(
        study, model, settings, path, tuple(jobs), tuple(dict.fromkeys(problems)), tuple(left_out)
    )


def _resolve(study: Study, causal: bool) -> tuple[Settings, str]:
    """Fill in the open settings, from the whole study so that `contrasts` cannot change them."""

    def default(settings: Settings, **values: object) -> Settings:
        return settings.model_copy(
            update={k: v for k, v in values.items() if getattr(settings, k) is None}
        )

    settings = default(study.settings, score="sentence" if causal else "slot", detokenize=causal)
    settings = default(
        settings, loss=settings.score if causal else "slot", init_noise=NOISE[settings.init]
    )
    rows = [item for item in study.items if item.sentence]
    hidden = words_stay_hidden((item for item in rows if item.split != "spare"), settings)
    cheap = hidden and not settings.in_context
    if not words_stay_hidden((item for item in rows if item.split == "dev"), settings):
        settings = default(settings, dev_every=math.ceil(settings.steps / 2), dev_items=20)
    settings = default(settings, seeds=20 if cheap else 3, dev_every=1, controls=cheap)
    slot = cheap and settings.path == "auto"
    analyses = {
        "controls": settings.controls and not settings.paper_only,
        "robustness": settings.robustness and slot and not settings.paper_only,
    }
    return settings.model_copy(update=analyses), "slot" if slot else "full"


def _economies(study: Study, settings: Settings, path: str) -> Iterator[str]:
    if settings.paper_only:
        yield "controls, interventions and robustness (--paper-only)."
    elif path == "full":
        yield "robustness, which needs the slot path."
        if not settings.controls:
            yield "controls and interventions. Add them with --set controls=true."
    if study.settings.seeds is None and settings.seeds != 20:
        yield f"all but {settings.seeds} seeds, to save time. Ask for more with --seeds."
    if study.settings.dev_every is None and settings.dev_items and settings.dev_every != 1:
        yield (
            f"selection at every step. It looks every {settings.dev_every} steps (dev_every), "
            f"at up to {settings.dev_items} items per category (dev_items)."
        )


def _pool(
    study: Study, contrast: Contrast, token_of: dict[str, int | None], problems: list[Problem]
) -> Known | None:
    settings = study.settings
    known, ambiguous = usable_exemplars(study.exemplars, token_of, contrast.categories)
    if ambiguous:
        text = f"{len(ambiguous)} exemplars stand in two categories, and are left out"
        problems.append(note(f"{contrast.name}: {text}: {first_few(ambiguous)}."))
    counts = known.with_forms(settings.exemplar_forms).counts
    for category, count in zip(contrast.categories, counts, strict=True):
        if count < settings.n_exemplars and known.counts.any():
            problems.append(
                note(f"{category} has {count} usable exemplars, not {settings.n_exemplars}.")
            )
    return known if contrast.one_word_each and counts.min() >= FEWEST else None

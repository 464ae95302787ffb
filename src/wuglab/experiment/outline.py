"""A plan in words: what will run, and what is left out."""

from collections.abc import Iterator

from wuglab.contract.condition import Condition
from wuglab.contract.numbers import counted
from wuglab.errors import any_fatal, first_few
from wuglab.experiment.cost import estimate
from wuglab.experiment.plan import Plan
from wuglab.experiment.resolution import SEEDS
from wuglab.plane.exemplars import FEWEST


def outline(plan: Plan) -> str:
    settings, model = plan.settings, plan.model
    kind = "causal" if model.causal else "masked"
    lines = [
        f"{plan.study.name} on {settings.label} ({kind}, {model.network.device}), {plan.run.path} "
        "path"
    ]
    if plan.study.has_exposures:
        unit = " of the vocabulary's spread" if settings.rate_unit == "spread" else ""
        lines.append(
            f"{counted(settings.seeds, 'seed')}, rates "
            f"{', '.join(map(str, settings.rates or ()))}{unit}, "
            f"{'at most ' if settings.guard else ''}{settings.steps} steps, loss: {settings.loss}, "
            f"score: {settings.score}"
        )
    else:
        lines.append("No train rows: the sentences are scored as ordinary text.")
    for part in plan.contrasts:
        contrast, cell = part.contrast, plan.first_cell(part)
        sizes = [f"{len(contrast.learners)} learners"] if contrast.learners else []
        sizes += [f"{len(contrast.split('train'))} train", f"{len(cell.items('dev'))} dev"]
        sizes += [f"{len(contrast.split('test'))} test"]
        if cell.exemplars:
            sizes.append(f"{' + '.join(map(str, cell.exemplars.counts))} exemplars")
        lines.append(f"  {contrast.name}: {', '.join(sizes)}")
    if any_fatal(plan.problems):
        return "\n".join(lines)
    lines.append(f"Conditions: {', '.join(condition.name for condition in plan.conditions)}")
    lines += [f"Left out: {text}" for text in left_out(plan)]
    return "\n".join([*lines, estimate(plan)] if plan.is_slow else lines)


def left_out(plan: Plan) -> Iterator[str]:
    given, settings = plan.study.settings, plan.settings
    if not plan.study.has_exposures:
        return
    for piece in plan.resolution.built_in.values():
        yield from piece.left_out(plan.run)
    if settings.learners:
        yield "the plane, regions and robustness, which are for studies without learners."
        return
    if settings.paper_only:
        analogy = "" if settings.analogy else "analogy, "
        yield f"{analogy}controls and robustness (--paper-only)."
    elif plan.run.path == "full":
        yield "other word lists, which need the slot path."
        if not settings.controls:
            yield "controls, the plane's parts and the accounts. Add them with --set controls=true."
    if given.seeds is None and settings.seeds < SEEDS["slot"] and not settings.spellings:
        yield f"all but {settings.seeds} seeds, to save time. Ask for more with --seeds."
    if bare := [part.contrast.name for part in plan.contrasts if part.exemplars is None]:
        yield (
            f"movement, regions and the analyses in the plane{_in(plan, bare)}. They need "
            f"one novel word and at least {FEWEST} exemplars for each category (--exemplars FILE)."
        )
    for condition in plan.resolution.wanted(Condition):
        lacking = [p.contrast.name for p in plan.contrasts if condition.name not in p.conditions]
        if lacking and condition.needs and not condition.needs_plane:
            yield f"{condition.name}{_in(plan, lacking)}. {condition.needs}"
    for analysis in plan.wanted_analyses:
        lacking = [p.contrast.name for p in plan.contrasts if analysis not in p.analyses]
        if lacking and analysis.needs:
            yield f"{analysis.name.replace('-', ' ')}{_in(plan, lacking)}. {analysis.needs}"


def _in(plan: Plan, contrasts: list[str]) -> str:
    return "" if len(contrasts) == len(plan.contrasts) else f", for {first_few(contrasts)}"

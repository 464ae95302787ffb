"""What the manifest says of a run."""

import json
import platform
from typing import Any

from wuglab.analyses import table_prefix
from wuglab.contract.cell import Cell
from wuglab.contract.condition import Condition
from wuglab.contract.piece import Piece
from wuglab.errors import describe
from wuglab.experiment.outline import left_out
from wuglab.experiment.plan import ContrastPlan, Plan
from wuglab.installation import package_versions
from wuglab.models.chat import DATE
from wuglab.plain_data import Opaque, PlainData
from wuglab.results.identity import identity_of, study_record
from wuglab.results.manifest import ConditionRecord, Manifest, PieceRecord
from wuglab.results.stored import StoredResults
from wuglab.scoring.rules import Rules
from wuglab.seeding import digest
from wuglab.study.markup import detokenize, has_affix
from wuglab.study.options import alternatives
from wuglab.study.spacing import as_taught
from wuglab.version import __version__

_OF_AN_EXAMPLE = ("category", "sentence", "bad", "probe", "context")
_LISTED_LEARNERS = 3  # exposures.csv has them all.


def manifest_for(plan: Plan) -> Manifest:
    """People pass results on, so nothing here holds a path."""
    model, settings, added = plan.model, plan.settings, plan.resolution.added
    kinds = {True: "condition", False: "analysis"}
    pieces = {f"{kinds[isinstance(p, Condition)]} {p.name}": (g, p) for g, p in added}
    chat = {"chat_template_hash": digest(model.encoder.chat_source)} if settings.chat else {}
    return {
        "kind": "run",
        "study": study_record(plan.study),
        "settings": settings.shareable() | {"model": model.name},
        "model": {
            "name": settings.label,
            "revision": settings.revision,
            "commit": model.commit,
            "files": model.weight_hashes if model.snapshot else {},
            "weights_hash": model.identity["weights_hash"],
            "config_hash": model.identity["config_hash"],
            "tokenizer_hash": model.identity["tokenizer_hash"],
            "sample_hash": model.sample_hash,
            "probe_score": round(model.network.probe_score, 4),
            "kind": "causal" if model.causal else "masked",
            "tied": model.network.tied,
            "dim": model.network.dim,
            "output_bias": plan.setup.scorer.bias,
            "chat": _chat_record(plan),
        },
        "path": plan.run.path,
        "device": str(model.network.device),
        "packages": {"wuglab": __version__, "python": platform.python_version()}
        | package_versions(),
        "ordinary_text": plan.study.ordinary.description,
        "contrasts": [_contrast_record(plan, part) for part in plan.contrasts],
        "conditions": [_condition_record(condition, plan) for condition in plan.conditions],
        "analyses": [_record(analysis) for analysis in plan.analyses],
        "notes": describe(plan.problems, folders=False),
        "left_out": list(left_out(plan)),
        "identity": identity_of(plan.study, settings)
        | model.identity
        | chat
        | {"own": list(pieces)},
        "fingerprints": {"model": model.computation_hash}
        | {name: _fingerprint(*piece) for name, piece in pieces.items()},
    }


def with_methods(plan: Plan, results: StoredResults) -> Manifest:
    """The manifest of a run that has its tables, with each piece's methods as it came to run."""
    manifest, analyses = results.manifest, []
    for record, analysis in zip(manifest["analyses"], plan.analyses, strict=True):
        own = results.reopened(table_prefix(analysis))
        analyses.append(
            record | {"methods": analysis.methods_in(own) if analysis.ran_in(own) else ""}
        )
    conditions = [
        record | {"methods": condition.methods_in(results.reopened())}
        for record, condition in zip(manifest["conditions"], plan.conditions, strict=True)
    ]
    renewed: Any = {"conditions": conditions, "analyses": analyses}
    return manifest | renewed


def _fingerprint(given: Piece, in_run: Piece) -> str | None:
    """Of its version and fields. None unless both are known, since code cannot be hashed soundly.
    A subclass has other code, so it does not inherit a version."""
    declared = {**vars(type(given)), **vars(given)}
    if not given.is_built_in and ("version" not in declared or given.version is None):
        return None
    fields: dict[str, Any] = vars(given) | {
        name: getattr(given, name, None) for name in getattr(given, "__slots__", ())
    }
    parts = (name for name in given.declared_settings if isinstance(fields.get(name), Piece))
    held = {name: _fingerprint(fields[name], getattr(in_run, name)) for name in parts}
    said = (given.version, _record(in_run), getattr(in_run, "baselines", ()))
    try:
        values = PlainData().of((said, fields | held))
    except Opaque:
        return None
    return digest([type(given).__qualname__, values]) if all(held.values()) else None


def _record(piece: Piece) -> PieceRecord:
    return {"name": piece.name, "description": piece.description, "methods": piece.methods()}


def _condition_record(condition: Condition, plan: Plan) -> ConditionRecord:
    record = _record(condition)
    if usual := plan.resolution.built_in.get(condition.variant_of):
        changed = (f"{k}: {v}" for k, v in _shown(condition).items() if v != _shown(usual).get(k))
        record["description"] = f"As '{usual.name}', with {'; '.join(changed) or 'no change'}."
    return {
        **record,
        "question": condition.question,
        "is_null": condition.is_null,
        "baselines": list(condition.baselines),
        "variant_of": condition.variant_of,
        "start": condition.start_among({c.name: c for c in plan.conditions}),
    }


def _shown(piece: Piece) -> dict[str, str]:
    """Its arguments, as a study file would have them."""
    values = {s.key: getattr(piece, n) for n, s in piece.declared_settings.items() if s.argument}
    values |= {key: value.methods() for key, value in values.items() if isinstance(value, Piece)}
    return {k: json.dumps(v, ensure_ascii=False, default=str).strip('"') for k, v in values.items()}


def _chat_record(plan: Plan) -> dict[str, Any] | None:
    if not plan.settings.chat:
        return None
    template = plan.model.encoder.chat
    opening = template.opening(Rules.of(plan.settings).system_text)
    return {"opening": opening, "date": DATE if template.has_date else None}


def _alternatives_of(cell: Cell) -> dict[str, list[list[str]]]:
    """Each context and sentence of the first test item, if it has alternatives."""
    tests = cell.items("test")
    places = next((group for group in alternatives(tests) if 0 in group), [])
    return {"options": [[tests[place].context, tests[place].sentence] for place in places]}


def _contrast_record(plan: Plan, part: ContrastPlan) -> dict[str, Any]:
    contrast, cell = part.contrast, plan.first_cell(part)
    listed, tests = {"", *contrast.learners[:_LISTED_LEARNERS]}, contrast.split("test")
    exposures = [item for item in contrast.split("train") if item.learner in listed]
    example = cell.items("test")[0]
    return {
        "name": contrast.name,
        "categories": list(contrast.categories),
        "words": list(cell.names),
        "word_of": dict(cell.contrast.word_of),
        "exposures": [
            [i.category, as_taught(i.context, i.sentence, cell.rules.in_chat)] for i in exposures
        ],
        "example": {k: getattr(example, k) for k in _OF_AN_EXAMPLE} | _alternatives_of(cell),
        "n_learners": len(contrast.learners),
        "n_exposures": len(contrast.split("train")),
        "n_dev": len(cell.items("dev")),
        "dev_unpaired": any(item.kind == "unpaired" for item in cell.items("dev")),
        "n_pairs": sum(item.kind == "pair" for item in tests),
        "n_preferences": sum(item.kind == "preference" for item in tests),
        "n_options": len(alternatives(tests)),
        "has_affixes": any(has_affix(text) for item in tests for text in item.sentences),
        "is_pretokenised": any(
            detokenize(text) != text for i in contrast.items for text in (i.context, *i.sentences)
        ),
        "n_blanks": sum(item.is_choice for item in tests),
        "n_unpaired": sum(item.kind == "unpaired" for item in tests),
        "n_probes": sum(item.kind == "probe" for item in tests),
        "n_exemplars": cell.exemplars.counts.tolist() if cell.exemplars else [],
    }

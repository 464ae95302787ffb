"""Every score, each item's mean, and what the words were taught from."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from wuglab.contract import MAIN, START, Analysis, Cell, Sample, StoredResults, Tables, verdicts
from wuglab.contract.sections import Section
from wuglab.contract.study import with_layout_shown

_MEASURES = "margin correct logprob logprob_other n_tokens similarity probability preferred".split()
_SHOWN = ("accuracy", "probability", "margin", "logprob", "similarity")
_ROWS_AT_ONCE = 50_000
_PAGE_BYTES = 2_000_000  # Keeps the page small enough to email, whatever the study's size.
_MOST_LEVELS = 40  # A user's column with more gets no menu.


class Items(Analysis):
    columns = {
        "items": "condition seed item category sentence bad margin correct learner logprob "
        "logprob_other n_tokens similarity as_frequent probability preferred",
        "item_summary": "condition item category sentence bad margin accuracy learner logprob "
        "similarity probability",
        "exposures": "learner item category sentence context",
        "contexts": "condition category sentence",
        "spellings": "condition seed word spelling",
        "edits": "condition kind layer at edit",
    }

    def tables(self, cell: Cell) -> Tables:
        """What stored words need beside their vectors: any text before each test, spellings, and
        edits."""
        words = {name: cell.words(name) for name in cell.conditions}
        rows: dict[str, list[tuple[Any, ...]]] = {}
        rows["contexts"] = [(name, c, text) for name in words for text, c in words[name].context]
        rows["spellings"] = [
            (name, seed, *pair)
            for name in words
            for seed, spellings in zip(cell.seeds, words[name].spellings, strict=False)
            for pair in zip(cell.names, spellings, strict=True)
        ]
        rows["edits"] = [
            (name, edit.kind, edit.layer, "" if edit.at is None else str(edit.at), edit.as_json())
            for name in words
            for edit in words[name].edits
        ]
        return {n: pd.DataFrame(rows[n], columns=self.columns[n].split()) for n in rows if rows[n]}

    def pooled(self, sample: Sample) -> Mapping[str, Any]:
        exposures = sample.contrast.split("train")
        rows = [(i.learner, i.number, i.category, i.sentence, i.context) for i in exposures]
        taught = pd.DataFrame(rows, columns=self.columns["exposures"].split())
        columns = sample.columns.of_items(exposures)
        taught = taught.join(columns.rename(columns={name: f"user_{name}" for name in taught}))
        return {"items": _scores(sample), "item_summary": _means(sample), "exposures": taught}

    def section(self, results: StoredResults) -> Section:
        return Section("Test items", explorer=("items", lambda: _explorer_data(results)))


def _with_ours(rows: pd.DataFrame, ours: Mapping[str, Any]) -> pd.DataFrame:
    """Some, such as `learner`, are the user's own columns in a study that has no use for ours."""
    unused = {"learner": pd.Categorical([""]).repeat(len(rows))}
    return rows.assign(**{k: v for k, v in (unused | dict(ours)).items() if k not in rows})


def _scores(sample: Sample) -> Iterator[pd.DataFrame]:
    for condition in sample.conditions:
        values = {m: sample.values(condition, m, all_draws=False).ravel() for m in _MEASURES}
        seeds, count = sample.seeds(condition), len(sample.item_of)
        values["as_frequent"] = _as_frequent(sample, condition, len(seeds)).ravel()
        for first in range(0, len(seeds) * count, _ROWS_AT_ONCE):
            places = np.arange(first, min(first + _ROWS_AT_ONCE, len(seeds) * count))
            ours: dict[str, Any] = {measure: scores[places] for measure, scores in values.items()}
            ours["n_tokens"] = pd.array(ours["n_tokens"], dtype="Int64")
            ours |= {"condition": condition, "seed": seeds[places // count]}
            yield _with_ours(sample.rows.iloc[places % count], ours)


def _as_frequent(sample: Sample, condition: str, seeds: int) -> np.ndarray:
    """The main outcome of the start that a condition's gain is judged against."""
    if sample.conditions[condition].question == "":
        return np.full((seeds, len(sample.item_of)), np.nan, np.float32)
    start = sample.start_for(condition, sample.measures[0])
    return start if len(start) == seeds else np.tile(start.mean(0), (seeds, 1))


def _means(sample: Sample) -> Iterator[pd.DataFrame]:
    for condition in sample.conditions:
        measures = {name: "correct" if name == "accuracy" else name for name in _SHOWN}
        means = {n: sample.values(condition, m).mean(0, np.float64) for n, m in measures.items()}
        for first in range(0, len(sample.item_of), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            ours = {name: mean[part] for name, mean in means.items()} | {"condition": condition}
            yield _with_ours(sample.rows.iloc[part], ours)


def _explorer_data(results: StoredResults) -> dict[str, Any]:
    """The rows, the lowest first, with their means in each condition over seeds and learners."""
    types = results.manifest["tables"]["item_summary"]["columns"]
    settings = results.manifest["settings"]
    ours = ["model", "contrast", "revision", *Items.columns["item_summary"].split()]
    users = [name for name in types if name not in ours and not name.startswith("exposure_")]
    measures = [name for name in _SHOWN if types.get(name) == "number"]
    is_ours = {"similarity": settings["probe"]}
    is_ours["probability"] = settings["options"] or settings["preference"]
    measures = [name for name in measures if is_ours.get(name, True)]
    keys = ["contrast", "item"]
    sums, counts, described = [], [], []
    for part in results.chunks(
        "item_summary", [*keys, "condition", "category", "sentence", "bad", *users, *measures]
    ):
        groups = part.groupby(["condition", *keys], sort=False)[measures]
        sums.append(groups.sum(min_count=1))
        counts.append(groups.count())
        described.append(part[part["condition"] == START].drop_duplicates(keys))
    totals = [
        pd.concat(parts).groupby(level=[0, 1, 2], sort=False).sum(min_count=1)
        for parts in (sums, counts)
    ]
    means = (totals[0] / totals[1]).dropna(axis=1, how="all")
    conditions = list(means.index.unique(0))
    main = MAIN if MAIN in conditions else conditions[0]
    order = means.loc[main].sort_values(list(means.columns), kind="stable").index
    items = pd.concat(described).drop_duplicates(keys).set_index(keys, drop=False)
    items = items.loc[order[:20_000]]
    texts = items[["contrast", "category", "sentence", "bad", *users]].astype(object)
    texts = texts.fillna("").map(_as_text)
    # In the page, an escaped character takes up to six bytes.
    rows = (repr(row).encode() for row in texts.to_numpy().tolist())
    sizes = (len(row) + 5 * sum(map(row.count, b"<>&'")) for row in rows)
    extra = 7 * len(means.columns) * len(conditions)
    kept = sum(total < _PAGE_BYTES for total in accumulate(size + extra for size in sizes))
    scores = {name: means.loc[name].reindex(order[:kept]).round(2) + 0.0 for name in conditions}
    texts = texts[:kept]
    filled = [name for name in texts if name != "bad" and (texts[name] != "").any()]
    levels = {name: texts[name].nunique() for name in filled if name != "sentence"}
    return {
        "columns": list(texts.columns),
        "shown": [name for name in filled if name != "contrast" or levels[name] > 1],
        "menus": [n for n in levels if 1 < levels[n] <= (500 if n == "contrast" else _MOST_LEVELS)],
        "rows": texts.to_numpy().tolist(),
        "measures": list(means.columns),
        "scores": {name: v.replace({np.nan: None}).values.tolist() for name, v in scores.items()},
        "conditions": conditions,
        "main": main,
        "mark": "" if settings["preference"] else "*",  # Before a pair's second half.
        "total": len(order),
        "over": verdicts.averaged_over(results),
        "headers": {name: verdicts.outcome_label(name, results).lower() for name in means.columns},
    }


def _as_text(value: object) -> str:
    text = str(value)
    return text.removesuffix(".0") if isinstance(value, float) else with_layout_shown(text)

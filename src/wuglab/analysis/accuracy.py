"""Tables of accuracy: per item, per condition, and between conditions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from wuglab.learning.judging import Outcome
from wuglab.statistics import Resampler, seed_estimate
from wuglab.study.design import Item

PAIRS = (
    ("trained", "untrained"),
    ("trained", "swapped"),
    ("region", "shuffled"),
    ("region", "trained"),
    ("centroid", "region"),
    ("centroid", "exemplar"),
    ("plane-only", "random-plane"),
    ("plane-only", "trained"),
    ("plane-removed", "trained"),
    ("in-context", "untrained"),
    ("in-context", "trained"),
)


def interval_row(correct: np.ndarray, resampler: Resampler) -> dict[str, float]:
    found = resampler.accuracy(correct)
    return {
        "accuracy": found.value,
        "ci_low": found.low,
        "ci_high": found.high,
        "n_seeds": len(correct),
    }


def summary_table(
    outcomes: Mapping[str, Outcome], resampler: Resampler, chance: float
) -> pd.DataFrame:
    rows = []
    for condition, (_, correct) in outcomes.items():
        alone = seed_estimate(correct @ resampler.weights, resampler.confidence)
        low, high = np.clip([alone.low, alone.high], 0, 1)
        rows.append(
            {
                "condition": condition,
                **interval_row(correct, resampler),
                "chance": chance,
                "n_items": correct.shape[1],
                "seed_ci_low": low,
                "seed_ci_high": high,
            }
        )
    return pd.DataFrame(rows)


def comparison_table(
    outcomes: Mapping[str, Outcome], resampler: Resampler, chance: float
) -> pd.DataFrame:
    """Each condition against chance, and chosen conditions paired by seed and item."""
    rows = []
    for condition, outcome in outcomes.items():
        found = resampler.accuracy(outcome.correct)
        gaps = [bound - chance for bound in (found.value, found.low, found.high)]
        rows.append((condition, "chance", *gaps, found.p(chance)))
    for condition, baseline in PAIRS:
        if condition in outcomes and baseline in outcomes:
            found = resampler.difference(outcomes[condition].correct, outcomes[baseline].correct)
            rows.append((condition, baseline, found.value, found.low, found.high, found.p(0)))
    return pd.DataFrame(
        rows, columns=["condition", "baseline", "difference", "ci_low", "ci_high", "p"]
    )


def item_tables(
    outcomes: Mapping[str, Outcome],
    items: Sequence[Item],
    seeds: Sequence[int],
    extra: Mapping[str, str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every score, and each item's mean over seeds. `extra` renames the user's columns."""
    described = pd.DataFrame(
        {
            "category": [item.category for item in items],
            "sentence": [item.sentence for item in items],
            "bad": [item.bad for item in items],
            **{
                name: [item.extra.get(typed, "") for item in items] for typed, name in extra.items()
            },
        },
        dtype="category",
    ).assign(item=[item.number for item in items])
    margin, correct = (
        np.array(column, dtype=np.float64) for column in zip(*outcomes.values(), strict=True)
    )

    def long(shape: tuple[int, ...], **columns: np.ndarray) -> pd.DataFrame:
        places = np.indices(shape, dtype=np.int32).reshape(len(shape), -1)
        condition = pd.Categorical.from_codes(places[0], pd.Index(list(outcomes)))
        values = {name: np.broadcast_to(column, shape).ravel() for name, column in columns.items()}
        return (
            described.iloc[places[-1]].reset_index(drop=True).assign(condition=condition, **values)
        )

    means = margin.mean(1)
    return (
        long(margin.shape, seed=np.array(seeds)[:, None], margin=margin, correct=correct),
        long(means.shape, margin=means, accuracy=correct.mean(1)),
    )

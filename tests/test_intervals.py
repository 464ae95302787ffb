"""Intervals cover the truth about as often as they claim."""

import numpy as np
import pytest
from scipy import special

from wuglab.analysis.intervals import Resampler, holm, seed_interval
from wuglab.learning.judging import judge

STUDIES = 600


def simulate(rng, seeds, items, level, spreads):
    """A probit model with seed, item and cell noise. Also gives its true accuracy."""
    shapes = [(seeds, 1), (1, items), (seeds, items)]
    noise = sum(s * rng.standard_normal(shape) for s, shape in zip(spreads, shapes, strict=True))
    return noise, special.ndtr(level / np.linalg.norm(spreads))


@pytest.mark.parametrize(
    ("seeds", "items", "level", "spreads"),
    [
        (20, 200, 1.2, (0.1, 1, 0.3)),  # Like trained words: items differ, seeds agree.
        (20, 200, 1.2, (0.6, 0.6, 0.6)),  # Like regions.
        (20, 200, 0.0, (0.1, 0.1, 1)),  # Like untrained words.
        (3, 60, 0.5, (0.2, 1, 0.5)),  # Like the full path's defaults.
    ],
)
def test_coverage(seeds, items, level, spreads):
    rng = np.random.default_rng(0)
    resampler = Resampler(np.arange(items) % 2, 0.95, 500, rng)
    covered = np.zeros(3)
    for _ in range(STUDIES):
        noise, truth = simulate(rng, seeds, items, level, spreads)
        other, _ = simulate(rng, seeds, items, level, spreads)
        correct = 1.0 * (level + noise > 0)
        found = resampler.accuracy(correct)
        paired = resampler.mean(correct - (0.8 * noise + 0.6 * other > 0))
        low, high = seed_interval(correct.mean(1), 0.95)
        covered += [
            found.low <= truth <= found.high,
            paired.low <= truth - 0.5 <= paired.high,
            low <= truth <= high,
        ]
    both, difference, seeds_alone = covered / STUDIES
    print(f"accuracy {both:.3f}, difference {difference:.3f}, seeds alone {seeds_alone:.3f}")
    assert 0.925 <= both <= 0.98
    assert 0.925 <= difference <= 0.98
    if spreads[1] == 1:
        assert seeds_alone < 0.92


def test_a_perfect_score_still_has_doubt():
    resampler = Resampler(np.arange(20) % 2, 0.95, 200, np.random.default_rng(0))
    assert resampler.accuracy(np.ones((5, 20))).low == pytest.approx(0.025 ** (1 / 20))


def test_holm():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


def test_a_tie_counts_as_chance():
    scores = np.array([[1.0, 1, 1, 0], [1, 1, 0, 1], [1, 0, 0, 1]])
    assert list(judge(scores, np.zeros(4), "chance").correct) == [1 / 3, 1 / 2, 1, 0]

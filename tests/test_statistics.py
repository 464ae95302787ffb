"""Intervals cover the truth about as often as they claim, in the designs that people run."""

import tracemalloc

import numpy as np
import pytest
from scipy import special, stats
from wuglab.correlation import clustered_spearman, spearman
from wuglab.statistics import Resampler, clustered_mean, holm, share_of_gain

STUDIES = 600
TRAINED = (0.1, 1, 0.3)  # The spreads of seeds, items and cells: items differ, and seeds agree.
REGIONS = (0.6, 0.6, 0.6)
UNTRAINED = (0.1, 0.1, 1)


def resampler_for(*counts):
    strata = np.repeat(np.arange(len(counts)), counts)
    return Resampler(strata, 0.95, 300, np.random.default_rng(0))


def noise(rng, seeds, items, spreads):
    """Of a probit model, with a variance of 1."""
    shapes = [(seeds, 1), (1, items), (seeds, items)]
    parts = [s * rng.standard_normal(shape) for s, shape in zip(spreads, shapes, strict=True)]
    return sum(parts) / np.linalg.norm(spreads)


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.parametrize(
    ("seeds", "counts", "truth", "spreads"),
    [
        (20, (100, 100), 0.87, TRAINED),
        (20, (100, 100), 0.87, REGIONS),
        (20, (100, 100), 0.5, UNTRAINED),
        (3, (30, 30), 0.67, TRAINED),
        (20, (12, 12), 0.87, TRAINED),
        (20, (20, 20), 0.95, TRAINED),
        (20, (10, 100), 0.87, TRAINED),
        (20, (5, 100), 0.87, TRAINED),
    ],
)
def test_coverage_and_false_positives(seeds, counts, truth, spreads):
    rng, resampler = np.random.default_rng(0), resampler_for(*counts)
    tally = np.zeros(3)
    for _ in range(STUDIES):
        own, other = (noise(rng, seeds, sum(counts), spreads) for _ in range(2))
        correct = 1.0 * (special.ndtri(truth) + own > 0)
        guessing = 1.0 * (noise(rng, seeds, sum(counts), UNTRAINED) > 0)
        tally += [
            covers(resampler.accuracy(correct), truth),
            covers(resampler.difference(correct, 0.8 * own + 0.6 * other > 0), truth - 0.5),
            not covers(resampler.difference(1.0 * (own > 0), guessing), 0),
        ]
    accuracy, difference, false_positives = tally / STUDIES
    print(f"coverage {accuracy:.3f} and {difference:.3f}, false positives {false_positives:.3f}")
    assert min(accuracy, difference) >= 0.93
    assert 0.02 <= false_positives <= 0.07


def test_a_perfect_score_gets_the_exact_binomial_bound():
    assert resampler_for(10, 10).accuracy(np.ones((5, 20))).low == pytest.approx(0.025 ** (1 / 20))


def test_one_wrong_cell_leaves_no_less_doubt_than_none():
    correct = np.ones((20, 20))
    correct[0, 0] = 0
    assert resampler_for(10, 10).accuracy(correct).low < 0.025 ** (1 / 20)


def test_no_interval_has_zero_width():
    resampler, always_one_word = resampler_for(10, 10), np.tile(np.repeat([1.0, 0], 10), (20, 1))
    found = resampler.accuracy(always_one_word)
    assert found.low < 0.45 < 0.55 < found.high
    same = resampler.difference(always_one_word, always_one_word)
    assert same.low < -0.05 < 0.05 < same.high


@pytest.mark.parametrize("level", [0.0, 0.5, 3.0])
def test_the_p_value_is_that_of_the_interval(level):
    correct = 1.0 * (level + noise(np.random.default_rng(0), 5, 24, TRAINED) > 0)
    found = resampler_for(12, 12).accuracy(correct)
    assert found.p(found.low) == pytest.approx(0.05)
    assert found.p(found.value) == 1


def test_a_share_of_a_gain_is_covered():
    rng, resampler, covered = np.random.default_rng(0), resampler_for(30, 30), 0
    for _ in range(150):
        own, start = noise(rng, 10, 60, TRAINED), 1.0 * (noise(rng, 10, 60, UNTRAINED) > 0)
        part, whole = ((special.ndtri(accuracy) + own > 0) - start for accuracy in (0.7, 0.9))
        _, low, high = share_of_gain(part, whole, resampler.mean)
        covered += low <= 0.5 <= high
    assert covered / 150 >= 0.92
    assert np.isnan(share_of_gain(part, whole - whole, resampler.mean)).all()


def test_outcomes_with_no_limits_are_not_clipped():
    found = resampler_for(40).mean(-7 + noise(np.random.default_rng(0), 5, 40, TRAINED))
    assert -8 < found.low < found.value < found.high < -6


def test_the_bootstrap_stays_small_with_many_items():
    tracemalloc.start()
    strata = np.arange(200_000) % 2
    Resampler(strata, 0.95, 2000, np.random.default_rng(0)).accuracy(np.ones((2, len(strata))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * len(strata) / 4  # Far under one byte for each resample and item.


def test_holm():
    found = holm(np.array([0.04, 0.01, np.nan, 0.03, 0.6]))
    np.testing.assert_allclose(found, [0.09, 0.04, np.nan, 0.09, 0.6])


@pytest.mark.parametrize("shared_items", [True, False])
def test_learners_are_a_sample(shared_items):
    rng, covered = np.random.default_rng(0), np.zeros(2)
    learners, items = np.divmod(np.arange(30 * 12), 12)
    items = items if shared_items else np.arange(len(items))
    for _ in range(STUDIES):
        effects = rng.normal(0, 1, 30)[learners] + rng.normal(0, 0.5, len(items))[items]
        values = -7 + effects + rng.normal(0, 0.5, (1, len(items)))
        ours, naive = (
            clustered_mean(values, learners * 0, clusters, 0.95)
            for clusters in ([learners, items], [np.arange(len(items))] * 2)
        )
        covered += [covers(ours, -7), covers(naive, -7)]
    assert 0.93 <= covered[0] / STUDIES <= 0.98
    assert covered[1] / STUDIES < 0.7


def test_spearman_is_scipys_and_its_interval_covers():
    rng, covered = np.random.default_rng(0), np.zeros(2)
    truth, clusters = 6 / np.pi * np.arcsin(0.25), np.arange(120) // 4
    for _ in range(600):
        x, y = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 30).T
        own = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 120).T
        alone = spearman(x, y, 0.95)
        nested = clustered_spearman(
            x[clusters] + own[0], y[clusters] + own[1], clusters, 0.95, 200, rng
        )
        covered += [found.ci_low <= truth <= found.ci_high for found in (alone, nested)]
    assert (covered / 600 > 0.92).all()
    tied = x.round(), y.round()
    assert spearman(*tied, 0.95).spearman == pytest.approx(stats.spearmanr(*tied).statistic)

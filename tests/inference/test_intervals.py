"""Intervals cover the truth about as often as they claim, in small and crossed designs."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from wuglab.inference.comparison import Means, Slope
from wuglab.inference.correlation import of_independent_points, smooth_basis, terms_of
from wuglab.inference.estimate import ACCURACY, Range, mean_of
from wuglab.inference.ratio import fieller
from wuglab.inference.units import Unit
from wuglab.inference.verdict import holm, judge, settling

STUDIES = 600
GAIN = Range(-1, 1, is_share=True)
TRAINED = (0.1, 1, 0.3)  # The spreads of seeds, items and cells: items differ, and seeds agree.
REGIONS = (0.6, 0.6, 0.6)
UNTRAINED = (0.1, 0.1, 1)
LUCKY = (1, 0.2, 0.2)


def crossed(seeds, *counts):
    strata = np.tile(np.repeat(np.arange(len(counts)), counts), seeds)
    starts, items = np.divmod(np.arange(len(strata)), sum(counts))
    return Means([Unit("items", items), Unit("starts", starts)], np.ones(len(strata)), strata)


def of_items(count):
    return Means([Unit("items", np.arange(count))], np.ones(count), np.zeros(count, int))


def noise(rng, seeds, items, spreads):
    """Of a probit model, with a variance of 1."""
    shapes = [(seeds, 1), (1, items), (seeds, items)]
    parts = [s * rng.standard_normal(shape) for s, shape in zip(spreads, shapes, strict=True)]
    return (sum(parts) / np.linalg.norm(spreads)).ravel()


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeds", "counts", "truth", "spreads"),
    [
        (20, (100, 100), 0.87, TRAINED),
        (20, (100, 100), 0.87, REGIONS),
        (20, (100, 100), 0.5, UNTRAINED),
        (3, (30, 30), 0.67, TRAINED),
        (5, (30, 30), 0.5, LUCKY),
        (3, (30, 30), 0.5, REGIONS),
        (20, (12, 12), 0.87, TRAINED),
        (20, (20, 20), 0.95, TRAINED),
        (20, (10, 100), 0.87, TRAINED),
        (20, (5, 100), 0.87, TRAINED),
        (4, (3, 2), 0.7, TRAINED),
    ],
)
def test_coverage_and_false_positives(seeds, counts, truth, spreads):
    rng, mean, tally = np.random.default_rng(0), crossed(seeds, *counts), np.zeros(3)
    for _ in range(STUDIES):
        own, other = (noise(rng, seeds, sum(counts), spreads) for _ in range(2))
        correct = 1.0 * (special.ndtri(truth) + own > 0)
        guessing = 1.0 * (noise(rng, seeds, sum(counts), UNTRAINED) > 0)
        tally += [
            covers(mean.estimate(correct, 0.95, ACCURACY), truth),
            covers(mean.estimate(correct - (0.8 * own + 0.6 * other > 0), 0.95, GAIN), truth - 0.5),
            covers(mean.estimate((own > 0) - guessing, 0.95, GAIN), 0),
        ]
    assert tally.min() / STUDIES >= 0.93


def test_a_balanced_design_has_the_standard_error_of_its_analysis_of_variance():
    values = noise(np.random.default_rng(0), 6, 30, REGIONS).reshape(6, 30)
    residual = values - values.mean(0) - values.mean(1)[:, None] + values.mean()
    variance = values.mean(1).var(ddof=1) / 6 + values.mean(0).var(ddof=1) / 30
    variance -= (residual**2).sum() / (5 * 29) / values.size
    found = crossed(6, 30).estimate(values.ravel(), 0.95)
    assert found.error == pytest.approx(np.sqrt(variance))
    assert [(s.unit, round(s.freedom)) for s in found.sources] == [("starts", 5), ("items", 29)]


def test_with_one_kind_of_unit_the_tests_are_students():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0.5, 1, (2, 9))
    assert of_items(9).estimate(first, 0.95).p() == pytest.approx(
        stats.ttest_1samp(first, 0).pvalue
    )
    assert mean_of(first, "items", 0.95).p() == pytest.approx(stats.ttest_1samp(first, 0).pvalue)
    both, levels, ones = np.r_[first, second], np.repeat([0, 1], 9), np.ones(18)
    for items, theirs in (
        (np.arange(18), stats.ttest_ind(first, second, equal_var=False)),
        (np.arange(18) % 9, stats.ttest_rel(first, second)),
    ):
        difference = Means([Unit("items", items)], ones, levels * 0, levels, (-1, 1))
        assert difference.estimate(both, 0.95).p() == pytest.approx(theirs.pvalue)


@pytest.mark.slow
@pytest.mark.parametrize("density", [1.0, 0.5, 0.15])
@pytest.mark.parametrize(("learners", "items"), [(4, 40), (30, 6), (30, 30)])
def test_differences_interactions_and_slopes_hold_their_level(learners, items, density):
    """With large intercepts, which a contrast within a unit must not mistake for noise."""
    rng = np.random.default_rng(0)
    who, what = np.divmod(np.arange(learners * items), items)
    kept = (
        (rng.random(len(who)) < density)
        | (who % items == what)
        | (what % learners == who)
        | (what == (who + 1) % items)
    )
    who, what = who[kept], what[kept]
    units, ones = [Unit("items", what), Unit("learners", who)], np.ones(len(who))
    kind, frame, flat = who % 2, what % 2, who * 0
    asked = [
        Means(units, ones, flat, kind, (-1, 1)),
        Means(units, ones, flat, frame, (-1, 1)),
        Means(units, ones, flat, 2 * kind + frame, (1, -1, -1, 1)),
        Slope(units, ones, flat, 1.0 * (what % 3)),
        Slope(units, ones, flat, 2.0 ** (who % 4)),
    ]
    wrong = np.zeros(len(asked))
    for _ in range(STUDIES):
        values = rng.normal(0, 2, learners)[who] + rng.normal(0, 2, items)[what]
        values += rng.normal(0, 0.4, (learners, 6))[who, what % 6] * (items > 6)
        values += rng.normal(0, 0.4, (items, 2))[what, kind] + rng.normal(0, 0.5, len(who))
        wrong += [own.estimate(values, 0.95).p() < 0.05 for own in asked]
    assert wrong.max() / STUDIES < 0.075


def test_a_perfect_score_gets_the_exact_binomial_bound():
    found = crossed(5, 10, 10).estimate(np.ones(100), 0.95, ACCURACY)
    assert found.low == pytest.approx(0.025 ** (1 / 20))


def test_a_slope_has_a_floor_too():
    x = np.r_[np.zeros(20), np.ones(20), 10, 10]
    slope = Slope([Unit("items", np.arange(42))], np.ones(42), np.zeros(42, int), x)
    assert slope.estimate(1.0 * (x < 10), 0.95, ACCURACY).high > -0.03
    assert slope.estimate(np.ones(42), 0.95, ACCURACY).low < -0.03


def test_one_wrong_cell_leaves_no_less_doubt_than_none():
    found = crossed(20, 10, 10).estimate(np.r_[0, np.ones(399)], 0.95, ACCURACY)
    assert found.low < 0.025 ** (1 / 20)


@pytest.mark.parametrize("count", [2, 5, 6])
def test_items_that_all_gain_need_as_many_as_a_sign_test(count):
    found = of_items(count).estimate(np.ones(count), 0.95, GAIN)
    assert found.p() == pytest.approx(stats.binomtest(count, count).pvalue)


@pytest.mark.parametrize("level", [0.0, 0.5, 3.0])
def test_the_p_value_is_that_of_the_interval(level):
    correct = 1.0 * (level + noise(np.random.default_rng(0), 5, 24, TRAINED) > 0)
    found = crossed(5, 12, 12).estimate(correct, 0.95, ACCURACY)
    assert found.p(found.low) == pytest.approx(0.05)
    assert found.p(found.value) == 1


@pytest.mark.parametrize(("seeds", "items", "lone"), [(1, 9, "starts"), (9, 1, "items")])
def test_one_of_a_unit_gives_no_interval(seeds, items, lone):
    found = crossed(seeds, items).estimate(np.arange(9.0), 0.95)
    assert np.isnan([found.low, found.high, found.p()]).all()
    assert (found.value, found.limiting.unit) == (pytest.approx(4), lone)


def test_a_ratio_is_covered():
    rng, mean, covered = np.random.default_rng(0), crossed(10, 30), 0
    for _ in range(200):
        own = noise(rng, 10, 30, TRAINED)
        part, whole = 1 + own + noise(rng, 10, 30, REGIONS), 2 + own
        value = mean.value(part) / mean.value(whole)
        found = fieller(value, lambda r, p=part, w=whole: mean.estimate(p - r * w, 0.95))
        covered += found.low <= 0.5 <= found.high
    assert 0.92 <= covered / 200 < 1


@pytest.mark.parametrize(("count", "rho"), [(6, 0.0), (12, 0.0), (30, 0.5)])
def test_spearman_is_scipys_and_its_intervals_cover(count, rho):
    rng, mean, covered = np.random.default_rng(0), of_items(count), np.zeros(2)
    truth = 6 / np.pi * np.arcsin(rho / 2)
    for _ in range(STUDIES):
        x, y = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], count).T
        products, squares, _ = terms_of(np.arange(count), x, y[None])
        alone = of_independent_points(mean.value(products[0]), count, 0.95)
        covered += [
            covers(mean.estimate(products[0] - truth * squares, 0.95), 0),
            covers(alone, truth),
        ]
    assert (covered / STUDIES > 0.92).all()
    tied = terms_of(np.arange(count), x.round(), y.round()[None])
    assert tied.products.mean() == pytest.approx(stats.spearmanr(x.round(), y.round()).statistic)


@pytest.mark.parametrize("count", [10, 40, 400])
def test_two_curves_in_length_do_not_agree_beyond_it(count):
    rng, mean, wrong = np.random.default_rng(0), of_items(count), 0
    for _ in range(STUDIES):
        lengths = rng.integers(3, 20, count)
        x, y = np.log(lengths) + rng.normal(0, 0.2, count), lengths + rng.normal(0, 1.5, count)
        terms = terms_of(np.arange(count), x, y[None], smooth_basis(lengths[:, None]))
        wrong += terms is not None and mean.estimate(terms.products[0], 0.95).low > 0
    assert wrong / STUDIES < 0.05


def test_holm():
    found = holm(np.array([0.04, 0.01, np.nan, 0.03, 0.6]))
    np.testing.assert_allclose(found, [0.09, 0.04, np.nan, 0.09, 0.6])


def test_no_needs_an_interval_that_rules_an_effect_out():
    shown, reach = pd.Series([True, False, False, False]), pd.Series([0.4, 0.04, 1.0, np.nan])
    assert list(judge(shown, reach, 0.05)) == ["Yes", "No", "Not shown", "Not shown"]


@pytest.mark.parametrize(("spreads", "unit"), [(LUCKY, "starts"), ((0.01, 1, 0.1), "items")])
def test_the_units_asked_for_do_settle_a_claim(spreads, unit):
    values = noise(np.random.default_rng(1), 4, 20, spreads).reshape(4, 20)
    values += 0.2 - values.mean()
    found = settling(crossed(4, 20).estimate(values.ravel(), 0.95), 0.05, 1, either_way=False)
    assert found["limited_by"] == unit
    times = int(np.ceil(1 + found["more_needed"] / found["n_units"]))
    larger = np.tile(values, (times, 1) if unit == "starts" else (1, times))
    assert times > 1 and crossed(*larger.shape).estimate(larger.ravel(), 0.95).low > 0

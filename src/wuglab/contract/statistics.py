"""The one estimator and the one rule for verdicts. docs/statistics.md gives the method."""

from wuglab.contract.estimator import (
    NOT_SAMPLED,
    RANGES,
    Estimand,
    Estimator,
    Runs,
    gain_range,
    share_of_gain,
)
from wuglab.contract.sampled_units import EXPOSURES, exact_rows, taught_from
from wuglab.inference.correlation import of_independent_points, smooth_basis, terms_of
from wuglab.inference.estimate import ACCURACY, STARTS, Estimate, Range, difference_range, mean_of
from wuglab.inference.ratio import Ratio, fieller
from wuglab.inference.units import Unit, distinct_within, group_means, how_many, numbered
from wuglab.inference.verdict import (
    IN_PART,
    NO,
    NOT_SHOWN,
    SETTLING,
    SMALLEST,
    YES,
    judge,
    settling,
)

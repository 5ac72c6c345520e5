"""Linear trends of annual values."""

from math import nan
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from stationcast.analysis.correlation import detrended, varies

FEWEST_YEARS = 10


class Trend(NamedTuple):
    """Slopes are per decade, intervals are 95% and p is two-sided.

    All allow for the residuals' `lag1` autocorrelation, except `mann_kendall_p_plain`, the textbook test.
    """

    years: int
    slope: float = nan
    slope_low: float = nan
    slope_high: float = nan
    p: float = nan
    lag1: float = nan
    sen_slope: float = nan
    sen_low: float = nan
    sen_high: float = nan
    kendall_tau: float = nan
    mann_kendall_p: float = nan
    mann_kendall_p_plain: float = nan


def trend(values: np.ndarray) -> Trend:
    """Least squares, and Sen's slope with the Mann-Kendall test, for consecutive years with gaps as NaN.

    Both variances grow by (1 + r) / (1 - r), as in Santer et al. (2000) and Yue and Wang (2004). r is the
    lag-1 autocorrelation of the residuals, freed of its small-sample bias and taken as 0 if it is negative.
    """
    seen = ~np.isnan(values)
    count = int(seen.sum())
    if count < FEWEST_YEARS:
        return Trend(count)
    if not varies(values):
        return Trend(count, 0, 0, 0, 1, nan, 0, 0, 0, nan, 1, 1)
    decades, observed = np.flatnonzero(seen) / 10, values[seen]
    decades -= decades.mean()
    slope = decades @ observed / (decades @ decades)
    residuals = detrended(values)
    variance = np.nanmean(residuals**2) + 1e-300
    products = residuals[1:] * residuals[:-1]
    lag1 = np.nansum(products) / max(np.count_nonzero(~np.isnan(products)), count / 2) / variance
    lag1 = float(np.clip(lag1 + (2 + 3 * lag1) / count, 0, 0.9))
    inflation = (1 + lag1) / (1 - lag1)

    error = np.sqrt(variance * count / (count - 2) * inflation / (decades @ decades))
    freedom = max(count / inflation - 2, 2)
    margin = special.stdtrit(freedom, 0.975) * error
    tau, plain = stats.kendalltau(decades, observed, method="asymptotic")
    level = max(2 * special.ndtr(-special.stdtrit(freedom, 0.975) * np.sqrt(inflation)), 1e-15)
    sen = stats.theilslopes(observed, decades, alpha=level)
    return Trend(
        years=count,
        slope=slope,
        slope_low=slope - margin,
        slope_high=slope + margin,
        p=2 * special.stdtr(freedom, -abs(slope) / error),
        lag1=lag1,
        sen_slope=sen.slope,
        sen_low=sen.low_slope,
        sen_high=sen.high_slope,
        kendall_tau=tau,
        mann_kendall_p=2 * special.ndtr(special.ndtri(plain / 2) / np.sqrt(inflation)),
        mann_kendall_p_plain=plain,
    )

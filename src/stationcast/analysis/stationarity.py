"""Seasonal decomposition and the unit-root test. Both need the 'stats' extra."""

from math import ceil, nan
from typing import NamedTuple

import numpy as np

from stationcast.analysis.correlation import varies
from stationcast.core.climatology import mean_of


class Stl(NamedTuple):
    """Three parts [time] that add up to the series. All are NaN at its gaps."""

    trend: np.ndarray
    season: np.ndarray
    remainder: np.ndarray


class Adf(NamedTuple):
    """A small p rejects a unit root: the series looks stationary."""

    statistic: float = nan
    p: float = nan
    lags: int | None = None
    observations: int | None = None
    critical_1: float = nan
    critical_5: float = nan
    critical_10: float = nan


def stl(values: np.ndarray, period: int) -> Stl:
    """STL (Cleveland et al., 1990) of one series, whose season is smoothed over 13 cycles.

    For the smoothers only, a gap takes the mean cycle plus a line between the departures on either side.
    All is NaN for a record of under two cycles.
    """
    from statsmodels.tsa.seasonal import STL

    parts = np.full((3, len(values)), nan)
    seen = np.flatnonzero(~np.isnan(values))
    if len(seen) < 2 * period:
        return Stl(*parts)
    means = mean_of(np.append(values, np.full(-len(values) % period, nan)).reshape(-1, period).T)
    known = np.flatnonzero(~np.isnan(means))
    steps = np.arange(len(values))
    cycle = np.interp(steps, known, means[known], period=period)
    span = slice(seen[0], seen[-1] + 1)
    whole = (cycle + np.interp(steps, seen, (values - cycle)[seen]))[span]
    # As in R, the long smoothers are evaluated at every tenth of their width and interpolated between.
    jump = ceil(period / 10)
    found = STL(whole, period, 13, trend_jump=jump, low_pass_jump=jump).fit(inner_iter=2)
    parts[:, span] = found.trend, found.seasonal, found.resid
    return Stl(*np.where(np.isnan(values), nan, parts))


def adf(values: np.ndarray) -> Adf:
    """The augmented Dickey-Fuller test with a constant, and lags chosen by AIC, with MacKinnon's p.

    It gives what statsmodels' `adfuller` does. It also takes gaps, by leaving out the equations that touch
    one, and it compares all the lags with one factorisation.
    """
    from statsmodels.tsa.adfvalues import mackinnoncrit, mackinnonp

    count = int(np.count_nonzero(~np.isnan(values)))
    if count < 20 or not varies(values):
        return Adf()
    most = min(ceil(12 * (count / 100) ** 0.25), count // 2 - 2)
    while len(equations := _equations(values, most)) < max(count // 4, most + 4):
        if not most:
            return Adf()
        most //= 2
    # The triangle's last column holds what each further lag takes off the sum of squares.
    squares = np.cumsum(np.asarray(np.linalg.qr(equations, mode="r"))[::-1, -1] ** 2)[::-1][2:]
    lags = int(
        np.argmin(len(equations) * np.log(squares + 1e-20 * squares[0] + 1e-300) + 2 * np.arange(most + 1))
    )

    equations = _equations(values, lags)
    # With the level as the last regressor, its t is a ratio of two entries.
    triangle = np.asarray(np.linalg.qr(equations[:, [0, *range(2, lags + 2), 1, -1]], mode="r"))
    if abs(triangle[-1, -1]) <= 1e-9 * np.linalg.norm(equations[:, -1]):
        return Adf()  # an exact recurrence leaves nothing to test against
    error = abs(triangle[-1, -1]) / np.sqrt(len(equations) - lags - 2)
    statistic = float(triangle[-2, -1] * np.sign(triangle[-2, -2]) / error)
    critical = mackinnoncrit(1, "c", len(equations))
    return Adf(statistic, float(mackinnonp(statistic, "c")), lags, len(equations), *critical)


def _equations(values: np.ndarray, lags: int) -> np.ndarray:
    """Rows without a gap of: 1, the last level, the last `lags` changes, and the change that followed."""
    changes = np.lib.stride_tricks.sliding_window_view(np.diff(values), lags + 1)
    rows = np.column_stack(
        [
            np.ones(len(changes)),
            values[lags:-1],
            changes[:, -2::-1] if lags else changes[:, :0],
            changes[:, -1],
        ]
    )
    return rows[~np.isnan(rows).any(axis=1)]

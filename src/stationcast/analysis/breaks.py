"""Steps in a record, such as a station's move or a new instrument leaves."""

from functools import cache
from math import nan
from typing import NamedTuple

import numpy as np

from stationcast.analysis.correlation import autocorrelation, detrended, varies
from stationcast.analysis.trends import FEWEST_YEARS
from stationcast.core.climatology import mean_of
from stationcast.core.forecast import sample_quantiles

_SHORTEST_SIDE = 3
_SIMULATIONS = 3999
_NEIGHBOURS = range(3, 8)
_LEAST_CORRELATION = 0.6


class Break(NamedTuple):
    """`month` indexes the first value after the likeliest step, and `shift` is its size."""

    month: int | None = None
    shift: float = nan
    statistic: float = nan
    p: float = nan


def largest_break(anomalies: np.ndarray) -> Break:
    """The likeliest step in monthly anomalies that begin with a January, beside a trend that runs through it.

    This is the two-phase regression of Wang (2003), so steady warming is not taken for a step. It is tested
    on annual means of at least nine months. The statistic is the largest t of any year, discounted for the
    residuals' autocorrelation; p is its rank among those of simulated red noise. The month is then found in
    the monthly values, within a year of that turn of the year.
    """
    by_year = np.append(anomalies, np.full(-len(anomalies) % 12, np.nan)).reshape(-1, 12)
    means = np.where(np.isnan(by_year).sum(axis=1) <= 3, mean_of(by_year), np.nan)
    years = np.flatnonzero(~np.isnan(means))
    if len(years) < FEWEST_YEARS or not varies(detrended(means)):
        return Break()
    split, statistic = _largest_t(years, means[None, years])
    lag1 = np.nan_to_num(autocorrelation(detrended(means), 1)[1]) + 3 / len(years)
    # Rounded, so that many series share a few simulations.
    null = _null(
        len(years) if len(years) < 20 else 5 * round(len(years) / 5), round(min(max(lag1, 0), 0.8), 1)
    )
    p = (1 + np.count_nonzero(null >= statistic[0])) / (1 + _SIMULATIONS)

    months = np.flatnonzero(~np.isnan(anomalies))
    shifts, gains = _steps(months, anomalies[None, months])
    near = (months >= 12 * years[split[0] - 1]) & (months <= 12 * years[split[0]] + 12)
    best = np.argmax(gains[0] * near)
    return Break(int(months[best]), float(shifts[0, best]), float(statistic[0]), p)


def against_neighbours(anomalies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Anomalies [station, month] of one variable less what the region did, and the neighbours behind that.

    Neighbours are the three to seven stations whose changes from month to month agree best with the station's
    own, over at least 80% of its record. Their median is not moved by one neighbour's own step. A station
    with too few is left as it is.
    """
    changes = np.diff(anomalies, axis=1)
    seen, changes = (~np.isnan(changes)).astype(np.float32), np.nan_to_num(changes).astype(np.float32)
    squares = changes**2
    result, counts = anomalies.copy(), np.zeros(len(anomalies), int)
    # In blocks, so that memory does not grow with the square of the stations.
    for rows in np.array_split(np.arange(len(anomalies)), len(anomalies) // 256 + 1):
        r = (
            changes[rows]
            @ changes.T
            / (np.sqrt(squares[rows] @ seen.T) * np.sqrt(seen[rows] @ squares.T) + 1e-20)
        )
        r[seen[rows] @ seen.T < np.maximum(0.8 * seen[rows].sum(axis=1, keepdims=True), 60)] = 0
        r[np.arange(len(rows)), rows] = 0
        for row, agreement in zip(rows, r, strict=True):
            best = np.argsort(-agreement)[: _NEIGHBOURS[-1]]
            best = best[agreement[best] >= _LEAST_CORRELATION]
            if len(best) in _NEIGHBOURS:
                # Each has its own reference years, so each is first levelled with the station.
                others = anomalies[best] - mean_of(anomalies[best] - anomalies[row])[:, None]
                result[row] -= sample_quantiles(others.T, [0.5])[:, 0]
                counts[row] = len(best)
    return result, counts


def _without_line(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    line = (times - times.mean()) / np.linalg.norm(times - times.mean())
    return values - values.mean(axis=1, keepdims=True) - (values @ line)[:, None] * line


def _steps(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a step up to each time: its size, and the sum of squares that it explains. Both [series, time]."""
    count, centred = len(times), times - times.mean()
    after = np.arange(count, 0, -1)
    # What is left of each step, squared, once the mean and the line have taken their share.
    left = after - after**2 / count - np.cumsum(centred[::-1])[::-1] ** 2 / (centred @ centred)
    left[0] = np.inf
    overlap = np.cumsum(_without_line(times, values)[:, ::-1], axis=1)[:, ::-1]
    return overlap / left, overlap**2 / left


def _largest_t(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifts, gains = _steps(times, values)
    split = _SHORTEST_SIDE + gains[:, _SHORTEST_SIDE : 1 - _SHORTEST_SIDE].argmax(axis=1)
    rows = np.arange(len(values))
    residuals = _without_line(
        times, values - shifts[rows, split, None] * (np.arange(len(times)) >= split[:, None])
    )
    squares = np.sum(residuals**2, axis=1) + 1e-300
    # Fitting a line and the best step pulls the residuals' autocorrelation down by about 5 / n.
    lag1 = (np.sum(residuals[:, 1:] * residuals[:, :-1], axis=1) / squares + 5 / len(times)).clip(0, 0.9)
    return split, np.sqrt(gains[rows, split] / squares * (len(times) - 3) * (1 - lag1) / (1 + lag1))


@cache
def _null(years: int, lag1: float) -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal((years, _SIMULATIONS))
    for year in range(1, years):
        noise[year] = lag1 * noise[year - 1] + np.sqrt(1 - lag1**2) * noise[year]
    return _largest_t(np.arange(years), noise.T)[1]

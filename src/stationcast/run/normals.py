"""The normal and the terciles that a forecast is set against, from years that had ended by its origin."""

from dataclasses import dataclass

import numpy as np

from stationcast.core import calendar, climatology
from stationcast.core.calendar import PER_YEAR
from stationcast.core.climatology import YEARS, mean_of
from stationcast.core.forecast import sample_quantiles
from stationcast.core.panel import Panel
from stationcast.run.products import gamma_fit

_COMPLETE = 0.8  # WMO-No. 1203 asks for 80% of the years


@dataclass(frozen=True)
class Normals:
    """`levels` [series, origin, lead, 3] holds the mean and both terciles, `years` [series, origin, 2] the
    first and last year, and `gamma` the drought index's distribution, if that was asked for."""

    levels: np.ndarray
    years: np.ndarray
    gamma: np.ndarray


def normals(
    record: Panel, origins: np.ndarray, ends: np.ndarray, chosen: tuple[int, int] | None, with_gamma: bool
) -> Normals:
    """Normals of the targets `ends` [origin, lead]."""
    found = Normals(
        np.full((len(record), *ends.shape, 3), np.nan),
        reference_years(record, origins, chosen),
        np.full((len(record), *ends.shape, 3 * with_gamma), np.nan),
    )
    codes = found.years @ [10_000, 1]
    for code in np.unique(codes[codes > 0]):
        first, last = divmod(code, 10_000)
        rows, columns = np.nonzero(codes == code)
        series, row_at = np.unique(rows, return_inverse=True)
        # One table for the times of year that are needed serves every origin with this period.
        in_last_year = ends[columns] - np.rint(
            (calendar.calendar_years(ends, record.freq)[columns] - last) * PER_YEAR[record.freq]
        ).astype(int)
        seasons, season_at = np.unique(in_last_year, return_inverse=True)
        periods = climatology.same_season(seasons, np.arange(last - first + 1), record.freq)
        samples = record.take(series).at(periods)
        samples[:, calendar.calendar_years(periods, record.freq) > last] = np.nan
        levels = np.concatenate(
            [mean_of(samples)[..., None], sample_quantiles(samples, [1 / 3, 2 / 3])], axis=-1
        )
        found.levels[rows, columns] = levels[row_at[:, None], season_at]
        if with_gamma:
            found.gamma[rows, columns] = gamma_fit(samples)[row_at[:, None], season_at]
    return found


def reference_years(record: Panel, origins: np.ndarray, chosen: tuple[int, int] | None) -> np.ndarray:
    """The first and last year [series, origin, 2] of the normals, or zeros where there is no value in them.

    The period is the `chosen` one as far as it had passed. Otherwise it is the latest 30 years that end in a
    year such as 2020 and are 80% complete, or failing that the record's last 30 years.
    """
    years, _, observed = record.counts_by_year()
    coverage = observed / PER_YEAR[record.freq]
    ended = calendar.calendar_years(origins + 1, record.freq) - 1
    spans = {year: _spans(coverage, years, year, chosen) for year in np.unique(ended)}
    return np.stack([spans[year] for year in ended], axis=1)


def _spans(coverage: np.ndarray, years: np.ndarray, ended: int, chosen: tuple[int, int] | None) -> np.ndarray:
    def observed(first: np.ndarray | int, last: np.ndarray | int) -> np.ndarray:
        seen = (coverage > 0) & (years >= first) & (years <= last)
        span = np.column_stack([years[seen.argmax(axis=1)], years[::-1][seen[:, ::-1].argmax(axis=1)]])
        return span * seen.any(axis=1, keepdims=True)

    if chosen:
        return observed(chosen[0], min(chosen[1], ended))
    spans = observed(observed(years[0], ended)[:, 1:] - YEARS + 1, ended)
    for last in range(-(-(years[0] + 23) // 10) * 10, ended + 1, 10):
        complete = (
            coverage[:, (years > last - YEARS) & (years <= last)].sum(axis=1) >= _COMPLETE * YEARS - 1e-6
        )
        spans[complete] = last - YEARS + 1, last
    return spans

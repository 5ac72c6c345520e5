"""Normals, anomalies and annual values."""

from dataclasses import dataclass

import numpy as np

from stationcast.core import calendar
from stationcast.core.climatology import mean_of
from stationcast.core.panel import Panel
from stationcast.core.variables import describe


@dataclass(frozen=True, eq=False)
class Normals:
    """`mean`, `sd` and the count of `years` behind them [series, 12], within the years of `reference`."""

    mean: np.ndarray
    sd: np.ndarray
    years: np.ndarray
    reference: np.ndarray


def by_year(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The calendar years of a monthly panel, and its values as [series, year, month]."""
    years = np.arange(panel.start // 12, panel.end // 12 + 1)
    return 1970 + years, panel.at(12 * years[:, None] + np.arange(12))


def normals(panel: Panel, reference: np.ndarray) -> Normals:
    """Each calendar month's mean in a monthly panel. `reference` [series, 2] is the first and last year."""
    years, values = by_year(panel)
    within = (years >= reference[:, :1]) & (years <= reference[:, 1:])
    values = np.where(within[:, None], values.swapaxes(1, 2), np.nan)
    mean, counts = mean_of(values), np.count_nonzero(~np.isnan(values), axis=2)
    variance = np.nansum((values - mean[..., None]) ** 2, axis=2) / np.where(counts > 1, counts - 1, np.nan)
    return Normals(mean, np.sqrt(variance), counts, reference)


def expected(panel: Panel, found: Normals) -> np.ndarray:
    """The normal of each period [series, time].

    A day's normal is four yearly harmonics, fitted to the days of the same reference years.
    """
    if panel.freq == "monthly":
        return found.mean[:, panel.periods % 12]
    years = calendar.calendar_years(panel.periods, "daily")
    design = np.column_stack([np.ones(len(years)), calendar.harmonics(panel.periods, "daily", 4)])
    result = np.full(panel.values.shape, np.nan)
    for row, (first, last) in enumerate(found.reference):
        used = ~np.isnan(panel.values[row]) & (years >= first) & (years <= last)
        if found.years[row].all():
            result[row] = design @ np.linalg.lstsq(design[used], panel.values[row, used])[0]
    return result.clip(*panel.bounds(panel.periods))


def annual(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Years, and each year's mean, total or extreme [series, year]. A year that lacks a month is NaN."""
    years, values = by_year(panel)
    rules = [describe(variable).aggregation for variable in panel.variables]
    return years, np.array([getattr(np, rule)(row, axis=1) for rule, row in zip(rules, values, strict=True)])

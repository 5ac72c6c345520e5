"""Normals, anomalies and annual values."""

from dataclasses import dataclass

import numpy as np

from stationcast.core import calendar
from stationcast.core.panel import Panel
from stationcast.core.variables import describe

_STANDARD = (1991, 2020)


@dataclass(frozen=True, eq=False)
class Normals:
    """`mean`, `sd` and the count of `years` behind them, each [series, 12]; `reference` [series, 2] in years."""

    mean: np.ndarray
    sd: np.ndarray
    years: np.ndarray
    reference: np.ndarray


def by_year(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The calendar years of a monthly panel, and its values as [series, year, month]."""
    years = np.arange(panel.start // 12, panel.end // 12 + 1)
    return 1970 + years, panel.at(12 * years[:, None] + np.arange(12))


def mean_of(values: np.ndarray, axis: int, fewest: int = 1) -> np.ndarray:
    """The mean without the gaps, or NaN where there are under `fewest` values."""
    counts = np.count_nonzero(~np.isnan(values), axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts >= fewest, counts, np.nan)


def normals(panel: Panel, reference: tuple[int, int] | None = None) -> Normals:
    """Each calendar month's mean over the `reference` years of a monthly panel.

    By default each series takes the first period that it covers: the WMO's 1991-2020 (24 values of every
    month), its own last 30 years (15 values), or its whole record.
    """
    years, values = by_year(panel)
    seen = ~np.isnan(values)
    first = years[seen.any(axis=2).argmax(axis=1)]
    last = years[::-1][seen.any(axis=2)[:, ::-1].argmax(axis=1)]

    def within(periods: np.ndarray) -> np.ndarray:
        return ((years >= periods[:, :1]) & (years <= periods[:, 1:]))[..., None]

    chosen = np.tile(reference, (len(panel), 1)) if reference else np.column_stack([first, last])
    if not reference:
        recent = np.column_stack([np.maximum(last - 29, first), last])
        for candidate, fewest in ((recent, 15), (np.tile(_STANDARD, (len(panel), 1)), 24)):
            covered = (seen & within(candidate)).sum(axis=1).min(axis=1) >= fewest
            chosen[covered] = candidate[covered]
    values = np.where(within(chosen), values, np.nan)
    mean, counts = mean_of(values, 1), (seen & within(chosen)).sum(axis=1)
    variance = mean_of((values - mean[:, None]) ** 2, 1, fewest=2) * counts / np.maximum(counts - 1, 1)
    return Normals(mean, np.sqrt(variance), counts, chosen)


def expected(panel: Panel, found: Normals) -> np.ndarray:
    """The normal of each period [series, time].

    A day's normal is four yearly harmonics, fitted to the days of the same reference years.
    """
    if panel.freq == "monthly":
        return found.mean[:, panel.periods % 12]
    years = calendar.years(panel.periods, "daily").astype(int)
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

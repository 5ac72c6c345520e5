"""Small records with planted answers."""

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.panel import Panel


def record(values, variable="tmean", station="a", start="1980", freq="monthly"):
    """A long table of one series. NaN is an absent row."""
    values = np.asarray(values, dtype=float)[None]
    return Panel((station,), (variable,), freq, calendar.period(start, freq), values).to_table()


def ar1(length, memory=0.6, seed=0):
    """Anomalies with a spread of 1."""
    values = np.random.default_rng(seed).normal(size=length)
    for step in range(1, length):
        values[step] = memory * values[step - 1] + np.sqrt(1 - memory**2) * values[step]
    return values


def season(length, per_year=12):
    return 10 - 8 * np.cos(2 * np.pi * (np.arange(length) + 0.5) / per_year)


def stations(count, length, memory=0.6, seed=0):
    """Independent stations with a season and AR(1) anomalies."""
    return pl.concat(
        record(season(length) + ar1(length, memory, 1000 * seed + n), station=f"s{n:03}")
        for n in range(count)
    )


def rain(length, seed=0, dry=()):
    """Skewed monthly totals, exactly zero in the `dry` months of the year (0 is January)."""
    values = np.random.default_rng(seed).gamma(2, 30, length).round(1)
    return np.where(np.isin(np.arange(length) % 12, dry), 0, values)

"""Records with a known structure."""

import datetime as dt

import numpy as np
import polars as pl

from stationcast.core import calendar

QUICK = {"epochs": 2}


def record(count=240, freq="monthly", start="1990-01", memory=0.0, seed=0, variable="tmean", station="Here"):
    """A yearly cycle plus first-order autoregressive noise with a spread of 1."""
    periods = calendar.period(start, freq) + np.arange(count)
    noise = np.random.default_rng(seed).normal(size=count)
    for step in range(1, count):
        noise[step] = memory * noise[step - 1] + np.sqrt(1 - memory**2) * noise[step]
    values = 15 - 10 * np.cos(2 * np.pi * calendar.years(periods, freq)) + noise
    return pl.DataFrame(
        {"station": station, "variable": variable, "time": calendar.dates(periods, freq), "value": values}
    )


def shifted(table, since, by=9.0):
    """The record with every value from a date on changed."""
    late = pl.col("time") >= dt.date.fromisoformat(str(since))
    return table.with_columns(value=pl.col("value") + by * late)

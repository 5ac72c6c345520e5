"""Periods as integers: months since January 1970, or days since 1 January 1970."""

import datetime as dt
from functools import cache
from typing import Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from stationcast.core.errors import InputError

Freq: TypeAlias = Literal["monthly", "daily"]

PER_YEAR: dict[Freq, float] = {"monthly": 12, "daily": 365.2425}
PERIOD_NAME: dict[Freq, str] = {"monthly": "month", "daily": "day"}
_DTYPE: dict[Freq, str] = {"monthly": "datetime64[M]", "daily": "datetime64[D]"}


def dates(periods: ArrayLike, freq: Freq) -> np.ndarray:
    """The first day of each period, as datetime64[D]."""
    return np.asarray(periods, dtype=np.int64).astype(_DTYPE[freq]).astype("datetime64[D]")


def period(when: str | dt.date, freq: Freq) -> int:
    """The period that holds a date, or the first day of a text such as '2011' or '2011-03'."""
    day: np.datetime64
    try:
        day = np.datetime64(when, "D")
    except ValueError:
        day = np.datetime64("NaT")
    if not np.datetime64("0001") <= day <= np.datetime64("9999"):
        raise InputError(f"{when!r} is not a date. Write it as YYYY-MM or YYYY-MM-DD.")
    return int(day.astype(_DTYPE[freq]).astype(np.int64))


def period_of(date: pl.Expr, freq: Freq) -> pl.Expr:
    """`period` for a column of dates."""
    if freq == "daily":
        return date.cast(pl.Int32)
    return (date.dt.year() - 1970) * 12 + date.dt.month().cast(pl.Int32) - 1


def label(period: int, freq: Freq) -> str:
    """'2011-03' or '2011-03-01'."""
    return str(np.int64(period).astype(_DTYPE[freq]))


def days_in(periods: ArrayLike, freq: Freq) -> np.ndarray:
    periods = np.asarray(periods)
    return (dates(periods + 1, freq) - dates(periods, freq)).astype(np.int64)


def months(periods: ArrayLike, freq: Freq) -> np.ndarray:
    """The month of the year, from 0 for January."""
    return dates(periods, freq).astype("datetime64[M]").astype(np.int64) % 12


def calendar_years(periods: ArrayLike, freq: Freq) -> np.ndarray:
    return dates(periods, freq).astype("datetime64[Y]").astype(np.int64) + 1970


def years(periods: ArrayLike, freq: Freq) -> np.ndarray:
    """The middle of each period as a decimal year."""
    return 1970 + (np.asarray(periods) + 0.5) / PER_YEAR[freq]


def harmonics(periods: ArrayLike, freq: Freq, count: int) -> np.ndarray:
    """Sine and cosine of the first `count` multiples of the yearly cycle, in pairs: [..., 2 * count]."""
    if freq == "monthly":
        return _monthly_harmonics(count)[np.asarray(periods) % 12]
    return _harmonics(periods, freq, count)


@cache
def _monthly_harmonics(count: int) -> np.ndarray:
    return _harmonics(np.arange(12), "monthly", count)


def _harmonics(periods: ArrayLike, freq: Freq, count: int) -> np.ndarray:
    angle = 2 * np.pi * (years(periods, freq) % 1)[..., None] * np.arange(1, count + 1)
    return np.stack([np.sin(angle), np.cos(angle)], axis=-1).reshape(*angle.shape[:-1], 2 * count)


def recast(periods: np.ndarray, old: str, new: str) -> np.ndarray:
    """Days ('D') as months ('M') or the reverse. A look-up table is much quicker than NumPy's calendar."""
    if not len(periods):
        return periods
    first = int(periods.min())
    table = np.arange(first, int(periods.max()) + 1).astype(f"datetime64[{old}]").astype(f"datetime64[{new}]")
    return table.astype(np.int32)[periods - first]

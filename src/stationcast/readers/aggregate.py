"""Hours to days to months: the one implementation, for files and for live feeds.

A day's mean or extreme needs readings over three quarters of it, and its total needs all of them. A month
follows the WMO rule (WMO-No. 1203): a mean or extreme is void at 11 missing days or 5 in a row, and a total
needs every day. No value depends on a later period.
"""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.calendar import Freq, recast
from stationcast.core.errors import InputError
from stationcast.core.variables import describe
from stationcast.readers.record import DAY, HOUR, STEPS, Record, Step

CONTEXT_DAYS = 7
"""Readings are expected on a day at the usual interval of this many days, which end with it."""

_VOID_DAYS, _VOID_RUN = 11, 5
_DAILY_EXTREMES = {"tmin": "min", "tmax": "max"}


def aggregate(values: pl.DataFrame, freq: Freq, *, step: Step) -> pl.DataFrame:
    """`coarsen` for a table of station, variable, time and value at `step`, which holds no time twice."""
    return coarsen(stamped(Record.from_table(values), step), freq).to_table()


def coarsen(record: Record, step: Step, day_start: int = 0) -> Record:
    """The record at `step`, without incomplete periods. Days begin at the hour `day_start` of its clock."""
    if STEPS.index(record.step) > STEPS.index(step):
        raise InputError(
            f"{record.keys[0].station} has {record.step} values, which cannot give {step} ones. "
            f"Use --freq {record.step}."
        )
    if not len(record):
        return replace(record, step=step, offset=None)
    if record.step == "subdaily" and step != "subdaily":
        return coarsen(_days(record, day_start), step)
    return _months(record) if record.step != step else record


def stamped(record: Record, step: Step) -> Record:
    """Values that already stand for days or months, whichever time within each they are stamped with."""
    time = record.time
    if step == record.step:
        return record
    if record.step == "subdaily":
        time = (record.clock // DAY).astype(np.int32)
    return replace(record, time=recast(time, "D", "M") if step == "monthly" else time, step=step, offset=None)


def by_step(record: Record) -> list[Record]:
    """The series parted by their true step, which the gaps between their time stamps show."""
    if record.step == "monthly" or not len(record):
        return [record]
    gaps = record.gaps()

    def count(low: int, high: float) -> np.ndarray:
        return np.add.reduceat((gaps >= low) & (gaps <= high), record.edges[:-1], dtype=np.int32)

    if record.step == "subdaily":
        often, seldom = count(1, 19 * HOUR), count(19 * HOUR + 1, np.inf)
        within = (often > seldom) | ((seldom == 0) & (often > seldom).any())
        parts = [record.select(within), *by_step(stamped(record.select(~within), "daily"))]
        return [part for part in parts if len(part)]
    days, months = count(1, 1), count(28, 31)
    if not days.any() and (months > 0).all() and 2 * months.sum() > len(record):
        return [stamped(record, "monthly")]
    between, longer = count(2, 27), count(32, np.inf)
    if (days + between).sum() < (months + longer).sum() and not (days > months + longer).any():
        if not months.any() and longer.sum() > 3:
            raise _uneven(gaps)
        return [stamped(record, "monthly")]
    if not days.any() and between.sum() > 7:
        raise _uneven(gaps)
    monthly = (months > 5) & (months > 4 * (days + between))
    parts = (
        [record.select(~monthly), stamped(record.select(monthly), "monthly")] if monthly.any() else [record]
    )
    return [part for part in parts if len(part)]


def by_step_together(records: list[Record]) -> list[Record]:
    """A file with one date cannot show its step. Several such files do, by being a month apart."""
    days = [record for record in records if record.step == "daily" and len(record)]
    if not days or len(records) < 2 or any(record.counts.max() > 1 for record in days):
        return records
    together, others = Record.concat(days), [record for record in records if record.step != "daily"]
    gaps = together.gaps()
    if (gaps > 0).any():
        a_month_apart = 28 <= gaps[gaps > 0].min() <= 31
        return [*others, *(stamped(record, "monthly") for record in days)] if a_month_apart else records
    months = {key for record in others if record.step == "monthly" for key in record.keys}
    date = calendar.dates(together.time[0], "daily").item()
    if date.day == 1 and date < dt.date.today().replace(day=1) and months & set(together.keys):
        raise InputError(
            f"{date} is alone in its file, beside monthly values, so it may be a day or a month. "
            f"Write a month as {date:%Y-%m}."
        )
    return records


def _uneven(gaps: np.ndarray) -> InputError:
    return InputError(
        f"the dates are about {np.median(gaps[gaps > 0]):.0f} days apart. Give daily or monthly values, "
        "and write months as YYYY-MM."
    )


def _days(record: Record, day_start: int) -> Record:
    day = ((record.clock - day_start * HOUR) // DAY).astype(np.int32)
    starts = _starts(record, day)
    sizes = np.diff(starts, append=len(record))
    gaps = record.gaps()
    gaps[starts] = 0
    interval = _intervals(record, day, starts, sizes, gaps)
    usual = np.repeat(interval, sizes)
    # A late reading covers its whole gap, and one that follows a lost reading covers only its own interval.
    covered = interval + np.add.reduceat(np.where(gaps < 1.5 * usual, gaps, usual), starts)
    length = np.full(len(starts), DAY)
    if record.offset is not None:  # the clock may have changed since the evening before
        follows = (day[starts - 1] == day[starts] - 1) & ~np.isin(starts, record.edges)
        length += record.offset[starts - follows] - record.offset[starts + sizes - 1]
    rules = [_DAILY_EXTREMES.get(key.variable, describe(key.variable).aggregation) for key in record.keys]
    whole = covered > length - np.minimum(interval, HOUR) / 2
    return _reduce(record, day, starts, rules, whole, (covered >= 0.75 * length) & (sizes > 1), "daily")


def _intervals(
    record: Record, day: np.ndarray, starts: np.ndarray, sizes: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    """For each day, the median over `CONTEXT_DAYS` of the days' median gaps between readings."""
    own = (
        pl.DataFrame({"group": np.repeat(np.arange(len(starts), dtype=np.uint32), sizes), "gap": gaps})
        .group_by("group")
        .agg(pl.col("gap").replace(0, None).quantile(0.5, "lower"))
        .sort("group")
    )
    # Series are set far apart on one axis, so that no window spans two.
    axis = pl.Series(record.series_of(starts) * 10**7 + day[starts])
    usual = pl.col("gap").rolling_quantile_by(axis, f"{CONTEXT_DAYS}i", quantile=0.5, interpolation="lower")
    return own.select(usual.fill_null(0)).to_series().to_numpy()


def _months(record: Record) -> Record:
    month = recast(record.time, "D", "M")
    starts = _starts(record, month)
    sizes = np.diff(starts, append=len(record))
    first, following = recast(month[starts], "M", "D"), recast(month[starts] + 1, "M", "D")
    gaps = record.gaps()
    gaps[starts] = record.time[starts] - first + 1
    run = np.maximum(np.maximum.reduceat(gaps, starts), following - record.time[starts + sizes - 1]) - 1
    missing = following - first - sizes
    rules = [describe(key.variable).aggregation for key in record.keys]
    enough = (missing < _VOID_DAYS) & (run < _VOID_RUN)
    return _reduce(record, month, starts, rules, missing == 0, enough, "monthly")


def _starts(record: Record, period: np.ndarray) -> np.ndarray:
    """The first row of each series' each period."""
    first = np.empty(len(record), bool)
    np.not_equal(period[1:], period[:-1], out=first[1:])
    first[record.edges[:-1]] = True
    return np.flatnonzero(first)


def _reduce(
    record: Record,
    period: np.ndarray,
    starts: np.ndarray,
    rules: list,
    whole: np.ndarray,
    enough: np.ndarray,
    step: Step,
) -> Record:
    edges = np.searchsorted(starts, record.edges)

    def ruled(rule: str) -> np.ndarray:
        return np.repeat([one == rule for one in rules], np.diff(edges))

    sums, total = np.add.reduceat(record.value, starts), ruled("sum")
    value = sums / np.diff(starts, append=len(record))
    value[total] = sums[total].round(9)  # so that 0.1 + 0.2 is 0.3
    for rule, extreme in (("min", np.minimum), ("max", np.maximum)):
        if rule in rules:
            value = np.where(ruled(rule), extreme.reduceat(record.value, starts), value)
    return Record(record.keys, edges, period[starts], value, step).where(np.where(total, whole, enough))

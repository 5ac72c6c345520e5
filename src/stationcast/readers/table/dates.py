"""Cells as times: a date in one column or in several, with or without the time of day."""

import datetime as dt
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from stationcast.core.calendar import recast
from stationcast.core.errors import AmbiguousInputError, NoTableError
from stationcast.readers import headings
from stationcast.readers.labels import encode
from stationcast.readers.notes import Log
from stationcast.readers.options import Options
from stationcast.readers.record import DAY, HOUR, Step

_CLOCK = (
    r"(?:^|[t\s,_-]+)(\d{1,2})[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap])?\.?m?\.?\s*"
    r"(z|utc|gmt)?\s*(?:([+-])(\d\d):?(\d\d)?)?$"
)
_DATED = re.compile(
    r"(?<!\d)\d{1,4}([-/.])\d{1,2}\1\d{1,4}|^(1[6-9]|2[01])\d\d([-/M]\d\d?|\d{2,8}|\.0)?$|\d年"
    r"|\d\d?[-/](1[6-9]|20)\d\d$"
)
_SERIAL_ZERO = 25569  # 1 January 1970 in a spreadsheet


class Times(NamedTuple):
    """Months, days or clock microseconds since 1970, by `step`. `offset` is from UTC, where it is stated."""

    values: np.ndarray
    valid: np.ndarray
    step: Step
    offset: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Times":
        offset = None if self.offset is None else self.offset[rows]
        return Times(self.values[rows], self.valid[rows], self.step, offset)


def looks_dated(text: str) -> bool:
    """Whether a cell is a date or a year."""
    text = text.strip()
    if len(text) > 50 or not any(map(str.isdigit, text)):
        return False
    names = [word for word in re.findall(r"[^\W\d_]+", text) if word not in ("de", "st", "nd", "rd", "th")]
    return bool(_DATED.match(text)) or (0 < len(names) < 3 and headings.month(names[-1]) is not None)


def parse(column: Callable[[str], pl.Series | None], options: Options, log: Log) -> Times:
    """The time of each row, from the columns that `column` gives for time, year, month and so on."""
    time, year, month, day, doy, clock = map(column, ("time", "year", "month", "day", "doy", "clock"))
    if time is None and (year is None or (month is None and doy is None)):
        raise NoTableError("it has no column of dates, nor a year and a month.")
    if time is not None:
        times = whole(time, options, log)
        if times.step == "monthly" and day is not None:
            times = from_parts(times.values // 12 + 1970, times.values % 12 + 1, _number(day), times.valid)
    else:
        assert year is not None
        years = _number(year)
        if np.nanmax(years, initial=0) < 100:
            years = _centuries(years, log)
        if month is not None:
            times = from_parts(years, _number(month), None if day is None else _number(day))
        else:
            assert doy is not None
            days = _number(doy)
            first = from_parts(years, np.ones(len(years)), np.ones(len(years)))
            values = first.values + np.nan_to_num(days).clip(0, 400).astype(np.int32) - 1
            times = Times(values, first.valid & (recast(values, "D", "Y") + 1970 == years), "daily")
    hour, minute = column("hour"), column("minute")
    clock = hour if clock is None else clock
    if clock is not None and times.step == "subdaily" and not (times.values % DAY).any():
        times = Times(times.values // DAY, times.valid, "daily")  # a spreadsheet's dates are midnights
    if times.step != "daily" or clock is None:
        return times
    texts, places = encode(clock.cast(pl.String).fill_null("").str.strip_chars())
    of_day, offset = _time_of_day(pl.Series(texts, dtype=pl.String).str.to_lowercase())
    if np.isnan(of_day).all():
        of_day = _counted_time(_number(pl.Series(texts).str.replace(r"(?i)\s*utc$", "")))
    of_day = of_day[places] + (0 if minute is None else _number(minute) * HOUR / 60)
    if np.isnan(of_day).all():
        return times
    return _with_time(times, of_day, None if offset is None else offset[places])


def whole(cells: pl.Series, options: Options, log: Log) -> Times:
    """The times in one column."""
    valid = cells.is_not_null().to_numpy()
    if cells.dtype == pl.Date:
        return Times(cells.to_physical().fill_null(0).to_numpy(), valid, "daily")
    if isinstance(cells.dtype, pl.Datetime):
        clock = cells.dt.replace_time_zone(None).dt.epoch("us").fill_null(0).to_numpy()
        if cells.dtype.time_zone:
            return Times(clock, valid, "subdaily", clock - cells.dt.epoch("us").fill_null(0).to_numpy())
        return Times(clock, valid, "subdaily")
    cells = cells.cast(pl.String)
    # Nearly every large file is in ISO's order throughout, which Polars reads much more quickly.
    if found := re.fullmatch(
        r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?)?", str(cells.first(ignore_nulls=True))
    ):
        form = "%Y-%m-%d" + (f"{found[1]}%H:%M" if found[1] else "") + ":%S" * bool(found[2])
        parsed = cells.str.strptime(pl.Datetime("us") if found[1] else pl.Date, form, strict=False)
        if parsed.null_count() == cells.null_count() and (parsed.dt.year() > 99).all():
            return whole(parsed, options, log)
    texts, places = encode(cells.fill_null(""))
    return _written(pl.Series(texts, dtype=pl.String), options, log).take(places)


def from_parts(
    year: np.ndarray, month: np.ndarray, day: np.ndarray | None, valid: np.ndarray | bool = True
) -> Times:
    valid = valid & (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (year % 1 + month % 1 == 0)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int32)
    if day is None:
        return Times(months, np.asarray(valid), "monthly")
    first = recast(months, "M", "D")
    valid = valid & (day >= 1) & (day <= recast(months + 1, "M", "D") - first) & (day % 1 == 0)
    return Times(np.where(valid, first + day - 1, 0).astype(np.int32), np.asarray(valid), "daily")


def _number(cells: pl.Series) -> np.ndarray:
    """A part of a date, which may be a month's name or end in 年, 月 or 日."""
    values = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and values.null_count() > cells.null_count():
        texts, places = encode(cells.fill_null(""))
        found = [
            re.fullmatch(r"(\d{1,4})(?:[.,]0*|[年月日]|st|nd|rd|th|\*)?", text.strip()) for text in texts
        ]
        parts = [int(one[1]) if one else headings.month(text) for one, text in zip(found, texts, strict=True)]
        return np.array(parts, float)[places]
    numbers = values.to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _time_of_day(texts: pl.Series) -> tuple[np.ndarray, np.ndarray | None]:
    """Microseconds since midnight (NaN where none is written), and the offset from UTC if any is written."""
    hour, minute, second, half, utc, sign, hours, minutes = texts.str.extract_groups(_CLOCK).struct.unnest()

    def number(part: pl.Series) -> np.ndarray:
        return part.str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0).to_numpy()

    clock = np.where(half.is_null(), number(hour), number(hour) % 12 + 12 * half.eq_missing("p").to_numpy())
    of_day = (clock + number(minute) / 60 + number(second) / 3600) * HOUR
    of_day[hour.is_null().to_numpy()] = np.nan
    of_day[(of_day > DAY) | (number(minute) > 59)] = -1
    if utc.is_null().all() and sign.is_null().all():
        return of_day, None
    ahead = (number(hours) + number(minutes) / 60) * np.where(sign.eq_missing("-"), -HOUR, HOUR)
    return of_day, ahead.round().astype(np.int64)


def _counted_time(numbers: np.ndarray) -> np.ndarray:
    """The time of day as hours, as HHMM or as a spreadsheet's share of a day."""
    highest = np.nanmax(numbers, initial=0)
    hours = numbers // 100 + numbers % 100 / 60 if highest > 24 else numbers * (24 if highest < 1 else 1)
    return np.where((hours < 0) | (hours > 24), -1, hours * HOUR)


def _with_time(days: Times, of_day: np.ndarray, offset: np.ndarray | None) -> Times:
    valid = days.valid & ~(of_day < 0)
    # 24:00 closes its own day. Milliseconds are kept, and the noise of a day's share is not.
    of_day = np.minimum(np.nan_to_num(of_day).round(-3), DAY - 1000).astype(np.int64)
    return Times(days.values.astype(np.int64) * DAY + of_day, valid, "subdaily", offset)


def _written(texts: pl.Series, options: Options, log: Log) -> Times:
    texts = texts.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    numbers = texts.cast(pl.Float64, strict=False)
    figures = texts.str.contains(r"\d").sum()
    if 2 * numbers.count() > figures and (counted := _counted(numbers.to_numpy(), log)):
        return counted
    of_day, offset = _time_of_day(texts)
    dates, places = encode(texts.str.replace(_CLOCK, ""))
    times = _calendar(dates, options, log).take(places)
    if times.step == "monthly" or (np.isnan(of_day).all() and offset is None):
        return times
    return _with_time(times, of_day, offset)


def _counted(numbers: np.ndarray, log: Log) -> Times | None:
    """Times written as one number: digits run together, Unix time or a spreadsheet's serial days."""
    numbers = np.where(np.abs(numbers) < 1e15, numbers, np.nan)
    if np.isnan(numbers).all():
        return None
    digits = len(str(int(np.nanquantile(np.abs(numbers), 0.5, method="lower"))))
    if digits in (6, 8, 10, 12, 14):
        full = numbers * 10.0 ** (14 - digits)
        year, month, day, hour, minute, second = (
            full // 1e10,
            *(full // 100**n % 100 for n in range(4, -1, -1)),
        )
        times = from_parts(year, month, day if digits > 6 else None, (numbers % 1 == 0) & (year < 2200))
        if digits > 8:
            of_day = np.where(hour > 24, -1, (hour + minute / 60 + second / 3600) * HOUR)
            times = _with_time(times, of_day, None)
        if (times.valid & (year >= 1600)).sum() >= 0.5 * np.isfinite(numbers).sum():
            return times
    valid, filled = ~np.isnan(numbers), np.nan_to_num(numbers)
    if digits in (9, 10, 12, 13):
        log.notes.append("Times were read as Unix time, in UTC.")
        clock = (filled * (1e6 if digits < 11 else 1e3)).astype(np.int64)
        return Times(clock, valid, "subdaily", np.zeros(len(clock), np.int64))
    if digits == 5:
        log.notes.append("Dates were read as a spreadsheet's serial numbers, in its 1900 system.")
        valid &= (filled > 60) & (filled < 1e5)
        seconds = np.where(valid, (filled - _SERIAL_ZERO) * 86400, 0).round().astype(np.int64)
        return Times(seconds * 10**6, valid, "subdaily")
    return None


def _calendar(texts: list[str], options: Options, log: Log) -> Times:
    """Dates in words or figures. One order of day, month and year holds for the whole column."""
    # Each text's numbers in the order written, their lengths, and its month if that is named.
    numbers, long, named = np.full((len(texts), 3), np.nan), np.zeros((len(texts), 3), bool), []
    for row, text in enumerate(texts):
        found = re.findall(r"[0-9]+", text[:60])
        names = [word for word in re.findall(r"[^\W\d_]+", text[:60]) if not _IGNORED.fullmatch(word)]
        month = headings.month(names[0]) if len(names) == 1 else None
        named.append(month)
        if re.fullmatch(r"\d{4}\.\d", text):  # a spreadsheet makes this of October, 2020.10, too
            continue
        if len(found) + bool(month) in (2, 3) and (month or not names) and max(map(len, found)) <= 4:
            numbers[row, : len(found)] = found
            long[row, : len(found)] = [len(part) > 2 for part in found]
    months = np.array(named, float)
    worded = ~np.isnan(months)
    sizes = (~np.isnan(numbers)).sum(axis=1) + worded
    first, second, third = numbers.T

    if (sizes == 2).sum() > (sizes == 3).sum():
        leads = long[:, 0] | worded
        years, full = np.where(sizes == 2, np.where(leads, first, second), np.nan), long.any(axis=1)
        years = np.where(full, years, _centuries(np.where(full, np.nan, years), log))
        if not (long.any() or worded.any()):
            years[:] = np.nan
        return from_parts(years, np.where(worded, months, np.where(leads, second, first)), None)

    def ordered(order: str, log: Log) -> Times:
        leads = long[:, 0] | (order == "ymd")
        day_first = order == "dmy"
        years = np.where(leads, first, np.where(worded, second, third))
        years = np.where(sizes == 3, years, np.nan)
        short = ~long.any(axis=1)
        years = np.where(short, _centuries(np.where(short, years, np.nan), log), years)
        month = np.where(worded, months, np.where(leads | day_first, second, first))
        day = np.where(worded, np.where(leads, second, first), np.where(leads, third, second))
        return from_parts(years, month, np.where(~worded & ~leads & day_first, first, day))

    orders = [options.date_order] if options.date_order else ["dmy", "mdy"]
    if not options.date_order and not long.any() and not worded.any():
        orders.append("ymd")
    order = _likeliest({order: ordered(order, Log()) for order in orders}, texts, log)
    return ordered(order, log)


_IGNORED = re.compile(
    r"de|del|of|st|nd|rd|th|er|m|t|[年月日]|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?"
)


def _likeliest(readings: dict[str, Times], texts: list[str], log: Log) -> str:
    """The order that gives the most real dates, or else by far the most even ones."""
    most = max(times.valid.sum() for times in readings.values())
    left = {order: times for order, times in readings.items() if times.valid.sum() == most}
    order, chosen = next(iter(left.items()))
    differing = np.any([times.values != chosen.values for times in left.values()], axis=0)
    if not differing.any():
        return order
    example = texts[int(differing.argmax())]
    if "dmy" in left and "ymd" not in left and re.fullmatch(r"\d+\.\d+\.\d+", example):
        return "dmy"  # no country writes the month first with dots

    def uneven(times: Times) -> int:
        gaps = np.diff(np.unique(times.values[times.valid]))
        return int(min((gaps != 1).sum(), ((gaps < 28) | (gaps > 31)).sum()))

    order, other = sorted(left, key=lambda one: uneven(left[one]))[:2]
    if 2 * uneven(left[order]) < uneven(left[other]) and most > 12:
        log.notes.append(
            f"Dates such as {example} were read as {order}, the only order that spaces them evenly."
        )
        return order
    raise AmbiguousInputError(
        f"the order of day and month in {example!r} cannot be told from the file. "
        f"Pass --date-order {' or '.join(left)}.",
        "date_order",
        tuple(left),
    )


def _centuries(years: np.ndarray, log: Log) -> np.ndarray:
    """Two-digit years as the latest unbroken run of years that begins in the past."""
    seen = np.unique(years[years < 100])
    if not len(seen):
        return years
    first = seen[np.diff(seen, prepend=seen[-1] - 100).argmax()]
    now = dt.date.today().year
    span = ((seen - first) % 100).max()
    start = now - (now - first) % 100
    if start + span > now + 1:  # a run such as 20 to 90 is from the last century
        start -= 100
    log.notes.append(f"Two-digit years were read as {start:.0f} to {start + span:.0f}.")
    return start + (years - first) % 100

"""From values as a file has them to values that can be trusted: units, codes, limits and repeats."""

import datetime as dt

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import recast
from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.core.variables import describe
from stationcast.readers.converting import EARLY, in_our_units
from stationcast.readers.notes import CODED, Log
from stationcast.readers.options import Options
from stationcast.readers.record import DAY, HOUR, Record, Step

FIRST_YEAR = 1600
_LARGEST = 1e30  # past this lie infinity and the fill values of NetCDF
_CODES = np.array([-99999, -9999.9, -9999, -999.9, -999, -99.99, -99.9, -99, 99.99, 999, 999.9, 9999, 9999.9])
_CODES = np.append(_CODES, [32744, 32766, 99999, 999998, 999999])


def limits(variable: str, step: Step) -> tuple[float, float]:
    """The least and the most that one reading can be."""
    found = describe(variable)
    low, high = found.plausible
    if step == "monthly" and found.aggregation == "sum":
        high = 10_000 if variable == "precip" else high * 31  # the wettest month on record had 9,300 mm
    return max(low, -_LARGEST), min(high, _LARGEST)


def clean(record: Record, options: Options, log: Log) -> Record:
    """The record in our units, without missing-value codes, impossible values or the future."""
    if not log.has_codes:
        record = without_codes(record, log)
    record = _in_time(record, log)
    if not len(record):
        return record
    record = in_our_units(record, options, log)
    keep = np.ones(len(record), bool)
    for series, (key, lowest, highest) in enumerate(zip(record.keys, *_range(record), strict=True)):
        low, high = limits(key.variable, record.step)
        if low <= lowest <= highest <= high and key.variable != "pressure":
            continue
        values = record.value[record.rows(series)]
        real = (values >= low) & (values <= high)
        if key.variable == "pressure" and real.any():  # no weather moves it this far from a station's level
            real &= np.abs(values - np.median(values[real][:24])) < 150
        keep[record.rows(series)] = real
        log.left_out[f"impossible values of {key.variable}"] += int((~real).sum())
    return Record.concat([record.where(keep)])


def merged(record: Record, keep: str | None, log: Log) -> Record:
    """One value for each time. Equal values merge; others stop the reading unless `keep` is first or last."""
    repeat = record.time[1:] == record.time[:-1]
    repeat[record.edges[1:-1] - 1] = False
    rows = np.flatnonzero(repeat)
    if not len(rows):
        return record
    clashes = rows[~np.isclose(record.value[rows], record.value[rows + 1], rtol=1e-7, atol=0)]
    if len(clashes) and not keep:
        row = int(clashes[0])
        key = record.keys[int(record.series_of(clashes[0]))]
        others = f" So do {len(clashes) - 1:,} more; is a column of stations or hours unnamed?" * (
            len(clashes) > 5
        )
        raise AmbiguousInputError(
            f"{key.station} has two values of {key.variable} for {record.label(row)}: "
            f"{record.value[row]:.15g} and {record.value[row + 1]:.15g}.{others} "
            "Correct one, or choose with --duplicates first or --duplicates last.",
            "duplicates",
            ("first", "last"),
        )
    log.left_out["repeats of the same value"] += len(rows) - len(clashes)
    log.left_out[f"values that differ from the {keep} for their time"] += len(clashes)
    return record.where(np.append(~repeat, True) if keep == "last" else np.insert(~repeat, 0, True))


def check_first_year(record: Record) -> None:
    """Stop at a lone date, or a lone row of months, that lies over 50 years before all the others."""
    if not len(record):
        return
    year = {"monthly": 12, "daily": 365, "subdaily": 365 * DAY}[record.step]
    row = int(record.edges[record.time[record.edges[:-1]].argmin()])
    first = int(record.time[row])
    early = record.time < first + 50 * year
    lone = record.time[early].max() - first < (12 if record.step == "monthly" else 1)
    if lone and 2 * np.count_nonzero(early) < len(record):
        raise InputError(
            f"{record.label(row)} is over 50 years before every other date. Correct the mistyped year."
        )


def _range(record: Record) -> tuple[np.ndarray, np.ndarray]:
    starts = record.edges[:-1]
    return np.minimum.reduceat(record.value, starts), np.maximum.reduceat(record.value, starts)


def without_codes(record: Record, log: Log) -> Record:
    """A code such as 999.9 is a real value where the series has had others near it, as pressure has."""
    if not len(record):
        return record
    rows = np.flatnonzero((record.value <= -99) | (record.value >= 99.99))
    rows = rows[np.isin(record.value[rows], _CODES)]
    if not len(rows):
        return record
    keep = np.ones(len(record), bool)
    owners = record.series_of(rows)
    for series, found in zip(
        np.unique(owners), np.split(rows, np.flatnonzero(np.diff(owners)) + 1), strict=True
    ):
        span = record.rows(series)
        values = record.value[span]
        ordinary = ~np.isin(values, _CODES)
        for code in np.unique(record.value[found]):
            near = np.flatnonzero(ordinary & (np.abs(values - code) < 0.25 * abs(code)))
            since = len(values) if not len(near) else 0 if near[0] < EARLY[record.step] else near[0]
            keep[span.start : span.start + since] &= values[:since] != code
    log.left_out[CODED] += int((~keep).sum())
    return record.where(keep)


def _in_time(record: Record, log: Log) -> Record:
    if not len(record):
        return record
    now = dt.datetime.now(dt.UTC)
    today = calendar.period((now + dt.timedelta(hours=14)).date(), "daily")  # where it is latest
    earliest = calendar.period(str(FIRST_YEAR), "daily")
    first, last = {
        "monthly": ((FIRST_YEAR - 1970) * 12, int(recast(np.array([today]), "D", "M")[0]) - 1),
        "daily": (earliest, today),
        "subdaily": (earliest * DAY, int(now.timestamp()) * 10**6 + 14 * HOUR),
    }[record.step]
    row = int(record.edges[record.time[record.edges[:-1]].argmin()])
    if record.time[row] < first:
        raise InputError(
            f"{record.label(row)} is before {FIRST_YEAR}, the earliest year allowed. Correct the year."
        )
    if record.time[record.edges[1:] - 1].max() <= last:
        return record
    past = record.time <= last
    log.future += int((~past).sum())
    return record.where(past)

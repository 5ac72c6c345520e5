"""From values as a file has them to values that can be trusted: units, codes, limits and repeats."""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.core.variables import VARIABLES, describe
from stationcast.readers import cma, headings, units
from stationcast.readers.options import CODED, Log, Options, listed
from stationcast.readers.record import DAY, HOUR, Key, Record, Step, recast

FIRST_YEAR = 1600
_CODES = np.array([-99999, -9999.9, -9999, -999.9, -999, -99.99, -99.9, -99, 99.99, 999, 999.9, 9999, 9999.9])
_CODES = np.append(_CODES, [32744, 32766, 99999, 999998, 999999])
# Unlabelled values are not in our units if many of them lie outside these, for a day and for a month.
_USUAL = {
    "tmin": ((-85, 38), (-80, 36)),
    "tmean": ((-85, 44), (-75, 41)),
    "tmax": ((-80, 52), (-70, 48)),
    "tmin_extreme": ((-90, 38), (-90, 36)),
    "tmax_extreme": ((-80, 56), (-70, 56)),
    "precip": ((-np.inf, 500), (-np.inf, 4000)),
    "rh": ((-np.inf, 110), (-np.inf, 110)),
    "sunshine": ((-np.inf, 24), (-np.inf, 744)),
    "wind": ((-np.inf, 45), (-np.inf, 30)),
    "pressure": ((300, 1100), (300, 1100)),
}
# Units are judged on each series' first two years or so, so that no later value changes an earlier one.
_EARLY: dict[Step, int] = {"monthly": 24, "daily": 730, "subdaily": 20_000}


def limits(variable: str, step: Step) -> tuple[float, float]:
    """The least and the most that one reading can be."""
    found = describe(variable)
    low, high = found.plausible
    if step == "monthly" and found.aggregation == "sum":
        high = 10_000 if variable == "precip" else high * 31  # the wettest month on record had 9,300 mm
    return low, high


def plausible(step: Step = "daily") -> pl.Expr:
    """Whether the `value` of each row's `variable`, in our units, can be real."""
    low, high = (
        pl.col("variable").replace_strict(
            {name: float(limits(name, step)[side]) for name in VARIABLES},
            default=limit,
            return_dtype=pl.Float64,
        )
        for side, limit in enumerate((-np.inf, np.inf))
    )
    return (pl.col("value").is_finite() & pl.col("value").is_between(low, high)).fill_null(False)


def clean(record: Record, options: Options, log: Log) -> Record:
    """The record in our units, without missing-value codes, impossible values or the future."""
    if not log.has_codes:
        record = without_codes(record, log)
    record = _in_time(record, log)
    if not len(record):
        return record
    record = _converted(record, _units(record, options, log), log)
    low, high = np.array([limits(key.variable, record.step) for key in record.keys]).clip(-1e300, 1e300).T
    lowest, highest = _range(record)
    keep = np.ones(len(record), bool)
    for series, key in enumerate(record.keys):
        values = (
            record.value[record.rows(series)]
            if key.variable == "pressure"
            or not (low[series] <= lowest[series] <= highest[series] <= high[series])
            else None
        )
        if values is None:
            continue
        real = (values >= low[series]) & (values <= high[series])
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
            since = len(values) if not len(near) else 0 if near[0] < _EARLY[record.step] else near[0]
            if code == 99.99 and record.step == "monthly" and record.keys[series].variable != "precip":
                continue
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


def _units(record: Record, options: Options, log: Log) -> list[str]:
    """Each series' unit: as the user says, as the file says, or ours where the values allow that."""
    given = listed(options.units)
    system = next((units.SYSTEMS[word.lower()] for word in given if word.lower() in units.SYSTEMS), None)
    named = {
        headings.canonical(name.strip()): unit for name, _, unit in (w.rpartition("=") for w in given) if name
    }
    bare = [word for word in given if "=" not in word and word.lower() not in units.SYSTEMS]
    for word in bare:
        if not units.is_unit(word):
            raise InputError(
                f"--units {word} is not known. Use metric, us, tenths, or units such as degF,inch."
            )

    found, doubtful = [], []
    for series, key in enumerate(record.keys):
        ours = describe(key.variable).units
        unit = named.get(key.variable) or next((w for w in bare if units.parse(w, key.variable)), key.unit)
        if ours and not unit and system is not None:
            unit = system.get(ours, ours)
        if ours and unit and not units.parse(unit, key.variable):
            raise _ask(key, f"its unit {unit!r} is not known")
        found.append(unit)
        if ours and not unit:
            doubtful.append(series)
    foreign = {unit for key, unit in zip(record.keys, found, strict=True) if _is_foreign(key, unit)}
    # Temperature first, because it shows most clearly what system a table is in.
    for series in sorted(doubtful, key=lambda one: describe(record.keys[one].variable).units != "degC"):
        key = record.keys[series]
        ours = describe(key.variable).units
        values = record.value[record.rows(series)][: _EARLY[record.step]]
        found[series] = _evident(key, values, record.step) or ""
        if _is_foreign(key, found[series]):
            foreign.add(found[series])
        if not found[series] and foreign and ours in ("degC", "mm", "m/s"):
            kin = next(
                (
                    u
                    for k, u in zip(record.keys, found, strict=True)
                    if u and describe(k.variable).units == ours
                ),
                "",
            )
            if not kin:
                raise _ask(key, f"it has no unit, and other values are in {min(foreign)}")
            found[series] = kin
        if not found[series]:
            log.assumed.add(key.variable)
    return found


def _is_foreign(key: Key, unit: str) -> bool:
    """Whether it is a US unit or a tenth, which suggests that unlabelled columns are too."""
    found = (
        units.parse(unit, key.variable) if unit and describe(key.variable).units in ("degC", "mm") else None
    )
    return found is not None and found.scale in (0.1, 25.4, 1 / 1.8)


def _evident(key: Key, values: np.ndarray, step: Step) -> str | None:
    """The only unit that the values can be in, or None if ours will do."""
    low, high = _USUAL[key.variable][step == "monthly"]
    if key.variable == "rh" and len(values) > 5 and 0 < values.max() <= 1:
        return "fraction"
    outside = np.count_nonzero((values < low) | (values > high))
    if outside <= 0.15 * len(values) or (outside < 3 and outside < len(values)):
        return None
    least, middle, most = np.percentile(values, [10, 50, 90])
    whole = bool((values % 1 == 0).all())
    if key.variable == "pressure":
        for unit, lowest, highest in (
            ("inHg", 20, 32),
            ("kPa", 50, 110),
            ("0.1hPa", 5e3, 1.1e4),
            ("Pa", 5e4, 1.1e5),
        ):
            if lowest <= middle <= highest:
                return unit
    elif describe(key.variable).units == "degC" and len(values) > 11:
        if not whole and least > 200 and most < 330:
            return "K"
        if whole and least < 180 and 140 < most < 500:
            return "0.1degC"
    ours = describe(key.variable).units
    raise _ask(key, f"it runs from {values.min():g} to {values.max():g}, which cannot be {ours}")


def _ask(key: Key, cause: str) -> AmbiguousInputError:
    choices = units.CHOICES[describe(key.variable).units]
    return AmbiguousInputError(
        f"the unit of {key.variable} at {key.station} cannot be settled: {cause}. Pass --units "
        f"{key.variable}=UNIT with one of {', '.join(choices)}, or --units us, tenths or metric for the whole table.",
        "units",
        (*(f"{key.variable}={choice}" for choice in choices), *units.SYSTEMS),
    )


def _converted(record: Record, names: list[str], log: Log) -> Record:
    value = record.value
    for series, (key, name) in enumerate(zip(record.keys, names, strict=True)):
        unit = units.parse(name, key.variable) if name else None
        if not unit or unit == units.Unit(1) or (unit == units.Unit(1, 0, 86400) and record.step == "daily"):
            continue
        rows = record.rows(series)
        value = value.copy() if value is record.value else value
        if key.variable == "precip" and unit.scale == 0.1:
            value[rows] = cma.amounts(value[rows])
        with np.errstate(over="ignore", invalid="ignore"):
            scale = unit.scale * (_seconds(record, rows) / unit.seconds if unit.seconds else 1)
            value[rows] = ((value[rows] + unit.shift) * scale).round(6)
        log.converted.add((key.variable, name))
    return replace(record, keys=[Key(key.station, key.variable) for key in record.keys], value=value)


def _seconds(record: Record, rows: slice) -> np.ndarray | float:
    """How long each reading's period is."""
    if record.step == "subdaily":
        gaps = np.diff(np.unique(record.time[rows][:1000]))
        return float(np.median(gaps)) / 1e6 if len(gaps) else 3600
    return calendar.days_in(record.time[rows], record.step) * 86400.0

"""Settles the unit of each series, and converts it to ours."""

from dataclasses import replace

import numpy as np

from stationcast.core import calendar
from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.core.variables import describe
from stationcast.readers import headings, units
from stationcast.readers.formats import cma
from stationcast.readers.notes import Log
from stationcast.readers.options import Options, listed
from stationcast.readers.record import Key, Record, Step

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
EARLY: dict[Step, int] = {"monthly": 24, "daily": 730, "subdaily": 20_000}
_MOST_INCHES: dict[Step, int] = {"monthly": 30, "daily": 12}


def in_our_units(record: Record, options: Options, log: Log) -> Record:
    return _converted(record, _units(record, options, log), log)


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
    wanted = set(map(headings.canonical, listed(options.variables)))
    for series, key in enumerate(record.keys):
        ours = describe(key.variable).units
        unit = named.get(key.variable) or next((w for w in bare if units.parse(w, key.variable)), key.unit)
        if ours and not unit and system is not None:
            unit = system.get(ours, ours)
        if ours and unit and not units.parse(unit, key.variable):
            raise _ask(key, f"its unit {unit!r} is not known")
        found.append(unit)
        # Temperatures are always judged, since their unit is a clue to the others'.
        if ours and not unit and (not wanted or key.variable in wanted or ours == "degC"):
            doubtful.append(series)
    foreign = {unit for key, unit in zip(record.keys, found, strict=True) if _is_foreign(key, unit)}
    # Temperature first, because it shows most clearly what system a table is in.
    for series in sorted(doubtful, key=lambda one: describe(record.keys[one].variable).units != "degC"):
        key = record.keys[series]
        ours = describe(key.variable).units
        values = record.value[record.rows(series)][: EARLY[record.step]]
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
    rain = [series for series in doubtful if record.keys[series].variable == "precip" and not found[series]]
    if rain and not log.own_layout and _like_inches(record, rain):
        raise _ask(record.keys[rain[0]], "it has no unit, and small amounts in hundredths are usually inches")
    return found


def _like_inches(record: Record, rain: list[int]) -> bool:
    """Gauges read millimetres to a tenth and inches to a hundredth. Few places have so few millimetres."""
    if record.step not in _MOST_INCHES or record.counts[rain].max() < EARLY[record.step] / 2:
        return False
    values = np.concatenate([record.value[record.rows(series)][: EARLY[record.step]] for series in rain])
    wet = values[values > 0]
    if len(wet) < 10 or wet.max() > _MOST_INCHES[record.step]:
        return False
    tenths, hundredths = (np.isclose(wet, wet.round(decimals), rtol=0, atol=1e-6) for decimals in (1, 2))
    return bool(hundredths.all() and tenths.mean() < 0.5)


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
    least, middle, most = np.percentile(values, [10, 50, 90], method="nearest")
    whole = bool((values == values.round()).all())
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
        f"{key.variable}=UNIT with one of {', '.join(choices)}, "
        "or --units us, tenths or metric for the whole table.",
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

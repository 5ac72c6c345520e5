"""NCEI's daily and monthly exports, which come in metric units, US units or tenths under one header."""

from dataclasses import replace

import numpy as np
import polars as pl

from stationcast.core.errors import AmbiguousInputError
from stationcast.core.variables import describe
from stationcast.readers import headings, units
from stationcast.readers.formats.service import Service, flagged
from stationcast.readers.notes import Log
from stationcast.readers.options import Options, listed
from stationcast.readers.record import Key, Record
from stationcast.readers.table.sheets import Sheet


def _begins(sheet: Sheet, heading: str, pattern: str) -> bool:
    """Whether one of a column's first cells matches."""
    cells = sheet.get(heading)
    return cells is not None and cells.head(20).cast(pl.String).str.strip_chars().str.contains(pattern).any()


def _is_export(sheet: Sheet) -> bool:
    """Anyone may head a table station, date, tmax. NCEI's also has its ids, no units and only its names."""
    made_over = (
        any(map(headings.bracketed, sheet.header)) or sheet.find("tmean", "precip", "rain") is not None
    )
    return not made_over and _begins(sheet, "STATION", r"^(GHCND:)?[A-Z]{2}[0-9A-Z_-]{5}[0-9A-Z]{4}$")


def _failed(sheet: Sheet, heading: str) -> pl.Series | None:
    """A day's attributes begin with its measurement flag (P: presumed zero) and its quality flag."""
    monthly = _begins(sheet, "DATE", r"^\d{4}-\d\d$")
    return None if monthly else flagged("{}_ATTRIBUTES", r"^(P,|[^,]*,[^, ])")(sheet, heading)


def _with_units(record: Record, sheet: Sheet, options: Options, log: Log) -> Record:
    given = [word.lower() for word in listed(options.units)]
    system = next((word for word in given if word in units.SYSTEMS), None)
    if not system and len(record):
        system = _system(record, sheet)
        if system:
            log.notes.append(f"NCEI states no units: '{system}' was settled from precision and range.")
        elif not given:
            raise AmbiguousInputError(
                "NCEI's exports state no units, and these values could be in more than one. "
                "Pass --units us, metric or tenths, as the data were ordered.",
                "units",
                ("us", "metric", "tenths"),
            )

    def labelled(key: Key) -> Key:
        ours = describe(key.variable).units
        unit = key.unit or (units.SYSTEMS[system].get(ours, ours) if system else "")
        return Key(key.station.removeprefix("GHCND:"), key.variable, unit)

    log.positions = {station.removeprefix("GHCND:"): at for station, at in log.positions.items()}
    return Record.concat([replace(record, keys=list(map(labelled, record.keys)))])


def _system(record: Record, sheet: Sheet) -> str | None:
    """Inches have two decimals and millimetres one. A day's degF are whole, and its degC have a decimal."""

    def values(unit: str) -> np.ndarray:
        found = record.select([describe(key.variable).units == unit for key in record.keys]).value
        return found[np.abs(found) < 1e6]

    def whole(numbers: np.ndarray) -> bool:
        return bool(np.abs(numbers - numbers.round()).max(initial=0) < 1e-6)

    heat, rain = values("degC"), values("mm")
    wet, hot = np.count_nonzero(rain), np.count_nonzero(heat > 50) > 0.15 * len(heat)
    if not whole(rain * 10):
        fahrenheit = (hot or not len(heat)) if record.step == "monthly" else whole(heat)
        return "us" if fahrenheit and whole(rain * 100) else None
    if record.step == "monthly":
        if hot and wet < 4:
            return "us"
        return "metric" if wet > 3 or len(heat) > 11 or not whole(heat * 10) else None
    if not whole(heat):
        return "metric"
    if whole(rain) and np.count_nonzero((heat > 135) | (heat < -80)) > 0.02 * len(heat):
        return "tenths"
    if _begins(sheet, "PRCP", r"[.,]\d\d$"):
        return "us"
    if wet > 9:
        return "tenths" if whole(rain) and (hot or not len(heat)) else None if whole(rain) else "metric"
    # No station's whole year fits in -8 to 13.5 degC, which is what degF would be if read as tenths.
    return "us" if hot and int(record.time.max()) - int(record.time.min()) > 330 else None


EXPORT = Service(
    "an NCEI export",
    "STATION,DATE",
    {"TAVG": "tmean", "TMIN": "tmin", "TMAX": "tmax", "EMNT": "tmin_extreme", "EMXT": "tmax_extreme"}
    | {"PRCP": "precip", "AWND": "wind", "TSUN": "sunshine min", "RHAV": "rh %"},
    missing=(-9999, 9999),
    void=_failed,
    midpoint=True,
    test=_is_export,
    finish=_with_units,
)

"""NOAA's Global Historical Climatology Network: daily .dly and CSV files, and monthly .dat files."""

import re
from dataclasses import replace

import numpy as np

from stationcast.core.calendar import recast
from stationcast.core.errors import InputError
from stationcast.readers.notes import FLAGGED, Log
from stationcast.readers.options import Options
from stationcast.readers.record import Key, Record
from stationcast.readers.sources import Source
from stationcast.readers.table import sheets
from stationcast.readers.table.layout import Column, Layout, melt, without

_DAILY = {
    "TAVG": ("tmean", "0.1degC"),
    "TMIN": ("tmin", "0.1degC"),
    "TMAX": ("tmax", "0.1degC"),
    "PRCP": ("precip", "0.1mm"),
    "TSUN": ("sunshine", "min"),
    "RHAV": ("rh", "%"),
    "AWND": ("wind", "0.1m/s"),
}
_MONTHLY = {element: (_DAILY[element][0], "0.01degC") for element in ("TAVG", "TMIN", "TMAX")}
_ID = rb"[A-Z]{2}[0-9A-Z_-]{9}"
DLY = re.compile(rb"(?m)^" + _ID + rb"\d{6}[A-Z][A-Z0-9*]{3}[ \d-]{4}\d.{3}[ \d-]{4}\d")
DAT = re.compile(rb"(?m)^" + _ID + rb"\d{4}T(AVG|MIN|MAX)[ \d-]{4}\d.{3}[ \d-]{4}\d")
CSV = re.compile(
    rb'(?mi)^"?' + _ID + rb'"?([,;\t])[ "]*\d{8}(\.0)?"?\1[ "]*[A-Z][A-Z0-9*]{3}[ "]*\1[ "]*-?\d'
)
# A row of values begins with an id or, where that was replaced by a name, has a date next.
_ROW = re.compile(rb'(?mi)^(\W?[A-Z]{2}\w{5}\d|[^,;\t\n]*[,;\t][ "]*\d{8}(\.0)?"?[,;\t])')

_BLANK, _MISSING = ord(" "), -9999


def read_dly(source: Source, options: Options, log: Log) -> Record:
    log.form, log.midpoint, log.has_codes = "GHCN-Daily", True, True
    lines, numbers, keys, series = _lines(source.data, 269, 17, _DAILY)
    year, month = _integers(lines[:, 11:15], numbers), _integers(lines[:, 15:17], numbers)
    if (odd := (month < 1) | (month > 12)).any():
        raise InputError(f"line {numbers[odd.argmax()]}: {month[odd.argmax()]} is not a month.")
    months = (year - 1970) * 12 + month - 1
    cells = lines[:, 21:].reshape(-1, 31, 8)
    time = recast(months, "M", "D")[:, None] + np.arange(31, dtype=np.int32)
    real = time < recast(months + 1, "M", "D")[:, None]
    failed = (cells[..., 6] != _BLANK) | (cells[..., 5] == ord("P"))  # P: missing, presumed zero
    return _record(keys, series, time, _integers(cells[..., :5], numbers), real, failed, log)


def read_dat(source: Source, options: Options, log: Log) -> Record:
    log.form, log.has_codes = "GHCN-Monthly", True
    lines, numbers, keys, series = _lines(source.data, 115, 15, _MONTHLY)
    time = (_integers(lines[:, 11:15], numbers)[:, None] - 1970) * 12 + np.arange(12, dtype=np.int32)
    cells = lines[:, 19:].reshape(-1, 12, 8)
    failed = (cells[..., 6] != _BLANK) & (cells[..., 6] != ord("A"))  # A only marks a way of adjusting
    return _record(keys, series, time, _integers(cells[..., :5], numbers), True, failed, log)


def read_csv(source: Source, options: Options, log: Log) -> Record:
    """By-station and by-year files, with or without a header."""
    log.form, log.midpoint, log.has_codes = "GHCN-Daily CSV", True, True
    text = source.data
    first = CSV.search(text)
    assert first
    skip = text.count(b"\n", 0, (_ROW.search(text) or first).start())
    station, time, element, value, measured, quality = sheets.delimited(text, first[1].decode(), 6, skip)
    element = element.str.normalize("NFKC").str.strip_chars(" .").str.to_uppercase()
    failed = (quality.str.strip_chars() != "").fill_null(False) | measured.str.contains("P").fill_null(False)
    wanted = element.is_in(list(_DAILY)).fill_null(False)
    log.left_out[FLAGGED] += int((wanted & failed).sum())
    sheet = sheets.Sheet(
        ["ID", "DATE", "ELEMENT", "DATA_VALUE"],
        [station, time, element, value],
        sheets.numbered(skip + 1, len(value)),
    ).filter(wanted & ~failed)
    record = melt(sheet, Layout({"station": 0, "time": 1, "variable": 2}, [Column(3)], ""), options, log)
    unit = dict(_DAILY.values())
    record = replace(record, keys=[key._replace(unit=unit[key.variable]) for key in record.keys])
    return without(record, (_MISSING,), log)


def _lines(
    text: bytes, width: int, at: int, elements: dict[str, tuple[str, str]]
) -> tuple[np.ndarray, np.ndarray, list[Key], np.ndarray]:
    """The lines of our elements as characters [line, width], their numbers, and the series of each."""
    raw = np.frombuffer(text, np.uint8)
    if len(raw) % (width + 1) or (raw[width :: width + 1] != ord("\n")).any():
        # An editor has trimmed or added blanks, or changed the line ends.
        split = [line.rstrip() for line in text.split(b"\n")]
        for number, line in enumerate(split, 1):
            if line[at : at + 4].decode(errors="replace") in elements and not width - 3 <= len(line) <= width:
                raise InputError(
                    f"line {number} has {len(line)} characters, not {width}. Download the file again."
                )
        raw = np.frombuffer(b"".join(line[:width].ljust(width + 1) for line in split), np.uint8)
    lines = raw.reshape(-1, width + 1)
    found = lines[:, at : at + 4].copy().view("S4").ravel()
    element = np.full(len(lines), -1, np.int32)
    for index, name in enumerate(elements):
        element[found == name.encode()] = index
    rows = np.flatnonzero(element >= 0)
    stations, station = np.unique(lines[rows, :11].copy().view("S11").ravel(), return_inverse=True)
    keys = [
        Key(name.decode(errors="replace"), *meaning) for name in stations for meaning in elements.values()
    ]
    series = station * len(elements) + element[rows]
    # Sorting the lines as the record will be sorted saves sorting their cells.
    order = np.argsort(np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[series], kind="stable")
    return lines[rows[order], :width], rows[order] + 1, keys, series[order]


def _integers(fields: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Right-aligned whole numbers [line, ..., character]."""
    characters = np.ascontiguousarray(np.moveaxis(fields, -1, 0))
    digits = characters - np.uint8(ord("0"))
    is_digit, minus = digits < 10, characters == ord("-")
    sound = (is_digit | minus | (characters == _BLANK)).all(axis=0) & is_digit[-1]
    sound &= (is_digit[1:] >= is_digit[:-1]).all(axis=0)
    if not sound.all():
        place = np.unravel_index(sound.argmin(), sound.shape)
        found = fields[place].tobytes().decode(errors="replace")
        raise InputError(f"line {numbers[place[0]]}: {found!r} is not a number. Download the file again.")
    value = np.zeros(sound.shape, np.int32)
    for digit in digits * is_digit:
        value *= 10
        value += digit
    return np.where(minus.any(axis=0), -value, value)


def _record(
    keys: list[Key],
    series: np.ndarray,
    time: np.ndarray,
    value: np.ndarray,
    real: np.ndarray | bool,
    failed: np.ndarray,
    log: Log,
) -> Record:
    present = real & (value != _MISSING)
    log.left_out[FLAGGED] += int(np.count_nonzero(present & failed))
    keep = present & ~failed
    rows = np.repeat(series, keep.sum(axis=1))
    return Record.build(
        keys, rows, time[keep], value[keep].astype(float), "daily" if time.shape[1] > 12 else "monthly"
    )

"""The China Meteorological Administration's daily files, SURF_CLI_CHN_MUL_DAY."""

import re

import numpy as np
import polars as pl

from stationcast.core.errors import AmbiguousInputError, NoTableError
from stationcast.readers import headings
from stationcast.readers.notes import FLAGGED, Log
from stationcast.readers.options import Options
from stationcast.readers.record import Record
from stationcast.readers.sources import Source
from stationcast.readers.table import sheets
from stationcast.readers.table.layout import Column, Layout, melt, without

PATTERN = re.compile(
    rb"\A\s*\d{5} +\d{3,4} +\d{4,5} +-?\d+ +(19|20)\d\d +\d\d? +\d\d?( +-?\d+){2,} *\r?(\n|\Z)"
)

# What each value column of an element's file holds. Rain is taken from 20 h to 20 h.
_ELEMENTS = {
    "TEM": ("tmean 0.1degC", "tmax 0.1degC", "tmin 0.1degC"),
    "PRE": ("", "", "precip 0.1mm"),
    "PRS": ("pressure 0.1hPa", "", ""),
    "RHU": ("rh %", ""),
    "SSD": ("sunshine 0.1hours",),
    "WIN": ("wind 0.1m/s", "", "", "", ""),
}
_MISSING = (32744, 32766, 999998, 999999)
_FIRST = 7  # station, latitude, longitude, height, year, month and day come before the values


def read(source: Source, options: Options, log: Log) -> Record:
    log.form, log.has_codes = "CMA daily", True
    count = (len(source.data.lstrip().split(b"\n", 1)[0].split()) - _FIRST) // 2
    meanings = _ELEMENTS[_element(source.stem, count, options)]
    cells = sheets.delimited(sheets.tabbed(source.data), "\t", _FIRST + 2 * len(meanings))
    values = []
    for index, meaning in enumerate(meanings, _FIRST):
        if meaning:
            values.append(Column(index, *meaning.split()))
            failed = cells[index + len(meanings)].is_in(["1", "2"]).fill_null(False)  # suspect or wrong
            log.left_out[FLAGGED] += int(failed.sum())
            cells[index] = cells[index].set(failed, None)
    for station, *place in pl.DataFrame(cells[:3]).drop_nulls().unique("column_0").rows():
        if all(map(str.isdecimal, place)):  # degrees and minutes, run together
            log.positions[station] = (None, *(round(int(n) // 100 + int(n) % 100 / 60, 4) for n in place))  # type: ignore[assignment]
    sheet = sheets.Sheet(
        [f"column {n + 1}" for n in range(len(cells))], cells, sheets.numbered(1, len(cells[0]))
    )
    record = melt(sheet, Layout({"station": 0, "year": 4, "month": 5, "day": 6}, values, ""), options, log)
    return without(record, _MISSING, log)


def amounts(tenths: np.ndarray) -> np.ndarray:
    """Rain in 0.1 mm without CMA's codes: a trace is 0, and 30xxx to 32xxx mark snow, sleet and dew."""
    tenths = np.where(np.isin(tenths, (32700, 999990)), 0, tenths)
    return np.where((tenths >= 30000) & (tenths < 32700), tenths.clip(0, 32700) % 1000, tenths)


def _element(name: str, count: int, options: Options) -> str:
    if found := re.search(r"(?<![A-Z])(TEM|PRE|PRS|RHU|SSD|WIN|EVP|GST)(?![A-Z])", name.upper()):
        if found[1] not in _ELEMENTS:
            raise NoTableError(f"CMA's element {found[1]} is not one of ours: {', '.join(_ELEMENTS)}.")
        return found[1]
    held = {
        meaning.split()[0]: element
        for element, meanings in _ELEMENTS.items()
        for meaning in meanings
        if meaning and len(meanings) == count
    }
    if element := held.get(headings.canonical(options.variable or "")):
        return element
    raise AmbiguousInputError(
        "only its name says what a CMA file holds, and this one's does not. Restore the name, such as "
        "SURF_CLI_CHN_MUL_DAY-TEM-12001-202001.TXT, or pass --variable.",
        "variable",
        tuple(held),
    )

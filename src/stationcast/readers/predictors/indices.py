"""NOAA's climate-index layouts, and what each index knows of later months."""

import re

import numpy as np

from stationcast.readers import sources
from stationcast.readers.record import Key, Record
from stationcast.readers.sources import Source

_VALUE = r"-?\d*\.\d+|-?\d+"
_YEAR = r"(?m)^[ \t]*((?:1[6-9]|20)\d\d)"
# A year and its months; a wide missing code may touch the value before it, and the last year may be short.
_YEAR_ROW = re.compile(_YEAR + r"((?:[ \t]+-?[\d.]+|-[\d.]+){1,13})[ \t\r]*$")
_MONTH_ROW = re.compile(_YEAR + r"[ \t;,]+(\d\d?)[ \t;,]+\1\.\d+[ \t;,]+(-?\d+\.?\d*)")
_DATE_ROW = re.compile(_YEAR + r"-(\d\d)-01, *(-?\d+\.?\d*)[ \r]*$")
_SEASONS = "DJF JFM FMA MAM AMJ MJJ JJA JAS ASO SON OND NDJ"
_SEASON_ROW = re.compile(rf"(?m)^[ \t]*({_SEASONS.replace(' ', '|')})[ \t]+(\d{{4}})(?:[ \t]+(-?\d+\.\d+))+")
_PUBLISHED = re.compile(
    r"\b(noaa|r?oni|nin[oa] ?\d*|enso|mei|soi|nao|ao|aao|pna|qbo|pdo|amon?|dmi|iod|co2|sunspots?)\b"
)
_BASE_MONTHS = 240


def read(source: Source) -> tuple[Record, str] | None:
    """The monthly series and the file's words about it, if the file is in one of NOAA's layouts."""
    if source.data.startswith((b"PK", b"PAR1", b"\xd0\xcf", b"CDF", b"\x89HDF")) or len(source.data) > 2**22:
        return None
    text = sources.utf8(source.data).decode()
    about = " ".join([source.stem, *re.findall(r"(?m)^.*[A-Za-z]{2}.*$", _SEASON_ROW.sub("", text))])
    codes = [float(code) for code in re.findall(rf"(?m)^[ \t]*({_VALUE})[ \t\r]*$", text)]
    noaa = bool(re.match(r"\s*\d{4}[ \t]+\d{4}\s*\n", text)) or "noaa.gov" in text.lower()
    years = [(int(year), re.findall(_VALUE, rest)) for year, rest in _YEAR_ROW.findall(text)]
    if years and len(years[0][1]) == 1:  # the first and last year
        years = years[1:]
    if rows := _SEASON_ROW.findall(text):
        about = f"noaa 3 month running mean {about}"
        rows = [(year, _SEASONS.index(season) // 4 + 1, value) for season, year, value in rows]
    elif (rows := _MONTH_ROW.findall(text)) or (noaa and (rows := _DATE_ROW.findall(text))):
        about = f"noaa {about}"
    elif 2 * sum(len(values) > 11 for _, values in years) >= len(years) == len(dict(years)) > 0:
        rows = [(year, month, value) for year, values in years for month, value in enumerate(values[:12], 1)]
        about = f"{'noaa ' * noaa}{about}"
    else:
        return None
    year, month, value = np.array(rows, float).T
    value[np.isin(value, [*codes, -9999, -999, -999.9, -99.99, -99.9, 99.99, 9999])] = np.nan
    time = ((year - 1970) * 12 + month - 1).astype(np.int32)
    return Record.build([Key(source.stem, "")], np.zeros(len(time), np.int32), time, value, "monthly"), about


def is_published(words: str) -> bool:
    """Whether it is an index that comes out some days into the next month."""
    return bool(_PUBLISHED.search(words))


def centring(words: str) -> int:
    """How many later months are in each value."""
    if found := re.search(r"\b(\d+) (?:month|mo) (?:running|moving|cent(?:e?red))", words):
        return int(found[1]) // 2
    if re.search(r"\bamo smoothed|\bamon sm\b", words):
        return 60  # a 121-month smoother
    return int(bool(re.search(r"\br?oni\b|oceanic nino", words)))


def without_hindsight(time: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An index that was detrended over its whole record, as departures from its own previous 20 years.

    Whatever straight line was taken out then adds only a constant, so it tells nothing of later years.
    """
    if len(value) <= _BASE_MONTHS:
        return time, value
    sums = np.cumsum(np.append(0, value))
    base = (sums[_BASE_MONTHS:-1] - sums[: -_BASE_MONTHS - 1]) / _BASE_MONTHS
    return time[_BASE_MONTHS:], value[_BASE_MONTHS:] - base

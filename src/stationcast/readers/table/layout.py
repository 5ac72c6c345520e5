"""The shared table reader: from a sheet and what each column holds to a record."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from stationcast.core.errors import InputError, NoTableError
from stationcast.core.parallel import pmap
from stationcast.readers import clocks, headings
from stationcast.readers.labels import combine, encode
from stationcast.readers.notes import CODED, Log
from stationcast.readers.options import Options
from stationcast.readers.positions import degrees
from stationcast.readers.record import DAY, Key, Record
from stationcast.readers.table import dates, numbers
from stationcast.readers.table.sheets import Sheet

_SUMMARY = re.compile(
    r"(grand)?(total|totals|totale|sum|summe|mean|means|average|averages|avg|normal|normals|annual|year|"
    r"median|max|maximum|min|minimum|std|stdev|sd|count|mittel|mittelwert|jahr|gesamt|moyenne|annee|media|"
    r"promedio|anual|ano|suma|soma|合计|总计|平均|全年)"
)
STATION_LINE = re.compile(
    r"(?im)^[#\s\"]*(?:station|site|gauge|estaci[oó]n|esta[cç][aã]o|站名)(?: ?(?:name|id))?\s*[:：][\s,;\"]*"
    r"([^\s,;\"][^\n\t,;\"]*)"
)
"""A line above a table that names its station."""

_LABELS = ("station", "variable", "unit")


class Column(NamedTuple):
    """A column of values, and what its heading says of them. Other columns say the rest."""

    at: int
    variable: str = ""
    unit: str = ""
    station: str = ""


@dataclass
class Layout:
    """`roles` gives the column of the time, station and so on.

    Where times run across the page, `across` is their role, and `stamps` has one for each of `values`.
    """

    roles: dict[str, int]
    values: list[Column]
    station: str
    across: str = ""
    stamps: list[str] = field(default_factory=list)


def melt(sheet: Sheet, layout: Layout, options: Options, log: Log) -> Record:
    """Every value of the sheet under its station, variable and time, still in the file's units."""
    parsed = _times(sheet, layout, options, log)
    dated = np.logical_or.reduce(parsed.valid.reshape(len(layout.stamps) or 1, -1))
    if not dated.all():
        _check_undated(sheet, layout, ~dated, log)
        sheet, parsed = sheet.filter(pl.Series(dated)), parsed.take(np.tile(dated, len(layout.stamps) or 1))
    if sheet.excess is not None and sheet.excess.count():
        _check_excess(sheet)

    labels, series = combine(list(pmap(partial(_labels, sheet, layout), _LABELS, threads=True)))
    _positions(sheet, layout, labels, series, log)
    time, offset = _instants(parsed, series, bool(layout.stamps), options, log)
    keys, values = [], []
    for column in layout.values:
        heading = sheet.header[column.at]
        cells, typed = numbers.parse(sheet.columns[column.at], sheet.lines, heading, options)
        values.append(cells)
        for station, variable, unit in labels:
            said = headings.variable(variable) or headings.Heading(variable or column.variable)
            unit = unit or said.unit or typed or column.unit
            keys.append(Key(column.station or station or layout.station, said.variable, unit))
    count = len(values)
    if count == 1 and parsed.valid.all():
        return Record.build(keys, series, time, values[0], parsed.step, offset)
    value = np.concatenate(values)
    series = (series + len(labels) * np.arange(count, dtype=np.int32)[:, None]).ravel()
    if layout.stamps:  # 30 February has a cell, often with a 0 in it
        return Record.build(keys, series, time, np.where(parsed.valid, value, np.nan), parsed.step, offset)
    offset = None if offset is None else np.tile(offset, count)
    return Record.build(keys, series, np.tile(time, count), value, parsed.step, offset)


def without(record: Record, codes: tuple[float, ...], log: Log) -> Record:
    """The record without a format's missing-value codes."""
    coded = np.isin(record.value, codes)
    log.left_out[CODED] += int(coded.sum())
    return record.where(~coded)


def tidy(label: object) -> str:
    """A label without padding, control characters or the '.0' of an id that was once a float."""
    text = "" if label is None else unicodedata.normalize("NFC", str(label))
    return re.sub(r"^(\d+)\.0$", r"\1", re.sub(r"[\x00-\x1f\x7f-\xa0]+", " ", text).strip())


def _times(sheet: Sheet, layout: Layout, options: Options, log: Log) -> dates.Times:
    """The time of each row; with times across the page, of each cell, column by column."""
    height = len(sheet.lines)

    def column(role: str) -> pl.Series | None:
        if role == layout.across:
            return pl.Series(layout.stamps).gather(np.repeat(np.arange(len(layout.stamps)), height))
        if role not in layout.roles:
            return None
        cells = sheet.columns[layout.roles[role]]
        if role == "year" and layout.across == "month" and any(later := _next_year(layout.stamps)):
            return _split_years(cells, later, sheet.header[layout.roles[role]])
        finer = {"year": ("month", "day"), "month": ("day",), "time": ("clock", "hour")}.get(role, ())
        part = next((sheet.columns[layout.roles[one]] for one in finer if one in layout.roles), None)
        if part is not None and cells.has_nulls():  # it may be written only where it changes
            cells = cells.fill_null(strategy="forward").zip_with(part.is_not_null(), cells)
        return pl.concat([cells] * len(layout.stamps)) if layout.stamps else cells

    if not height:
        raise NoTableError("it has a header but no rows.")
    return dates.parse(column, options, log)


def _next_year(stamps: list[str]) -> list[bool]:
    """Which months fall in the next calendar year, where they run from, say, October to September."""
    months = [int(stamp) for stamp in stamps]
    in_turn = all(later == earlier % 12 + 1 for earlier, later in pairwise(months))
    return [in_turn and month < months[0] for month in months]


def _split_years(cells: pl.Series, later: list[bool], heading: str) -> pl.Series:
    texts = cells.cast(pl.String)
    first = texts.str.extract(r"^\s*(\d{4})\s*[-–/]\s*(\d\d|\d{4})\s*$").cast(pl.Int32, strict=False)
    if not first.count():
        raise InputError(
            f"its months run past December, so {heading!r} may be the year in which they begin or end. "
            "Write both years, as in 2000-01, or put the months in the order January to December."
        )
    return pl.concat([first + carry for carry in later])


def _check_undated(sheet: Sheet, layout: Layout, undated: np.ndarray, log: Log) -> None:
    """Blank rows, footnotes, totals and repeated headers may be left out. A value with a bad date may not."""
    roles = [
        role for role in ("time", "year", "month", "day", "doy", "clock", "hour") if role in layout.roles
    ]
    valued = np.zeros(len(undated), bool)
    rows = np.flatnonzero(undated)
    for column in layout.values:
        cells = sheet.columns[column.at][rows].cast(pl.String)
        valued[rows] |= cells.str.contains(r"^\s*[-+−(]?[.,]?\d").fill_null(False).to_numpy()
    last = np.flatnonzero(~undated).max(initial=-1)
    _check_one_table(sheet, rows[rows < last][:1000])
    for row in map(int, np.flatnonzero(valued)):
        stamp = [tidy(sheet.columns[layout.roles[role]][row]) for role in roles]
        texts = [tidy(column[row]) for column in sheet.columns[:50]]
        worded = any(_SUMMARY.fullmatch(word) for cell in texts for word in headings.words(cell))
        # A span of years heads a row of normals, and 'lat' or 'height' one that describes the stations.
        worded |= any(re.fullmatch(r"\d{4} ?[-–] ?\d{4}", cell) or headings.role(cell) for cell in stamp)
        repeated = any(
            cell == sheet.header[layout.roles[role]] for role, cell in zip(roles, stamp, strict=True)
        )
        footer = row > last >= 0 and not any(re.match(r"\d", cell) for cell in stamp)
        if not (
            repeated or footer or (worded and not all(re.match(r"\d+([-/.]\d+){2}", cell) for cell in stamp))
        ):
            if last < 0 and re.fullmatch(r"\d{4}", " ".join(stamp)):
                raise NoTableError("it has one value a year. Give daily or monthly values.")
            found = f"{' '.join(stamp)!r} is not a date" if any(stamp) else "there is a value but no date"
            raise InputError(
                f"line {sheet.lines[row]}: {found}. Write dates as YYYY-MM-DD and months as YYYY-MM, "
                "or name the date column with --column time=HEADING."
            )
        log.left_out["rows without a date, such as totals"] += not repeated
    if last < 0:
        raise NoTableError("no row has both a date and a value.")


def _check_one_table(sheet: Sheet, undated: np.ndarray) -> None:
    """A new title among the rows begins another table, whose values must not pass as the first one's."""
    texts = pl.DataFrame({str(n): column[undated] for n, column in enumerate(sheet.columns[:20])})
    title, since = headings.key(sheet.title), None
    for row, cells in zip(undated, texts.rows(), strict=True):
        text = " ".join(filter(None, map(tidy, cells)))
        header = headings.key(text) == headings.key(" ".join(sheet.header[:20]))
        new = bool(text) and not header and headings.key(text) not in title
        since = row if new and sum(map(bool, cells)) < 3 else since
        if since is not None and ((header and row - since < 4) or (new and STATION_LINE.search(text))):
            raise InputError(
                f"line {sheet.lines[int(since)]} begins a second table. "
                "Put each table in a file or sheet of its own, or make them one with a column of stations."
            )


def _check_excess(sheet: Sheet) -> None:
    assert sheet.excess is not None
    extra = sheet.excess.str.contains(r"^\s*-?\d").fill_null(False)
    if extra.any():
        raise InputError(
            f"line {sheet.lines.filter(extra)[0]} has more fields than the header's {len(sheet.header)}. "
            "Put quotes around a number or name that holds the separator, or give every column a heading."
        )


def _labels(sheet: Sheet, layout: Layout, role: str) -> tuple[list[str], np.ndarray]:
    if role == "station" and "position" in layout.roles:
        points, places = combine([encode(sheet.columns[layout.roles[axis]]) for axis in ("lat", "lon")])
        return [",".join(map(tidy, point)) for point in points], places
    if role not in layout.roles:
        return [""], np.zeros(len(sheet.lines), np.int32)
    cells = sheet.columns[layout.roles[role]]
    found, places = encode(cells)
    labels = [tidy(label) for label in found]
    if role == "unit" or not any(labels):
        return labels, places
    if not all(labels):
        blank = np.array([not label for label in labels])[places]
        named = places[~blank]
        # Merged cells name each block once. A name that is merely lost is not guessed.
        if blank[0] or (named[1:] == named[:-1]).any():
            line = sheet.lines[int(blank.argmax())]
            raise InputError(
                f"line {line}: the {role} is blank under {sheet.header[layout.roles[role]]!r}. Fill it in."
            )
        places = named[np.cumsum(~blank) - 1]
    if sheet.exact:
        return labels, places
    labels = [
        re.sub(r"^'('*[=+\-@])", r"\1", label) for label in labels
    ]  # the mark that kept it from being a formula
    # A name typed once in other letters is the same name.
    same = [unicodedata.normalize("NFKC", label).casefold().rstrip(".") for label in labels]
    if len(set(same)) < len(set(labels)):
        counts = np.bincount(places, minlength=len(labels))
        usual = {same[index]: labels[index] for index in np.argsort(counts, kind="stable")}
        labels = [usual[name] for name in same]
    return labels, places


def _positions(sheet: Sheet, layout: Layout, labels: list[tuple], series: np.ndarray, log: Log) -> None:
    if not {"name", "lat", "lon"} & set(layout.roles) or any(column.station for column in layout.values):
        return
    for code, row in zip(*np.unique(series, return_index=True), strict=True):
        name, lat, lon = (
            tidy(sheet.columns[layout.roles[role]][int(row)]) if role in layout.roles else ""
            for role in ("name", "lat", "lon")
        )
        log.positions[labels[code][0] or layout.station] = (name or None, degrees(lat), degrees(lon))


def _instants(
    times: dates.Times, series: np.ndarray, across: bool, options: Options, log: Log
) -> tuple[np.ndarray, np.ndarray | None]:
    """Sub-daily times in UTC, and how far the station's clock is ahead."""
    if times.step != "subdaily":
        return times.values, None
    if times.offset is not None:
        utc = times.values - times.offset
        log.clock = options.timezone or ("the file's own offsets from UTC" if times.offset.any() else "UTC")
        return utc, clocks.offsets(utc, options.timezone) if options.timezone else times.offset
    log.clock = options.timezone or "the file's own clock"
    if across or not (times.values % DAY).any():
        return times.values, None
    zone = options.timezone or clocks.changing_zone(times.values, series)
    if not zone:
        return times.values, None
    if not options.timezone:
        log.clock += f", which changes as in {zone}"
    utc = clocks.instants(times.values, series, zone)
    return utc, times.values - utc

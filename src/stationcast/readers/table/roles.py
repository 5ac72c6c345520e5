"""Works out the layout of anyone's own table: which columns hold times and labels, and which hold values."""

import re

import numpy as np
import polars as pl

from stationcast.core.errors import AmbiguousInputError, InputError, NoTableError
from stationcast.readers import headings
from stationcast.readers.labels import encode
from stationcast.readers.notes import Log
from stationcast.readers.options import Options, listed
from stationcast.readers.table import dates, numbers
from stationcast.readers.table.columns import Clues, few, value_columns
from stationcast.readers.table.layout import STATION_LINE, Column, Layout, tidy
from stationcast.readers.table.sheets import Sheet

_TIME_ROLES = ("time", "clock", "year", "month", "day", "doy", "hour", "minute")
_COUNTED = re.compile(r"(?:d|day|dia|tag|jour|m|x|v|value|drf)?[ _]?0?([1-9]\d?)日?", re.I)


def describe(sheet: Sheet, station: str, names: list[str], options: Options, log: Log) -> Layout:
    """The layout of a long, wide, year-by-month or month-by-day table.

    `station` is used if the table names none. `names` are the sheet's and the file's, which may say what
    unlabelled values are.
    """
    roles, values = _by_hand(sheet, options)
    mapped = bool(values) or "value" in roles
    taken = {column.at for column in values}

    def free() -> list[int]:
        used = {*taken, *roles.values()}
        return [index for index in range(len(sheet.header)) if index not in used]

    _named_roles(sheet, roles, free())
    if "variable" in roles and not sheet.columns[roles["variable"]].count():
        taken.add(roles.pop("variable"))  # an empty column names nothing
    across, stamps = _across(sheet, roles, free())
    taken |= set(stamps)
    _settle_time(sheet, roles, free(), across)
    texts = {index for index in free() if not _holds_values(sheet, index, options)}
    _settle_variable(sheet, roles, sorted(texts), len(free()) - len(texts))
    _settle_station(sheet, roles, free(), texts)

    clues = Clues(sheet, names, options, log)
    if across or mapped or {"value", "variable"} <= set(roles):
        for index in stamps or ([roles["value"]] if "value" in roles else []):
            said = headings.Heading("") if "variable" in roles else clues.subject()
            values.append(Column(index, said.variable, headings.bracketed(sheet.header[index]) or said.unit))
    else:
        found = [i for i in free() if i not in texts and headings.role(sheet.header[i]) in (None, "value")]
        values = value_columns(sorted([*found, roles["value"]] if "value" in roles else found), roles, clues)
    if not options.station and (titled := STATION_LINE.search(sheet.title)):
        station = tidy(titled[1])
    return Layout(roles, values, station, across, list(stamps.values()))


def _by_hand(sheet: Sheet, options: Options) -> tuple[dict[str, int], list[Column]]:
    roles, values = {}, []
    for item in listed(options.columns, None):
        role, _, heading = (part.strip() for part in item.partition("="))
        index = sheet.header.index(heading) if heading in sheet.header else sheet.find(heading)
        if index is None and heading.isdecimal() and 0 < int(heading) <= len(sheet.header):
            index = int(heading) - 1
        if index is None or not heading:
            raise InputError(
                f"--column {item} names no column. Write ROLE=HEADING, with one of {few(sheet.header)} "
                "or a column's number."
            )
        role = "time" if role == "date" else role
        if role in headings.ROLES:
            roles[role] = index
        else:
            values.append(Column(index, headings.canonical(role), headings.bracketed(sheet.header[index])))
    return roles, values


def _named_roles(sheet: Sheet, roles: dict[str, int], free: list[int]) -> None:
    """Give each role to the first column that is named for it."""
    overruled = ("year", "month", "day") if "time" in roles else ("time",) if "year" in roles else ()
    for index in free:
        role = headings.role(sheet.header[index])
        if role and role not in ("id", "remark", "other", *overruled):
            roles.setdefault(role, index)
    minutes = sheet.find("min")
    if "hour" in roles and minutes in free and minutes is not None and sheet.find("max") is None:
        roles.setdefault("minute", minutes)


def _sample(cells: pl.Series) -> list[str]:
    filled = cells.head(2000).drop_nulls()
    return [text for text in map(tidy, filled.gather_every(max(len(filled) // 30, 1))) if text]


def _holds_dates(cells: pl.Series) -> bool:
    """Whole dates or months, not bare years."""
    if cells.dtype.is_temporal():
        return cells.dtype != pl.Time
    sample = _sample(cells)
    return 2 * sum(dates.looks_dated(cell) and len(cell) > 4 for cell in sample) > len(sample)


def _across(sheet: Sheet, roles: dict[str, int], free: list[int]) -> tuple[str, dict[int, str]]:
    """The role of the times that run across the header, if any do, and each such column's time."""
    header = {index: re.sub(r"\s*\(.*\)$", "", tidy(sheet.header[index])[:100]) for index in free}
    months = {index: str(month) for index, text in header.items() if (month := headings.month(text))}
    letters = [index for index, text in header.items() if len(text) == 1]
    if "".join(header[index] for index in letters).upper() in ("JFMAMJJASOND", "EFMAMJJASOND"):
        months = {index: str(month) for month, index in enumerate(letters, 1)}
    # Beside a whole date, Mayo and Mars are places.
    dates_down = "time" in roles and _holds_dates(sheet.columns[roles["time"]]) and len(months) < 12
    if len(months) > 2 and "month" not in roles and not dates_down:
        return "month", months
    counted = {index: found[1] for index, text in header.items() if (found := _COUNTED.fullmatch(text))}
    run = list(counted.values()) == [str(number + 1) for number in range(len(counted))]
    if run and 28 <= len(counted) <= 31 and "day" not in roles:
        stamps = _sample(sheet.columns[roles["time"]]) if "time" in roles else None
        if "month" in roles or (stamps and all(len(re.findall(r"\d+", cell)) < 3 for cell in stamps)):
            return "day", counted
    if run and len(counted) == 12 and "year" in roles and "month" not in roles:
        return "month", counted
    years = {index: text for index, text in header.items() if re.fullmatch(r"(1[6-9]|20)\d\d", text)}
    if years and not {"year", "time", "clock"} & set(roles):
        for index in free[:5]:
            if sum(bool(headings.month(cell)) for cell in _sample(sheet.columns[index])) > 5:
                roles.setdefault("month", index)
        if "month" in roles and not _holds_dates(sheet.columns[roles["month"]]):
            return "year", years
    dated = {index: text for index, text in header.items() if dates.looks_dated(text) and len(text) > 4}
    if len(dated) > 2 and not set(_TIME_ROLES) & set(roles):
        return "time", dated
    return "", {}


def _settle_time(sheet: Sheet, roles: dict[str, int], free: list[int], across: str) -> None:
    """Leave in `roles` either a whole date or its parts."""
    if "time" in roles and "year" in roles and not _holds_dates(sheet.columns[roles["time"]]):
        roles.setdefault("day", roles.pop("time"))  # 'Date' beside a year and a month
    for role in ("day", "month", "clock"):
        parts = role == "clock" and {"year", "day"} <= set(roles)
        if role in roles and "time" not in roles and not parts and _holds_dates(sheet.columns[roles[role]]):
            roles["time"] = roles.pop(role)
    if not {"time", "year"} & {*roles, across}:
        unnamed = [index for index in free if not headings.variable(sheet.header[index])]
        if across == "month":
            found = (index for index in unnamed if any(map(dates.looks_dated, _sample(sheet.columns[index]))))
        else:
            found = (index for index in unnamed if _holds_dates(sheet.columns[index]))
        index = next(found, None)
        named = next((role for role in ("clock", "day", "month") if role in roles), None)
        if index is None and (not named or {"day", "month"} <= {*roles, across}):
            raise NoTableError(
                f"found no date or year among the columns {few(sheet.header)}. "
                "Name it with --column time=HEADING."
            )
        roles["time"] = roles.pop(str(named)) if index is None else index
    if "time" in roles and across == "month":
        roles["year"] = roles.pop("time")
    elif "time" in roles:
        roles.pop("year", None)
        roles.pop("month", None)
    elif not {"time", "month", "doy"} & {*roles, across}:
        raise NoTableError(
            "it has a year but no month, and yearly values cannot be used. "
            "If a column holds the month, name it with --column month=HEADING."
        )


def _holds_values(sheet: Sheet, index: int, options: Options) -> bool:
    heading, cells = sheet.header[index], sheet.columns[index]
    if headings.role(heading) == "id":
        return False
    if cells.dtype == pl.String and headings.variable(heading):
        return any(map(numbers.looks_numeric, _sample(cells))) or numbers.mostly_numeric(cells, options)
    return numbers.mostly_numeric(cells, options)


def _settle_variable(sheet: Sheet, roles: dict[str, int], texts: list[int], numeric: int) -> None:
    """Find a column that names the variables, whatever its heading."""
    if "variable" in roles or numeric + ("value" in roles) > 1:
        return
    for index in texts:
        names = set(map(tidy, sheet.columns[index].head(100_000).drop_nulls().unique()))
        labelled = any(headings.variable(heading) for heading in sheet.header)  # then it is the day's weather
        if names and all(map(headings.variable, names)) and not labelled:
            roles["variable"] = index
            return


def _settle_station(sheet: Sheet, roles: dict[str, int], free: list[int], texts: set[int]) -> None:
    """Find the column that names the stations, where no heading says so."""
    if "name" in roles:
        roles.setdefault("station", roles["name"])
    if "station" in roles:
        return
    free = [index for index in free if headings.role(sheet.header[index]) not in _TIME_ROLES]
    names = [index for index in free if index in texts and not sheet.columns[index].dtype.is_temporal()]
    # Numbers can be ids only in a column that comes before the values.
    ids = [i for i in free[:-1][:2] if i not in texts and not headings.variable(sheet.header[i])]
    if not names and not ids and not {"lat", "lon"} <= set(roles):
        return
    timed = {role: sheet.columns[roles[role]] for role in (*_TIME_ROLES, "variable") if role in roles}
    stamps = pl.DataFrame(timed or {"all": pl.zeros(len(sheet.lines), eager=True)})
    rows = stamps.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    stamps = stamps.fill_null(strategy="forward").filter(rows)
    distinct = stamps.n_unique()

    def blocked() -> list[tuple[str, int]]:
        return [("station", index) for index in names if _in_blocks(sheet, index, rows)][:1]

    if len(stamps) - distinct <= 0.02 * len(stamps) + (len(stamps) > 12):  # a clock change or a slip
        roles.update(blocked())
        return

    def cells(*indices: int) -> pl.DataFrame:
        found = pl.DataFrame({str(index): sheet.columns[index] for index in indices})
        return found.fill_null(strategy="forward").filter(rows)

    def parts(index: int) -> int:
        return stamps.hstack(cells(index)).n_unique()

    most = max(3 * len(stamps) / distinct, len(stamps) / 12)
    helping = [index for index in names if parts(index) > distinct and cells(index).n_unique() <= most]
    helping = [index for index in helping if parts(index) == len(stamps)] or helping
    for index in [] if helping else ids:
        if all(map(str.isdecimal, _sample(sheet.columns[index]))) and parts(index) == len(stamps):
            helping += [index] * (cells(index).n_unique() <= min(most, len(stamps) / 2))
    if len(helping) > 1 and cells(*helping).n_unique() > max(cells(index).n_unique() for index in helping):
        named = [sheet.header[index] for index in helping]
        raise AmbiguousInputError(
            f"the station could be any of {few(named)}. Name it with --column station=HEADING.",
            "columns",
            tuple(f"station={name}" for name in named),
        )
    if helping:
        roles["station"] = max(helping, key=parts)
    elif {"lat", "lon"} <= set(roles):
        roles["position"] = roles["lat"]
    else:
        roles.update(blocked())


def _in_blocks(sheet: Sheet, index: int, rows: pl.Series) -> bool:
    """Whether a text column names one station after another, rather than describing each day."""
    cells = sheet.columns[index].filter(rows)
    if headings.role(sheet.header[index]) in ("remark", "other") or not len(cells) or not tidy(cells[0]):
        return False
    if cells.dtype == pl.Boolean:
        return False
    folded = cells.cast(pl.String).str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .")
    labels, places = encode(folded.fill_null(strategy="forward"))
    blocks = int(np.count_nonzero(np.diff(places))) + 1
    if blocks > 1 and all(headings.month(label) or dates.looks_dated(label) for label in labels):
        return False
    return blocks == len(labels) and (blocks == 1 or 12 * blocks <= len(cells))

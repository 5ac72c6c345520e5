"""Works out what each column of anyone's own table holds."""

import re
from collections import Counter

import numpy as np
import polars as pl

from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.core.variables import VARIABLES
from stationcast.readers import dates, headings, numbers, units
from stationcast.readers.headings import Heading
from stationcast.readers.layout import Column, Layout, tidy
from stationcast.readers.options import Log, NoTableError, Options, listed
from stationcast.readers.record import encode
from stationcast.readers.sheets import Sheet

_TIME_ROLES = ("time", "clock", "year", "month", "day", "doy", "hour", "minute")
_TOTALS = {"total", "mean", "average", "avg", "annual", "ann", "sum", "summe", "合计", "平均"}


def describe(sheet: Sheet, station: str, names: list[str], options: Options, log: Log) -> Layout:
    """The layout of a long, wide, year-by-month or month-by-day table.

    `station` is used if the table names none. `names` are the sheet's and the file's, which may say what
    unlabelled values are.
    """
    roles, values = _by_hand(sheet, options)
    free = [
        index
        for index in range(len(sheet.header))
        if index not in {*roles.values(), *(v.index for v in values)}
    ]
    mapped = bool(values) or "value" in roles
    free = _named_roles(sheet, roles, free)
    across, stamps = _across(sheet, roles, free)
    _settle_time(sheet, roles, free, across, options)
    free = [index for index in free if index not in roles.values() and index not in stamps]
    texts = [index for index in free if not _holds_values(sheet, index, options)]
    _settle_labels(sheet, roles, texts, [index for index in free if index not in texts], log)
    free = [index for index in free if index not in texts and index not in roles.values()]

    def unlabelled(index: int) -> Column:
        said = Heading("") if "variable" in roles else _subject(sheet, names, options, log)
        unit = said.unit or headings.bracketed(sheet.header[index])
        return Column(index, said.variable, unit)

    if across:
        values = [unlabelled(index) for index in stamps]
    elif mapped or ("value" in roles and "variable" in roles):
        values += [unlabelled(roles["value"])] if "value" in roles else []
    else:
        free = [index for index in free if headings.role(sheet.header[index]) in (None, "value")]
        values = _wide(
            sheet, roles, sorted([*free, *filter(None.__ne__, [roles.get("value")])]), names, options, log
        )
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
                f"--column {item} names no column. Write ROLE=HEADING, with one of {_few(sheet.header)} "
                "or a column's number."
            )
        role = "time" if role == "date" else role
        if role in headings.ROLES:
            roles[role] = index
        else:
            values.append(Column(index, headings.canonical(role), headings.bracketed(sheet.header[index])))
    return roles, values


def _named_roles(sheet: Sheet, roles: dict[str, int], free: list[int]) -> list[int]:
    """Give each role to the first column that is named for it. The columns that are left."""
    given = set(roles)
    for index in free:
        role = headings.role(sheet.header[index])
        if (role == "month" and role in roles) or role in ("id", "remark", "other", None):
            continue
        if (role in _TIME_ROLES[2:5] and "time" in given) or (role == "time" and "year" in given):
            continue
        roles.setdefault(role, index)
    if "hour" in roles and (minutes := sheet.find("min")) in free:
        roles.setdefault("minute", minutes)  # type: ignore[arg-type]
    return [index for index in free if index not in roles.values()]


def _sample(cells: pl.Series) -> list[str]:
    filled = cells.head(2000).drop_nulls()
    return [tidy(cell) for cell in filled.gather_every(max(len(filled) // 30, 1)) if tidy(cell)]


def _holds_dates(cells: pl.Series) -> bool:
    """Whole dates or months, not bare years."""
    if cells.dtype.is_temporal():
        return cells.dtype != pl.Time
    sample = _sample(cells)
    return 2 * sum(dates.looks_dated(cell) and len(cell) > 4 for cell in sample) > len(sample)


def _across(sheet: Sheet, roles: dict[str, int], free: list[int]) -> tuple[str, dict[int, str]]:
    """The role of the times that run across the header, if any do, and each such column's time."""
    header = {index: tidy(sheet.header[index]) for index in free}
    bare = {index: re.sub(r"\s*\(.*\)$", "", text) for index, text in header.items()}
    months = {index: str(month) for index, text in bare.items() if (month := headings.month(text))}
    if len(months) > 2 and "month" not in roles:
        return "month", months
    counted = {
        index: found[1]
        for index, text in header.items()
        if (found := re.fullmatch(r"(?:d|day|dia|tag|jour|m|x|v|value|drf)?[ _]?0?([1-9]\d?)日?", text, re.I))
    }
    run = list(counted.values()) == [str(number + 1) for number in range(len(counted))]
    if run and 28 <= len(counted) <= 31 and "day" not in roles and ({"month", "time"} & set(roles)):
        stamp = _sample(sheet.columns[roles.get("month", roles.get("time", 0))])
        if "month" in roles or all(len(re.findall(r"\d+", cell)) < 3 for cell in stamp):
            return "day", counted
    if run and len(counted) == 12 and "year" in roles and "month" not in roles:
        return "month", counted
    years = {index: text for index, text in header.items() if re.fullmatch(r"(1[6-9]|20)\d\d", text)}
    if years and not {"year", "time", "clock"} & set(roles):
        labelled = (
            i for i in free if sum(bool(headings.month(cell)) for cell in _sample(sheet.columns[i])) > 5
        )
        if "month" in roles or (
            (column := next(labelled, None)) is not None and roles.setdefault("month", column) >= 0
        ):
            return "year", years
    dated = {index: text for index, text in header.items() if dates.looks_dated(text) and len(text) > 4}
    if len(dated) > 2 and not set(_TIME_ROLES) & set(roles):
        return "time", dated
    return "", {}


def _settle_time(sheet: Sheet, roles: dict[str, int], free: list[int], across: str, options: Options) -> None:
    """Leave in `roles` either a whole date or its parts."""
    if "time" in roles and "year" in roles and not _holds_dates(sheet.columns[roles["time"]]):
        roles.setdefault("day", roles.pop("time"))  # 'Date' beside a year and a month
    if "time" not in roles:
        for role in ("clock", "day", "month"):
            if role in roles and _holds_dates(sheet.columns[roles[role]]):
                if role == "clock" and "year" in roles and "day" in roles:
                    continue
                roles["time"] = roles.pop(role)
                break
    known = {*roles, across}
    if "time" not in known and "year" not in known:
        if "clock" in roles:
            roles["time"] = roles.pop("clock")
        else:
            unnamed = [index for index in free if not headings.variable(sheet.header[index])]
            if across != "month":
                found = (index for index in unnamed if _holds_dates(sheet.columns[index]))
            else:
                found = (i for i in unnamed if any(map(dates.looks_dated, _sample(sheet.columns[i]))))
            if (index := next(found, None)) is not None:
                roles["year" if across == "month" else "time"] = index
    known = {*roles, across}
    if "time" in roles:
        if across == "month":
            roles["year"] = roles.pop("time")
        else:
            roles.pop("year", None), roles.pop("month", None)
    elif "year" in known and not known & {"month", "doy"}:
        raise NoTableError(
            "it has a year but no month, and yearly values cannot be used. "
            "If a column holds the month, name it with --column month=HEADING."
        )
    elif not known & {"year", "time"}:
        raise NoTableError(
            f"found no date or year among the columns {_few(sheet.header)}. Name it with --column time=HEADING."
        )


def _holds_values(sheet: Sheet, index: int, options: Options) -> bool:
    heading, cells = sheet.header[index], sheet.columns[index]
    if headings.role(heading) == "id":
        return False
    typed = cells.dtype != pl.String
    return (not typed and headings.variable(heading) is not None) or numbers.mostly_numeric(cells, options)


def _settle_labels(
    sheet: Sheet, roles: dict[str, int], texts: list[int], numeric: list[int], log: Log
) -> None:
    """Find the columns that name the station and the variable, where their headings do not."""
    texts = [index for index in texts if not sheet.columns[index].dtype.is_temporal()]
    for index in texts if "variable" not in roles else ():
        sample = set(_sample(sheet.columns[index]))
        # One word alone may be a place, or the day's weather.
        if len(sample) > 1 and all(map(headings.variable, sample)) and len(numeric) + ("value" in roles) < 2:
            roles["variable"] = index
            break
    texts = [index for index in texts if index not in roles.values()]
    if "station" in roles or ("name" in roles and roles.setdefault("station", roles["name"]) >= 0):
        return
    if not texts and not {"lat", "lon"} <= set(roles):
        return
    stamps = pl.DataFrame({r: sheet.columns[roles[r]] for r in (*_TIME_ROLES, "variable") if r in roles})
    stamps = stamps.with_columns(pl.all().fill_null(strategy="forward"))
    filled = pl.DataFrame({str(i): sheet.columns[i] for i in roles.values()} or {"": sheet.lines})
    rows = filled.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    stamps = stamps.filter(rows) if stamps.width else stamps
    # A few repeats are a clock change or a slip, not a second station.
    repeats = (
        not stamps.width
        or stamps.n_unique() < 0.98 * stamps.height - 1
        or stamps.height < 4 > stamps.n_unique() < stamps.height
    )
    candidates = [index for index in texts if _names_stations(sheet, index, rows, stamps, repeats)]
    if not candidates:
        if repeats and {"lat", "lon"} <= set(roles):
            lat, lon = (
                sheet.columns[roles[role]].cast(pl.String).str.strip_chars() for role in ("lat", "lon")
            )
            sheet.header.append("position"), sheet.columns.append(lat + "," + lon)
            roles["station"] = len(sheet.header) - 1
        return
    counts = {index: sheet.columns[index].filter(rows).n_unique() for index in candidates}
    roles["station"] = max(candidates, key=lambda index: counts[index])
    if repeats and stamps.width and len(candidates) > 1:
        together = pl.DataFrame({str(index): sheet.columns[index].filter(rows) for index in candidates})
        if together.n_unique() > counts[roles["station"]]:
            named = [sheet.header[index] for index in candidates]
            raise AmbiguousInputError(
                f"the station could be any of {_few(named)}. Name it with --column station=HEADING.",
                "columns",
                tuple(f"station={name}" for name in named),
            )


def _names_stations(sheet: Sheet, index: int, rows: pl.Series, stamps: pl.DataFrame, repeats: bool) -> bool:
    """Whether a text column tells stations apart, rather than describing each day."""
    cells = sheet.columns[index].filter(rows)
    remark = headings.role(sheet.header[index]) in ("remark", "other")
    if repeats:
        filled = cells.fill_null(strategy="forward")
        parts = not stamps.width or stamps.with_columns(filled.alias("_")).n_unique() > stamps.n_unique()
        return (parts or not remark) and (not stamps.width or cells.n_unique() < len(cells) or len(cells) < 4)
    if remark or not tidy(cells[0] if len(cells) else None):
        return False
    folded = cells.cast(pl.String).str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .")
    labels, places = encode(folded.fill_null(strategy="forward"))
    blocks = np.count_nonzero(np.diff(places)) + 1
    return blocks == len(labels) and (blocks == 1 or 3 * blocks <= len(cells))


def _wide(
    sheet: Sheet, roles: dict[str, int], free: list[int], names: list[str], options: Options, log: Log
) -> list[Column]:
    """The value columns of a table whose headings name variables or stations."""
    header = {index: tidy(sheet.header[index]) for index in free}
    if any(header.values()):  # an unnamed column beside named ones is a row number
        header = {index: text for index, text in header.items() if text}
    header = {i: text for i, text in header.items() if len(header) == 1 or sheet.columns[i].count()} or header
    if not header:
        raise NoTableError(
            f"none of the columns {_few(sheet.header)} holds values. Name one with --column value=HEADING."
        )
    known = {index: said for index, text in header.items() if (said := headings.variable(text))}
    if {"tmin", "tmax"} <= {said.variable for said in known.values()}:
        means = (
            index
            for index, text in header.items()
            if re.match(r"(mean|avg|average|mittel)\W*(\(|$)", text, re.I)
        )
        known |= {index: Heading("tmean", headings.bracketed(header[index])) for index in means}
    if "variable" in roles:
        if len(header) == 1 or "station" in roles:
            index = next(iter(header))
            if len(header) > 1:
                raise AmbiguousInputError(
                    f"the values could be any of {_few(list(header.values()))}. Name them with --column value=HEADING.",
                    "columns",
                    tuple(f"value={text}" for text in header.values()),
                )
            return [Column(index, unit=headings.bracketed(header[index]))]
        return [Column(index, station=text) for index, text in header.items()]
    if known:
        return _variables(sheet, header, known, options, log)

    places = {index: _place(text) for index, text in header.items()}
    generic = [i for i, text in header.items() if not text or headings.role(text) == "value"]
    if generic or (len(header) == 1 and "station" in roles and options.variable):
        index = (generic or list(header))[0]
        if len(generic) > 1:
            raise InputError(
                "several columns of values have no heading. Add a header, or pass --column tmean=2 and so on."
            )
        said = _subject(sheet, names, options, log, header[index])
        return [Column(index, said.variable, headings.bracketed(header[index]) or said.unit)]
    wanted = {headings.key(name) for name in listed(options.variables)}
    chosen = any(headings.key(text) in wanted for text in header.values())
    spelt = {tuple(re.findall(r"[(\[](.*?)[)\]]", text)) for text in header.values()}
    measured = len(spelt) > 1 or (
        len(header) == 1 and spelt != {()} and not headings.bracketed(*header.values())
    )
    quantities = measured or all(re.fullmatch(r"[a-z][a-z_ ]*[a-z]2?", text) for text in header.values())
    if "station" in roles or chosen or (quantities and not options.variable):
        return [Column(index, text) for index, text in header.items()]
    header = {i: text for i, text in header.items() if headings.key(places[i]) not in _TOTALS} or header
    said = _subject(sheet, names, options, log, " ".join(header.values()), list(header.values()))
    return [
        Column(i, said.variable, headings.bracketed(text) or said.unit, places[i])
        for i, text in header.items()
    ]


def _place(heading: str) -> str:
    """A station's name, without the unit after it."""
    return re.sub(r"\s*[(\[][^()\[\]]*[)\]]$", "", heading) if headings.bracketed(heading) else heading


def _variables(
    sheet: Sheet, header: dict[int, str], known: dict[int, Heading], options: Options, log: Log
) -> list[Column]:
    twice = [name for name, count in Counter(said.variable for said in known.values()).items() if count > 1]
    groups = dict(enumerate(sheet.groups))
    if twice and len({(groups.get(i), said.variable) for i, said in known.items()}) == len(known):
        return [Column(i, *known.get(i, Heading(text)), station=groups[i]) for i, text in header.items()]
    for name in twice:
        rivals = [index for index, said in known.items() if said.variable == name]
        if len({known[index].unit for index in rivals}) < len(rivals):
            named = [header[index] for index in rivals]
            raise AmbiguousInputError(
                f"{_few(named)} all hold {name}. Choose one with --column {name}=HEADING.",
                "columns",
                tuple(f"{name}={text}" for text in named),
            )
        # The same readings in two units: ours are kept.
        rivals.sort(key=lambda index: units.parse(known[index].unit, name) != units.Unit(1))
        header = {index: text for index, text in header.items() if index not in rivals[1:]}
    if options.variable and len(header) == 1:  # a column called 'temperature' may hold the maximum
        index = next(iter(header))
        return [Column(index, headings.canonical(options.variable), known[index].unit)]
    columns = [Column(index, *known.get(index, Heading(text))) for index, text in header.items()]
    # A unit in the title holds for the columns that it fits.
    unit = headings.bracketed(sheet.title) or next(iter(re.findall(r"°[CF]\b", sheet.title)), "")
    return [c._replace(unit=unit) if not c.unit and units.parse(unit, c.variable) else c for c in columns]


def _subject(
    sheet: Sheet,
    names: list[str],
    options: Options,
    log: Log,
    heading: str = "",
    columns: list[str] | None = None,
) -> Heading:
    """What unlabelled values are: as the user says, or else as the heading, title or name does."""
    clues = [heading, " ".join(dict.fromkeys(sheet.groups)), sheet.title, *names]
    said = [(found, clue) for clue in clues if (found := headings.variable(clue) or headings.mentioned(clue))]
    if options.variable:
        name = headings.canonical(options.variable)
        spelt = [found.unit for found, _ in said] + [headings.bracketed(sheet.title)]
        return Heading(name, next((unit for unit in spelt if unit and units.parse(unit, name)), ""))
    if said:
        found, clue = said[0]
        log.notes.append(f"Unlabelled values were read as {found.variable}, from {clue.strip()[:60]!r}.")
        return found
    remedy = "Say what they are with --variable, such as --variable precip"
    if columns:
        remedy = (
            f"If {_few(columns)} are stations, say what they hold with --variable, such as --variable precip. "
            "If they are variables, list them with --variables"
        )
    raise AmbiguousInputError(
        f"nothing says which variable the values are. {remedy}.", "variable", tuple(VARIABLES)
    )


def _few(texts: list[str]) -> str:
    return ", ".join(repr(text[:40]) for text in texts[:8]) + (" and more" if len(texts) > 8 else "")

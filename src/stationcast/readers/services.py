"""Weather services' tables, each a declaration over the shared table reader."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from stationcast.core.errors import AmbiguousInputError
from stationcast.core.variables import VARIABLES, describe
from stationcast.readers import headings, units
from stationcast.readers.aggregate import stamped
from stationcast.readers.layout import Column, Layout, melt, tidy, without
from stationcast.readers.options import FLAGGED, Log, NoTableError, Options, listed
from stationcast.readers.positions import degrees
from stationcast.readers.record import Record
from stationcast.readers.sheets import Sheet

Flags = Callable[[Sheet, str], pl.Series | None]
"""Given a sheet and a column's heading, the rows that a rule applies to."""


@dataclass(frozen=True)
class Service:
    """A format is recognised when it has every heading of `needs`, at least one of `values`, and `title`.

    `values` maps a heading to 'variable unit'; the first heading found for a variable is used, and a unit
    in the file's heading replaces the one here. `roles` lists headings for the roles that their names do not
    give. `missing` are codes in the file's units. `void` finds the values that failed a check, and `zero`
    the traces.
    """

    name: str
    needs: str
    values: dict[str, str]
    roles: dict[str, str] = field(default_factory=dict)
    title: str = ""
    missing: tuple[float, ...] = ()
    void: Flags | None = None
    zero: Flags | None = None
    midpoint: bool = False
    monthly: bool = False
    prepare: Callable[[Sheet], Sheet] | None = None
    place: Callable[[Sheet, str, Log], str] | None = None
    finish: Callable[[Record, Sheet, Options, Log], Record] | None = None


def _flag(template: str, pattern: str) -> Flags:
    """Rows whose flag column, named after the value's, matches."""

    def rows(sheet: Sheet, heading: str) -> pl.Series | None:
        flags = sheet.get(template.format(_bare(heading)), template.format(heading))
        return (
            None if flags is None else flags.cast(pl.String).str.strip_chars().str.contains("(?i)" + pattern)
        )

    return rows


def _bare(heading: str) -> str:
    return re.sub(r"\s*[(（].*", "", heading)


def _gsod_void(sheet: Sheet, heading: str) -> pl.Series | None:
    if heading.upper() == "WDSP" and (cells := sheet.get(heading)) is not None:
        return cells.cast(pl.String).str.contains(r"999[.,]9")  # as a pressure, this code is a real value
    # A, B, C and E are reports of less than a day, H is incomplete and I is no report.
    return _flag("{}_ATTRIBUTES", "^[ABCEHI]$")(sheet, heading) if heading.upper() == "PRCP" else None


def _ncei_void(sheet: Sheet, heading: str) -> pl.Series | None:
    # Daily attributes begin with the measurement and quality flags; P is 'missing, presumed zero'.
    return _flag("{}_ATTRIBUTES", r"^(P,|[^,]*,[^, ])")(sheet, heading)


def _knmi_zero(sheet: Sheet, heading: str) -> pl.Series | None:
    cells = sheet.get(heading)
    if cells is None or heading.upper() not in ("RH", "SQ"):
        return None
    return cells.cast(pl.String).str.contains(r"^\s*[-−]1(\.0)?\s*$")


def _bom_void(sheet: Sheet, heading: str) -> pl.Series | None:
    """A value that covers several days."""
    periods = (name for name in sheet.header if headings.key(name).startswith(("period", "daysof")))
    days = sheet.get(*periods)
    return None if days is None else days.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False) > 1


def _point(lat: str, lon: str, log: Log) -> str:
    """A grid point is named by its position."""
    station = f"{lat.replace(',', '.')},{lon.replace(',', '.')}"
    log.positions[station] = (None, degrees(lat), degrees(lon))
    return station


def _power_place(sheet: Sheet, default: str, log: Log) -> str:
    found = re.search(r"latitude\s+(-?[\d.]+)\s+longitude\s+(-?[\d.]+)", sheet.title, re.I)
    return _point(found[1], found[2], log) if found else default


def _open_meteo_place(sheet: Sheet, default: str, log: Log) -> str:
    """From the small table above the header, unless the file has several places."""
    found = re.search(r"(?im)^(.*latitude.*)\n\W*?^(.*\d.*)", sheet.title)
    mark = re.search("[,;\t]", found[1]) if found else None
    if not found or not mark or sheet.find("location_id") is not None:
        return default
    names, cells = (line.replace('"', "").split(mark[0]) for line in found.groups())
    about = {headings.key(name): cell.strip() for name, cell in zip(names, cells, strict=False)}
    return _point(about.get("latitude", ""), about.get("longitude", ""), log)


def _metoffice_place(sheet: Sheet, default: str, log: Log) -> str:
    above = re.search(r"([^\n]*\S)\s*\n\s*Location", sheet.title, re.I)
    station = re.sub(r"\s{2,}.*", "", above[1].strip()) if above else default
    found = re.findall(r"Lat:? *(-?[\d.]+),? *Lon:? *(-?[\d.]+)", sheet.title)
    if found:
        log.positions[station] = (station, *map(degrees, found[-1]))  # type: ignore[assignment]
    return station


def _ecad_place(sheet: Sheet, default: str, log: Log) -> str:
    found = re.search(r"station (.*?) *\(STAID: *(\d+)\)", sheet.title)
    if found:
        log.positions[found[2]] = (found[1], None, None)
    return found[2] if found else default


def _delhi_place(sheet: Sheet, default: str, log: Log) -> str:
    return "Delhi" if "delhi" in default.lower() else default


def _ncei_units(record: Record, sheet: Sheet, options: Options, log: Log) -> Record:
    """Exports come in metric units, US units or tenths, with one header. Precision tells them apart."""
    keys = [key._replace(station=key.station.removeprefix("GHCND:")) for key in record.keys]
    log.positions = {station.removeprefix("GHCND:"): at for station, at in log.positions.items()}
    given = [word.lower() for word in listed(options.units)]
    system = next((word for word in given if word in units.SYSTEMS), None)
    if not system and len(record):
        system = _ncei_system(record, sheet)
        if system:
            log.notes.append(
                f"NCEI states no units: '{system}' was settled from the values' precision and range."
            )
        elif not given:
            raise AmbiguousInputError(
                "NCEI's exports state no units, and these values could be in more than one. "
                "Pass --units us, metric or tenths, as the data were ordered.",
                "units",
                ("us", "metric", "tenths"),
            )
    if system:
        ours = [describe(key.variable).units for key in keys]
        keys = [
            k._replace(unit=k.unit or units.SYSTEMS[system].get(u, u))
            for k, u in zip(keys, ours, strict=True)
        ]
    return Record.concat([replace(record, keys=keys)])


def _ncei_system(record: Record, sheet: Sheet) -> str | None:
    def values(unit: str) -> np.ndarray:
        found = record.select([describe(key.variable).units == unit for key in record.keys]).value
        return found[np.abs(found) < 1e6]

    def whole(numbers: np.ndarray) -> bool:
        return bool(np.abs(numbers - numbers.round()).max(initial=0) < 1e-6)

    heat, rain = values("degC"), values("mm")
    wet = np.count_nonzero(rain)
    hot = len(heat) > 0 and np.mean(heat > 50) > 0.15
    if record.step == "monthly":
        if not whole(rain * 10):
            return "us" if (hot or not len(heat)) and whole(rain * 100) else None
        return (
            "us"
            if hot and wet <= 3
            else "metric"
            if wet > 3 or len(heat) > 11 or not whole(heat * 10)
            else None
        )
    if not whole(heat):
        return "metric" if whole(rain * 10) else None
    if not whole(rain * 10):
        return "us" if whole(rain * 100) else None
    if whole(rain) and (np.mean((heat > 135) | (heat < -80) if len(heat) else 0) > 0.02 or wet > 9):
        return "tenths"
    if len(heat) < 10:
        return "metric" if wet > 9 else None
    written = sheet.get("PRCP")
    hundredths = written is not None and written.cast(pl.String).str.contains(r"[.,]\d\d\s*$").any()
    # No station's whole year fits in -8 to 13.5 degC, which is what degF looks like when read as tenths.
    all_year = int(record.time.max()) - int(record.time.min()) > 330
    return "us" if hundredths or not whole(rain) or all_year else None


def _power_table(sheet: Sheet) -> Sheet:
    """POWER's layouts as one: a column for each parameter, with the unit that the legend gives it."""
    named = {
        tidy(name).upper(): cells for name, cells in zip(sheet.header, sheet.columns, strict=True) if name
    }
    table = pl.DataFrame(named).with_columns(line=sheet.lines)
    months = [name for name in named if headings.month(name)]
    if "PARAMETER" in named and months:
        index = [name for name in ("LAT", "LON", "YEAR") if name in named]
        table = table.drop_nulls("PARAMETER").unpivot(
            months, index=["PARAMETER", *index, "line"], variable_name="MO"
        )
        # A month's T2M_MAX and T2M_MIN are its extremes.
        names = pl.col("PARAMETER").str.strip_chars().str.replace("^(T2M_M(AX|IN))$", "${1}_MONTH")
        lines = table.group_by(*index, "MO").agg(pl.col("line").min())
        table = table.with_columns(names).pivot(
            "PARAMETER", index=[*index, "MO"], values="value", aggregate_function="first"
        )
        table = table.join(lines, on=[*index, "MO"])
    if {"LAT", "LON"} <= set(named):
        table = table.with_columns(STATION=pl.format("{},{}", "LAT", "LON"))
    rates = dict(re.findall(r"(?m)^(\w*PRECTOT(?:CORR)?) .*\((mm/\w+)\)", sheet.title))
    table, lines = table.drop("line"), table["line"]
    header = [f"{name} ({rates[name]})" if name in rates else name for name in table.columns]
    return Sheet(header, table.get_columns(), lines, sheet.title)


def _eccc(values: dict[str, str], name: str) -> Service:
    return Service(
        f"Environment Canada {name}",
        "Climate ID,Date/Time",
        values | {"Mean Temp": "tmean degC", "Total Precip": "precip mm"},
        {"station": "Climate ID"},
        # Missing, accumulated over days, amount unknown, or from an incomplete month.
        void=_flag("{} Flag", r"^[MAFCLNYI^]$"),
        zero=_flag("{} Flag", "^T$"),
    )


_NCEI = {
    "TAVG": "tmean",
    "TMIN": "tmin",
    "TMAX": "tmax",
    "PRCP": "precip",
    "AWND": "wind",
    "TSUN": "sunshine min",
}
_POWER = Service(
    "NASA POWER",
    "YEAR",
    {"T2M": "tmean degC", "T2M_MIN": "tmin degC", "T2M_MAX": "tmax degC"}
    | {"T2M_MIN_MONTH": "tmin_extreme degC", "T2M_MAX_MONTH": "tmax_extreme degC"}
    | {"PRECTOTCORR_SUM": "precip mm", "PRECTOT_SUM": "precip mm", "PRECTOTCORR": "precip mm/day"}
    | {"PRECTOT": "precip mm/day", "IMERG_PRECTOT": "precip mm/day"}
    | {"RH2M": "rh %", "WS10M": "wind m/s", "WS2M": "wind m/s", "PS": "pressure kPa"},
    {"hour": "HR"},
    missing=(-999,),
    prepare=_power_table,
    place=_power_place,
)

SERVICES = (
    Service(
        "Met Office historic station data",
        "yyyy,mm,af",
        {"tmax": "tmax degC", "tmin": "tmin degC", "rain": "precip mm", "sun": "sunshine hours"},
        midpoint=True,
        place=_metoffice_place,
    ),
    Service(
        "DWD daily",
        "STATIONS_ID,MESS_DATUM",
        {"TMK": "tmean degC", "TNK": "tmin degC", "TXK": "tmax degC", "RSK": "precip mm", "RS": "precip mm"}
        | {"UPM": "rh %", "SDK": "sunshine hours", "FM": "wind m/s", "PM": "pressure hPa"},
        missing=(-999,),
    ),
    Service(
        "DWD hourly",
        "STATIONS_ID,MESS_DATUM",
        {"TT_TU": "tmean degC", "RF_TU": "rh %", "R1": "precip mm", "SD_SO": "sunshine min"},
        missing=(-999,),
    ),
    Service(
        "DWD monthly",
        "STATIONS_ID,MESS_DATUM_BEGINN",
        {"MO_TT": "tmean degC", "MO_TN": "tmin degC", "MO_TX": "tmax degC", "MO_RR": "precip mm"}
        | {"MX_TN": "tmin_extreme degC", "MX_TX": "tmax_extreme degC", "MO_SD_S": "sunshine hours"},
        {"time": "MESS_DATUM_BEGINN"},
        missing=(-999,),
        monthly=True,
    ),
    Service(
        "KNMI daily",
        "STN,YYYYMMDD",
        {
            "TG": "tmean 0.1degC",
            "TN": "tmin 0.1degC",
            "TX": "tmax 0.1degC",
            "RH": "precip 0.1mm",
            "RD": "precip 0.1mm",
        }
        | {"UG": "rh %", "SQ": "sunshine 0.1hours", "FG": "wind 0.1m/s", "PG": "pressure 0.1hPa"},
        zero=_knmi_zero,
    ),
    Service(
        "KNMI hourly",
        "STN,YYYYMMDD,HH",
        {"T": "tmean 0.1degC", "RH": "precip 0.1mm", "U": "rh %", "SQ": "sunshine 0.1hours"}
        | {"FH": "wind 0.1m/s", "P": "pressure 0.1hPa"},
        zero=_knmi_zero,
    ),
    Service(
        "ECA&D",
        "SOUID,DATE",
        {"TG": "tmean 0.1degC", "TN": "tmin 0.1degC", "TX": "tmax 0.1degC", "RR": "precip 0.1mm"}
        | {"HU": "rh %", "SS": "sunshine 0.1hours", "FG": "wind 0.1m/s", "PP": "pressure 0.1hPa"},
        missing=(-9999,),
        void=_flag("Q_{}", r"^1"),
        place=_ecad_place,
    ),
    Service(
        "GSOD",
        "STATION,DATE,FRSHTT",
        {"TEMP": "tmean degF", "MIN": "tmin degF", "MAX": "tmax degF", "PRCP": "precip inch"}
        | {"WDSP": "wind knots", "SLP": "pressure hPa"},
        missing=(9999.9, 99.99),
        void=_gsod_void,
    ),
    Service(
        "an NCEI export",
        "STATION,DATE",
        _NCEI | {"EMNT": "tmin_extreme", "EMXT": "tmax_extreme", "RHAV": "rh %"},
        missing=(-9999, 9999),
        void=_ncei_void,
        midpoint=True,
        finish=_ncei_units,
    ),
    _eccc({"Min Temp": "tmin degC", "Max Temp": "tmax degC"}, "daily"),
    _eccc(
        {"Mean Min Temp": "tmin degC", "Mean Max Temp": "tmax degC"}
        | {"Extr Min Temp": "tmin_extreme degC", "Extr Max Temp": "tmax_extreme degC"},
        "monthly",
    ),
    Service(
        "Bureau of Meteorology",
        "Product code,Year,Month",
        {"Rainfall amount": "precip mm", "Monthly Precipitation Total": "precip mm"}
        | {"Maximum temperature": "tmax degC", "Mean maximum temperature": "tmax degC"}
        | {"Minimum temperature": "tmin degC", "Mean minimum temperature": "tmin degC"},
        {"station": "Bureau of Meteorology station number,Station number"},
        void=_bom_void,
    ),
    Service(
        "Open-Meteo",
        "time",
        {"temperature_2m_mean": "tmean", "temperature_2m": "tmean", "temperature_2m_min": "tmin"}
        | {"temperature_2m_max": "tmax", "precipitation_sum": "precip", "precipitation": "precip"}
        | {
            "rain_sum": "precip",
            "rain": "precip",
            "relative_humidity_2m_mean": "rh",
            "relative_humidity_2m": "rh",
        }
        | {"sunshine_duration": "sunshine", "wind_speed_10m_mean": "wind", "wind_speed_10m": "wind"}
        | {"pressure_msl_mean": "pressure", "pressure_msl": "pressure", "surface_pressure": "pressure"},
        {"time": "time", "station": "location_id"},
        "utc_offset_seconds",
        place=_open_meteo_place,
    ),
    Service(
        "Meteostat",
        "prcp,wspd,pres",
        {
            "tavg": "tmean degC",
            "temp": "tmean degC",
            "tmin": "tmin degC",
            "tmax": "tmax degC",
            "prcp": "precip mm",
        }
        | {"rhum": "rh %", "tsun": "sunshine min", "wspd": "wind km/h", "pres": "pressure hPa"},
        {"time": "date,time"},
    ),
    Service(
        "the Daily Delhi Climate layout",
        "date,meantemp,wind_speed,meanpressure",
        {
            "meantemp": "tmean degC",
            "humidity": "rh %",
            "wind_speed": "wind km/h",
            "meanpressure": "pressure hPa",
        },
        place=_delhi_place,
    ),
)


def recognise(sheet: Sheet) -> Service | None:
    keys = {headings.key(heading) for heading in sheet.header}
    if "NASA/POWER" in sheet.title and "year" in keys:
        return _POWER
    bare = {headings.key(_bare(heading)) for heading in sheet.header}

    def found(service: Service) -> int:
        if not {headings.key(name) for name in service.needs.split(",")} <= keys or headings.key(
            service.title
        ) not in headings.key(sheet.title):
            return 0
        # A column under one of our own names shows a table that someone has made over.
        if bare & {headings.key(name) for name in VARIABLES} - set(map(headings.key, service.values)):
            return 0
        if service.finish is _ncei_units and not _from_ncei(sheet):
            return 0
        return sum(headings.key(name) in bare for name in service.values)

    best = max(SERVICES, key=found)
    return best if found(best) else None


def _from_ncei(sheet: Sheet) -> bool:
    """Anyone may head a table station, date, tmax. NCEI's also has its station ids, and no units."""
    stations = sheet.get("STATION")
    assert stations is not None
    ids = stations.head(20).drop_nulls().cast(pl.String).str.strip_chars()
    unlabelled = not any(map(headings.bracketed, sheet.header))
    return unlabelled and ids.str.contains(r"^(GHCND:)?[A-Z]{2}[0-9A-Z_-]{5}[0-9A-Z]{4}$").any()


def read(service: Service, sheet: Sheet, station: str, options: Options, log: Log) -> Record:
    log.form, log.midpoint, log.has_codes = service.name, service.midpoint, True
    sheet = service.prepare(sheet) if service.prepare else sheet
    roles: dict[str, int] = {}
    for index, heading in enumerate(sheet.header):
        role = headings.role(heading)
        if role in (*headings.ROLES[:9], "name", "lat", "lon"):
            roles.setdefault(role, index)
    for role, names in service.roles.items():
        if (column := sheet.find(*names.split(","))) is not None:
            roles = {other: at for other, at in roles.items() if at != column} | {role: column}
    if "time" in roles:
        roles = {role: at for role, at in roles.items() if role not in ("year", "month", "day")}

    bare = replace(sheet, header=[_bare(heading) for heading in sheet.header])
    cells, values = list(sheet.columns), {}
    monthly = _ncei_monthly(sheet, roles)
    for name, meaning in service.values.items():
        variable, _, unit = meaning.partition(" ")
        if (at := bare.find(name)) is None or variable in values:
            continue
        values[variable] = Column(at, variable, headings.bracketed(sheet.header[at]) or unit)
        void = None if monthly and service.void is _ncei_void else service.void
        cells[at] = _flagged(service, void, sheet, at, options, log)
    if not values:
        raise NoTableError(f"it has none of the columns {', '.join(service.values)}.")
    place = service.place(sheet, station, log) if service.place else station
    layout = Layout(roles, list(values.values()), options.station or place)
    record = melt(replace(sheet, columns=cells, excess=None), layout, options, log)
    record = without(record, service.missing, log)
    if service.monthly:
        record = stamped(record, "monthly")
    return service.finish(record, sheet, options, log) if service.finish else record


def _ncei_monthly(sheet: Sheet, roles: dict[str, int]) -> bool:
    if "time" not in roles:
        return False
    return bool(
        sheet.columns[roles["time"]].head(5).cast(pl.String).str.contains(r"^\s*\d{4}-\d\d\s*$").any()
    )


def _flagged(
    service: Service, void: Flags | None, sheet: Sheet, index: int, options: Options, log: Log
) -> pl.Series:
    """A column with its failed values blank and its traces 0."""
    cells, heading = sheet.columns[index].cast(pl.String), sheet.header[index]
    if service.zero and (rows := service.zero(sheet, heading)) is not None:
        cells = cells.set(rows.fill_null(False), "0")
    if void and (rows := void(sheet, heading)) is not None:
        rows = rows.fill_null(False)
        log.left_out[FLAGGED] += int(cells.filter(rows).str.contains(r"\d").sum())
        cells = cells.set(rows, None)
    return cells

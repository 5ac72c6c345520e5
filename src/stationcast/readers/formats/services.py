"""Weather services' tables, each a declaration over the shared table reader."""

import re
from dataclasses import replace

import polars as pl

from stationcast.readers import headings
from stationcast.readers.formats import ncei
from stationcast.readers.formats.service import Service, flagged
from stationcast.readers.notes import Log
from stationcast.readers.positions import degrees
from stationcast.readers.table.layout import tidy
from stationcast.readers.table.sheets import Sheet


def _gsod_void(sheet: Sheet, heading: str) -> pl.Series | None:
    if heading.upper() == "WDSP" and (cells := sheet.get(heading)) is not None:
        return cells.cast(pl.String).str.contains(r"999[.,]9")  # as a pressure, this code is a real value
    # A, B, C and E are reports of less than a day, H is incomplete and I is no report.
    return flagged("{}_ATTRIBUTES", "^[ABCEHI]$")(sheet, heading) if heading.upper() == "PRCP" else None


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


def _metoffice_table(sheet: Sheet) -> Sheet:
    """Without the marks after values (*, #, $, ||) and the remarks that follow a row, such as Provisional."""
    cells = pl.concat([column.cast(pl.String) for column in sheet.columns])
    cells, height = cells.str.replace(r"[*#$|]+$|^[A-Za-z]{3,}$", ""), len(sheet.lines)
    return replace(sheet, columns=[cells.slice(at * height, height) for at in range(len(sheet.columns))])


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
    columns = table.drop("line").get_columns()
    header = [f"{c.name} ({rates[c.name]})" if c.name in rates else c.name for c in columns]
    return Sheet(header, columns, table["line"], sheet.title)


def _eccc(values: dict[str, str], name: str) -> Service:
    return Service(
        f"Environment Canada {name}",
        "Climate ID,Date/Time",
        values | {"Mean Temp": "tmean degC", "Total Precip": "precip mm"},
        {"station": "Climate ID"},
        # Missing, accumulated over days, amount unknown, or from an incomplete month.
        void=flagged("{} Flag", r"^[MAFCLNYI^]$"),
        zero=flagged("{} Flag", "^T$"),
    )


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
    test=lambda sheet: "NASA/POWER" in sheet.title.upper(),
    prepare=_power_table,
    place=_power_place,
)

SERVICES = (
    Service(
        "Met Office historic station data",
        "yyyy,mm,af",
        {"tmax": "tmax degC", "tmin": "tmin degC", "rain": "precip mm", "sun": "sunshine hours"},
        midpoint=True,
        prepare=_metoffice_table,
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
        void=flagged("Q_{}", r"^1"),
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
    ncei.EXPORT,
    _POWER,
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
        test=lambda sheet: "utcoffsetseconds" in headings.key(sheet.title),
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
        test=lambda sheet: sheet.find("tmean", "precip", "rh", "wind", "pressure", "sunshine") is None,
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
    fits = [service.fit(sheet) for service in SERVICES]
    return SERVICES[fits.index(max(fits))] if any(fits) else None

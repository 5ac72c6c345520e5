"""Made-up records of any size in each format, for timing. Nothing is tuned on them."""

import gzip
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from stationcast.api.reading import read
from stationcast.core.panel import Panel
from stationcast.testing import sample_panel

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
TIME, STATION = pl.col("time"), pl.col("station")
YEAR, MONTH, DAY = TIME.dt.year(), TIME.dt.month(), TIME.dt.day()
COMPACT, GHCN_ID = TIME.dt.strftime("%Y%m%d"), "XX0000" + STATION
TMEAN, PRECIP = pl.col("tmean"), pl.col("precip")


@cache
def long(stations, freq="monthly", years=40):
    """Temperature and rain through 2019, as station, variable, time and value."""
    pairs = [sample_panel(freq, years, seed) for seed in range(min(stations, 50))]
    length = pairs[0].values.shape[1]
    values = np.resize(np.concatenate([pair.values[:2] for pair in pairs]), (2 * stations, length)).round(1)
    names = tuple(str(10_000 + row // 2) for row in range(2 * stations))
    end = 600 if freq == "monthly" else 18_262
    return Panel(names, ("precip", "tmean") * stations, freq, end - length, values).to_table()


def wide(stations, freq="monthly"):
    return long(stations, freq, 40 if freq == "monthly" else 10).pivot("variable", values="value")


def scaled(column, factor=10):
    return (column * factor).round().cast(pl.Int32)


def table(freq, title="", separator=",", header=True, **columns):
    """A writer of one text table. Without a column of stations, it writes a file for each."""

    def write(stations, path):
        path.mkdir()
        rows = wide(stations, freq)
        together = any("station" in column.meta.root_names() for column in columns.values())
        for part in [rows] if together else rows.partition_by("station"):
            station = part["station"][0]
            text = part.select(**columns).write_csv(separator=separator, include_header=header)
            name = f"{station}-{path.name.partition('-')[2]}"
            (path / name).write_text(title.format(station=station, lat=int(station) / 1000) + text, "utf-8")
            os.utime(path / name, (0, 1e9))  # a watched folder waits for new files to settle

    return write


def fixed_width(stations, path, freq):
    """GHCN's .dly and .dat: a line of days or of months for each element."""
    stamp, count, factor = ("%Y%m", 31, 10) if freq == "daily" else ("%Y", 12, 100)
    cells = scaled(TMEAN, factor).cast(pl.String).str.pad_start(5) + "  E"
    lines = wide(stations, freq).group_by(head=GHCN_ID + TIME.dt.strftime(stamp), maintain_order=True)
    line = pl.col("head") + "TAVG" + (pl.col("tmean") + "-9999   " * 12).str.head(8 * count)
    lines.agg(cells.str.join()).select(line).write_csv(path, include_header=False)


def cpt(stations, path):
    rows = wide(stations).pivot("station", index="time", values="precip")
    head = "xmlns:cpt=http://iri.columbia.edu/CPT/v10/\ncpt:field=prcp, cpt:row=T, cpt:col=station\n"
    text = rows.with_columns(TIME.dt.strftime("%Y-%m")).write_csv(separator="\t")
    path.write_text(head + text.removeprefix("time"), "utf-8")


def year_by_month(stations, path):
    rows = wide(stations).select("station", "precip", year=YEAR, month=TIME.dt.strftime("%b"))
    path.write_text("Rainfall (mm)\n" + rows.pivot("month", values="precip").write_csv(), "utf-8")


def logger(stations, path):
    """25 days of ten-minute readings."""
    rows = wide(stations, "daily").select("station", "tmean", "precip")
    step = pl.duration(minutes=10 * pl.int_range(pl.len()).over("station"))
    rows.with_columns(time=pl.datetime(2019, 6, 1) + step).write_csv(path, datetime_format="%F %T")


def index(stations, path):
    """One NOAA index of forty years, whatever the size."""
    values = np.random.default_rng(0).normal(size=(40, 12))
    rows = (f"{1980 + n}" + "".join(f"{value:7.2f}" for value in year) for n, year in enumerate(values))
    path.write_text("\n".join(["1980 2019", *rows, "-99.99\n"]), "utf-8")


ZERO, ONE = pl.lit(0), pl.lit(1)
CMA = STATION, pl.lit(3636), pl.lit(11703), ONE, YEAR, MONTH, DAY, scaled(PRECIP).clip(0, 120), ZERO
POWER = "-BEGIN HEADER-\nNASA/POWER\nLocation: Latitude {lat} Longitude 20\n-END HEADER-\n"
OPEN_METEO = "latitude,longitude,utc_offset_seconds\n{lat},10,0\n\n"
MONTHLY = {
    "long.parquet": lambda n, path: long(n).write_parquet(path),
    "long.csv": lambda n, path: long(n).write_csv(path),
    "long.csv.gz": lambda n, path: path.write_bytes(gzip.compress(made(n, "long.csv").read_bytes(), 1)),
    "long.zip": lambda n, path: shutil.make_archive(
        path.with_suffix(""), "zip", FOLDER, made(n, "long.csv").name
    ),
    "decimal commas.csv": lambda n, path: wide(n).write_csv(path, separator=";", decimal_comma=True),
    "year by month.csv": year_by_month,
    "Excel.xlsx": lambda n, path: wide(n).write_excel(path),
    "NetCDF.nc": lambda n, path: read(long(n)).write(path),
    "GHCN-Monthly.dat": lambda n, path: fixed_width(n, path, "monthly"),
    "CPT.tsv": cpt,
    "Met Office.txt": table(
        "monthly", "S{station}\nLocation\n", " ", yyyy=YEAR, mm=MONTH, tmax=TMEAN, af=ZERO, rain=PRECIP
    ),
}
DAILY = {
    "GHCN-Daily.dly": lambda n, path: fixed_width(n, path, "daily"),
    "GHCN-Daily.csv": table("daily", header=False, a=GHCN_ID, b=COMPACT, c=pl.lit("TAVG"), d=scaled(TMEAN)),
    "NCEI.csv": table("daily", STATION=GHCN_ID, DATE=TIME, TAVG=TMEAN, PRCP=PRECIP),
    "GSOD.csv": table("daily", STATION=STATION, DATE=TIME, TEMP=scaled(TMEAN, 1.8) + 32, FRSHTT=ZERO),
    "DWD.txt": table("daily", "", ";", STATIONS_ID=STATION, MESS_DATUM=COMPACT, TMK=TMEAN, RSK=PRECIP),
    "KNMI.txt": table("daily", STN=STATION, YYYYMMDD=COMPACT, TG=scaled(TMEAN), RH=scaled(PRECIP)),
    "ECA&D.txt": table("daily", STAID=STATION, SOUID=ONE, DATE=COMPACT, RR=scaled(PRECIP), Q_RR=ZERO),
    "BoM.csv": table(
        "daily",
        **{"Product code": pl.lit("IDCJAC0009"), "Station number": STATION, "Year": YEAR, "Month": MONTH},
        **{"Day": DAY, "Rainfall amount (millimetres)": PRECIP},
    ),
    "Canada.csv": table("daily", **{"Climate ID": STATION, "Date/Time": TIME, "Mean Temp (°C)": TMEAN}),
    "CMA-SSD.txt": table("daily", "", " ", False, **dict(zip("abcdefghi", CMA, strict=True))),
    "POWER.csv": table("daily", POWER, YEAR=YEAR, MO=MONTH, DY=DAY, T2M=TMEAN, PRECTOTCORR=PRECIP),
    "Open-Meteo.csv": table("daily", OPEN_METEO, time=TIME, **{"temperature_2m_mean (°C)": TMEAN}),
    "Meteostat.csv": table("daily", date=TIME, tavg=TMEAN, prcp=PRECIP, wspd=ONE, pres=pl.lit(1010)),
    "Kaggle.csv": table("daily", date=TIME, meantemp=TMEAN, wind_speed=ONE, meanpressure=pl.lit(1010)),
    "ten-minute logger.csv": logger,
}
WRITERS = {
    **MONTHLY,
    **DAILY,
    "days.parquet": lambda n, path: long(n, "daily", 10).write_parquet(path),
    "years.parquet": lambda years, path: long(1, years=years).write_parquet(path),
    "nino34.data": index,
}


@cache
def made(size, name="long.parquet"):
    """The file or folder of one of `WRITERS`. `size` counts stations, or for years.parquet years."""
    path = FOLDER / f"{size}-{name}"
    WRITERS[name](size, path)
    return path

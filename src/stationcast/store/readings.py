"""Appending to the raw readings, and settling which of several for one time stands."""

import datetime as dt

import polars as pl

from stationcast.store.delta import File, Marks, Table
from stationcast.store.tables import REJECTED

PRECEDENCE = ("revision", "batch", "partition", "offset")
"""Of readings for one station, variable and time, the last in this order stands."""


DAY_OR_MONTH = "a lone date may be a day or a month: write a month as YYYY-MM"


def write(readings: Table, rows: pl.DataFrame, source: str, batch: int) -> list[File]:
    """Files for parsed rows, with the rejected ones apart. They are numbered unless they have an `offset`."""
    usual = {
        "source": pl.lit(source),
        "revision": pl.lit(0),
        "partition": pl.lit(0),
        "offset": pl.int_range(pl.len()),
        "reason": pl.lit(None, pl.String),
    }
    absent = {
        name: usual.get(name, pl.lit(None)) for name in readings.layout.schema if name not in rows.columns
    }
    stamps = {"batch": pl.lit(batch), "received": pl.lit(dt.datetime.now(dt.UTC))}
    rows = rows.with_columns(**absent | stamps)
    good = pl.col("reason").is_null()
    return readings.write(rows.filter(good)) + readings.write(rows.filter(~good), REJECTED)


def append(readings: Table, rows: pl.DataFrame, source: str, marks: Marks | None = None) -> bool:
    """Write and commit. False, with nothing added, if a rival has moved one of the marks."""
    return readings.commit(write(readings, rows, source, readings.refresh().version + 1), marks)


def standing(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Without resends and without the readings that were corrected."""
    key = ["station", "variable", "step", "time"]
    return rows.sort(PRECEDENCE).unique(key, keep="last", maintain_order=True)


def unseen(readings: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Those of some files' rows that would change something, so that loading one again adds nothing.

    Where the rows differ about one time, all of them stay, so that the last still stands.
    """
    stations, days = (rows[name].drop_nulls().unique().sort() for name in ("station", "day"))
    key = ["station", "variable", "step", "time", "utc_offset", "value"]
    known = standing(readings.scan(readings.refresh().files(), stations.to_list(), (days[0], days[-1])))
    marked = rows.lazy().join(known.select(*key, known=True), on=key, how="left", maintain_order="left")
    return marked.filter(pl.col("known").is_null().any().over(key[:4])).drop("known").collect()


def day_or_month(readings: Table, rows: pl.DataFrame) -> pl.Series:
    """Which of some files' rows were read as days, but may be months.

    A file with one date cannot show its step. That matters where a series has had only months so far, and now
    gets only the first day of months that are over.
    """
    day, series = pl.col("day"), ["station", "variable"]
    firsts = (pl.col("step") == "daily") & (day.dt.day() == 1) & (day < dt.date.today().replace(day=1))
    rows = rows.with_columns(doubtful=firsts.fill_null(False).all().over(series))
    stations = rows.filter("doubtful")["station"].unique().sort().to_list()
    known = readings.scan(readings.refresh().files(), stations)
    monthly = known.group_by(series).agg(monthly=(pl.col("step") == "monthly").all()).collect()
    rows = rows.join(monthly, on=series, how="left", maintain_order="left")
    return rows["doubtful"] & rows["monthly"].fill_null(False)

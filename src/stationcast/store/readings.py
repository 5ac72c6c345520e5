"""Appending to the raw readings, and settling which of several for one time stands."""

import datetime as dt
from collections.abc import Mapping

import polars as pl

from stationcast.store.delta import File, Table
from stationcast.store.tables import REJECTED

PRECEDENCE = ("revision", "batch", "partition", "offset")
"""Of readings for one station, variable and time, the last in this order stands."""


def write(readings: Table, rows: pl.DataFrame, source: str, batch: int) -> list[File]:
    """Files for parsed rows, with the rejected ones apart. Rows without an `offset` are numbered."""
    usual = {
        "revision": pl.lit(0),
        "partition": pl.lit(0),
        "offset": pl.int_range(pl.len()),
        "reason": pl.lit(None, pl.String),
    }
    absent = {
        name: usual.get(name, pl.lit(None)) for name in readings.layout.schema if name not in rows.columns
    }
    stamps = {"source": pl.lit(source), "batch": pl.lit(batch), "received": pl.lit(dt.datetime.now(dt.UTC))}
    rows = rows.with_columns(**absent | stamps)
    good = pl.col("reason").is_null()
    return readings.write(rows.filter(good)) + readings.write(rows.filter(~good), REJECTED)


def append(
    readings: Table,
    rows: pl.DataFrame,
    source: str,
    marks: Mapping[str, tuple[int | None, int]] | None = None,
) -> bool:
    """Write and commit. False, with nothing added, if a rival has moved one of the marks."""
    return readings.commit(write(readings, rows, source, readings.refresh().version + 1), marks)


def standing(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Without resends and without the readings that were corrected."""
    key = ["station", "variable", "step", "time"]
    return rows.sort(PRECEDENCE).unique(key, keep="last", maintain_order=True)


def unseen(readings: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Those of a file's rows that would change something, so that loading it again adds nothing."""
    stations, days = (rows[name].unique().sort() for name in ("station", "day"))
    key = ["station", "variable", "step", "time", "utc_offset", "value"]
    known = standing(readings.scan(readings.refresh().files(), stations.to_list(), (days[0], days[-1])))
    return rows.lazy().join(known, on=key, how="anti", maintain_order="left").collect()

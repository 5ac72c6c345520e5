"""A made-up network of ten-minute sensors, and a cluster to send it through."""

import datetime as dt
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from stack.launcher import Stack, running

START = dt.datetime(2024, 6, 1, tzinfo=dt.UTC)


@contextmanager
def cluster(*systems: str) -> Iterator[tuple[Stack, Path]]:
    """Servers and a scratch folder. Spark's JVMs get the optimising compiler, as they would in production."""
    Stack.spark_flags = ("-XX:+UseSerialGC",)
    with tempfile.TemporaryDirectory() as scratch, running(Path(scratch, "cluster"), *systems) as stack:
        os.environ.update(stack.environment())
        yield stack, Path(scratch)


def names(stations: int) -> list[str]:
    return [f"S{number:06}" for number in range(stations)]


def sensors(stations: int, ticks: range) -> Iterator[tuple[str, str]]:
    """Keys and messages: every station's temperature at each ten minutes after `START`."""
    rng, keys = np.random.default_rng(0), names(stations)
    for tick in ticks:
        time = f"{START + dt.timedelta(minutes=10 * tick):%Y-%m-%dT%H:%M:%S}Z"
        for key, value in zip(keys, rng.normal(18, 5, stations).round(1).tolist(), strict=True):
            yield key, f'{{"station":"{key}","variable":"tmean","time":"{time}","value":{value}}}'


def archive(stations: int, years: int, step: str) -> pl.DataFrame:
    """Monthly ('1mo') or daily ('1d') temperatures for the years before `START`."""
    first = START.date().replace(year=START.year - years)
    times = pl.date_range(first, START.date(), step, closed="left", eager=True)
    table = pl.DataFrame({"station": names(stations), "variable": "tmean"}).join(
        times.to_frame("time"), how="cross"
    )
    noise = np.random.default_rng(1).normal(0, 2, len(table))
    return table.with_columns(
        value=(10 - 9 * (pl.col("time").dt.ordinal_day() / 58.1).cos() + noise).round(1)
    )

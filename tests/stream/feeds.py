"""Made-up feeds, and what a batch run makes of them."""

import datetime as dt
import json

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from stationcast.api.reading import read
from stationcast.store.derive import Snapshot
from stationcast.store.tables import Store

KEY = ["station", "variable", "time"]
NUMBERS = [
    "origin",
    "lead",
    "mean",
    "q05",
    "q50",
    "q95",
    "normal",
    "p_above",
    "tercile_low",
    "dry",
    "normals",
    "status",
]


def message(station="A", time="2020-01-01", value=1.0, variable="tmean", **more):
    return json.dumps(
        {"station": station, "variable": variable, "time": time, "value": value, **more}
    ).encode()


def record(stations, start, end, every="1mo", variables=("tmean", "precip"), seed=0):
    """A long table, oldest first, whose stations share their weather."""
    times = pl.datetime_range(*map(dt.datetime.fromisoformat, (start, end)), every, eager=True)
    times = times.dt.date() if every in ("1mo", "1d") else times
    names = [f"S{number:03}" for number in range(stations)]
    rng, season = np.random.default_rng(seed), np.cos(times.dt.ordinal_day().to_numpy() / 58.1)
    shared, parts = rng.normal(size=len(times)), []
    for name in names:
        for variable in variables:
            noise = shared + rng.normal(size=len(times))
            values = 12 - 9 * season + noise if variable == "tmean" else np.maximum(noise + season, 0)
            parts.append(
                pl.DataFrame({"station": name, "variable": variable, "time": times, "value": values.round(1)})
            )
    return pl.concat(parts).sort("time", maintain_order=True)


def messages(table, monthly=False):
    """Written with the standard library, not with the encoder under test."""
    return [
        message(station, time.isoformat()[: 7 if monthly else None], value, variable)
        for station, variable, time, value in table.rows()
    ]


def stored(store, freq):
    """The derived table as it stands, without catching up."""
    return Snapshot.of(Store(store)).values(freq).select(*KEY, "value").sort(KEY).collect()


def assert_values_as_read(store, table, freqs=("daily", "monthly"), **options):
    for freq in freqs:
        assert_frame_equal(stored(store, freq), read(table, freq=freq, **options).table, check_exact=True)


def assert_same_forecasts(ours, theirs, tolerance=1e-9):
    ours, theirs = (table.select(*KEY, *NUMBERS).sort(KEY) for table in (ours, theirs))
    assert ours["mean"].is_not_null().any()
    assert_frame_equal(ours, theirs, rel_tol=tolerance, abs_tol=tolerance, check_dtypes=False)

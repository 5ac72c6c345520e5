"""Tables as datasets and files under the Climate and Forecast conventions."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import xarray as xr

from stationcast.core.errors import InputError
from stationcast.core.variables import describe
from stationcast.readers.record import MAX_CELLS

_AXES = ("station", "variable", "model", "origin", "lead")
_UDUNITS = {"hours": "h", "m/s": "m s-1"}
_METHODS = {"sum": "time: sum", "mean": "time: mean", "min": "time: minimum", "max": "time: maximum"}
_NAMES = {"time": "time", "origin": "forecast_reference_time"}


def dataset(table: pl.DataFrame) -> xr.Dataset:
    """Each column as an array over the columns that tell rows apart. Absent rows are NaN or empty text."""
    table = table.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    axes = [name for name in _AXES if name in table.columns and not table[name].has_nulls()]
    spare = [
        c.name for c in table if c.dtype in (pl.Date, pl.String) and c.name not in axes and not c.has_nulls()
    ]
    for name in sorted(spare, key=lambda name: name != "time"):
        if axes and table.select(axes).n_unique() == len(table):
            break
        axes.append(name)
    labels = {name: table[name].unique().sort() for name in axes}
    shape = tuple(map(len, labels.values()))
    if not axes or table.select(axes).n_unique() < len(table) or math.prod(shape) > 100 * len(table) + 10**6:
        return _described(xr.Dataset({_safe(column.name): ("row", _array(column)) for column in table}))
    cells = tuple(labels[name].search_sorted(table[name]).to_numpy() for name in axes)
    found = xr.Dataset(coords={name: _array(column) for name, column in labels.items()})
    for column in table.drop(axes):
        if (
            column.name == "time"
            and {"origin", "lead"} <= set(axes)
            and _follows(table, "time", "origin", "lead")
        ):
            at = [axes.index("origin"), axes.index("lead")]
            found.coords["time"] = (
                ("origin", "lead"),
                _dense(column, [shape[i] for i in at], [cells[i] for i in at]),
            )
        else:
            found[_safe(column.name)] = (axes, _dense(column, shape, cells))
    if "variable" in axes:
        units = [describe(name).units for name in labels["variable"]]
        found.coords["variable_units"] = ("variable", np.array([_UDUNITS.get(u, u) for u in units], object))
    return _described(found)


def time_series(table: pl.DataFrame, positions: pl.DataFrame, monthly: bool) -> xr.Dataset:
    """Observations as one array [station, time] for each variable, on an unbroken calendar."""
    every = "1mo" if monthly else "1d"
    span = pl.date_range(pl.col("time").min(), pl.col("time").max(), every)
    times = table.select(span).to_series()
    stations = positions["station"]
    shape = (len(stations), len(times))
    if math.prod(shape) * table["variable"].n_unique() > MAX_CELLS:
        raise InputError(f"As arrays, this passes the limit of {MAX_CELLS:,} cells. Write Parquet or CSV.")
    found = xr.Dataset(
        coords={"station": _array(stations), "time": _array(times)}, attrs={"featureType": "timeSeries"}
    )
    found["time_bounds"] = (
        ("time", "bounds"),
        np.stack([_array(times), _array(times.dt.offset_by(every))], 1),
    )
    found = found.set_coords("time_bounds")
    found["time"].attrs["bounds"] = "time_bounds"
    for column, name, units in (("lat", "latitude", "degrees_north"), ("lon", "longitude", "degrees_east")):
        if positions[column].count():
            found.coords[column] = (
                "station",
                _array(positions[column]),
                {"standard_name": name, "units": units},
            )
    for (name,), part in table.sort("variable").partition_by("variable", as_dict=True).items():
        about = describe(str(name))
        method = _METHODS[about.aggregation]
        if side := {"tmin": "minimum", "tmax": "maximum"}.get(about.name):
            method = f"time: {side} within days time: mean over days" if monthly else f"time: {side}"
        attributes = {
            "long_name": about.title,
            "standard_name": about.standard_name,
            "units": _UDUNITS.get(about.units, about.units),
            "cell_methods": method,
            "stationcast_variable": about.name,
        }
        cells = (stations.search_sorted(part["station"]), times.search_sorted(part["time"]))
        safe = _safe(about.name)
        while safe in found.variables or safe in found.dims:
            safe += "_"
        values = _dense(part["value"], shape, [cell.to_numpy() for cell in cells])
        found[safe] = (("station", "time"), values, {key: text for key, text in attributes.items() if text})
    return _described(found)


def save(found: xr.Dataset, path: Path) -> None:
    found = found.copy()
    for array in found.variables.values():
        if (
            array.dtype.kind == "M"
            and (array.values == array.values.astype("datetime64[D]"))[~np.isnat(array.values)].all()
        ):
            array.encoding = {
                "units": "days since 1970-01-01",
                "calendar": "proleptic_gregorian",
                "dtype": "float64",
            }
            if not np.isnat(array.values).any():
                array.encoding["_FillValue"] = None
        elif array.dtype.kind == "f" and array.ndim > 1:
            array.encoding = {"zlib": True, "complevel": 1}
    if "time_bounds" in found.coords:
        found = found.reset_coords("time_bounds")
    found.to_netcdf(path, engine="netcdf4")


def _described(found: xr.Dataset) -> xr.Dataset:
    found.attrs |= {"Conventions": "CF-1.11", "source": "stationcast"}
    for name in _NAMES.keys() & found.coords.keys():
        found[name].attrs["standard_name"] = _NAMES[name]
    if "station" in found.coords:
        found["station"].attrs["cf_role"] = "timeseries_id"
    return found


def _follows(table: pl.DataFrame, column: str, *keys: str) -> bool:
    return table.select(column, *keys).n_unique() == table.select(keys).n_unique()


def _safe(name: str) -> str:
    return re.sub(r"^(?![A-Za-z])", "v", re.sub(r"[^A-Za-z0-9_]", "_", name))[:200]


def _array(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
        return column.to_numpy().astype("datetime64[s]")
    if column.dtype == pl.Boolean or column.dtype.is_numeric():
        return (column.cast(pl.Float64) if column.has_nulls() else column).to_numpy(writable=True)
    return column.cast(pl.String).fill_null("").to_numpy()


def _dense(column: pl.Series, shape: Sequence[int], cells: Sequence[np.ndarray]) -> np.ndarray:
    values = _array(column)
    kind = values.dtype.kind
    if kind in "iub" and len(values) < math.prod(shape):
        values, kind = values.astype(float), "f"
    found = np.full(shape, {"f": np.nan, "M": np.datetime64("NaT", "s"), "O": ""}.get(kind, 0), values.dtype)
    found[tuple(cells)] = values
    return found

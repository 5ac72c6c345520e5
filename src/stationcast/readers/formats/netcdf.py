"""CF NetCDF files and xarray objects: stations, or chosen points of a grid."""

import re
from dataclasses import replace
from threading import Lock

import numpy as np
import polars as pl
import xarray as xr

from stationcast.core.errors import AmbiguousInputError, InputError, NoTableError
from stationcast.core.variables import VARIABLES
from stationcast.readers import clocks, headings, positions
from stationcast.readers.aggregate import by_step
from stationcast.readers.notes import Log
from stationcast.readers.options import Options
from stationcast.readers.record import DAY, Key, Record
from stationcast.readers.table import dates, numbers
from stationcast.readers.table.layout import tidy

MAX_VALUES = 200_000_000
_STANDARD = {
    "precipitation_flux": "precip",
    "precipitation_amount": "precip",
    "lwe_precipitation_rate": "precip",
}
_STANDARD |= {one.standard_name: name for name, one in reversed(VARIABLES.items())}
_LIBRARY = Lock()  # the NetCDF library is not safe in threads


def read_file(data: bytes, station: str, options: Options, log: Log) -> list[Record]:
    with _LIBRARY:
        try:
            coder = xr.coders.CFDatetimeCoder(time_unit="us")
            with xr.open_dataset(
                data,
                engine="netcdf4",
                decode_times=coder,
                decode_timedelta=False,
                create_default_indexes=False,
            ) as found:
                return read(found, station, options, log)
        except InputError:
            raise
        except (OSError, ValueError, RuntimeError, OverflowError) as error:
            raise InputError(f"it is not sound CF NetCDF: {str(error)[:200]}") from None


def read(found: xr.Dataset | xr.DataArray, station: str, options: Options, log: Log) -> list[Record]:
    if isinstance(found, xr.DataArray):
        found = found.to_dataset(name=found.name or "value")
    if "variable" in found.dims and "value" in found:  # a long table, as pandas' to_xarray gives it
        cube, labels = found["value"], found["variable"].values
        found = xr.Dataset({str(name): cube.isel(variable=at, drop=True) for at, name in enumerate(labels)})
    log.form, log.clock = "CF NetCDF", options.timezone or "UTC"
    time = _time(found)
    found = _at_points(found, options)
    arrays = [
        array
        for name, array in found.data_vars.items()
        if array.dtype.kind in "fiu"
        and set(time.dims) <= set(array.dims)
        and not {"flag_values", "flag_masks", "instance_dimension"} & set(array.attrs)
        and not re.search(r"(^|_)(bnds|bounds)$", str(name))
    ]
    if not arrays:
        raise NoTableError("it has no numbers that change with time.")
    if sum(array.size for array in arrays) > MAX_VALUES:
        raise InputError(
            f"it passes the limit of {MAX_VALUES:,} values. Cut it to fewer stations or variables."
        )
    clock, valid = _instants(time, log)
    records: dict[str, Record] = {}
    for array in arrays:
        name = _variable(array, options, alone=len(arrays) == 1)
        name = str(array.name) if name in records else name
        names, series = _stations(found, array, time, station, log)
        unit = str(array.attrs.get("units", "")) if name in VARIABLES else ""
        if unit == "m" and str(array.attrs.get("GRIB_stepType")).startswith("avg"):
            unit = "m/day"  # ERA5's monthly means are of daily totals
        values = numbers.doubles(pl.Series(array.to_numpy().ravel())).to_numpy()
        when, real, series = (one.set_dims(array.sizes).values.ravel() for one in (clock, valid, series))
        values = np.where(real, values, np.nan)
        records[name] = Record.build(
            [Key(one, name, unit) for one in names], series, when, values, "subdaily"
        )
    record = Record.concat(list(records.values()))
    parts = by_step(record)
    if options.timezone:
        parts = [
            replace(p, offset=clocks.offsets(p.time, options.timezone)) if p.step == "subdaily" else p
            for p in parts
        ]
    if _calendar(time) == "360_day" and any(part.step != "monthly" for part in parts):
        raise InputError("days of a 360-day calendar are not real days. Give its monthly values.")
    return parts


def _time(found: xr.Dataset) -> xr.Variable:
    """The time, taken in the middle of its bounds if it has any: some files stamp a period's end."""
    for name in sorted(found.variables, key=lambda name: (name != "time", name not in found.coords)):
        time = found.variables[name]
        if time.size > MAX_VALUES or not time.ndim or not (time.dtype.kind == "M" or _calendar(time)):
            continue
        bounds = found.variables.get(time.attrs.get("bounds") or time.encoding.get("bounds"))
        if bounds is not None and bounds.dtype == time.dtype and bounds.shape == (*time.shape, 2):
            start, end = bounds.values[..., 0], bounds.values[..., 1]
            return xr.Variable(time.dims, start + (end - start) / 2)
        return time
    raise NoTableError("it has no time axis with units such as 'days since 1970-01-01'.")


def _calendar(time: xr.Variable) -> str:
    return getattr(time.values.flat[0], "calendar", "") if time.dtype == object and time.size else ""


def _instants(time: xr.Variable, log: Log) -> tuple[xr.Variable, xr.Variable]:
    """Microseconds since 1970, with the dates as the file's own calendar writes them, and which are real."""
    stamps = time.values.ravel()
    if time.dtype.kind == "M":
        clock, valid = stamps.astype("datetime64[us]").astype(np.int64), ~np.isnat(stamps)
    else:
        year, month, day, second = np.array(
            [(t.year, t.month, t.day, t.hour * 3600 + t.minute * 60 + t.second) for t in stamps]
        ).T
        days = dates.from_parts(year, month, np.minimum(day, 28) if _calendar(time) == "360_day" else day)
        clock, valid = days.values.astype(np.int64) * DAY + second * 10**6, days.valid
        if _calendar(time) == "noleap":
            log.notes.append("The calendar has no 29 February, so that day is missing in leap years.")
    return xr.Variable(time.dims, clock.reshape(time.shape)), xr.Variable(
        time.dims, valid.reshape(time.shape)
    )


def _variable(array: xr.DataArray, options: Options, *, alone: bool) -> str:
    about = array.attrs
    if own := about.get("stationcast_variable"):
        return str(own)
    if alone and options.variable:
        return headings.canonical(options.variable)
    said = headings.variable(str(array.name)) or headings.variable(str(about.get("long_name", "")))
    name = said.variable if said else _STANDARD.get(str(about.get("standard_name")))
    if name == "tmean" and (side := re.search(r"time: (min|max)imum", str(about.get("cell_methods")))):
        return f"t{side[1]}"
    if not name and array.name == "value":
        message = "nothing says which variable the values are. Name the array, or pass --variable."
        raise AmbiguousInputError(message, "variable", tuple(VARIABLES))
    return name or str(array.name)


def _axis(found: xr.Dataset, role: str) -> xr.Variable | None:
    named = (
        variable
        for name, variable in found.variables.items()
        if role in (headings.role(str(name)), headings.role(str(variable.attrs.get("standard_name"))))
    )
    return next((variable for variable in named if variable.dtype.kind in "fiu"), None)


def _at_points(found: xr.Dataset, options: Options) -> xr.Dataset:
    """A grid as the cells nearest to the chosen points. Stations are left as they are."""
    lat, lon = _axis(found, "lat"), _axis(found, "lon")
    if lat is None or lon is None or len({*lat.dims, *lon.dims}) < 2:
        return found
    sizes = {**lat.sizes, **lon.sizes}
    if np.prod(list(sizes.values()), dtype=float) > MAX_VALUES / 4:
        raise InputError("its grid is too large to search. Cut it to your region first.")
    lats, lons = (axis.set_dims(sizes).values.ravel() for axis in (lat, lon))
    points = positions.parse_all(options.points)
    if not points and len(lats) > 1:
        message = f"it is a grid of {len(lats):,} cells. Choose places with --point LAT,LON."
        raise AmbiguousInputError(message, "points")
    cells = []
    for point in points or [(lats[0], lons[0])]:
        away = positions.kilometres(lats, lons, point)
        cell = int(np.nanargmin(away))
        spacing = np.sort(positions.kilometres(lats, lons, (lats[cell], lons[cell])))[:4].max()
        if away[cell] > max(spacing, 1) and len(lats) > 1:
            raise InputError(
                f"the point {point[0]:g},{point[1]:g} lies {away[cell]:,.0f} km outside its grid."
            )
        cells.append(cell)
    places = np.unravel_index(np.unique(cells), tuple(sizes.values()))
    return found.isel({dim: xr.Variable("point", at) for dim, at in zip(sizes, places, strict=True)})


def _stations(
    found: xr.Dataset, array: xr.DataArray, time: xr.Variable, default: str, log: Log
) -> tuple[list[str], xr.Variable]:
    """The stations' names, and each value's station."""
    others = [dim for dim in array.dims if dim not in time.dims or (time.ndim > 1 and dim == time.dims[0])]
    long = [dim for dim in others if array.sizes[dim] > 1]
    if len(long) > 1:
        raise InputError(
            f"{array.name} runs along {' and '.join(map(str, long))}. Select one level or member first."
        )
    labelled = [
        dim
        for dim in others
        if any(v.dims == (dim,) and v.dtype.kind in "OSU" for v in found.variables.values())
    ]
    dim = next(iter(long or labelled or others), None)
    series = xr.Variable((), 0) if dim is None else xr.Variable(dim, np.arange(array.sizes[dim]))
    for variable in found.variables.values():  # CF's two ragged layouts
        if variable.attrs.get("sample_dimension") in array.dims:
            dim, counts = variable.dims[0], variable.values.astype(int)
            series = xr.Variable(
                variable.attrs["sample_dimension"], np.repeat(np.arange(len(counts)), counts)
            )
        elif "instance_dimension" in variable.attrs and variable.dims[0] in array.dims:
            dim, series = variable.attrs["instance_dimension"], variable.astype(int)
    along = {
        name: v
        for name, v in found.variables.items()
        if v.dims in ((dim,), ()) and (v.ndim or found.sizes.get(dim, 1) == 1)
    }
    ids = [v for v in along.values() if v.attrs.get("cf_role") == "timeseries_id"]
    ids += [v for name, v in along.items() if headings.role(str(name)) in ("station", "name", "id")]
    ids += [v for v in along.values() if v.dtype.kind in "OSU" and v.ndim]
    lat, lon = (_axis(xr.Dataset(along), role) for role in ("lat", "lon"))
    where = (
        []
        if lat is None or lon is None
        else list(zip(lat.values.ravel().tolist(), lon.values.ravel().tolist(), strict=True))
    )
    if ids:
        labels = ids[0].values.ravel().tolist()
        names = [
            tidy(label.decode(errors="replace") if isinstance(label, bytes) else label) for label in labels
        ]
    elif where:
        names = [f"{north:g},{east:g}" for north, east in where]
    elif long:
        raise InputError(
            f"nothing names the stations along {dim!r}. Add a coordinate 'station', or select one."
        )
    else:
        names = [default]
    for name, (north, east) in zip(names, where, strict=False):
        if np.isfinite(north + east):
            log.positions[name] = (None, north, east)
    return names, series

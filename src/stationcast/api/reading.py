"""Reading station files and frames."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import resources
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from stationcast import store
from stationcast.api.result import Tabular
from stationcast.core.errors import require
from stationcast.core.panel import Panel
from stationcast.core.predictors import Predictors
from stationcast.readers import inputs, notes, steps
from stationcast.readers.notes import Positions
from stationcast.readers.options import Options
from stationcast.readers.record import Record
from stationcast.readers.sources import Source


@dataclass(frozen=True, eq=False, repr=False)
class Observations(Tabular):
    """Clean daily or monthly values. `notes` say what was read, in which units, and what was left out."""

    record: Record
    notes: list[str]
    places: Positions = field(default_factory=dict)
    files: tuple[Path | Source, ...] = ()

    @cached_property
    def table(self) -> pl.DataFrame:  # type: ignore[override]
        """station, variable, time (the period's first day) and value. A gap has no row."""
        return self.record.to_table()

    @cached_property
    def panel(self) -> Panel:
        return self.record.to_panel()

    @cached_property
    def positions(self) -> pl.DataFrame:
        """station, name, lat and lon, which are null where the input does not give them."""
        stations = dict.fromkeys(key.station for key in self.record.keys)
        rows = [(station, *self.places.get(station, (None, None, None))) for station in stations]
        schema = {"station": pl.String, "name": pl.String, "lat": pl.Float64, "lon": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def inputs(self) -> dict[str, str]:
        """The SHA-256 of each file, as it is when first asked for."""
        digests = {}
        for file in self.files:
            name, content = (
                (file.name, BytesIO(file.data)) if isinstance(file, Source) else (file, file.open("rb"))
            )
            with content:
                digests[str(name)] = hashlib.file_digest(content, "sha256").hexdigest()
        return digests

    def to_xarray(self) -> Any:
        """A CF dataset with one array [station, time] for each variable."""
        require("netcdf", "to_xarray")
        from stationcast.readers.formats.cf import time_series

        return time_series(self.table, self.positions, self.record.step == "monthly")

    def plot(self) -> Any:
        """An Altair chart of the series."""
        from stationcast.report.charts import records

        return records.observations(self.panel)

    def __repr__(self) -> str:
        return f"<Observations {notes.of_record(self.record)}>"


def read(source: Any, *, freq: str | None = None, **options: Any) -> Observations:
    """Read station records into one clean table.

    `source` is a file, folder or archive, a pandas, Polars or xarray object, earlier `Observations`, or a
    list of these. The format is recognised from the content. Input that could be read in two ways raises
    `AmbiguousInputError`, which names the option that settles it.

    Args:
        freq: 'monthly' or 'daily'. By default the input's own step; sub-daily readings become daily.
        variables: Only these. Extremes, and tmean as the midpoint of tmin and tmax, are derived if listed.
        variable: What a table with no such label holds.
        units: 'metric', 'us' or 'tenths' for values without a unit; or units that replace the file's, as
            'degF,inch' or {'tmax': 'degF'}.
        station: The station of inputs that name none. By default the file's name.
        columns: What columns hold, as {'time': 'Datum', 'tmax': 'Hi'}.
        sheet: Only this sheet of a workbook.
        missing: More texts or numbers that mean missing.
        date_order: 'dmy', 'mdy' or 'ymd'.
        decimal: 'point' or 'comma'.
        timezone: The station's clock, such as 'Europe/Berlin'.
        day_start: The hour at which a day of sub-daily readings begins; negative for the evening before.
        duplicates: 'first' or 'last': which of two different values for one time to keep.
        points: The (lat, lon) pairs to take from a grid.
    """
    chosen = Options(freq=freq, **options)
    if isinstance(source, Observations) and freq in (None, source.record.step) and not chosen.variables:
        return source
    given = [_stored(one, chosen) if store.is_store(one) else one for one in inputs.several(source)]
    earlier = [one for one in given if isinstance(one, Observations)]
    found = inputs.gather([one for one in given if not isinstance(one, Observations)], chosen)
    record, remarks = steps.combine([one.record for one in earlier] + found.records, chosen, found.clock)
    return Observations(
        record,
        [note for one in earlier for note in one.notes[:-1]]
        + found.notes
        + remarks
        + [notes.of_record(record)],
        {station: at for one in earlier for station, at in one.places.items()} | found.positions,
        (*(file for one in earlier for file in one.files), *found.files),
    )


def readings(source: Any, **options: Any) -> pl.DataFrame:
    """Clean readings at their own step, before any aggregation. It takes what `read` takes.

    The columns are station, variable, time (the station's clock; midnight of the first day for a day or a
    month), offset (the seconds by which that clock is ahead of UTC, null where unknown), value and step
    ('subdaily', 'daily' or 'monthly').
    """
    chosen = Options(**options)
    records = steps.united(inputs.gather(inputs.several(source), chosen).records, chosen, Counter())
    return pl.concat(_timed(steps.selected(record, chosen)) for record in records)


def example() -> Observations:
    """NOAA's daily temperatures at Clemson, South Carolina, 1930-2020, which are in the public domain."""
    data = resources.files("stationcast.readers").joinpath("data/clemson.csv.gz").read_bytes()
    found = read(Source("clemson.csv.gz", data), station="Clemson", variables="tmean,tmin,tmax")
    credit = "Example: Clemson, South Carolina, station USC00381770 of NOAA's GHCN-Daily (public domain)."
    return replace(found, notes=[credit, *found.notes[1:]])


def read_predictors(sources: Any, delay: int | None = None) -> Predictors:
    """Read climate indices, any table of series, or outside forecasts with an issue date.

    A value counts as known `delay` months after its period ends: by default 1 for a published index and 0
    for any other series. A centred index, such as ONI, is always held back by its later months as well.
    """
    from stationcast.readers.predictors import series

    return sources if isinstance(sources, Predictors) else series.gather(inputs.several(sources), delay)


def _stored(location: Any, options: Options) -> Observations:
    return Observations(store.read_store(location, options), [f"Read the store {location}.", ""])


def _timed(record: Record) -> pl.DataFrame:
    table = record.to_table()
    if record.step == "subdaily":
        time, offset = (
            pl.Series(record.clock),
            pl.lit(None) if record.offset is None else pl.Series(record.offset // 10**6),
        )
    else:
        time, offset = table["time"], pl.lit(None)
    return table.select(
        "station",
        "variable",
        time=time.cast(pl.Datetime("us")),
        offset=offset.cast(pl.Int32),
        value="value",
        step=pl.lit(record.step),
    )

"""Reads everything that the user gave, on all cores."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from stationcast.core.errors import InputError, NoTableError, NoValuesError
from stationcast.core.parallel import pmap
from stationcast.readers import notes, sources
from stationcast.readers.aggregate import by_step_together
from stationcast.readers.formats import dispatch
from stationcast.readers.notes import Log, Positions
from stationcast.readers.options import Options
from stationcast.readers.record import Record
from stationcast.readers.sources import Source
from stationcast.readers.table import sheets


@dataclass(frozen=True)
class Found:
    records: list[Record]
    notes: list[str]
    positions: Positions
    files: list[Path | Source]
    clock: str


def several(source: Any) -> list[Any]:
    """One source or a list of them, as a list."""
    given = list(source) if isinstance(source, list | tuple) else [source]
    if not given:
        raise InputError("No input was given. Name a station's file.")
    return given


def gather(given: list[Any], options: Options) -> Found:
    """The clean records of paths, frames and datasets."""
    items = expand(given)
    records: list[Record] = []
    logs: dict[str, Log] = {}
    for results in pmap(partial(_read, options=options), items, threads=True):
        for name, found, log in results:
            records += found
            logs[name if name not in logs else f"{name} ({len(logs) + 1})"] = log
    account = notes.of_files(logs)
    if given and not records:
        raise NoValuesError(" ".join(["No usable value was found.", *account]))
    return Found(
        by_step_together(records),
        account,
        {station: at for log in logs.values() for station, at in log.positions.items()},
        [item[0] for item in items if isinstance(item[0], Path | Source)],
        " and ".join(sorted({log.clock for log in logs.values() if log.clock})),
    )


def expand(given: list[Any]) -> list[tuple[Any, bool]]:
    """Folders as their files, each with whether the user named it."""
    items: list[tuple[Any, bool]] = []
    for one in given:
        if isinstance(one, str | os.PathLike):
            path = Path(one).expanduser()
            items += [(file, file == path) for file in sources.files(path)]
        else:
            items.append((one, True))
    return items


def opened(item: Path | Source, chosen: bool) -> Iterator[Source]:
    return sources.unpack(Source(str(item), item.read_bytes(), chosen) if isinstance(item, Path) else item)


def to_frame(table: Any) -> pl.DataFrame:
    """A Polars, pandas or Arrow table as a Polars frame. A pandas index becomes columns."""
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if isinstance(table, pl.DataFrame):
        return table
    if type(table).__module__.startswith("pandas"):
        return _from_pandas(table)
    if hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table)
    raise InputError(
        f"Cannot read a {type(table).__name__}. Give a path, or a pandas, Polars or xarray object."
    )


def _from_pandas(table: Any) -> pl.DataFrame:
    import pandas as pd

    if isinstance(table, pd.Series):
        table = table.to_frame("value" if table.name is None else table.name)
    named = [(name, table.iloc[:, at]) for at, name in enumerate(table.columns)]
    for level, name in enumerate(table.index.names):
        labels = table.index.get_level_values(level)
        if (
            name is None
            and labels.dtype.kind in "iu"
            and not (len(labels) and 1600 < labels.min() <= labels.max() < 2200)
        ):
            continue
        if name not in table.columns:
            named.insert(
                level,
                (name or ("year" if labels.dtype.kind in "iu" else f"level {level}"), labels.to_series()),
            )
    columns = []
    for name, cells in named:
        if isinstance(cells.dtype, pd.DatetimeTZDtype):
            # With its offsets, as text, any zone that pandas knows keeps its days.
            cells = cells.dt.strftime("%Y-%m-%d %H:%M:%S.%f%z")
        if cells.dtype.kind == "M":
            columns.append(pl.Series(str(name), cells.to_numpy("datetime64[us]")))
        elif cells.dtype.kind in "iuf":
            plain = cells.to_numpy(float, na_value=float("nan")) if cells.hasnans else cells.to_numpy()
            columns.append(pl.Series(str(name), plain, nan_to_null=True))
        else:
            places, labels = pd.factorize(cells)
            texts = pl.Series(str(name), [*map(str, labels), None], pl.String)
            columns.append(texts.gather(places % len(texts)))
    if len({column.name for column in columns}) < len(columns):
        raise InputError("Two columns of the frame have the same name. Rename one.")
    return pl.DataFrame(columns)


def _read(item: tuple[Any, bool], options: Options) -> list[tuple[str, list[Record], Log]]:
    given, chosen = item
    if not isinstance(given, Path | Source):
        log, station = Log(), options.station or "station"
        if type(given).__module__.startswith("xarray"):
            from stationcast.readers.formats import netcdf

            return [
                ("the dataset", dispatch.finish(netcdf.read(given, station, options, log), options, log), log)
            ]
        return [
            (
                "the frame",
                dispatch.read_sheet(sheets.from_frame(to_frame(given)), station, [], options, log),
                log,
            )
        ]
    if isinstance(given, Path):
        log = Log()
        with suppress(NoTableError), dispatch.naming(str(given)):
            if (records := dispatch.read_large(given, options, log)) is not None:
                return [(str(given), records, log)]
    results = []
    for source in opened(given, chosen):
        log = Log()
        try:
            with dispatch.naming(source.name):
                records = dispatch.read_source(source, options, log)
        except NoTableError:
            if source.chosen:
                raise
            records, log = [], Log(form="")
        results.append((source.name, records, log))
    return results

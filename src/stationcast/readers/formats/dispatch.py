"""Recognises a file from its content, and gives its clean records."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from stationcast.core.errors import InputError, NoTableError, require
from stationcast.readers import headings, sources
from stationcast.readers.aggregate import by_step
from stationcast.readers.clean import check_first_year, clean, merged
from stationcast.readers.derived import with_midpoint
from stationcast.readers.formats import cma, cpt, ghcn, services
from stationcast.readers.formats.service import Service
from stationcast.readers.notes import Log
from stationcast.readers.options import Options
from stationcast.readers.record import Record
from stationcast.readers.sources import Source
from stationcast.readers.table import excel, sheets
from stationcast.readers.table.layout import melt
from stationcast.readers.table.roles import describe
from stationcast.readers.table.sheets import Sheet

_NETCDF = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
# Text formats that are not one table under a header, each with a pattern that its first lines match.
_TEXT_FORMATS: tuple[tuple[re.Pattern[bytes], Callable[[Source, Options, Log], Record]], ...] = (
    (ghcn.DLY, ghcn.read_dly),
    (ghcn.DAT, ghcn.read_dat),
    (ghcn.CSV, ghcn.read_csv),
    (cma.PATTERN, cma.read),
    (cpt.PATTERN, cpt.read),
)


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put the file's or sheet's name before the message of any bad input."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise


def read_large(path: Path, options: Options, log: Log) -> list[Record] | None:
    """The records of a large, tidy text table, which is never copied into memory. None for any other file."""
    if path.stat().st_size < 2 * sheets.HEAD_BYTES:
        return None
    with path.open("rb") as file:
        start = file.read(sheets.HEAD_BYTES)
    if not start.isascii() or any(pattern.search(start[:4000]) for pattern, _ in _TEXT_FORMATS):
        return None
    sheet = sheets.from_large(start, path)
    return read_sheet(sheet, options.station or path.stem, [path.stem], options, log) if sheet else None


def read_source(source: Source, options: Options, log: Log) -> list[Record]:
    """The clean records of one unpacked file: one for each step that its series have."""
    station = options.station or source.stem
    if source.data.startswith(b"PAR1"):
        return read_sheet(parquet(source.data), station, [source.stem], options, log)
    if source.data.startswith(_NETCDF):
        require("netcdf", "Reading NetCDF")
        from stationcast.readers.formats import netcdf

        return finish(netcdf.read_file(source.data, station, options, log), options, log)
    if source.data.startswith(excel.MAGIC):
        return _read_workbook(source, options, log)
    text = sources.utf8(source.data)
    for pattern, reader in _TEXT_FORMATS:
        if pattern.search(text[:4000]):
            return finish([reader(replace(source, data=text), options, log)], options, log)
    return read_sheet(sheets.from_text(text), station, [source.stem], options, log)


def first_sheet(source: Source) -> Sheet:
    """The table of a Parquet or text file, or the first of a workbook."""
    if source.data.startswith(b"PAR1"):
        return parquet(source.data)
    if source.data.startswith(excel.MAGIC):
        return next(iter(_worksheets(source, None).values()))
    return sheets.from_text(sources.utf8(source.data))


def _worksheets(source: Source, only: str | None) -> dict[str, Sheet]:
    found, refusal = {}, NoTableError("it is empty.")
    for name, cells in excel.worksheets(source.data, only):
        try:
            with naming(f"sheet {name!r}"):
                found[name] = sheets.from_cells(cells)
        except NoTableError as error:
            refusal = error
    if not found:
        raise refusal
    return found


def _read_workbook(source: Source, options: Options, log: Log) -> list[Record]:
    """Every sheet that holds a table. Among several, a sheet's name may be its station, variable or year."""
    found = {}
    held = _worksheets(source, options.sheet)
    for name, sheet in held.items():
        year = re.fullmatch(r"(1[6-9]|20)\d\d", name.strip())
        if year and sheet.find("year") is None and any(map(headings.month, sheet.header)):
            column = pl.repeat(year[0], len(sheet.lines), eager=True)
            sheet = replace(sheet, header=[*sheet.header, "year"], columns=[*sheet.columns, column])
        try:
            with naming(f"sheet {name!r}"):
                found[name] = read_sheet(
                    sheet, options.station or source.stem, [name, source.stem], options, log
                )
        except NoTableError as error:
            refusal = error
            log.notes.append(f"Passed over the sheet {name!r}, without dated values.")
        except InputError as error:
            error.args = (f"{error}{' Or read one sheet only, with --sheet.' * (len(held) > 1)}",)
            raise
    if not found:
        raise refusal
    records = []
    for name, parts in found.items():
        # A sheet that is named for a variable or a time is one part of the file's station.
        place = not (headings.variable(name) or re.fullmatch(r"[\d\W]*(1[6-9]|20)\d\d[\d\W]*", name))
        if place and len(found) > 1 and not options.station:
            station = {source.stem: name.strip()}
            parts = [
                replace(p, keys=[k._replace(station=station.get(k.station, k.station)) for k in p.keys])
                for p in parts
            ]
        records += [Record.concat([part]) for part in parts]
    return records


def service_of(sheet: Sheet, options: Options) -> Service | None:
    return None if options.columns else services.recognise(sheet)


def parquet(data: bytes) -> Sheet:
    try:
        return sheets.from_frame(pl.read_parquet(io.BytesIO(data)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"it is not sound Parquet ({error}). Write it again.") from None


def read_sheet(sheet: Sheet, station: str, names: list[str], options: Options, log: Log) -> list[Record]:
    if service := service_of(sheet, options):
        record = service.read(sheet, station, options, log)
    else:
        log.own_layout = sheet.header == ["station", "variable", "time", "value"]
        record = melt(sheet, describe(sheet, station, names, options, log), options, log)
        check_first_year(record)
    return finish(by_step(record), options, log)


def finish(records: list[Record], options: Options, log: Log) -> list[Record]:
    records = [
        merged(clean(record, options, log), options.duplicates, log) for record in records if len(record)
    ]
    return [with_midpoint(record) if log.midpoint else record for record in records if len(record)]

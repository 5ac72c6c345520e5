"""Recognises a file from its content, and gives its clean records."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from stationcast.core.errors import InputError
from stationcast.readers import ghcn, services, sheets, sources, tables
from stationcast.readers.aggregate import by_step
from stationcast.readers.clean import clean, merged
from stationcast.readers.derived import with_midpoint
from stationcast.readers.layout import melt
from stationcast.readers.options import Log, Options
from stationcast.readers.record import Record
from stationcast.readers.sheets import Sheet
from stationcast.readers.sources import Source

# Text formats that are not one table under a header, each with a pattern that its first lines match.
_TEXT_FORMATS: tuple[tuple[re.Pattern[bytes], Callable[[bytes, Options, Log], Record]], ...] = (
    (ghcn.DLY, ghcn.read_dly),
    (ghcn.DAT, ghcn.read_dat),
    (ghcn.CSV, ghcn.read_csv),
)


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put the file's or sheet's name before the message of any bad input."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise


def read_source(source: Source, options: Options, log: Log) -> list[Record]:
    """The clean records of one unpacked file: one for each step that its series have."""
    station = options.station or source.stem
    if source.data.startswith(b"PAR1"):
        return read_sheet(parquet(source.data), station, [source.stem], options, log)
    text = sources.utf8(source.data)
    for pattern, reader in _TEXT_FORMATS:
        if pattern.search(text[:4000]):
            return finish([reader(text, options, log)], options, log)
    return read_sheet(sheets.from_text(text), station, [source.stem], options, log)


def parquet(data: bytes) -> Sheet:
    try:
        return sheets.from_frame(pl.read_parquet(io.BytesIO(data)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"it is not sound Parquet ({error}). Write it again.") from None


def read_sheet(sheet: Sheet, station: str, names: list[str], options: Options, log: Log) -> list[Record]:
    if not options.columns and (service := services.recognise(sheet)):
        record = services.read(service, sheet, station, options, log)
    else:
        record = melt(sheet, tables.describe(sheet, station, names, options, log), options, log)
    return finish(by_step(record), options, log)


def finish(records: list[Record], options: Options, log: Log) -> list[Record]:
    records = [
        merged(clean(record, options, log), options.duplicates, log) for record in records if len(record)
    ]
    return [with_midpoint(record) if log.midpoint else record for record in records if len(record)]

"""Station files of IRI's Climate Predictability Tool, version 10."""

import re

import polars as pl

from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.core.variables import VARIABLES
from stationcast.readers import headings
from stationcast.readers.notes import Log
from stationcast.readers.options import Options
from stationcast.readers.positions import degrees
from stationcast.readers.record import Record
from stationcast.readers.sources import Source
from stationcast.readers.table import sheets
from stationcast.readers.table.layout import Column, Layout, melt, without

PATTERN = re.compile(rb"xmlns:cpt=")
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"([^\t\n]*)"(?![^\t\r\n])')


def read(source: Source, options: Options, log: Log) -> Record:
    log.form = "a CPT station file"
    lines = _QUOTED_CELL.sub(r"\1", source.data.decode()).split("\n")
    starts = [number for number, line in enumerate(lines) if re.search(r"cpt:(field|row)=", line)]
    if not starts:
        raise InputError("it has no line with cpt:field= and cpt:row=, which CPT's version 10 format needs.")
    ends = [*starts[1:], len(lines)]
    return Record.concat([_field(lines[a:b], a + 1, options, log) for a, b in zip(starts, ends, strict=True)])


def _field(lines: list[str], first: int, options: Options, log: Log) -> Record:
    tags = {name: text.strip() for name, text in re.findall(r"cpt:(\w+)=([^,\t]*)", lines[0])}
    if tags.get("row") != "T":
        raise InputError(f"line {first}: this is a grid. Give CPT's station layout, or NetCDF with --point.")
    rows = [(n, line.rstrip("\r").split("\t")) for n, line in enumerate(lines[1:], first + 1) if line.strip()]
    stations = [cell.strip() for cell in rows[0][1] if cell.strip()] if rows else []
    if rows and not any(len(cells) > 1 for _, cells in rows):
        raise InputError("CPT's format has tabs between values, and this has none. Save it as tab-delimited.")
    about = {cells[0].strip(): cells[1:] for _, cells in rows[1:] if cells[0].startswith("cpt:")}
    rows = [(number, cells) for number, cells in rows[1:] if not cells[0].startswith("cpt:")]
    for number, cells in rows:
        if "/" in cells[0]:
            raise InputError(f"line {number}: {cells[0]!r} is a season. Export daily or monthly values.")
        if len("\t".join(cells).rstrip().split("\t")) != len(stations) + 1:
            raise InputError(
                f"line {number} does not have one value for each of the {len(stations)} stations."
            )
    said = headings.variable(options.variable or tags.get("field", ""))
    variable = said.variable if said else options.variable or tags.get("field")
    if not said and not options.variable and tags.get("col") == "station":
        message = (
            f"the field {tags.get('field')!r} is not a name that we know. Say what it is with --variable."
        )
        raise AmbiguousInputError(message, "variable", tuple(VARIABLES))
    for place, station in enumerate(stations):
        name, lat, lon = (
            "".join(about.get(f"cpt:{tag}", [])[place : place + 1]) for tag in ("Name", "Y", "X")
        )
        log.positions[station] = (name.strip() or None, degrees(lat), degrees(lon))
    columns = sheets.delimited("\n".join("\t".join(row) for _, row in rows).encode(), "\t", len(stations) + 1)
    sheet = sheets.Sheet(
        ["time", *stations], columns, pl.Series([number for number, _ in rows], dtype=pl.UInt32)
    )
    values = [
        Column(at, variable or "value", tags.get("units", ""), one) for at, one in enumerate(stations, 1)
    ]
    record = melt(sheet, Layout({"time": 0}, values, ""), options, log)
    code = pl.Series([tags.get("missing", "")]).cast(pl.Float64, strict=False)
    return without(record, tuple(code.drop_nulls()), log)

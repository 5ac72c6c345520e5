"""A weather service's table, read from a declaration of its columns, units, codes and flags."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import polars as pl

from stationcast.readers import headings
from stationcast.readers.aggregate import stamped
from stationcast.readers.notes import FLAGGED, Log
from stationcast.readers.options import Options
from stationcast.readers.record import Record
from stationcast.readers.table.layout import Column, Layout, melt, without
from stationcast.readers.table.sheets import Sheet

Flags = Callable[[Sheet, str], pl.Series | None]
"""Given a sheet and a column's heading, the rows that a rule applies to."""

_ROLES = ("time", "clock", "year", "month", "day", "doy", "hour", "minute", "station", "name", "lat", "lon")


@dataclass(frozen=True)
class Service:
    """A sheet is in this format if it has every heading of `needs`, one of `values`, and passes `test`.

    `values` maps a heading to 'variable unit'; the first heading found for a variable is used, and a unit
    in the file's heading replaces the one here. `roles` lists headings for the roles that their names do not
    give. `missing` are codes in the file's units. `void` finds the values that failed a check, and `zero`
    the traces. `prepare` reshapes the sheet, `place` names the station if no column does, and `finish`
    amends the record.
    """

    name: str
    needs: str
    values: dict[str, str]
    roles: dict[str, str] = field(default_factory=dict)
    missing: tuple[float, ...] = ()
    void: Flags | None = None
    zero: Flags | None = None
    midpoint: bool = False
    monthly: bool = False
    test: Callable[[Sheet], bool] = lambda sheet: True
    prepare: Callable[[Sheet], Sheet] = lambda sheet: sheet
    place: Callable[[Sheet, str, Log], str] = lambda sheet, default, log: default
    finish: Callable[[Record, Sheet, Options, Log], Record] = lambda record, sheet, options, log: record

    def fit(self, sheet: Sheet) -> int:
        """How many of the format's variables the sheet has; 0 if it is in another format."""
        if any(sheet.find(name) is None for name in self.needs.split(",")) or not self.test(sheet):
            return 0
        return len(self._columns(self.prepare(sheet)))

    def read(self, sheet: Sheet, station: str, options: Options, log: Log) -> Record:
        log.form, log.midpoint, log.has_codes = self.name, self.midpoint, True
        sheet = self.prepare(sheet)
        values, cells = self._columns(sheet), list(sheet.columns)
        for column in values:
            cells[column.at] = self._checked(sheet, column.at, log)
        layout = Layout(self._roles(sheet), values, options.station or self.place(sheet, station, log))
        record = melt(replace(sheet, columns=cells, excess=None), layout, options, log)
        record = without(record, self.missing, log)
        return self.finish(stamped(record, "monthly") if self.monthly else record, sheet, options, log)

    def _columns(self, sheet: Sheet) -> list[Column]:
        bare = replace(sheet, header=[_bare(heading) for heading in sheet.header])
        found: dict[str, Column] = {}
        for name, meaning in self.values.items():
            variable, _, unit = meaning.partition(" ")
            if (at := bare.find(name)) is not None:
                found.setdefault(variable, Column(at, variable, headings.bracketed(sheet.header[at]) or unit))
        return list(found.values())

    def _roles(self, sheet: Sheet) -> dict[str, int]:
        roles: dict[str, int] = {}
        for index, role in enumerate(map(headings.role, sheet.header)):
            if role and role in _ROLES:
                roles.setdefault(role, index)
        for role, names in self.roles.items():
            if (column := sheet.find(*names.split(","))) is not None:
                roles = {other: at for other, at in roles.items() if at != column} | {role: column}
        parts = ("year", "month", "day") if "time" in roles else ()
        return {role: at for role, at in roles.items() if role not in parts}

    def _checked(self, sheet: Sheet, index: int, log: Log) -> pl.Series:
        """A column with its failed values blank and its traces 0."""
        cells, heading = sheet.columns[index], sheet.header[index]
        if self.zero and (rows := self.zero(sheet, heading)) is not None:
            cells = cells.cast(pl.String).set(rows.fill_null(False), "0")
        if self.void and (rows := self.void(sheet, heading)) is not None:
            rows = rows.fill_null(False)
            log.left_out[FLAGGED] += int(cells.filter(rows).cast(pl.String).str.contains(r"\d").sum())
            cells = cells.set(rows, None)
        return cells


def flagged(template: str, pattern: str) -> Flags:
    """Rows whose flag column, which is named after the value's, matches in any letter case."""

    def rows(sheet: Sheet, heading: str) -> pl.Series | None:
        flags = sheet.get(template.format(_bare(heading)))
        if flags is None:
            return None
        return flags.cast(pl.String).str.strip_chars().str.contains(f"(?i){pattern}")

    return rows


def _bare(heading: str) -> str:
    return re.split("[(（]", heading)[0]

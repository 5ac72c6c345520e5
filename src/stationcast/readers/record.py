"""Readings as flat arrays, sorted by series and time: what every reader gives and every stage takes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.calendar import recast
from stationcast.core.errors import InputError
from stationcast.core.panel import Panel
from stationcast.core.parallel import pmap
from stationcast.readers.labels import combine, encode

Step: TypeAlias = Literal["subdaily", "daily", "monthly"]

STEPS: tuple[Step, ...] = ("subdaily", "daily", "monthly")
HOUR = 3_600_000_000
DAY = 24 * HOUR
MAX_CELLS = 500_000_000


class Key(NamedTuple):
    """`unit` is the unit as the file states it, and empty once the values are converted."""

    station: str
    variable: str
    unit: str = ""


@dataclass(frozen=True, eq=False)
class Record:
    """Series i is `keys[i]`, and holds rows `edges[i]` to `edges[i + 1]`: at least one, and no NaN.

    `time` counts months, days or microseconds (UTC) since 1970, by `step`. For sub-daily readings,
    `time + offset` is the station's clock; without an offset the two are the same.
    """

    keys: list[Key]
    edges: np.ndarray
    time: np.ndarray
    value: np.ndarray
    step: Step
    offset: np.ndarray | None = None

    @classmethod
    def build(
        cls,
        keys: Sequence[Key],
        series: np.ndarray,
        time: np.ndarray,
        value: np.ndarray,
        step: Step,
        offset: np.ndarray | None = None,
    ) -> "Record":
        """From rows in any order, where `series` indexes `keys`. Keys may repeat, and NaN is left out."""
        ordered = sorted(set(keys))
        rank = {key: row for row, key in enumerate(ordered)}
        # NumPy's stable sort is a radix sort up to 16 bits.
        series = np.array([rank[key] for key in keys], np.uint16 if len(keys) < 2**16 else np.int32)[series]
        columns = [series, time, value] + ([] if offset is None else [offset])
        if (series[1:] < series[:-1]).any():
            columns = _sorted_by_first(columns)
        edges = np.searchsorted(columns[0], np.arange(len(ordered) + 1, dtype=series.dtype))
        whole = cls(ordered, edges, columns[1], columns[2], step, *columns[3:])
        return whole.where(~np.isnan(whole.value))._in_time_order()

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> "Record":
        """From station, variable, time and value. Dates give a daily record, instants a sub-daily one."""
        pairs, series = combine([encode(table["station"]), encode(table["variable"])])
        keys = [Key(*pair) for pair in pairs]
        value = table["value"].cast(pl.Float64).to_numpy()
        if table["time"].dtype == pl.Date:
            return cls.build(keys, series, table["time"].to_physical().to_numpy(), value, "daily")
        return cls.build(keys, series, table["time"].dt.epoch("us").to_numpy(), value, "subdaily")

    @classmethod
    def concat(cls, records: Sequence["Record"]) -> "Record":
        """Records of one step as one. Readings at the same time keep the order of the records."""
        if len(records) == 1 and records[0].keys == sorted(set(records[0].keys)):
            return records[0]
        pieces = defaultdict(list)
        for record in records:
            for row, key in enumerate(record.keys):
                pieces[key].append((record, record.rows(row)))
        keys = sorted(pieces)
        if not keys:
            return records[0]
        flat = [piece for key in keys for piece in pieces[key]]
        edges = np.cumsum([0] + [sum(rows.stop - rows.start for _, rows in pieces[key]) for key in keys])
        time = np.concatenate([record.time[rows] for record, rows in flat])
        value = np.concatenate([record.value[rows] for record, rows in flat])
        offset = None
        if any(record.offset is not None for record in records):
            offset = np.concatenate([record.clock[rows] for record, rows in flat]) - time
        return cls(keys, edges, time, value, records[0].step, offset)._in_time_order()

    def __len__(self) -> int:
        return len(self.value)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.edges)

    @cached_property
    def clock(self) -> np.ndarray:
        return self.time if self.offset is None else self.time + self.offset

    def rows(self, series: int) -> slice:
        return slice(int(self.edges[series]), int(self.edges[series + 1]))

    def series_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, rows, side="right") - 1

    def spread(self, each: Sequence[object] | np.ndarray) -> np.ndarray:
        """One value for each series as one for each row."""
        return np.repeat(np.asarray(each), self.counts)

    def gaps(self) -> np.ndarray:
        """The time since the series' previous reading; -1 for its first."""
        gaps = np.empty_like(self.time)
        np.subtract(self.time[1:], self.time[:-1], out=gaps[1:])
        gaps[self.edges[:-1]] = -1
        return gaps

    def where(self, keep: np.ndarray) -> "Record":
        """Only these rows, and only the series that still have one."""
        if keep.all() and self.counts.all():
            return self
        edges = self.edges - np.searchsorted(np.flatnonzero(~keep), self.edges)
        keys = [key for key, count in zip(self.keys, np.diff(edges), strict=True) if count]
        offset = None if self.offset is None else self.offset[keep]
        return Record(keys, np.unique(edges), self.time[keep], self.value[keep], self.step, offset)

    def select(self, series: Sequence[bool] | np.ndarray) -> "Record":
        return self if all(series) else self.where(self.spread(series))

    def renamed(self, names: dict[str, str]) -> "Record":
        """Only the variables in `names`, under their new names."""
        part = self.select([key.variable in names for key in self.keys])
        return replace(part, keys=[Key(key.station, names[key.variable]) for key in part.keys])

    def label(self, row: int) -> str:
        """The time of a row, as the station would write it."""
        if self.step == "subdaily":
            return str(np.datetime64(int(self.clock[row]), "us").astype("datetime64[s]")).replace("T", " ")
        return calendar.label(int(self.time[row]), self.step)

    def to_table(self) -> pl.DataFrame:
        """station, variable, time and value. Time is the period's first day, or an instant in UTC."""
        keys = pl.DataFrame(
            {"station": [key.station for key in self.keys], "variable": [key.variable for key in self.keys]},
            schema={"station": pl.String, "variable": pl.String},
        )
        if self.step == "subdaily":
            time = pl.Series(self.time, dtype=pl.Int64).cast(pl.Datetime("us", "UTC"))
        else:
            days = recast(self.time, "M", "D") if self.step == "monthly" else self.time
            time = pl.Series(days, dtype=pl.Int32).cast(pl.Date)
        series = self.spread(np.arange(len(self.keys), dtype=np.uint32))
        return keys[series].with_columns(time=time, value=pl.Series(self.value, dtype=pl.Float64))

    def to_panel(self) -> Panel:
        assert self.step != "subdaily"
        start = int(self.time[self.edges[:-1]].min())
        length = int(self.time[self.edges[1:] - 1].max()) - start + 1
        if len(self.keys) * length > MAX_CELLS:
            raise InputError(
                f"{len(self.keys):,} series over {length:,} periods from {calendar.label(start, self.step)} "
                f"pass the limit of {MAX_CELLS:,} cells. Use --freq monthly, --variables or fewer stations."
            )
        values = np.full((len(self.keys), length), np.nan)
        for series, row in enumerate(values):
            rows = self.rows(series)
            row[self.time[rows] - start] = self.value[rows]
        stations, variables, _ = zip(*self.keys, strict=True)
        return Panel(stations, variables, self.step, start, values)

    def _in_time_order(self) -> "Record":
        backward = self.time[1:] < self.time[:-1]
        backward[self.edges[1:-1] - 1] = False
        if not backward.any():
            return self
        order = np.arange(len(self))
        for series in np.unique(self.series_of(np.flatnonzero(backward))):
            rows = self.rows(series)
            order[rows] = rows.start + np.argsort(self.time[rows], kind="stable")
        offset = None if self.offset is None else self.offset[order]
        return replace(self, time=self.time[order], value=self.value[order], offset=offset)


def _sorted_by_first(columns: list[np.ndarray]) -> list[np.ndarray]:
    """A stable counting sort, in blocks that fit the processor's cache."""
    series = columns[0]
    count = int(series.max()) + 1
    size = max(2**17, 16 * count)
    blocks = [slice(start, start + size) for start in range(0, len(series), size)]
    held = np.array([np.bincount(series[block], minlength=count) for block in blocks])
    totals = held.sum(axis=0)
    # Where each series' rows from each block go, less where they are in the sorted block.
    shifts = (totals.cumsum() - totals) + (held.cumsum(axis=0) - held) - (held.cumsum(axis=1) - held)
    found = [np.empty_like(column) for column in columns[1:]]

    def move(index: int) -> None:
        order = np.argsort(series[blocks[index]], kind="stable")
        places = np.repeat(shifts[index], held[index]) + np.arange(len(order))
        for column, target in zip(columns[1:], found, strict=True):
            target[places] = column[blocks[index]][order]

    list(pmap(move, range(len(blocks)), threads=True))
    return [np.repeat(np.arange(count, dtype=series.dtype), totals), *found]

"""Daily and monthly values, kept equal to what a batch run would make of the raw readings.

Nothing is accumulated: the days and months that new readings touch are computed again from the raw ones.
A station's newest day is left until it closes, which spares the work of redoing it at every reading.
"""

import datetime as dt
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from stationcast.core.calendar import Freq
from stationcast.readers.aggregate import CONTEXT_DAYS, aggregate, coarsen, stamped
from stationcast.readers.headings import canonical
from stationcast.readers.labels import combine, encode
from stationcast.readers.options import Options, listed
from stationcast.readers.record import HOUR, Key, Record
from stationcast.store.delta import File
from stationcast.store.readings import PRECEDENCE, standing
from stationcast.store.tables import COVERED, VALUES, Store

Spread: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""`map`, on this machine's cores or on a cluster."""

_STEP = 8_000_000  # new readings taken at once
_SHARD = 4_000_000  # raw readings that one task holds, roughly
_KEY = list(VALUES.key)
_NEIGHBOURS = 2  # days either side that show whether a time stamp stands for a whole day


@dataclass(frozen=True)
class Snapshot:
    """The files of the tables at one moment, which any process can read."""

    store: Store
    readings: list[File]
    daily: list[File]
    monthly: list[File]

    @classmethod
    def of(cls, store: Store) -> "Snapshot":
        """Each table is refreshed after those that derive from it, so none is ahead of its source."""
        for table in (store.stations, store.monthly, store.daily, store.readings):
            table.refresh()
        return cls(store, store.readings.files(), store.daily.files(), store.monthly.files())

    def values(
        self, freq: Freq, stations: Sequence[str] | None = None, dates: tuple[dt.date, dt.date] | None = None
    ) -> pl.LazyFrame:
        """The stored values: station, variable, time, value and `stated`, which is false for an aggregate."""
        table = self.store.tables[freq]
        return (
            table.current(table.scan(getattr(self, freq), stations, dates)).drop_nulls("value").drop("batch")
        )


def stations(store: Store) -> pl.DataFrame:
    """Each station's newest `time` and `day`, the last day that it has `closed`, and its `readings`."""
    return store.stations.current(store.stations.scan(store.stations.files())).collect()


class Deriver:
    """Brings the derived tables up to date. Rivals are safe: the one with the older snapshot starts again."""

    def __init__(self, store: Store, wait: float, spread: Spread = map) -> None:
        self.store, self.wait, self.spread = store, wait, spread
        self._known: tuple[int, pl.DataFrame] = (-1, pl.DataFrame())
        self._looked = -1, 0.0

    @property
    def stations(self) -> pl.DataFrame:
        if self._known[0] != self.store.stations.version:
            self._known = (self.store.stations.version, stations(self.store))
        return self._known[1]

    def catch_up(self) -> None:
        target = self.store.readings.refresh().version
        # Without new readings only a timeout can change anything, and that need not be seen at once.
        if target != self._looked[0] or monotonic() - self._looked[1] > min(self.wait / 10, 10):
            while self._step(target):
                pass
            self._looked = target, monotonic()

    def _step(self, target: int) -> bool:
        """Whether readings up to the version `target` remain."""
        store, snapshot = self.store, Snapshot.of(self.store)
        covered = store.stations.mark(COVERED)
        waiting = store.readings.since(covered)
        taken = int(np.searchsorted(np.cumsum([file.rows for file in waiting]), _STEP))
        through = waiting[min(taken, len(waiting) - 1)].version if waiting else covered or 0
        new = [file for file in waiting if file.version <= through]
        moved = _advanced(self.stations, _arrivals(store, new), self.wait, store.days.day_start)
        if moved.is_empty():
            return False
        spans = _spans(moved, pl.col("closed"))
        if len(spans):
            batches = store.daily.version + 1, store.monthly.version + 1
            written = list(self.spread(partial(_write_changes, snapshot, batches), _shards(snapshot, spans)))
            for position, table in enumerate((store.daily, store.monthly)):
                if not table.commit(
                    [file for files in written for file in files[position]], table.turn("turn")
                ):
                    return True
        marks = {**store.stations.turn("turn"), COVERED: (covered, through)}
        files = store.stations.write(moved.with_columns(batch=store.stations.version + 1))
        return not store.stations.commit(files, marks) or (len(new) < len(waiting) and through < target)


@dataclass(frozen=True)
class Contents:
    """All that a store holds at one moment, with the readings that the derived tables do not cover yet."""

    snapshot: Snapshot
    pending: pl.DataFrame
    stations: pl.DataFrame

    @classmethod
    def of(cls, store: Store) -> "Contents":
        snapshot, known = Snapshot.of(store), stations(store)
        arrivals = _arrivals(store, store.readings.since(store.stations.mark(COVERED)))
        moved = _advanced(known, arrivals, None, store.days.day_start)
        newest = pl.concat([known, moved.select(known.columns)], how="vertical_relaxed")
        return cls(
            snapshot, _spans(moved, pl.col("day")), newest.unique("station", keep="last").sort("station")
        )

    def table(self, freq: Freq, stations: Sequence[str] | None = None) -> pl.DataFrame:
        """station, variable, time, value and `stated`, sorted. Nothing is written."""
        pending = self.pending if stations is None else self.pending.filter(pl.col("station").is_in(stations))
        values = self.snapshot.values(freq, stations).collect()
        changes = [
            _changes(self.snapshot, shard)[freq == "monthly"] for shard in _shards(self.snapshot, pending)
        ]
        return (_overlaid(values, pl.concat(changes)) if changes else values).sort(_KEY)

    def record(self, options: Options, stations: Sequence[str] | None = None) -> Record:
        """The values from which `read` can make what `options` ask for. By default, the days."""
        if options.freq != "daily":
            months = self.table("monthly", stations)
            held = {*map(canonical, listed(options.variables))} <= {*months["variable"].unique()}
            # Extremes and midpoints, which are not stored, are made from days.
            if months["stated"].any() or (options.freq and held and len(months)):
                return stamped(Record.from_table(months), "monthly")
        return Record.from_table(self.table("daily", stations))


def _arrivals(store: Store, files: list[File]) -> pl.DataFrame:
    """What new readings say of each station."""
    time, day, step = pl.col("time"), pl.col("day"), pl.col("step")
    whole = pl.when(step == "daily").then(day).when(step == "monthly").then(day.dt.month_end())
    return (
        store.readings.scan(files)
        .group_by("station")
        .agg(
            first=day.min(),
            last=day.max(),
            newest=time.max(),
            before=time.filter(time < time.max()).max(),
            utc_offset=pl.col("utc_offset").get(time.arg_max()),
            whole=whole.max(),
            arrived=pl.col("received").max(),
            count=pl.len(),
        )
        .collect()
    )


def _advanced(
    known: pl.DataFrame, arrivals: pl.DataFrame, wait: float | None, day_start: int
) -> pl.DataFrame:
    """The stations that moved, with the `first` and `last` day to compute again. No `wait` takes open days.

    A day closes with a value for all of it, or when the station's next reading is due on a later day. After
    `wait` seconds of silence, so do the days to the end of its month that have been over for as long.
    """
    day, newest, time = pl.col("day"), pl.col("newest"), pl.col("time")
    rows = known.join(arrivals, on="station", how="full", coalesce=True).with_columns(was="closed")
    gap = newest - pl.max_horizontal("before", pl.when(time < newest).then(time))
    shift = pl.duration(seconds=pl.col("utc_offset") - 3600 * day_start)
    due = pl.min_horizontal((newest + gap.fill_null(dt.timedelta()) + shift).dt.date() - _days(1), "last")
    opened = pl.when(day > pl.col("was")).then(day)
    rows = rows.with_columns(
        time=pl.max_horizontal(time, newest),
        day=pl.max_horizontal(day, "last"),
        closed=pl.max_horizontal("was", "whole", due, pl.col("last") - _days(1)),
        received=pl.max_horizontal("received", "arrived"),
        readings=pl.sum_horizontal("readings", "count"),
        first=pl.min_horizontal("first", opened),
        last=pl.max_horizontal("last", opened),
    )
    if wait is None:
        return rows.filter(pl.col("first").is_not_null())
    limit = dt.datetime.now(dt.UTC) - dt.timedelta(seconds=wait)
    over = pl.min_horizontal(day.dt.month_end(), limit.date() - dt.timedelta(1))
    rows = rows.with_columns(
        closed=pl.max_horizontal("closed", pl.when(pl.col("received") <= limit).then(over))
    )
    return rows.filter(pl.col("count").is_not_null() | (pl.col("closed") != pl.col("was")))


def _spans(moved: pl.DataFrame, limit: pl.Expr) -> pl.DataFrame:
    """The days whose values may have changed, as station, first and last."""
    return (
        moved.filter(pl.col("first") <= limit)
        .select(
            "station",
            first=pl.col("first") - _days(_NEIGHBOURS),
            last=pl.min_horizontal(pl.col("last") + _days(CONTEXT_DAYS), limit),
        )
        .sort("station")
    )


def _days(count: int) -> dt.timedelta:
    return dt.timedelta(days=count)


def _needed(spans: pl.DataFrame) -> tuple[Any, Any]:
    return spans["first"].min() - _days(CONTEXT_DAYS), spans["last"].max() + _days(_NEIGHBOURS)  # type: ignore[operator]


def _shards(snapshot: Snapshot, spans: pl.DataFrame) -> list[pl.DataFrame]:
    """Runs of stations whose raw readings fit in memory."""
    if spans.is_empty():
        return []
    names, dates = spans["station"].to_list(), _needed(spans)
    rows = sum(file.rows for file in snapshot.readings if file.may_hold(names, dates))
    # Each shard scans those files, so a few stations are not parted for the rows of all the others.
    return list(spans.iter_slices(max(len(spans) * _SHARD // max(rows, 1), 64)))


def _write_changes(snapshot: Snapshot, batches: tuple[int, int], spans: pl.DataFrame) -> list[list[File]]:
    tables = snapshot.store.daily, snapshot.store.monthly
    changes = zip(tables, _changes(snapshot, spans), batches, strict=True)
    return [table.write(rows.sort(_KEY).with_columns(batch=batch)) for table, rows, batch in changes]


def _changes(snapshot: Snapshot, spans: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The daily and the monthly rows that differ from those stored. A value that no longer holds is null."""
    store, names = snapshot.store, spans["station"].to_list()
    months = spans.with_columns(pl.col("first").dt.month_start(), pl.col("last").dt.month_end())
    context = spans.with_columns(pl.col("first") - _days(CONTEXT_DAYS), pl.col("last") + _days(_NEIGHBOURS))
    scanned = store.readings.scan(snapshot.readings, names, _needed(spans))
    raw = _within(scanned.drop("source", "received", "reason", "payload"), context, "day")

    def stated(step: str) -> pl.DataFrame:
        rows = standing(raw.lazy().filter(step=step))
        return rows.select("station", "variable", time="day", value="value", stated=True).collect()

    def stored(freq: Freq) -> pl.DataFrame:
        return _within(snapshot.values(freq, names, (months["first"].min(), months["last"].max())), months)  # type: ignore[arg-type]

    days = _overlaid(_from_hours(raw.filter(step="subdaily"), store.days.day_start), stated("daily"))
    old_days, old_months = stored("daily"), stored("monthly")
    daily = _difference(_within(old_days, spans), _within(days, spans))
    means = aggregate(_overlaid(old_days, daily), "monthly", step="daily").with_columns(stated=False)
    given = _overlaid(old_months.filter("stated"), _within(stated("monthly"), months))
    return daily, _difference(old_months, _overlaid(means, given))


def _from_hours(rows: pl.DataFrame, day_start: int) -> pl.DataFrame:
    if rows.is_empty():
        return pl.DataFrame(schema=VALUES.schema).drop("batch")
    record = _record(rows)
    if (record.gaps() == 0).any():  # most feeds hold no time twice, and are spared the sort
        record = _record(rows.sort(PRECEDENCE))
        record = record.where(np.roll(record.gaps(), -1) != 0)
    days = coarsen(record, "daily", day_start).to_table()
    # A gauge that is read once a day may stamp its value with a time, as a file may.
    gaps = record.gaps()
    apart = (gaps < 0) | (gaps > 19 * HOUR)
    alone = apart & np.roll(apart, -1)
    follows = alone & np.roll(alone, 1) & (gaps > 0) & (gaps < 29 * HOUR)
    if follows.any():
        once = record.where(follows | np.roll(follows, -1))
        once = Record(once.keys, once.edges, once.clock - day_start * HOUR, once.value, "subdaily")
        days = _overlaid(days, stamped(once, "daily").to_table().unique(_KEY, keep="last"))
    return days.with_columns(stated=False)


def _record(rows: pl.DataFrame) -> Record:
    pairs, series = combine([encode(rows["station"]), encode(rows["variable"])])
    time, offset = rows["time"].dt.epoch("us"), rows["utc_offset"].cast(pl.Int64) * 1_000_000
    keys = [Key(*pair) for pair in pairs]
    return Record.build(
        keys, series, time.to_numpy(), rows["value"].to_numpy(), "subdaily", offset.to_numpy()
    )


def _within(rows: pl.DataFrame | pl.LazyFrame, spans: pl.DataFrame, date: str = "time") -> pl.DataFrame:
    joined = rows.lazy().join(spans.lazy(), on="station", maintain_order="left")
    return joined.filter(pl.col(date).is_between("first", "last")).drop("first", "last").collect()


def _overlaid(under: pl.DataFrame, over: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([under.join(over, on=_KEY, how="anti"), over.drop_nulls("value")])


def _difference(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    gone = old.join(new, on=_KEY, how="anti").with_columns(value=pl.lit(None, pl.Float64))
    return pl.concat([new.join(old, on=[*_KEY, "value", "stated"], how="anti"), gone])

"""Issues a station's forecast when it closes a period, and again whenever what went into it changes.

An issue's id is a digest of its inputs. So after a crash, or beside a rival, the work that remains is simply
the stations whose last issue has another id.
"""

import datetime as dt
import hashlib
import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stationcast import __version__
from stationcast.core import calendar, climatology
from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError
from stationcast.core.forecast import DECILES, sample_quantiles
from stationcast.core.model import Fitted
from stationcast.core.panel import Panel
from stationcast.run import fitting
from stationcast.run.forecast import forecast_group
from stationcast.run.groups import GROUP_SIZE, group_numbers
from stationcast.run.settings import settings_of
from stationcast.run.task import Task
from stationcast.store import saved
from stationcast.store.derive import Deriver, Snapshot, Spread
from stationcast.store.table import File
from stationcast.store.tables import FORECASTS, Store

log = logging.getLogger("stationcast.stream")

_LAST = ("station", "origin", "id", "fit", "batch")
_WAVE = 8  # tasks for each commit, so that the first forecasts are out while others are still being made


@dataclass(frozen=True)
class Schedule:
    """What to forecast and when to refit. `identity` tells one saved model from another.

    A model is fitted at the end of every `refit_every` periods, counted from 1970, so the dates do not
    depend on when the stream began or how fast it ran. A group waits `wait` seconds for its last station.
    """

    task: Task
    freq: Freq
    refit_every: int
    wait: float
    variables: tuple[str, ...] = ()
    verify: bool = False
    identity: str = ""

    @cached_property
    def name(self) -> str:
        spec = self.task.models[0]
        settings = sorted(settings_of(spec.model).items())
        how = self.task.horizon, self.freq, self.refit_every, self.variables, self.verify, self.identity
        return _digest(__version__, spec.name, settings, spec.auto_window, how)

    @property
    def pools(self) -> bool:
        model = self.task.models[0].model
        return bool(getattr(getattr(model, "base", model) if self.identity else model, "pools", True))


@dataclass(frozen=True)
class _Station:
    """`closed` is its last closed period. Its last issue came from `origin`, first at the time `since`."""

    name: str
    closed: int
    origin: int | None
    id: str | None
    since: dt.datetime | None


class Outlooks:
    """Keeps one schedule's forecasts up to date. It reads only the files that it has not seen before."""

    def __init__(self, deriver: Deriver, schedule: Schedule, spread: Spread = map, workers: int = 1) -> None:
        self.store, self.deriver, self.schedule = deriver.store, deriver, schedule
        self.spread, self.workers = spread, workers
        self._seen = dict.fromkeys(("values", "forecasts", "stations"), -1)
        self._last = pl.DataFrame(schema=FORECASTS.schema).select(*_LAST, since="issued")
        self._closed: dict[str, int] = {}
        self._groups: dict[str, int] = {}
        self._due: set[str] = set()
        self._timeouts: dict[str, dt.datetime] = {}

    def refresh(self) -> Iterator[None]:
        """Issue what is due, and yield after each commit."""
        table, mark = self.store.forecasts, f"schedule/{self.schedule.name}"
        self._read_issues()
        turn = table.turn(mark)  # taken before the snapshot, so a rival with a newer one wins
        snapshot = Snapshot.of(self.store)
        self._read_changes(snapshot)
        tasks = self._tasks()
        for start in range(0, len(tasks), _WAVE * self.workers):
            wave = tasks[start : start + _WAVE * self.workers]
            done = list(self.spread(partial(_issue, snapshot, self.schedule, turn[mark][1]), wave))
            files = [file for written, _ in done for file in written]
            if files and not table.commit(files, turn):
                return
            self._due -= {station.name for task in wave for group in task for station in group}
            for _, timeouts in done:
                self._timeouts |= timeouts
            if files:
                log.info("Issued %s rows of forecasts.", f"{sum(file.rows for file in files):,}")
                turn = {mark: (turn[mark][1], table.version + 1)}
                yield

    def forget_old_fits(self) -> None:
        self._read_issues()
        used = set(self._last["fit"])
        for name in self.store.folder.sizes("models"):
            if name.startswith(self.schedule.name) and name not in used:
                self.store.folder.delete(f"models/{name}")

    def _read_issues(self) -> None:
        table = self.store.forecasts.refresh()
        if files := table.since(self._seen["forecasts"]):
            new = table.scan(files).filter(schedule=self.schedule.name, lead=1).select(*_LAST, since="issued")
            self._last = (
                pl.concat([self._last.lazy(), new])
                .with_columns(pl.col("since").min().over("station", "origin"))
                .sort("batch")
                .unique("station", keep="last")
                .collect()
            )
        self._seen["forecasts"] = table.version

    def _read_changes(self, snapshot: Snapshot) -> None:
        freq, store = self.schedule.freq, self.store
        if self._seen["stations"] != store.stations.version:
            period = calendar.period_of(pl.col("closed") + dt.timedelta(1), freq) - 1
            closed = dict(self.deriver.stations.select("station", period).iter_rows())
            self._due |= {name for name, _ in closed.items() - self._closed.items()}
            self._closed, self._seen["stations"] = closed, store.stations.version
        table = store.tables[freq]
        if files := table.since(self._seen["values"]):
            first = calendar.period_of(pl.col("time").min(), freq)
            changed = dict(
                _chosen(table.scan(files), self.schedule).group_by("station").agg(first).collect().rows()
            )
            self._due |= {name for name, first in changed.items() if first <= self._closed.get(name, first)}
            if changed.keys() - self._groups.keys():
                names = [*self._groups, *changed]
                if self.schedule.pools:
                    self._groups = group_numbers(names)
                    self._due |= self._groups.keys()
                else:
                    self._groups = {name: number for number, name in enumerate(sorted(set(names)))}
        self._seen["values"] = table.version
        now = dt.datetime.now(dt.UTC)
        self._due |= {name for name, when in self._timeouts.items() if when <= now}
        self._timeouts = {name: when for name, when in self._timeouts.items() if when > now}
        self._due &= self._groups.keys()

    def _tasks(self) -> list[list[list[_Station]]]:
        """The groups with a station that is due, several to a task where one is little work."""
        if not self._due:
            return []
        numbers, groups = {self._groups[name] for name in self._due}, defaultdict(list)
        issues = self._last.select(
            "station", calendar.period_of(pl.col("origin"), self.schedule.freq), "id", "since"
        )
        last = {name: rest for name, *rest in issues.iter_rows()}
        for name, number in self._groups.items():
            if number in numbers and name in self._closed:
                groups[number].append(_Station(name, self._closed[name], *last.get(name, (None, None, None))))
        light = self.schedule.task.models[0].light
        most = (4 if light else 1) if self.schedule.pools else (GROUP_SIZE if light else 4)
        size = min(most, -(-len(groups) // self.workers)) or 1
        ordered = list(groups.values())
        return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def _chosen(values: pl.LazyFrame, schedule: Schedule) -> pl.LazyFrame:
    return values.filter(pl.col("variable").is_in(schedule.variables)) if schedule.variables else values


def _issue(
    snapshot: Snapshot, schedule: Schedule, batch: int, groups: Sequence[list[_Station]]
) -> tuple[list[File], dict[str, dt.datetime]]:
    """Write the forecasts of some groups. Also, for a station of each that still waits, when it times out."""
    names = [station.name for group in groups for station in group]
    values = _chosen(snapshot.values(schedule.freq, names), schedule).collect()
    values = values.with_columns(period=calendar.period_of(pl.col("time"), schedule.freq))
    own = {name: rows for (name,), rows in values.partition_by("station", as_dict=True).items()}
    now, tables, timeouts = dt.datetime.now(dt.UTC), [], {}
    for group in groups:
        if not (group := [station for station in group if station.name in own]):
            continue
        rows = pl.concat(own[station.name] for station in group).sort("station", "variable", "time")
        for origin, members, timeout in _origins(group, rows, schedule.wait, now):
            panel = Panel.from_table(rows.filter(pl.col("period") <= origin), schedule.freq)
            tables += _forecast(
                snapshot.store, schedule, panel, origin, members, provisional=timeout is not None
            )
            if timeout:
                timeouts[members[0].name] = timeout
    if not tables:
        return [], timeouts
    return snapshot.store.forecasts.write(pl.concat(tables).with_columns(issued=now, batch=batch)), timeouts


def _origins(
    group: list[_Station], rows: pl.DataFrame, wait: float, now: dt.datetime
) -> Iterator[tuple[int, list[_Station], dt.datetime | None]]:
    """Each origin with its stations and, while it waits for others, the time until which it does.

    A station's origin is its own last closed period with a value, so that one wrong clock moves nobody else.
    Once most of the group has timed out waiting, those behind are forecast from its origin, as in a batch.
    """
    closed = {station.name: station.closed for station in group}
    seen = rows.filter(pl.col("period") <= pl.col("station").replace_strict(closed))
    origins = dict(seen.group_by("station").agg(pl.col("period").max()).rows())

    def timeout(origin: int) -> dt.datetime | None:
        began = min((s.since for s in group if s.origin == origin and s.since), default=now)
        until = began + dt.timedelta(seconds=wait)
        return until if until > now and min(closed.values()) < origin else None

    if not origins:
        return
    usual = sorted(origins.values())[(len(origins) - 1) // 2]
    if not timeout(usual):
        origins = {name: max(origin, usual) for name, origin in origins.items()}
    for origin in sorted(set(origins.values())):
        yield origin, [station for station in group if origins.get(station.name) == origin], timeout(origin)


def _forecast(
    store: Store, schedule: Schedule, panel: Panel, origin: int, members: list[_Station], provisional: bool
) -> list[pl.DataFrame]:
    """The rows of those members whose last issue is out of date, if there are any."""
    task, freq = schedule.task, schedule.freq
    if origin < getattr(task.models[0].model, "trained_through", origin):
        return []  # a saved model has already seen what it would forecast
    # A provisional forecast stands until its own station's record changes, or the last neighbour reports.
    owners, whole = np.array(panel.stations), _contents(panel, origin)
    ids = {
        station.name: _digest(
            schedule.name,
            station.name,
            provisional,
            _contents(panel.take(np.flatnonzero(owners == station.name)), origin) if provisional else whole,
        )
        for station in members
    }
    ids = {station.name: ids[station.name] for station in members if ids[station.name] != station.id}
    if not ids:
        return []
    fitted, name = _fit(store, schedule, panel, origin)
    table = forecast_group(panel, task, origin, schedule.verify, fitted).table
    origins, targets = np.array([origin]), origin + np.arange(1, task.horizon + 1)[None]
    usual = sample_quantiles(
        panel.at(climatology.running(origins[:, None], targets, freq)), list(DECILES.values())
    )
    table = table.with_columns(
        freq=pl.lit(freq),
        provisional=provisional,
        trained_through=pl.lit(calendar.dates(_trained(schedule, fitted), freq).item()),
        id=pl.col("station").replace_strict(ids, default=None),
        schedule=pl.lit(schedule.name),
        fit=pl.lit(name, pl.String),
        climatology=pl.Series(usual.reshape(-1, len(DECILES))),
    )
    return [table.drop_nulls("id")]


def _trained(schedule: Schedule, fitted: Fitted) -> int:
    return int(getattr(schedule.task.models[0].model, "trained_through", fitted.trained_through))


def _fit(store: Store, schedule: Schedule, panel: Panel, origin: int) -> tuple[Fitted, str | None]:
    """The fit of the last refit date. A slow one is kept, under a digest of what it has seen."""
    spec = schedule.task.models[0]
    through = origin - (origin + 1) % schedule.refit_every
    if through - panel.start < climatology.NEEDED[panel.freq]:
        through = origin
    fit = partial(fitting.fit, spec, panel.history(through), schedule.task.leads)
    if spec.light:
        return fit(), None
    name = f"{schedule.name}-{_contents(panel, through)}.model"
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, name)
        with suppress(FileNotFoundError, InputError):  # a fit that is gone or damaged is made again
            file.write_bytes(store.folder.read(f"models/{name}"))
            return saved.load(file)[0], name
        saved.save(file, [fitted := fit()])
        store.folder.write(f"models/{name}", file.read_bytes())
    return fitted, name


def _contents(panel: Panel, through: int) -> str:
    past = panel.history(through)
    return _digest(past.keys, through, hashlib.blake2b(past.values.tobytes()).digest())


def _digest(*parts: Any) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=10).hexdigest()

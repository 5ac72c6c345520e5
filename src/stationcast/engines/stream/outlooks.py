"""Issues a station's forecast when it closes a period, and again whenever what went into it changes.

An issue's id is a digest of its inputs. So after a crash, or beside a rival, the work that remains is simply
the stations whose last issue has another id.
"""

import datetime as dt
import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import polars as pl

from stationcast.core import calendar
from stationcast.engines.stream.issuing import Station, issue
from stationcast.engines.stream.schedule import Schedule
from stationcast.run.groups import GROUP_SIZE, group_numbers
from stationcast.store.derive import Deriver, Snapshot, Spread
from stationcast.store.tables import FORECASTS

log = logging.getLogger("stationcast.stream")

_LAST = ("station", "origin", "id", "fit", "batch")
_WAVE = 8  # tasks for each commit, so that the first forecasts are out while others are still being made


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
            done = list(self.spread(partial(issue, snapshot, self.schedule, turn[mark][1]), wave))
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
                self.schedule.chosen(table.scan(files)).group_by("station").agg(first).collect().rows()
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

    def _tasks(self) -> list[list[list[Station]]]:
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
                groups[number].append(Station(name, self._closed[name], *last.get(name, (None, None, None))))
        light = self.schedule.task.models[0].light
        most = (4 if light else 1) if self.schedule.pools else (GROUP_SIZE if light else 4)
        size = min(most, -(-len(groups) // self.workers)) or 1
        ordered = list(groups.values())
        return [ordered[start : start + size] for start in range(0, len(ordered), size)]

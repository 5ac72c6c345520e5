"""The loop that both streaming engines run: one thread stores readings, and another follows them through."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, TypeAlias

import polars as pl
from deltalake.exceptions import DeltaError

from stationcast.core.parallel import cores, pmap
from stationcast.engines.outlooks import Outlooks, Schedule
from stationcast.store import forecasts
from stationcast.store.derive import Deriver, Spread
from stationcast.store.tables import COVERED, Store, brief

if TYPE_CHECKING:
    from stationcast.engines.kafka import Kafka

log = logging.getLogger("stationcast.stream")

Ingest: TypeAlias = Callable[[Event, bool], None]
"""Stores readings until the event is set or, if the flag is true, until it has caught up."""

_PAUSE = 0.1
_TRIES = 6  # in a run that is to end; one that follows a feed never gives up


class Updater:
    """Takes stored readings on to days, months, forecasts and their topic, and keeps the tables tidy.

    Without a `schedule` it makes no forecasts. `spread` runs its tasks on `workers` cores, by default these.
    """

    def __init__(
        self,
        store: Store,
        schedule: Schedule | None,
        wait: float,
        outlet: "tuple[Kafka, str] | None" = None,
        spread: Spread | None = None,
        workers: int | None = None,
    ) -> None:
        self.store, self.outlet = store, outlet
        self.deriver = Deriver(store, wait, spread or map)
        here = partial(pmap, threads=bool(schedule and schedule.task.models[0].light))
        self.outlooks = schedule and Outlooks(self.deriver, schedule, spread or here, workers or cores())
        self._versions: list[int] = []
        self._published = -1
        self._vacuumed = -float("inf")

    def step(self, stop: Event | None = None) -> None:
        self.deriver.catch_up()
        for _ in self.outlooks.refresh() if self.outlooks else ():
            self._publish()
            if stop and stop.is_set():
                return
        self._publish()
        self._tidy()

    def _publish(self) -> None:
        """At least once: after a crash some are sent again, with the same ids."""
        table = self.store.forecasts
        if not (self.outlet and self.outlooks) or self._published == table.refresh().version:
            return
        (kafka, topic), schedule, version = self.outlet, self.outlooks.schedule.name, table.version
        before = table.mark(mark := f"published/{topic}/{schedule}")
        if len(rows := forecasts.unpublished(self.store, schedule, before)):
            kafka.send(topic, forecasts.messages(rows).iter_rows())
            table.commit([], {mark: (before, rows.select(pl.max("batch")).item())})
        self._published = version

    def _tidy(self) -> None:
        store = self.store
        if self._versions != [table.version for table in store.tables.values()]:
            for table in store.tables.values():
                # Readings not yet aggregated stay apart, or old ones merged with them would look new.
                table.compact((store.stations.mark(COVERED) or 0) if table is store.readings else None)
            self._versions = [table.version for table in store.tables.values()]
        if time.monotonic() - self._vacuumed > store.readings.keep / 6:
            for table in store.tables.values():
                table.vacuum()
            if self.outlooks:
                self.outlooks.forget_old_fits()
            self._vacuumed = time.monotonic()


def run(ingest: Ingest, updater: Updater, stop: Event, once: bool) -> None:
    """Until `stop`, or with `once` until all that was waiting has been forecast and published."""
    if once:
        _patiently(partial(ingest, stop, True), stop, _TRIES)
        _patiently(partial(updater.step, stop), stop, _TRIES)
        return

    def follow() -> None:
        try:
            while not stop.wait(_PAUSE):
                _patiently(partial(updater.step, stop), stop)
        finally:
            stop.set()

    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(copy_context().run, follow)  # the context holds the limit on cores
        try:
            _patiently(partial(ingest, stop, False), stop)
        finally:
            stop.set()
        following.result()


def _patiently(work: Callable[[], None], stop: Event, tries: int | None = None) -> None:
    """Start again after a fault of a broker, a disk or HDFS. All state is in the store, so that is safe."""
    failures = 0
    while True:
        began = time.monotonic()
        try:
            return work()
        except (OSError, DeltaError) as error:
            failures = failures + 1 if time.monotonic() - began < 300 else 1
            if failures == tries:
                raise OSError(brief(error)) from None
            pause = min(2 ** (failures - 2), 10)
            log.warning("%s. Trying again in %g s.", brief(error).rstrip(". "), pause)
            if stop.wait(pause):
                return None

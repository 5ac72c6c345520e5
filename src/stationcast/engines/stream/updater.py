"""Takes stored readings on to days, months, forecasts and their topic, and keeps the tables tidy."""

import time
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

import polars as pl

from stationcast.core.parallel import cores, pmap
from stationcast.engines.stream.outlooks import Outlooks
from stationcast.engines.stream.schedule import Schedule
from stationcast.store import forecasts
from stationcast.store.derive import Deriver, Spread
from stationcast.store.tables import COVERED, Store

if TYPE_CHECKING:
    from stationcast.engines.stream.kafka import Kafka


class Updater:
    """Without a `schedule` it makes no forecasts. `spread` runs tasks on `workers` cores, or on these."""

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

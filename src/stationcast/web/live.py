"""A store behind the server: readings go in, and its state comes out as JSON or as a page."""

import logging
from pathlib import Path
from threading import Event, Lock, Thread
from time import monotonic
from typing import Any

import polars as pl
import polars.selectors as cs

from stationcast.api import streaming
from stationcast.engines.stream.schedule import Schedule
from stationcast.report import outlook_page, words
from stationcast.report.pages import Answer, Block, Facts, Page, Section, Table
from stationcast.report.series import Series
from stationcast.run.products import PRODUCTS
from stationcast.store.tables import Store
from stationcast.web.schemas import Receipt, Rejection

_EVERY = 1.0  # seconds between updates, and for which one status serves all clients
_NEWEST = 6

_log = logging.getLogger(__name__)


class Live:
    def __init__(self, store: str | Path, forecasts: Schedule | None) -> None:
        self.store, self._feed = store, streaming.Feed(store, forecasts)
        self._lock, self._stopped = Lock(), Event()
        self._status, self._asked = streaming.status(store), monotonic()
        # A store that is only looked at is left to the `stream run` that fills it, with its own model.
        self._fed = self._status.topic is None and self._status.pending > 0
        self._updates = Thread(target=self._update, daemon=True)
        self._updates.start()

    def append(self, readings: list[dict[str, Any]]) -> Receipt:
        reasons = self._feed.append(readings)
        self._fed = True
        rejected = [Rejection(index=index, reason=reason) for index, reason in enumerate(reasons) if reason]
        return Receipt(accepted=len(reasons) - len(rejected), rejected=rejected)

    def status(self) -> streaming.Status:
        with self._lock:
            if monotonic() - self._asked > _EVERY:
                self._status, self._asked = streaming.status(self.store), monotonic()
            return self._status

    def forecasts(self, station: str | None) -> pl.DataFrame:
        return streaming.latest(self.store, None if station is None else [station]).table

    def page(self, station: str | None) -> Page:
        """The feed's state, one station's newest forecasts, the newest readings and the running skill."""
        status = self.status()
        facts = {
            "Stations": f"{len(status.stations):,}",
            "Readings": f"{status.stations['readings'].sum():,}",
        }
        facts["Waiting to be processed"] = f"{status.pending:,}"
        if status.topic:
            lag = "the broker did not answer" if status.lag is None else words.count(status.lag, "message")
            facts[f"Lag behind {status.topic}"] = lag
        newest = self._newest()
        blocks: list[Block] = [
            Facts(facts),
            Section("Newest readings", [_table(newest, "None yet. Send some to /api/readings.")]),
            *self._outlook(station),
            Section("Running skill", [_table(status.skill, "No forecast has met its observation yet.")]),
        ]
        if len(status.quarantine):
            blocks.append(Section("Readings set aside", [_table(status.quarantine, "")]))
        return Page("Live feed", blocks, "This page refreshes itself. Times are UTC.")

    def close(self) -> None:
        self._stopped.set()
        self._updates.join()

    def _outlook(self, station: str | None) -> list[Block]:
        table = self.forecasts(station) if station else pl.DataFrame()
        if table.is_empty():
            return [Section("Outlook", ["There is none yet. One is issued as each month or day closes."])]
        blocks: list[Block] = []
        keys = ["model", "freq", "variable"]
        for (model, freq, variable), part in table.sort(*keys, "lead").group_by(keys, maintain_order=True):
            rows: list[words.Record] = list(part.to_dicts())
            one = Series(rows[0]["station"], variable, freq, PRODUCTS["periods"], rows, [])
            label = f"{words.title(variable)}, model {model}, issued {rows[0]['issued']:%Y-%m-%d %H:%M}"
            label += ", provisional" * bool(rows[0]["provisional"])
            blocks.append(Answer(words.answer(rows, freq, one.product), label))
            blocks += [outlook_page.lead_table(one)] if one.issued else []
        return [Section(f"Outlook for {station}", blocks)]

    def _newest(self) -> pl.DataFrame:
        table = Store(self.store).readings
        rows = table.scan(table.files()[-_NEWEST:]).select("station", "variable", "time", "value", "received")
        order = ["received", "time"]
        return rows.top_k(_NEWEST, by=order).sort(order, descending=True).collect()

    def _update(self) -> None:
        while not self._stopped.wait(_EVERY):
            try:
                if self._fed:
                    self._feed.update()
            except Exception:  # the readings are safe, and the next update starts from them again
                _log.exception("The store could not be brought up to date")


def _table(rows: pl.DataFrame, empty: str) -> Block:
    shown = rows.with_columns(cs.datetime().dt.to_string("%Y-%m-%d %H:%M:%S"))
    shown = shown.rename(lambda name: name.replace("_", " ").capitalize())
    return Table(shown, formats={"Value": "g"}) if len(rows) else empty

"""The forecasts of some groups of a stream, on any core or executor."""

import datetime as dt
import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from stationcast.core import calendar, climatology
from stationcast.core.errors import InputError
from stationcast.core.forecast import DECILES, sample_quantiles
from stationcast.core.model import Fitted
from stationcast.core.panel import Panel
from stationcast.engines.stream.schedule import Schedule, digest
from stationcast.run import fitting
from stationcast.run.forecast import forecast_group
from stationcast.store import saved
from stationcast.store.delta import File
from stationcast.store.derive import Snapshot
from stationcast.store.tables import Store


@dataclass(frozen=True)
class Station:
    """`closed` is its last closed period. Its last issue came from `origin`, first at the time `since`."""

    name: str
    closed: int
    origin: int | None
    id: str | None
    since: dt.datetime | None


def issue(
    snapshot: Snapshot, schedule: Schedule, batch: int, groups: Sequence[list[Station]]
) -> tuple[list[File], dict[str, dt.datetime]]:
    """Write the forecasts of some groups. Also, for a station of each that still waits, when it times out."""
    names = [station.name for group in groups for station in group]
    values = schedule.chosen(snapshot.values(schedule.freq, names)).collect()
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
    group: list[Station], rows: pl.DataFrame, wait: float, now: dt.datetime
) -> Iterator[tuple[int, list[Station], dt.datetime | None]]:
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
    store: Store, schedule: Schedule, panel: Panel, origin: int, members: list[Station], provisional: bool
) -> list[pl.DataFrame]:
    """The rows of those members whose last issue is out of date, if there are any."""
    task, freq = schedule.task, schedule.freq
    if origin < getattr(task.models[0].model, "trained_through", origin):
        return []  # a saved model has already seen what it would forecast
    # A provisional forecast stands until its own station's record changes, or the last neighbour reports.
    owners, whole = np.array(panel.stations), _contents(panel, origin)
    ids = {
        station.name: digest(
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
    return digest(past.keys, through, hashlib.blake2b(past.values.tobytes()).digest())

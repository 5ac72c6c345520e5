"""The store: a manifest and five Delta tables under one address."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl
from deltalake.exceptions import DeltaError

from stationcast.core.errors import InputError
from stationcast.core.forecast import QUANTILES
from stationcast.readers.options import Options
from stationcast.store import MANIFEST
from stationcast.store.delta import Layout, Table
from stationcast.store.folder import folder_at

FORMAT = 1
KEEP = 6 * 3600
INSTANT = pl.Datetime("us", "UTC")
COVERED = "readings"
"""The mark of `stations` that holds the version of the readings that all derived tables cover."""
REJECTED = "rejected"
"""The kind of file that holds the quarantine. It is part of `readings`, so that one commit covers both."""

READINGS = Layout(
    {
        "station": pl.String,
        "variable": pl.String,
        "time": INSTANT,
        "utc_offset": pl.Int32,
        "day": pl.Date,
        "step": pl.String,
        "value": pl.Float64,
        "revision": pl.Int64,
        "source": pl.String,
        "partition": pl.Int32,
        "offset": pl.Int64,
        "batch": pl.Int64,
        "received": INSTANT,
        "reason": pl.String,
        "payload": pl.Binary,
    },
    date="day",
)
VALUES = Layout(
    {
        "station": pl.String,
        "variable": pl.String,
        "time": pl.Date,
        "value": pl.Float64,
        "stated": pl.Boolean,
        "batch": pl.Int64,
    },
    date="time",
    key=("station", "variable", "time"),
)
STATIONS = Layout(
    {
        "station": pl.String,
        "time": INSTANT,
        "day": pl.Date,
        "closed": pl.Date,
        "received": INSTANT,
        "readings": pl.Int64,
        "batch": pl.Int64,
    },
    date="day",
    key=("station",),
)
FORECASTS = Layout(
    {
        "station": pl.String,
        "variable": pl.String,
        "model": pl.String,
        "origin": pl.Date,
        "time": pl.Date,
        "lead": pl.Int64,
        **dict.fromkeys(["mean", *QUANTILES, "normal", "p_below", "p_normal", "p_above"], pl.Float64),
        "status": pl.String,
        "normals": pl.String,
        "tercile_low": pl.Float64,
        "tercile_high": pl.Float64,
        "dry": pl.Boolean,
        "skill": pl.Float64,
        "verdict": pl.String,
        "freq": pl.String,
        "provisional": pl.Boolean,
        "trained_through": pl.Date,
        "issued": INSTANT,
        "id": pl.String,
        "schedule": pl.String,
        "fit": pl.String,
        "climatology": pl.List(pl.Float64),
        "batch": pl.Int64,
    },
    date="origin",
)


@dataclass(frozen=True)
class Days:
    """When a day begins: at the hour `day_start`, in `timezone` or else on the clock of each reading."""

    timezone: str | None = None
    day_start: int = 0


class Store:
    """Handles on the tables, for one thread at a time. Any number of processes may hold their own."""

    def __init__(self, uri: str | Path) -> None:
        self.uri = _address(uri)
        self.folder = folder_at(self.uri)
        try:
            manifest = json.loads(self.folder.read(MANIFEST))
            version = manifest["format"]
            if version == FORMAT:
                self.days = Days(**manifest["days"])
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"There is no store at {uri}. `stationcast stream load` and `stream run` make one."
            ) from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.uri}/{MANIFEST} is damaged. Restore it from a backup.") from None
        except DeltaError as error:
            raise InputError(f"Cannot reach {uri}: {brief(error)}") from None
        if version != FORMAT:
            raise InputError(
                f"{uri} has format {version}, and this release reads {FORMAT}. Upgrade stationcast."
            )
        self.tables = _tables(self.uri)
        self.readings, self.daily, self.monthly, self.stations, self.forecasts = self.tables.values()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.uri,)

    @classmethod
    def create(
        cls, uri: str | Path, timezone: str | None = None, day_start: int | None = None, keep: int = KEEP
    ) -> "Store":
        """Open a store, after making it if there is none. Its days are fixed when it is made."""
        Options(timezone=timezone, day_start=day_start or 0)
        address = _address(uri)
        folder, tables = folder_at(address), _tables(address)
        entries = _entries(uri)
        if MANIFEST not in entries:
            if foreign := entries - {*tables, "lost+found"}:
                raise InputError(
                    f"{uri} holds {min(foreign)} and is not a store. Name a new or empty folder."
                )
            for table in tables.values():
                table.create(keep)
            manifest = {"format": FORMAT, "days": asdict(Days(timezone, day_start or 0))}
            folder.write(MANIFEST, json.dumps(manifest).encode())
            folder.sync("..")
        store = cls(uri)
        for name, wanted in (("timezone", timezone), ("day_start", day_start)):
            if wanted not in (None, fixed := getattr(store.days, name)):
                raise InputError(
                    f"{uri} was made with the {name.replace('_', ' ')} {fixed}, not {wanted}. "
                    "Leave the option out, or name a new store."
                )
        return store

    def verify(self) -> None:
        """Stop if a table is damaged."""
        for table in self.tables.values():
            try:
                table.verify()
            except DeltaError as error:
                raise InputError(
                    f"{table.uri} cannot be opened: {brief(error)}. If a power cut left the newest file "
                    "in its _delta_log cut short, delete that file: it was never acknowledged."
                ) from None
        if (self.stations.mark(COVERED) or 0) > self.readings.refresh().version:
            raise InputError(f"{self.uri}: the readings are older than the rest. Restore the whole store.")


def exists(uri: str | Path) -> bool:
    return MANIFEST in _entries(uri)


def _entries(uri: str | Path) -> set[str]:
    try:
        return {name for name in folder_at(_address(uri)).sizes() if not name.startswith(".")}
    except (DeltaError, OSError) as error:
        raise InputError(f"Cannot reach {uri}: {brief(error)}") from None


def brief(error: BaseException) -> str:
    """An error and its causes on one line, without the colours and the stack trace that delta-rs adds."""
    text = re.sub(r"\s+(?:\x1b\[31m)?↳(?:\x1b\[0m)?", ":", str(error))
    return next(iter(text.strip().splitlines()), type(error).__name__)[:300]


def _address(uri: str | Path) -> str:
    if str(uri).startswith("hdfs://"):
        return str(uri).rstrip("/")
    if "://" in str(uri):
        raise InputError(f"A store is a local folder or an hdfs:// address, not {uri}.")
    path = Path(uri).expanduser().resolve()
    if path.is_file():
        raise InputError(f"{uri} is a file, and a store is a folder. Name the store first, then any files.")
    return str(path)


def _tables(uri: str) -> dict[str, Table]:
    layouts = {
        "readings": READINGS,
        "daily": VALUES,
        "monthly": VALUES,
        "stations": STATIONS,
        "forecasts": FORECASTS,
    }
    return {name: Table(f"{uri}/{name}", layout) for name, layout in layouts.items()}

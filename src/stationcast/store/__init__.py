"""Readings, daily and monthly values and issued forecasts in Delta tables; saved models."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from stationcast.core.errors import require

if TYPE_CHECKING:
    from stationcast.readers.options import Options
    from stationcast.readers.record import Record

MANIFEST = "stationcast.json"


def is_store(source: object) -> bool:
    """Whether a source is a store's folder, or an hdfs:// address, where nothing else can be read."""
    if not isinstance(source, str | os.PathLike):
        return False
    return str(source).startswith("hdfs://") or os.path.isfile(Path(source, MANIFEST))  # noqa: PTH113


def read_store(uri: str | Path, options: "Options") -> "Record":
    """A store's clean daily or monthly values, with every acknowledged reading. It may be empty."""
    require("stream", "Reading a store")
    from stationcast.store.derive import Contents
    from stationcast.store.tables import Store

    return Contents.of(Store(uri)).record(options)

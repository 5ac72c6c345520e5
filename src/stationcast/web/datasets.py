"""Uploaded files. They are kept under numbers, so no name from a client ever becomes a path."""

import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import numpy as np
import polars as pl

from stationcast.api.reading import Observations, read
from stationcast.core.panel import coverage
from stationcast.readers.sources import Source
from stationcast.report import words
from stationcast.web.schemas import Contents, DatasetInfo, ReadOptions

KEPT = 64
_KEPT_BYTES = 2_000_000_000


class UnknownError(LookupError):
    """An id that the server does not have, or has forgotten."""


@dataclass(frozen=True)
class Dataset:
    """Either `uploads`, as each file's name and where it is kept, or a `source` that the operator named."""

    info: DatasetInfo
    uploads: Sequence[tuple[str, Path]] = ()
    source: object = None

    def read(self, options: ReadOptions) -> Observations:
        try:
            given = [Source(name, path.read_bytes()) for name, path in self.uploads]
        except FileNotFoundError as error:
            raise UnknownError("Newer uploads have taken this one's place. Upload it again.") from error
        return read(given or self.source, **options.model_dump(exclude_none=True))


class Datasets:
    """The newest uploads, and any datasets that stay."""

    def __init__(self, folder: Path, lasting: Sequence[Dataset]) -> None:
        self._folder, self._lock = folder, Lock()
        self._lasting = {dataset.info.id: dataset for dataset in lasting}
        self._uploaded: dict[str, Dataset] = {}

    def add(self, files: Sequence[tuple[str, BinaryIO]]) -> Dataset:
        key = secrets.token_hex(12)
        uploads = [(name, self._folder / f"{key}-{number}") for number, (name, _) in enumerate(files)]
        for (_, content), (_, path) in zip(files, uploads, strict=True):
            with path.open("wb") as kept:
                shutil.copyfileobj(content, kept)
        name = files[0][0] if len(files) == 1 else words.count(len(files), "file")
        dataset = Dataset(DatasetInfo(id=key, name=name), uploads)
        with self._lock:
            self._uploaded[key] = dataset
            while len(self._uploaded) > KEPT or (len(self._uploaded) > 1 and self._bytes() > _KEPT_BYTES):
                for _, path in self._uploaded.pop(next(iter(self._uploaded))).uploads:
                    path.unlink()
        return dataset

    def __getitem__(self, key: str) -> Dataset:
        found = self._lasting.get(key) or self._uploaded.get(key)
        if found is None:
            raise UnknownError("There is no such dataset here. Upload the file again.")
        return found

    def _bytes(self) -> int:
        return sum(path.stat().st_size for one in self._uploaded.values() for _, path in one.uploads)


def contents(observations: Observations) -> Contents:
    """With each series' extremes, by which a wrong unit shows at a glance."""
    panel = observations.panel
    series = coverage(panel).with_columns(
        title=pl.Series([words.title(variable) for variable in panel.variables]),
        lowest=np.nanmin(panel.values, axis=1),
        highest=np.nanmax(panel.values, axis=1),
    )
    return Contents.model_validate({"notes": observations.notes, "series": series.to_dicts()})

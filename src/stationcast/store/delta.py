"""A Delta table whose Parquet files anyone may write, and which delta-rs commits.

Writing and committing are separate steps, so that Spark's executors do the first and its driver the second,
and so that files reach the disk before the log names them.
"""

import datetime as dt
import io
import json
import random
import time
import uuid
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, Schema, Transaction
from deltalake.exceptions import CommitFailedError, DeltaError
from deltalake.transaction import AddAction, RemoveAction

from stationcast.core.errors import InputError
from stationcast.store.folder import folder_at

Marks: TypeAlias = Mapping[str, tuple[int | None, int]]
"""By name, the value that a mark must have for a commit to stand, and the one that it then gets."""
FULL = 1_000_000
"""Rows in a file that compaction leaves alone."""
CROWD = 12
"""Smaller files are merged once there are this many."""
_RETENTION = "delta.deletedFileRetentionDuration"
_HOOKS = PostCommitHookProperties(cleanup_expired_logs=False)


@dataclass(frozen=True)
class Layout:
    """Columns, of which `station`, `batch` and the date column `date` let a reader skip files.

    With a `key`, the row of the highest batch stands for its key. Without one, every row is kept for ever.
    """

    schema: Mapping[str, Any]
    date: str
    key: tuple[str, ...] = ()


@dataclass(frozen=True)
class File:
    """A data file. `version` is that of the newest commit whose rows it holds, and 0 until then."""

    name: str
    size: int
    rows: int
    written: float
    stations: tuple[str, str] | None
    dates: tuple[dt.date, dt.date] | None
    version: int = 0

    @property
    def kind(self) -> str:
        return self.name.partition("-")[0]

    def may_hold(self, stations: Sequence[str] | None, dates: tuple[dt.date, dt.date] | None) -> bool:
        if dates and not (self.dates and dates[0] <= self.dates[1] and self.dates[0] <= dates[1]):
            return False
        if stations is None or self.stations is None:
            return stations is None
        first = bisect_left(stations, self.stations[0])
        return first < len(stations) and stations[first] <= self.stations[1]


class Table:
    """One snapshot at a time, for one thread at a time. A pickled copy can write and scan, as executors do.

    A mark is a named integer that changes in the same commit as the files: a Kafka offset, or the version
    of another table that this one has caught up with.
    """

    def __init__(self, uri: str, layout: Layout) -> None:
        self.uri = uri
        self.layout = layout
        self.folder = folder_at(uri)
        self._marks: dict[str, int | None] = {}
        self._files: list[File] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.uri, self.layout)

    def create(self, keep: int) -> None:
        """Make the table unless it exists. Replaced files stay `keep` seconds, for slow readers."""
        schema = Schema.from_arrow(pl.DataFrame(schema=self.layout.schema).to_arrow().schema)
        settings = {
            _RETENTION: f"interval {keep} seconds",
            "delta.logRetentionDuration": f"interval {keep} seconds",
            "delta.checkpointInterval": "20",
            "delta.dataSkippingStatsColumns": f"station,{self.layout.date},batch",
            "delta.appendOnly": str(not self.layout.key).lower(),
        }
        try:
            DeltaTable.create(self.uri, schema, mode="ignore", configuration=settings)
        except DeltaError:
            if not DeltaTable.is_deltatable(self.uri):  # or else another process has just made it
                raise
        self._sync(0)
        self.folder.sync(".")

    @cached_property
    def _delta(self) -> DeltaTable:
        delta = DeltaTable(self.uri)
        if delta.protocol().min_reader_version > 1:
            raise InputError(
                f"{self.uri}: another program has turned on Delta features, such as deletion vectors, "
                "that a store cannot use. Restore the table from a backup."
            )
        return delta

    @property
    def version(self) -> int:
        return self._delta.version()

    @cached_property
    def keep(self) -> int:
        return int(self._delta.metadata().configuration[_RETENTION].split()[1])

    def refresh(self) -> "Table":
        """Move to the newest snapshot."""
        before = self.version
        self._delta.update_incremental()
        if self.version != before:
            self._marks, self._files = {}, None
        return self

    def mark(self, name: str) -> int | None:
        if name not in self._marks:
            self._marks[name] = self._delta.transaction_version(name)
        return self._marks[name]

    def files(self, kind: str = "part") -> list[File]:
        """The snapshot's files of one kind, oldest first."""
        return [file for file in self._all_files() if file.kind == kind]

    def _all_files(self) -> list[File]:
        if self._files is None:
            date = self.layout.date
            files = (
                File(
                    add["path"],
                    add["size_bytes"],
                    add["num_records"],
                    add["modification_time"] / 1000,
                    _span(add["min.station"], add["max.station"]),
                    _span(add[f"min.{date}"], add[f"max.{date}"]),
                    add["max.batch"],
                )
                for add in pl.DataFrame(self._delta.get_add_actions(flatten=True)).iter_rows(named=True)
            )
            self._files = sorted(files, key=lambda file: file.version)
        return self._files

    def since(self, version: int | None) -> list[File]:
        """The files that hold everything committed after a version."""
        return [file for file in self.files() if file.version > (version or 0)]

    def turn(self, name: str) -> Marks:
        """Marks for a commit that stands only if nobody has taken this turn since the snapshot."""
        return {name: (self.mark(name), self.version + 1)}

    def write(self, rows: pl.DataFrame, kind: str = "part") -> list[File]:
        """Put rows in new files, which count for nothing until they are committed."""
        files = []
        schema = self.layout.schema
        for part in rows.select(pl.col(name).cast(dtype) for name, dtype in schema.items()).iter_slices(FULL):
            name, began, content = f"{kind}-{uuid.uuid4().hex}.parquet", time.time(), io.BytesIO()
            part.write_parquet(content, compression_level=1, row_group_size=1 << 16)
            self.folder.add(name, content.getvalue())
            stations, dates = (_span(part[c].min(), part[c].max()) for c in ("station", self.layout.date))
            files.append(File(name, content.getbuffer().nbytes, len(part), began, stations, dates))
        return files

    def scan(
        self,
        files: Iterable[File],
        stations: Sequence[str] | None = None,
        dates: tuple[dt.date, dt.date] | None = None,
    ) -> pl.LazyFrame:
        """The rows of `files`, perhaps only of some sorted stations, or from a first to a last date."""
        chosen = [(file.name, file.size) for file in files if file.may_hold(stations, dates)]
        if not chosen:
            return pl.LazyFrame(schema=self.layout.schema)
        rows = self.folder.scan(chosen, (stations[0], stations[-1]) if stations else None)
        if stations:  # the range lets whole row groups be skipped
            within = pl.col("station").is_between(pl.lit(stations[0]), pl.lit(stations[-1]))
            rows = rows.filter(within, pl.col("station").is_in(stations))
        return rows.filter(pl.col(self.layout.date).is_between(*dates)) if dates else rows

    def current(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The rows that no later batch has replaced."""
        return rows.sort("batch", maintain_order=True).unique(self.layout.key, keep="last")

    def commit(
        self,
        add: Sequence[File],
        marks: Marks | None = None,
        remove: Sequence[File] = (),
    ) -> bool:
        """Add and remove files and move each mark from its first value to its second, all or nothing.

        False if a rival has moved a mark or removed a file first. True only once the commit is durable.
        """
        marks = marks or {}
        while True:
            self.refresh()
            if any(self.mark(name) != before for name, (before, _) in marks.items()):
                return False
            if remove and not set(remove) <= set(self._all_files()):
                return False
            if any(time.time() - file.written > 0.9 * self.keep for file in add):
                raise TimeoutError(f"{self.uri}: files waited so long for their commit that they may be gone")
            version, known = self.version + 1, self._marks
            changes = not remove or bool(self.layout.key)
            now = int(time.time() * 1000)
            try:
                self._delta.create_write_transaction(
                    [
                        *(self._add(file, file.version or version, changes) for file in add),
                        *(RemoveAction(file.name, changes, now, file.size) for file in remove),
                    ],
                    "append",
                    self._delta.schema(),
                    # Without retries it commits this very version or none, so the checks above hold.
                    commit_properties=CommitProperties(
                        max_commit_retries=0,
                        app_transactions=[Transaction(name, after) for name, (_, after) in marks.items()],
                    ),
                    post_commithook_properties=_HOOKS,
                )
            except CommitFailedError:
                if self.refresh().version < version:
                    raise
                time.sleep(random.random() / 100)
                continue
            self._sync(version)
            self._marks, self._files = {}, None
            if self.refresh().version == version:
                self._marks = known | {name: after for name, (_, after) in marks.items()}
            return True

    def _add(self, file: File, version: int, changes: bool) -> AddAction:
        spans = {"station": file.stations, self.layout.date: file.dates}
        low, high = ({name: str(span[end]) for name, span in spans.items() if span} for end in (0, 1))
        # No row's batch is above the version that commits it, so this is a true bound, and `since` reads it.
        statistics = {"numRecords": file.rows, "minValues": low, "maxValues": high | {"batch": version}}
        return AddAction(file.name, file.size, {}, int(file.written * 1000), changes, json.dumps(statistics))

    def _sync(self, version: int) -> None:
        names = (f"{version:020}.json", f"{version:020}.checkpoint.parquet", "_last_checkpoint", ".")
        self.folder.sync(*(f"_delta_log/{name}" for name in names))

    def compact(self, through: int | None = None) -> None:
        """Merge small files, of commits up to the version `through`, where there are many.

        A file is merged only with others that add up to half its size, so that a row is rewritten a few
        times in all, not once for each new file.
        """
        for kind in {file.kind for file in self.refresh()._all_files()}:
            settled = [f for f in self.files(kind) if through is None or f.version <= through]
            small = sorted((file for file in settled if file.rows < FULL), key=lambda file: file.rows)
            if len(small) < CROWD:
                continue
            chosen: list[File] = []
            total = 0
            for file in small:
                if total > 3 * FULL or (len(chosen) >= CROWD // 2 and file.rows > 2 * total):
                    break
                chosen.append(file)
                total += file.rows
            rows = self.scan(chosen)
            order = self.layout.key or (self.layout.date, "station")
            merged = (
                (self.current(rows) if self.layout.key else rows).sort(order, maintain_order=True).collect()
            )
            version = max(file.version for file in chosen)
            written = [replace(file, version=version) for file in self.write(merged, kind)]
            self.commit(written, remove=chosen)

    def vacuum(self) -> None:
        """Delete old log entries, and old files that were replaced or, after a crash, never committed."""
        with suppress(CommitFailedError):
            self.refresh()._delta.vacuum(dry_run=False, full=True, post_commithook_properties=_HOOKS)
        self._marks, self._files = {}, None
        self._sync(self.version)
        self._delta.cleanup_metadata()

    def verify(self) -> None:
        """Stop if a committed file is missing or cut short, as after a disk fault."""
        files, sizes = self.refresh()._all_files(), self.folder.sizes()
        for file in files:
            if sizes.get(file.name) != file.size:
                raise InputError(
                    f"{self.uri}/{file.name} should hold {file.size} bytes, not {sizes.get(file.name, 0)}. "
                    "Restore it, or the whole store, from a backup."
                )


def _span(low: Any, high: Any) -> tuple[Any, Any] | None:
    return None if low is None else (low, high)

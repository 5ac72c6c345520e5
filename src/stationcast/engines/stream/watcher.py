"""Reads the files that appear or grow in a folder into the store, where there is no broker."""

import hashlib
import logging
import time
from collections.abc import Callable, Container
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from threading import Event
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from stationcast.core.errors import InputError
from stationcast.store import readings
from stationcast.store.delta import Marks
from stationcast.store.messages import Payloads, Rules, parse
from stationcast.store.tables import Store

log = logging.getLogger("stationcast.stream")

MESSAGES = (".jsonl", ".ndjson")
_UNFINISHED = (".tmp", ".part", ".crdownload", "~")
_SETTLED = 2  # seconds without a change, after which a file is taken to be whole
_CHUNK = 1 << 25
_FILES, _ROWS = 500, 1_000_000  # after which a commit takes no more


class _New(NamedTuple):
    """What a file adds, the marks that then move, and whether it has `more`."""

    rows: pl.DataFrame
    marks: Marks
    more: bool = False


class Watcher:
    """A file of messages is followed line by line. Any other is given to `read` whenever it has changed."""

    def __init__(
        self, store: Store, folder: Path, rules: Rules, read: Callable[[Path], pl.DataFrame]
    ) -> None:
        self.store, self.folder, self.rules, self.read = store, folder.resolve(), rules, read
        if Path(store.uri).is_relative_to(self.folder):
            raise InputError(f"The store lies inside {folder}, which is watched. Keep the two apart.")
        self._done: dict[Path, tuple[float, int]] = {}

    def __call__(self, stop: Event, once: bool) -> None:
        while (self._look() or not once) and not stop.wait(0.5):
            pass

    def _look(self) -> bool:
        """Take in what has changed, oldest first. True if a file has yet to settle."""
        found = {}
        for path in self.folder.rglob("*"):
            hidden = any(part.startswith((".", "~$")) for part in path.relative_to(self.folder).parts)
            with suppress(FileNotFoundError):
                if path.is_file() and not hidden and not path.name.endswith(_UNFINISHED):
                    found[path] = (path.stat().st_mtime, path.stat().st_size)
        self._done = {path: state for path, state in self._done.items() if path in found}
        changed = sorted(found.items() - self._done.items(), key=lambda item: (item[1][0], item[0]))
        settled = {path: state for path, state in changed if abs(time.time() - state[0]) > _SETTLED}
        for of_messages, paths in groupby(dict(changed), lambda path: path.suffix.lower() in MESSAGES):
            left = [path for path in paths if of_messages or (path in settled and found[path][1])]
            while left:
                left = left[self._commit(left, of_messages, settled) :]
        self._done |= settled
        return len(settled) < len(changed)

    def _commit(self, paths: list[Path], of_messages: bool, settled: Container[Path]) -> int:
        """Store what is new in the first few files, together. Counts those that are then done with."""
        table, parts, done = self.store.readings.refresh(), [], 0
        marks: Marks = {}
        for path in paths[:_FILES]:
            with suppress(FileNotFoundError):
                if new := self._lines(path, path in settled) if of_messages else self._table(path):
                    parts.append(new.rows.with_columns(source=pl.lit(self._name(path))))
                    marks = {**marks, **new.marks}
                    if new.more:
                        break
            done += 1
            if sum(map(len, parts)) > _ROWS:
                break
        if not parts:
            return done
        rows = pl.concat(parts, how="diagonal_relaxed")
        if not of_messages and "day" in rows.columns:
            rows = readings.unseen(table, rows)
            doubt = pl.when(readings.day_or_month(table, rows)).then(pl.lit(readings.DAY_OR_MONTH))
            rows = rows.with_columns(reason=pl.coalesce(cs.by_name("reason", require_all=False), doubt))
        return done if readings.append(table, rows, "", marks) else 0  # a rival took some of them first

    def _lines(self, path: Path, settled: bool) -> _New | None:
        """The next lines, if there are any.

        The marks hold how far the file was read and a digest of the bytes just before, so that one which was
        replaced is read from its start.
        """
        prefix = f"file/{self._name(path)}"
        marks = {part: self.store.readings.mark(f"{prefix}/{part}") for part in ("bytes", "digest")}
        with path.open("rb") as file:

            def digest(end: int) -> int:
                file.seek(start := max(end - 4096, 0))
                return _number(file.read(end - start))

            start = marks["bytes"] or 0
            start *= digest(start) == marks["digest"]
            file.seek(start)
            text = file.read(_CHUNK) + file.readline()
            more = len(text) > _CHUNK
            # A last line without its end may still be being written.
            if not (settled and text.rstrip().endswith(b"}")):
                text = text[: text.rfind(b"\n") + 1]
            after = {"bytes": start + len(text), "digest": digest(start + len(text))}
        if not (lines := [line for line in text.splitlines() if line.strip()]):
            return None
        moved = {f"{prefix}/{part}": (marks[part], after[part]) for part in marks}
        return _New(parse(Payloads(lines), self.rules), moved, more)

    def _table(self, path: Path) -> _New | None:
        """All of a station file's rows, unless it is as it was when last read."""
        mark, digest = f"file/{self._name(path)}/digest", _number(path.read_bytes())
        if (before := self.store.readings.mark(mark)) == digest:
            return None
        try:
            rows = self.read(path)
        except InputError as error:
            log.warning("Quarantined: %s", error)
            rows = pl.DataFrame({"reason": ["unreadable file"], "payload": [str(error).encode()]})
        else:
            if self.rules.stations is not None:
                unknown = ~pl.col("station").is_in(self.rules.stations)
                rows = rows.with_columns(reason=pl.when(unknown).then(pl.lit("unknown station")))
        return _New(rows, {mark: (before, digest)})

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix().encode(errors="replace").decode()


def _number(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=7).digest())

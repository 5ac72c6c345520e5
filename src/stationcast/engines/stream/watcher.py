"""Reads the files that appear or grow in a folder into the store, where there is no broker."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event

import polars as pl

from stationcast.core.errors import InputError
from stationcast.store import readings
from stationcast.store.messages import Payloads, Rules, parse
from stationcast.store.tables import Store

log = logging.getLogger("stationcast.stream")

MESSAGES = (".jsonl", ".ndjson")
_UNFINISHED = (".tmp", ".part", ".crdownload", "~")
_SETTLED = 2  # seconds without a change, after which a file is taken to be whole
_CHUNK = 1 << 25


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
        found, waiting = {}, False
        for path in self.folder.rglob("*"):
            hidden = any(part.startswith((".", "~$")) for part in path.relative_to(self.folder).parts)
            with suppress(FileNotFoundError):
                if path.is_file() and not hidden and not path.name.endswith(_UNFINISHED):
                    found[path] = (path.stat().st_mtime, path.stat().st_size)
        self._done = {path: state for path, state in self._done.items() if path in found}
        for path, state in sorted(found.items() - self._done.items(), key=lambda item: (item[1][0], item[0])):
            settled = abs(time.time() - state[0]) > _SETTLED
            with suppress(FileNotFoundError):
                if path.suffix.lower() in MESSAGES:
                    while self._follow(path, settled):
                        pass
                elif settled and state[1]:
                    self._load(path)
            if settled:
                self._done[path] = state
            waiting |= not settled
        return waiting

    def _follow(self, path: Path, settled: bool) -> bool:
        """Store the next lines, if there are any.

        The marks hold how far the file was read and a digest of the bytes just before, so that one which was
        replaced is read from its start.
        """
        table, name = self.store.readings.refresh(), self._name(path)
        marks = {part: table.mark(f"file/{name}/{part}") for part in ("bytes", "digest")}
        with path.open("rb") as file:

            def digest(end: int) -> int:
                file.seek(start := max(end - 4096, 0))
                return _number(file.read(end - start))

            start = marks["bytes"] or 0
            start *= digest(start) == marks["digest"]
            file.seek(start)
            text = file.read(_CHUNK) + file.readline()
            # A last line without its end may still be being written.
            if not (settled and text.rstrip().endswith(b"}")):
                text = text[: text.rfind(b"\n") + 1]
            after = {"bytes": start + len(text), "digest": digest(start + len(text))}
        if lines := [line for line in text.splitlines() if line.strip()]:
            moved = {f"file/{name}/{part}": (marks[part], after[part]) for part in marks}
            readings.append(table, parse(Payloads(lines), self.rules), name, moved)
        return bool(lines)

    def _load(self, path: Path) -> None:
        table, name = self.store.readings, self._name(path)
        mark, digest = f"file/{name}/digest", _number(path.read_bytes())
        while (before := table.refresh().mark(mark)) != digest:
            try:
                rows = readings.unseen(table, self.read(path))
            except InputError as error:
                log.warning("Quarantined: %s", error)
                rows = pl.DataFrame({"reason": ["unreadable file"], "payload": [str(error).encode()]})
            else:
                if self.rules.stations is not None:
                    unknown = ~pl.col("station").is_in(self.rules.stations)
                    rows = rows.with_columns(reason=pl.when(unknown).then(pl.lit("unknown station")))
            readings.append(table, rows, name, {mark: (before, digest)})

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix().encode(errors="replace").decode()


def _number(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=7).digest())

"""Files under a local folder or an hdfs:// address."""

import io
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from stationcast.core.files import atomic

_WHOLE = 1 << 20  # below this many bytes, one request for a remote file beats one for each column


class LocalFolder:
    def __init__(self, uri: str) -> None:
        self.uri = uri

    def open(self, name: str) -> Any:
        return Path(self.uri, name).open("rb")

    def read(self, name: str) -> bytes:
        return Path(self.uri, name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        """Whole or absent, and on the disk when this returns."""
        with atomic(Path(self.uri, name)) as scratch:
            scratch.write_bytes(content)
        self.sync(str(Path(name).parent))

    def add(self, name: str, content: bytes) -> None:
        """`write` for a name that nobody knows yet. A crash leaves no hidden file for vacuum to miss."""
        Path(self.uri, name).write_bytes(content)
        self.sync(name, ".")

    def sync(self, *names: str) -> None:
        """Force files and folders to the disk. delta-rs never does, so a power cut could undo its commits."""
        for path in (Path(self.uri, name) for name in names):
            if path.is_file() or (path.is_dir() and os.name == "posix"):
                handle = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
                try:
                    os.fsync(handle)
                finally:
                    os.close(handle)

    def delete(self, name: str) -> None:
        Path(self.uri, name).unlink(missing_ok=True)

    def sizes(self, inside: str = "") -> dict[str, int]:
        """The bytes of each entry of the folder, or of one inside it, by name."""
        found = {}
        for path in Path(self.uri, inside).glob("*"):
            try:
                found[path.name] = path.stat().st_size
            except FileNotFoundError:  # deleted since it was listed
                continue
        return found

    def scan(self, files: Sequence[tuple[str, int]], stations: tuple[str, str] | None) -> pl.LazyFrame:
        """Parquet files, each given as name and size. Rows outside `stations` may be left out."""
        paths = [Path(self.uri, name) for name, _ in files]
        return pl.scan_parquet(paths, glob=False, hive_partitioning=False)


class HdfsFolder:
    """The same through the HDFS client inside delta-rs, which needs no JVM."""

    def __init__(self, uri: str) -> None:
        self.uri = uri

    def __reduce__(self) -> tuple[Any, ...]:
        return HdfsFolder, (self.uri,)

    @cached_property
    def _client(self) -> Any:
        from deltalake.fs import DeltaStorageHandler

        return DeltaStorageHandler(self.uri)

    def open(self, name: str) -> Any:
        return self._client.open_input_file(name)

    def read(self, name: str) -> bytes:
        return bytes(self.open(name).read())

    def write(self, name: str, content: bytes) -> None:
        # The public wrapper hands over Arrow buffers, which the client refuses.
        stream = self._client._handler.open_output_stream(name)
        stream.write(content)
        stream.close()

    add = write

    def sync(self, *names: str) -> None:
        """A closed file is with the DataNodes, and the NameNode has synced its name."""

    def delete(self, name: str) -> None:
        self._client.delete_file(name)

    def sizes(self, inside: str = "") -> dict[str, int]:
        entries = self._client._handler.get_file_info_selector(inside, True, False)
        return {entry.base_name: entry.size or 0 for entry in entries}

    def scan(self, files: Sequence[tuple[str, int]], stations: tuple[str, str] | None) -> pl.LazyFrame:
        return pl.concat([self._part(name, stations if size > _WHOLE else None) for name, size in files])

    def _part(self, name: str, stations: tuple[str, str] | None) -> pl.LazyFrame:
        if stations is None:
            return pl.scan_parquet(io.BytesIO(self.read(name)))
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(self.open(name))
        column = file.schema_arrow.get_field_index("station")
        spans = (file.metadata.row_group(n).column(column).statistics for n in range(file.num_row_groups))
        wanted = [n for n, span in enumerate(spans) if span.min <= stations[1] and span.max >= stations[0]]
        return pl.DataFrame(file.read_row_groups(wanted, use_threads=False)).lazy()


def folder_at(uri: str) -> LocalFolder | HdfsFolder:
    return HdfsFolder(uri) if uri.startswith("hdfs://") else LocalFolder(uri)

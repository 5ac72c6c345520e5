"""Files, folders and archives as named bytes."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from stationcast.core.errors import InputError

MAX_UNPACKED = 2 * 2**30
MAX_RATIO = 200
"""Station records shrink to a thirtieth at most. More than this, past 50 MB, is not data."""

_BESIDE_DATA = re.compile(
    r"^[._~]|^(readme|licen[cs]e|metadaten_|beschreibung|description)|^(ghcnd-)?(stations|sources|elements)\.txt$"
    r"|_note\.txt$|\.(html?|pdf|md|png|jpe?g|svg|docx?|json|py|r|ipynb|inv|ini|db)$",
    re.I,
)


@dataclass(frozen=True)
class Source:
    """`chosen` files were named by the user. Others were found in a folder or archive."""

    name: str
    data: bytes
    chosen: bool = True

    @property
    def stem(self) -> str:
        return PurePosixPath(re.sub(r"(?i)\.gz$", "", self.name.replace("\\", "/"))).stem


def files(path: Path) -> list[Path]:
    """The path itself, or the files in a folder that may hold data."""
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder.")
        return [path]
    found = [
        one
        for one in sorted(path.rglob("*"))
        if one.is_file() and _may_hold_data(one.relative_to(path).parts)
    ]
    if not found:
        raise InputError(f"{path}: the folder holds no data files.")
    return found


def unpack(source: Source, depth: int = 0) -> Iterator[Source]:
    """The source, or what it holds if it is gzip or zip. A workbook stays whole."""
    try:
        if source.data.startswith(b"\x1f\x8b") and depth < 2:
            with gzip.open(io.BytesIO(source.data)) as packed:
                size = 0
                while chunk := packed.read(2**22):  # measured first, so that refusing takes no memory
                    size += len(chunk)
                    _check_size(source, size)
            yield from unpack(Source(source.name, gzip.decompress(source.data), source.chosen), depth + 1)
        elif source.data.startswith(b"PK\x03\x04") and depth < 2:
            yield from _members(source, depth)
        else:
            yield source
    except (zipfile.BadZipFile, zlib.error, gzip.BadGzipFile, EOFError, RuntimeError, UnicodeError) as error:
        raise InputError(
            f"{source.name}: it cannot be unpacked ({error}). Download or save it again."
        ) from None


def utf8(data: bytes) -> bytes:
    """Text in UTF-8, UTF-16, Windows-1252 or GBK as UTF-8, with line ends that Polars reads."""
    if not data.isascii():
        from charset_normalizer import from_bytes

        # '°C' in Windows-1252 is also a character in GBK, but only Chinese has such runs of high bytes.
        legacy = "gb18030" if re.search(rb"[\x81-\xfe]{4}", data[:1_000_000]) else "cp1252"
        codecs = ["utf_8", "utf_16", legacy]
        fitting = from_bytes(data, cp_isolation=codecs, threshold=10)
        best = min(fitting, key=lambda match: codecs.index(match.encoding), default=None)
        if best is None:
            raise InputError("it is not text, Excel, Parquet or NetCDF. Save it as CSV in UTF-8.")
        data = str(best).removeprefix("\ufeff").encode()
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        data = re.sub(rb"\r+\n|\r", b"\n", data)
    return data


def _may_hold_data(parts: tuple[str, ...]) -> bool:
    return not _BESIDE_DATA.search(parts[-1]) and not any(part.startswith((".", "__")) for part in parts[:-1])


def _check_size(source: Source, size: int) -> None:
    if size > min(MAX_UNPACKED, max(50 * 2**20, MAX_RATIO * len(source.data))):
        raise InputError(
            f"{source.name}: it unpacks to more than the limit of {MAX_UNPACKED // 2**30} GB, or "
            f"{MAX_RATIO} times its size. If it is real data, unpack it first."
        )


def _members(source: Source, depth: int) -> Iterator[Source]:
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        members = archive.infolist()
        _check_size(source, sum(member.file_size for member in members))
        if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
            yield source
            return
        members = [m for m in members if not m.is_dir() and _may_hold_data(tuple(m.filename.split("/")))]
        if not members:
            raise InputError(f"{source.name}: the archive holds no data files.")
        size = 0
        for member in sorted(members, key=lambda one: one.filename):
            with archive.open(member) as packed:
                data = packed.read(member.file_size)
            inner = Source(f"{source.name}/{member.filename}", data, source.chosen and len(members) == 1)
            for found in unpack(inner, depth + 1):
                size += len(found.data)
                _check_size(source, size)
                yield found

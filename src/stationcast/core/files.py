"""Output that is whole or absent, and where caches are kept."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stationcast.core.errors import InputError


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A scratch path with the same suffix, which replaces `path` once the block has ended well."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(
    path: str | Path, replaces: Iterable[str] = (), inputs: Iterable[str | Path] = ()
) -> Iterator[Path]:
    """A scratch folder whose files move into `path` once the block has ended well.

    Other files there are kept, except those named in `replaces`, which an earlier run may have left.
    Nothing moves if that would replace one of the `inputs`.
    """
    path = Path(path).resolve()
    with TemporaryDirectory(
        prefix=".partial-", dir=next(p for p in (path, *path.parents) if p.exists())
    ) as scratch:
        yield Path(scratch)
        names = [*replaces, *(written.name for written in Path(scratch).iterdir())]
        check_not_inputs((path / name for name in names), inputs)
        path.mkdir(parents=True, exist_ok=True)
        for name in replaces:
            (path / name).unlink(missing_ok=True)
        for written in Path(scratch).iterdir():
            written.replace(path / written.name)


def check_not_inputs(outputs: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    read = {Path(given).resolve() for given in inputs}
    for output in outputs:
        if output.resolve() in read:
            raise InputError(f"{output} is an input, and would be overwritten. Give the output another name.")


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(home, "stationcast")

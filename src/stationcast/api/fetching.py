"""Finding and downloading NOAA's records."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from stationcast.api.result import TableResult
from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.core.files import atomic, cache_folder
from stationcast.readers import headings, positions, remote
from stationcast.readers.options import listed

_STATION_ID = re.compile(r"[A-Z]{2}[0-9A-Z_-]{5}\d[0-9A-Z]{3}")


@dataclass(frozen=True, eq=False)
class Fetched(TableResult):
    """`table` has the stations found, or the name and `path` of each download."""

    notes: list[str]

    @property
    def paths(self) -> list[Path]:
        return [Path(path) for path in self.table.get_column("path", default=pl.Series([]))]


def fetch(
    names: str | Sequence[str] = (),
    folder: str | Path = ".",
    *,
    search: str | None = None,
    near: str | tuple[float, float] | None = None,
    count: int = 10,
    cache: str | Path | None = None,
    mirror: str | None = None,
    timeout: float = 30,
) -> Fetched:
    """Download records from NOAA into `folder`, or with `search` or `near`, list GHCN-Daily's stations.

    Args:
        names: GHCN-Daily ids, names that fit one station, or indices such as 'nino34'.
        search: Words of a station's name.
        near: A position, (lat, lon). The list is then nearest first, with the distance in `km`.
        count: The most stations to list.
        cache: Where copies are kept. By default, the user's cache folder.
        mirror: A server that has NOAA's paths, used in place of NOAA's own.
        timeout: The seconds of silence after which a try fails.
    """
    client = remote.Client(Path(cache) if cache else cache_folder(), mirror, timeout)
    wanted = listed(names, None)
    if bool(wanted) == (search is not None or near is not None):
        raise InputError(
            f"Either name stations or indices to download ({', '.join(remote.INDICES)}), "
            "or look for stations with --search NAME or --near LAT,LON."
        )
    if not wanted:
        point = None if near is None else positions.parse(near)
        found = _named(client.stations(), search or "")
        if point:
            away = positions.kilometres(found["lat"], found["lon"], point).round(1)
            found = found.with_columns(km=away).sort("km", "station")
        elif len(found) > count:
            client.notes.append(f"{len(found):,} stations match. Add words, --near or a larger --count.")
        return Fetched(found.head(max(count, 1)), client.notes)
    urls = [_address(name, client) for name in wanted]
    paths = [Path(folder, url.rpartition("/")[2]) for url in urls]
    for url, path in zip(urls, paths, strict=True):
        data = client.get(url)
        with atomic(path) as scratch:
            scratch.write_bytes(data)
    return Fetched(pl.DataFrame({"name": wanted, "path": list(map(str, paths))}), client.notes)


def _named(stations: pl.DataFrame, name: str) -> pl.DataFrame:
    for word in headings.words(name):
        stations = stations.filter(pl.col("name").str.to_lowercase().str.contains(word, literal=True))
    if stations.is_empty():
        raise InputError(f"No GHCN-Daily station is called {name!r}. Try fewer words, or --near LAT,LON.")
    return stations


def _address(name: str, client: remote.Client) -> str:
    if url := remote.INDICES.get(headings.key(name)):
        return url
    station = name.upper().removeprefix("GHCND:")
    if not _STATION_ID.fullmatch(station):
        found = _named(client.stations(), name)
        if len(found) > 1:
            some = found.head(10)
            shown = "".join(f"\n  {one}  {title}" for one, title in some.select("station", "name").rows())
            message = f"{len(found):,} stations fit {name!r}. Give one's id:{shown}"
            raise AmbiguousInputError(message, "names", tuple(some["station"]))
        station = found["station"][0]
    return f"{remote.GHCN}/all/{station}.dly"

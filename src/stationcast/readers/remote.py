"""Downloads from NOAA, through a cache."""

import email.utils
import hashlib
import http.client
import os
import time
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

from stationcast import __version__
from stationcast.core.errors import InputError
from stationcast.core.files import atomic

GHCN = "https://www.ncei.noaa.gov/pub/data/ghcn/daily"
_PSL = "https://psl.noaa.gov/data"
INDICES = {
    "nino34": f"{_PSL}/correlation/nina34.anom.data",
    "oni": f"{_PSL}/correlation/oni.data",
    "soi": f"{_PSL}/correlation/soi.data",
    "nao": f"{_PSL}/correlation/nao.data",
    "amo": f"{_PSL}/correlation/amon.us.long.data",
    "solar": f"{_PSL}/correlation/solar.data",
    "dmi": f"{_PSL}/timeseries/month/data/dmi.had.long.csv",
    "pdo": "https://www.ncei.noaa.gov/pub/data/cmb/ersst/v5/index/ersst.v5.pdo.dat",
    "co2": "https://gml.noaa.gov/webdata/ccgg/trends/co2/co2_mm_mlo.txt",
}
MAX_BYTES = 200 * 2**20
_FRESH_SECONDS = 86_400
_TRIES = 4
_PAUSE = 1.0
_LONGEST_PAUSE = 30


@dataclass
class Client:
    """`mirror` stands in for NOAA's hosts, with the same paths. `timeout` is in seconds of silence."""

    cache: Path
    mirror: str | None = None
    timeout: float = 30
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.mirror and urlsplit(self.mirror).scheme not in ("http", "https"):
            raise InputError(f"The mirror {self.mirror!r} must begin with https:// or http://.")
        if not self.timeout > 0:
            raise InputError("The time-out is a number of seconds above 0.")

    def get(self, url: str) -> bytes:
        """A copy under a day old is used as it is, and an older one if the service cannot be reached."""
        url = self.mirror.rstrip("/") + urlsplit(url).path if self.mirror else url
        copy = self.cache / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}-{url.rpartition('/')[2]}"
        checked = copy.stat().st_mtime if copy.exists() else None
        if checked and time.time() - checked < _FRESH_SECONDS:
            return copy.read_bytes()
        try:
            data = self._download(url, checked)
        except ConnectionError as error:
            if not checked:
                raise InputError(f"{url} could not be fetched: {error}. Try again later.") from None
            day = time.strftime("%Y-%m-%d", time.gmtime(checked))
            self.notes.append(f"Warning: {url} could not be fetched ({error}), so the copy of {day} is used.")
            return copy.read_bytes()
        if data is None:
            os.utime(copy)
            return copy.read_bytes()
        with atomic(copy) as scratch:
            scratch.write_bytes(data)
        return data

    def stations(self) -> pl.DataFrame:
        """station, name, lat and lon of every GHCN-Daily station."""
        line = pl.Series("line", self.get(f"{GHCN}/ghcnd-stations.txt").decode(errors="replace").splitlines())

        def part(first: int, last: int) -> pl.Series:
            return line.str.slice(first - 1, last - first + 1).str.strip_chars()

        table = pl.DataFrame(
            {
                "station": part(1, 11),
                "name": (part(42, 71) + " " + part(39, 40)).str.strip_chars(),
                "lat": part(13, 20).cast(pl.Float64, strict=False),
                "lon": part(22, 30).cast(pl.Float64, strict=False),
            }
        )
        return table.drop_nulls().filter(pl.col("station").str.contains(r"^[A-Za-z0-9_-]{11}$"))

    def _download(self, url: str, since: float | None) -> bytes | None:
        """The body, or None if it has not changed. Failures that may pass are tried again."""
        headers = {"User-Agent": f"stationcast/{__version__}"}
        if since:
            headers["If-Modified-Since"] = email.utils.formatdate(since, usegmt=True)
        for attempt in range(_TRIES):
            pause = _PAUSE * 2**attempt
            try:
                with urllib.request.urlopen(
                    urllib.request.Request(url, headers=headers), timeout=self.timeout
                ) as reply:
                    return _body(reply, url)
            except urllib.error.HTTPError as error:
                error.close()
                if error.code == 304:
                    return None
                if error.code < 500 and error.code not in (408, 429):
                    raise InputError(
                        f"{url} answered {error.code} {error.reason}. Check the station's id."
                    ) from None
                asked = error.headers.get("Retry-After", "")
                cause, pause = f"{error.code} {error.reason}", int(asked) if asked.isdecimal() else pause
            except (OSError, http.client.HTTPException) as error:
                cause = str(getattr(error, "reason", error))
            if attempt < _TRIES - 1:
                time.sleep(min(pause, _LONGEST_PAUSE))
        raise ConnectionError(cause)


def _body(reply: http.client.HTTPResponse, url: str) -> bytes:
    data = b"" if (reply.length or 0) > MAX_BYTES else reply.read(MAX_BYTES + 1)
    if len(data) + (reply.length or 0) > MAX_BYTES:
        raise InputError(f"{url} is larger than the limit of {MAX_BYTES // 2**20} MB.")
    if reply.length:
        raise ConnectionError("the download broke off")
    if not data.strip() or data.lstrip().startswith(b"<"):
        raise ConnectionError("the answer is a web page or empty, not data")
    return data

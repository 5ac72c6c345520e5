"""Time zones and clock changes. Times are microseconds since 1970."""

import zoneinfo

import numpy as np
import polars as pl

from stationcast.core.errors import AmbiguousInputError, InputError

# One zone for each common rule on when the clocks change.
_RULES = (
    "Europe/Berlin",
    "Europe/London",
    "Europe/Athens",
    "America/New_York",
    "Australia/Sydney",
    "Pacific/Auckland",
    "America/Sao_Paulo",
    "America/Santiago",
    "America/Mexico_City",
)


def check_zone(name: str) -> None:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"{name!r} is not a time zone. Use a name such as UTC or Europe/Berlin.") from None


def offsets(instants: np.ndarray, zone: str) -> np.ndarray:
    """How far the zone's clock is ahead of UTC at each instant."""
    local = pl.Series(instants).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    return local.dt.replace_time_zone(None).dt.epoch("us").to_numpy() - instants


def instants(clock: np.ndarray, series: np.ndarray, zone: str) -> np.ndarray:
    """Clock times as UTC. A time that a series has twice when the clocks go back is two instants."""
    found = _localise(clock, series, zone)
    if found.has_nulls():
        skipped = np.datetime64(int(clock[found.is_null().arg_true()[0]]), "us").astype("datetime64[m]")
        raise AmbiguousInputError(
            f"{skipped} does not exist in {zone}, where the clocks went forward. "
            "If the logger keeps standard time all year, leave out --timezone.",
            "timezone",
        )
    return found.to_numpy()


def changing_zone(clock: np.ndarray, series: np.ndarray) -> str | None:
    """A zone whose clock changes explain the skipped and repeated hours of the longest series."""
    longest = clock[series == np.bincount(series).argmax()]
    days = longest.astype("datetime64[us]").astype("datetime64[D]")
    longest = longest[np.is_busday(days, weekmask="Sat Sun")]  # when all of these zones change
    alone = np.zeros(len(longest), np.int32)

    def uneven(times: np.ndarray) -> int:
        gaps = np.diff(np.sort(times))
        return int(np.count_nonzero(gaps != np.median(gaps))) if len(gaps) else 0

    best, fewest = None, uneven(longest)
    for zone in _RULES:
        if not fewest:
            break
        found = _localise(longest, alone, zone)
        if not found.has_nulls() and (count := uneven(found.to_numpy())) < fewest:
            best, fewest = zone, count
    return best


def _localise(clock: np.ndarray, series: np.ndarray, zone: str) -> pl.Series:
    first = pl.struct("series", "clock").is_first_distinct()
    ambiguous = pl.when(first).then(pl.lit("earliest")).otherwise(pl.lit("latest"))
    local = pl.col("clock").cast(pl.Datetime("us"))
    zoned = local.dt.replace_time_zone(zone, ambiguous=ambiguous, non_existent="null")
    return pl.DataFrame({"series": series, "clock": clock}).select(zoned.dt.epoch("us")).to_series()

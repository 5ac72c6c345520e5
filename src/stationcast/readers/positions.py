"""Places on the Earth."""

import re

import numpy as np
from numpy.typing import ArrayLike

from stationcast.core.errors import InputError

_RADIUS = 6371.0


def degrees(text: str) -> float | None:
    return float(text.replace(",", ".")) if re.fullmatch(r"[-+]?\d{1,3}([.,]\d+)?", text.strip()) else None


def parse(point: object) -> tuple[float, float]:
    """From 'LAT,LON' or a pair."""
    parts = point if isinstance(point, tuple | list) else str(point).split(",")
    lat, lon = [degrees(str(part)) for part in parts] if len(parts) == 2 else (None, None)
    if lat is None or lon is None or abs(lat) > 90 or abs(lon) > 360:
        raise InputError(f"{point!r} is not a position. Write LAT,LON in degrees, such as 51.76,-1.26.")
    return lat, lon


def parse_all(points: object) -> list[tuple[float, float]]:
    """From one position or several."""
    if not points:
        return []
    several = isinstance(points, tuple | list) and not isinstance(points[0], int | float)
    return [parse(point) for point in points] if several else [parse(points)]  # type: ignore[attr-defined]


def kilometres(lat: ArrayLike, lon: ArrayLike, point: tuple[float, float]) -> np.ndarray:
    """Great-circle distances, by the haversine formula."""
    north, east, here, there = (np.radians(angle) for angle in (lat, lon, *point))
    half = np.sin((north - here) / 2) ** 2 + np.cos(north) * np.cos(here) * np.sin((east - there) / 2) ** 2
    return 2 * _RADIUS * np.arcsin(np.sqrt(np.minimum(half, 1)))
